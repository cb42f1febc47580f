"""envbuild apex"""

from pathlib import Path
from typing import Annotated

import typer

from builder.cli import source_flags as flags
from builder.cli.output import JsonFlag


def apex(
    context: typer.Context,
    interpreter: flags.Interpreter = None,
    prefix: flags.Prefix = None,
    image: flags.Image = None,
    tag: flags.Tag = None,
    gpu: flags.Gpus = None,
    apex_ref: Annotated[
        str | None, flags.option("--apex-ref", "REF", "This tag, branch or commit.")
    ] = None,
    amp: Annotated[bool, flags.option("--amp", None, "An apex that still has apex.amp.")] = False,
    source: Annotated[
        str | None, flags.option("--source", "DIR|URL", "A checkout, or another git URL.")
    ] = None,
    contrib: Annotated[
        list[str] | None,
        flags.option("--contrib", "NAME", "A contrib extension too, as xentropy. Repeats."),
    ] = None,
    only: Annotated[
        list[str] | None,
        flags.option("--only", "NAME", "Just what this needs, as FusedAdam or amp_C. Repeats."),
    ] = None,
    env: flags.Variables = None,
    debug: flags.Debug = False,
    wheel_dir: flags.WheelDir = None,
    no_install: flags.NoInstall = False,
    jobs: flags.Jobs = None,
    rebuild: flags.Rebuild = False,
    dry_run: flags.DryRun = False,
    matrix: flags.MatrixFiles = None,
    as_json: JsonFlag = False,
) -> None:
    """Build and install NVIDIA's apex for your torch."""
    from builder.source import options
    from builder.source.extension import Destination, build_apex
    from builder.source.origin import parse_checkout

    outcome = build_apex(
        None if source is None else parse_checkout(source, Path.cwd()),
        apex_ref,
        options.BuildOptions(
            only=options.names(only or ()),
            contrib=options.names(contrib or ()),
            env=options.variables(env or ()),
            debug=debug,
            amp=amp,
        ),
        Destination(interpreter, prefix, image, tag),
        flags.delivery(wheel_dir, no_install, rebuild, dry_run),
        flags.workbench(context),
    )
    flags.print_outcome(outcome, as_json)


def register(app: typer.Typer) -> None:
    app.command()(apex)
