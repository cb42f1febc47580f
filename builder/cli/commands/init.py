import os
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from builder.cli import locking, output
from builder.cli.stack_flags import StackFlags, choose_stack, with_stack_flags
from builder.errors import InputError

if TYPE_CHECKING:
    from builder.lock.importing.packages import Note


@with_stack_flags
def init(
    flags: StackFlags,
    sources: Annotated[
        list[Path] | None,
        typer.Option(
            "--from", metavar="FILE", help="An environment.yml or requirements.txt. Repeats."
        ),
    ] = None,
    base: locking.BaseOption = None,
    file: locking.FileOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    as_json: output.JsonFlag = False,
) -> None:
    """Write envbuild.yaml, from flags or an existing environment."""
    from builder.files import write_atomic
    from builder.lock.importing.convert import Imported, convert
    from builder.lock.importing.files import read_environment
    from builder.lock.update import describe
    from builder.targets.engine import check_reference
    from builder.targets.project_file import project_text

    path, matrix = _destination(file, sources or (), force), flags.matrix()
    choose_stack(flags.request, matrix)
    found = Imported(flags.request)
    if sources:
        found = convert(read_environment(sources), flags.request, matrix, path.parent)
    stack = choose_stack(found.request, matrix, output.reporter())
    settings = found.settings | {
        "base": base and check_reference(base),
        "matrix": [os.path.relpath(each, path.parent) for each in flags.matrix_files],
    }
    kept = {"pip": found.pip, "conda": found.conda, "extensions": found.extensions}
    write_atomic(path, project_text(found.request, stack, settings, kept))
    if as_json:
        notes = {key: list(map(asdict, getattr(found, key))) for key in ("changed", "dropped")}
        output.print_json({"file": str(path), "stack": asdict(stack), "kept": kept, **notes})
        return
    _print_notes("Dropped", found.dropped)
    _print_notes("Changed", found.changed)
    print(f"Wrote {path}: {describe(stack)}")
    if counts := [f"{len(entries)} under {key}" for key, entries in kept.items() if entries]:
        print(f"Kept {', '.join(counts)}.")
    print("Build it with `envbuild image` or `envbuild install DIR`.")


def _destination(file: Path | None, sources: Sequence[Path], force: bool) -> Path:
    from builder.lock.project import PROJECT_FILE

    path = file or Path()
    if path.is_dir():
        other_spelling = (path / PROJECT_FILE).with_suffix(".yml")
        path = other_spelling if other_spelling.exists() else path / PROJECT_FILE
    if path.resolve() in [source.resolve() for source in sources]:
        raise InputError(f"{path} is both read and written.", "Name another with --file.")
    if os.path.lexists(path) and not force:
        raise InputError(
            f"{path} already exists.",
            "Edit it, or replace it with --force. To import from a file, use --from."
            if file
            else "Edit it, or replace it with --force.",
        )
    return path


def _print_notes(title: str, notes: Sequence["Note"]) -> None:
    by_reason: dict[str, list[str]] = {}
    for note in notes:
        by_reason.setdefault(note.reason, []).append(note.entry)
    for reason, entries in by_reason.items():
        print(f"{title}, because {reason}:")
        lines = textwrap.wrap(
            ", ".join(entries), 96, break_long_words=False, break_on_hyphens=False
        )
        print(textwrap.indent("\n".join(lines), "  "), end="\n\n")


def register(app: typer.Typer) -> None:
    app.command()(init)
