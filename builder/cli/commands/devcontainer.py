import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from builder.cli import locking, output
from builder.cli.stack_flags import StackFlags, with_stack_flags
from builder.errors import InputError


@with_stack_flags
def devcontainer(
    flags: StackFlags,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="DIR",
            help="The folder. [default: .devcontainer, in the project]",
        ),
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Start from this image of the project, and build none."),
    ] = None,
    network: Annotated[
        str | None, typer.Option(metavar="NAME", help="The container's network, such as host.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files of your own.")] = False,
    base: locking.BaseOption = None,
    file: locking.FileOption = None,
    lock: locking.LockOption = None,
    locked: locking.LockedFlag = False,
    full_toolkit: locking.FullToolkitFlag = False,
    as_json: output.JsonFlag = False,
) -> None:
    """Write .devcontainer/, for VS Code and Codespaces."""
    from builder.lock.project import find_project
    from builder.lock.update import describe
    from builder.targets.devcontainer import CONFIG, FOLDER, Devcontainer
    from builder.targets.dockerfile import plan_image
    from builder.targets.engine import check_reference

    if network is not None and not re.fullmatch(r"\w[\w.:-]*", network, re.ASCII):
        raise InputError(f"{network!r} is not a network's name.", "`docker network ls` lists them.")
    image = image and check_reference(image)
    target = Devcontainer(out or find_project(file).folder / FOLDER, force, network)
    target.check()
    reporter = output.reporter()
    options = locking.LockOptions(flags, file, lock, locked, full_toolkit, base)
    job = locking.lock_for_build(options, reporter)
    plan = plan_image(job.lock, job.image_settings(), job.project.folder)
    if image:
        target.write_on(image, plan)
    else:
        target.write(plan, job.store, reporter, job.project.folder)
    if as_json:
        paths = {"out": str(target.out), "config": str(target.out / CONFIG)}
        output.print_json({**paths, "stack": asdict(job.lock.stack)})
    else:
        print(f"Wrote {target.out}: {describe(job.lock.stack)}")
        print("Open it with 'Dev Containers: Reopen in Container', or with `devcontainer up`.")


def register(app: typer.Typer) -> None:
    app.command()(devcontainer)
