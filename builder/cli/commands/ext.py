"""envbuild ext"""

from pathlib import Path
from typing import Annotated

import typer

from builder.cli import source_flags as flags
from builder.cli.output import JsonFlag


def ext(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A PyPI requirement, a git URL or a folder.")
    ],
    interpreter: flags.Interpreter = None,
    prefix: flags.Prefix = None,
    image: flags.Image = None,
    tag: flags.Tag = None,
    gpu: flags.Gpus = None,
    subdirectory: Annotated[
        str, flags.option("--subdirectory", "DIR", "The folder of the source that has setup.py.")
    ] = "",
    only: Annotated[
        list[str] | None, flags.option("--only", "MODULE", "Just this compiled module. Repeats.")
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
    """Build and install a CUDA extension for your torch."""
    from builder.source import options
    from builder.source.extension import Destination, build_extension
    from builder.source.origin import parse_origin

    outcome = build_extension(
        parse_origin(source, Path.cwd()),
        options.BuildOptions(
            only=options.names(only or ()),
            env=options.variables(env or ()),
            debug=debug,
            subdirectory=options.subdirectory(subdirectory),
        ),
        Destination(interpreter, prefix, image, tag),
        flags.delivery(wheel_dir, no_install, rebuild, dry_run),
        flags.workbench(context),
    )
    flags.print_outcome(outcome, as_json)


def register(app: typer.Typer) -> None:
    app.command(no_args_is_help=True)(ext)
