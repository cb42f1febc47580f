import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from builder.cli import locking, output, publishing
from builder.cli.stack_flags import StackFlags, with_stack_flags
from builder.errors import EnvbuildError, InputError
from builder.matrix.request import as_words
from builder.matrix.stack import Request
from builder.progress import Reporter

if TYPE_CHECKING:
    from builder.targets.publish.outcome import Outcome
    from builder.targets.publish.stacks import Entry

_ELSEWHERE = {
    "github": "Replace it with --force, or write another file with --out.",
    "gitlab": "Replace it with --force. To keep it, write this one with "
    "--out envbuild.gitlab-ci.yml,\nand add 'include: envbuild.gitlab-ci.yml' to yours.",
    "bake": "Replace it with --force, or write another file with --out for bake's --file.",
}


@with_stack_flags
def ci(
    engine: Annotated[Literal["github", "gitlab", "bake"], typer.Argument(metavar="ENGINE")],
    registry: publishing.RegistryOption = None,
    install_from: Annotated[
        str | None,
        typer.Option(metavar="URL|PATH", help="Where the jobs install envbuild from."),
    ] = None,
    runner: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Build on this runner. Repeats.")
    ] = None,
    gpu_runner: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Publish only what passes on this runner. Repeats."),
    ] = None,
    branch: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Publish from this branch. Repeats.")
    ] = None,
    only: publishing.OnlyOption = None,
    *,
    flags: StackFlags,
    base: locking.BaseOption = None,
    file: locking.FileOption = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="The pipeline. [default: where ENGINE looks]"
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file of your own.")] = False,
    as_json: output.JsonFlag = False,
) -> None:
    """Write a pipeline with a job for each stack. ENGINE is github, gitlab or bake."""
    from builder.targets.ci import bake, checkout, forges
    from builder.targets.generated import write_generated
    from builder.targets.publish import outcome

    if engine == "bake" and (install_from or runner or gpu_runner or branch):
        raise InputError(
            "bake has no runners or branches, and needs no envbuild.",
            "Drop --install-from, --runner, --gpu-runner and --branch.",
        )
    reporter, listing = output.reporter(), publishing.list_stacks(flags, file, registry, only, base)
    if not any(entry.stack for entry in listing.entries):
        reasons = "\n".join(f"{entry.name}: {entry.why_not}" for entry in listing.entries)
        raise EnvbuildError("none of the stacks can work.", reasons)
    if engine == "bake":
        path = out or listing.project.folder / bake.BAKE_FILE
        results = _bake(listing, path, force, reporter)
    else:
        root = checkout.repository_root(listing.project.folder)
        project_file = checkout.inside(root, listing.project.file) if listing.project.file else ""
        path = out or Path(os.path.relpath(forges.default_path(engine, root, project_file)))
        pipeline = forges.Pipeline(
            stacks=[entry.name for entry in listing.entries if entry.stack],
            arguments=_arguments(listing, flags, base, root),
            repository=listing.repository,
            source=checkout.install_source(install_from, root),
            runner=runner or [],
            gpu_runner=gpu_runner or [],
            branches=branch or [],
        )
        write_generated({path: forges.pipeline_text(engine, pipeline)}, force, _ELSEWHERE[engine])
        for advice in forges.still_to_do(engine, pipeline):
            reporter.warn(advice)
        results = list(publishing.each_stack(listing, publishing.planned, reporter))
    if as_json:
        output.print_json({**outcome.as_json(results, listing.repository), "file": str(path)})
    else:
        publishing.print_outcomes(results)
        print(f"Wrote {path}")
    raise typer.Exit(0 if outcome.succeeded(results) else 1)


def _arguments(
    listing: publishing.Listing, flags: StackFlags, base: str | None, root: Path
) -> list[str]:
    """What a job must pass to `envbuild publish` to get the stacks that were listed here."""
    from builder.lock.project import PROJECT_FILE
    from builder.targets.ci.checkout import inside

    asked = flags.request
    words = as_words(Request(gpu=asked.gpu, driver=asked.driver, glibc=asked.glibc))
    words += [f"--matrix={inside(root, each)}" for each in flags.matrix_files]
    words += [f"--base={base}"] if base else []
    if listing.project.file and (file := inside(root, listing.project.file)) != PROJECT_FILE:
        words.append(f"--file={file}")
    if all(entry.lock_path.exists() for entry in listing.entries if entry.stack):
        words.append("--locked")
    return words


def _bake(
    listing: publishing.Listing, path: Path, force: bool, reporter: Reporter
) -> list["Outcome"]:
    from builder.targets.ci.bake import bake_text, write_target
    from builder.targets.generated import check_writable, write_generated
    from builder.targets.publish.outcome import Outcome

    check_writable([path], force, _ELSEWHERE["bake"])
    locks, targets = listing.locks(reporter, None), []

    def render(entry: "Entry") -> Outcome:
        lock = locks.current(entry)
        targets.append(write_target(entry, lock, path, locks.store, reporter))
        return Outcome(entry.name, "locked", lock.stack, lock=str(entry.lock_path))

    results = list(publishing.each_stack(listing, render, reporter))
    if not targets:
        raise EnvbuildError(f"no stack could be locked, so {path} was not written.")
    write_generated({path: bake_text(targets, listing.repository)}, force, _ELSEWHERE["bake"])
    if any(len(target.tags) == 1 for target in targets):
        reporter.note(
            "The base is not pinned, so the images get no tag with their hash. "
            "`envbuild publish --lock-only` pins it."
        )
    return results


def register(app: typer.Typer) -> None:
    app.command()(ci)
