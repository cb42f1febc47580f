import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from builder.cli import locking, output
from builder.cli.stack_flags import StackFlags, with_stack_flags


@with_stack_flags
def render(
    flags: StackFlags,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="A new or empty folder.")
    ] = Path("envbuild-context"),
    kind: Annotated[
        Literal["docker", "apptainer"],
        typer.Option("--format", help="A Dockerfile, or an Apptainer definition."),
    ] = "docker",
    base: locking.BaseOption = None,
    file: locking.FileOption = None,
    lock: locking.LockOption = None,
    locked: locking.LockedFlag = False,
    full_toolkit: locking.FullToolkitFlag = False,
    as_json: output.JsonFlag = False,
) -> None:
    """Write a build context that works without envbuild."""
    from builder.targets.context import check_replaceable, render_context
    from builder.targets.dockerfile import default_tag, plan_image

    reporter = output.reporter()
    check_replaceable(out)
    options = locking.LockOptions(flags, file, lock, locked, full_toolkit, base)
    job = locking.lock_for_build(options, reporter)
    plan = plan_image(job.lock, job.image_settings(), job.project.folder)
    if kind == "apptainer":
        from builder.targets.apptainer import DEFINITION, render_apptainer

        render_apptainer(plan, out, job.store, reporter, job.project.folder)
        command = ["env", "-C", str(out), "apptainer", "build", "toolchain.sif", DEFINITION]
        shown = f"cd {shlex.quote(str(out))} && {shlex.join(command[3:])}"
    else:
        render_context(plan, out, job.store, reporter, job.project.folder)
        command = ["docker", "build", "--tag", default_tag(job.lock.stack), str(out)]
        shown = shlex.join(command)
    if as_json:
        output.print_json({"out": str(out), "format": kind, "build": command})
    else:
        print(f"Wrote {out}. Build it with: {shown}")


def register(app: typer.Typer) -> None:
    app.command()(render)
