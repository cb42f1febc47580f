import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from builder.cli import output
from builder.errors import InputError


def verify(
    target: Annotated[
        str | None, typer.Argument(metavar="[DIR|TAG]", help="A prefix, or else an image.")
    ] = None,
    prefix: Annotated[Path | None, typer.Option(metavar="DIR", help="A prefix.")] = None,
    image: Annotated[str | None, typer.Option(metavar="TAG", help="An image.")] = None,
    as_json: output.JsonFlag = False,
) -> None:
    """List the files of a toolchain that changed since its build."""
    from builder.targets.engine import check_reference, find_engine
    from builder.targets.environment import SHARE
    from builder.targets.verify import verify_image, verify_prefix

    if [target, prefix, image].count(None) != 2:
        raise InputError("verify checks one toolchain.", "Give --prefix DIR or --image TAG.")
    if target is not None and (Path(target).exists() or target.startswith((".", "/"))):
        prefix = Path(target)
    if prefix is not None:
        # With no lock, `install` would put the default stack in its place.
        lock = prefix / "current" / SHARE / "envbuild.lock"
        found = verify_prefix(prefix)
        repair = ["install", str(prefix), "--force", "--locked", "--lock", str(lock)]
    else:
        tag = check_reference(image or target or "")
        found = verify_image(tag, find_engine())
        repair = ["image", "--tag", tag, "--no-cache", "--locked"]
    if as_json:
        output.print_json({"ok": found.ok, **asdict(found)})
    elif found.ok:
        print(f"All {found.files} files are as they were built.")
    else:
        kinds = {"changed": found.changed, "missing": found.missing, "added": found.added}
        output.print_table([(kind, name) for kind, names in kinds.items() for name in names])
        print(f"\nTo build it again, in its project's folder: envbuild {shlex.join(repair)}")
    raise typer.Exit(0 if found.ok else 1)


def register(app: typer.Typer) -> None:
    app.command()(verify)
