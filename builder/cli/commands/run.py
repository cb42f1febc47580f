"""envbuild run"""

import os
import shlex
import signal
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from builder.cli import output
from builder.cli import source_flags as flags
from builder.cli.place_flags import ImageFlag, PrefixFlag
from builder.errors import InputError

if TYPE_CHECKING:
    from builder.source.run import Launch

_NOT_FOUND, _NOT_RUNNABLE = 127, 126


def run(
    context: typer.Context,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="Any command.")
    ] = None,
    interpreter: flags.Interpreter = None,
    prefix: PrefixFlag = None,
    image: ImageFlag = None,
    gpu: flags.Gpus = None,
    jobs: flags.Jobs = None,
    env: Annotated[
        list[str] | None, flags.option("--env", "NAME[=VALUE]", "Set or pass a variable. Repeats.")
    ] = None,
    volume: Annotated[
        list[str] | None,
        flags.option("--volume", "HOST[:PATH][:ro]", "With --image: mount this too. Repeats."),
    ] = None,
    engine_arguments: Annotated[
        list[str] | None,
        flags.option("--engine-arg", "ARG", "With --image: one more word for the engine. Repeats."),
    ] = None,
    dry_run: Annotated[
        bool, flags.option("--dry-run", None, "Print the choices and the variables, and stop.")
    ] = False,
    matrix: flags.MatrixFiles = None,
    as_json: Annotated[bool, flags.option("--json", None, "With --dry-run: print JSON.")] = False,
) -> None:
    """Run a command with the nvcc and GCC that match your torch."""
    from builder.source import options
    from builder.source import run as launches
    from builder.source.extension import Destination

    Destination(interpreter, prefix, image)
    command = command or []
    if not command and not dry_run:
        raise InputError("there is no command to run.", "For example: envbuild run -- nvcc -V")
    if (volume or engine_arguments) and not image:
        raise InputError("--volume and --engine-arg are for a container.", "Add --image TAG.")
    if as_json and not dry_run:
        raise InputError("the output is the command's own, and not JSON.", "Add --dry-run.")
    own = dict(options.variables(each if "=" in each else f"{each}=" for each in env or ()))
    bench = flags.workbench(context, command)
    if image:
        container = launches.ContainerFlags(volume or (), env or (), engine_arguments or ())
        launch = launches.in_image(image, command, container, bench)
    else:
        launch = (
            launches.in_prefix(prefix, command, bench)
            if prefix
            else launches.in_python(interpreter, command, bench, dry_run)
        )
        launch.variables.update({name: own[name] for name in own if name not in (env or ())})
    if dry_run:
        _show(launch, as_json)
    else:
        _become(launch)


def _show(launch: "Launch", as_json: bool) -> None:
    if as_json:
        choices = {part: chosen for part, (chosen, _) in launch.choices.items()}
        output.print_json(
            {"choices": choices, "variables": launch.variables, "command": list(launch.command)}
        )
        return
    # As a shell script, so that it can be read with eval.
    for part, (chosen, why) in launch.choices.items():
        print(f"# {part:<14}{chosen}  ({' '.join(why.splitlines())})")
    for name, value in launch.variables.items():
        print(f"export {name}={shlex.quote(value)}")
    if launch.command:
        print(shlex.join(launch.command))


def _become(launch: "Launch") -> None:
    """Replace this process, so that signals, the terminal and the status are the command's own."""
    sys.stdout.flush()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvpe(launch.command[0], list(launch.command), os.environ | launch.variables)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "that is not a program's name"
        print(f"error: cannot run {launch.command[0]!r}: {reason}.", file=sys.stderr)
        missing = not isinstance(error, OSError) or isinstance(error, FileNotFoundError)
        raise typer.Exit(_NOT_FOUND if missing else _NOT_RUNNABLE) from None


def register(app: typer.Typer) -> None:
    # Everything from the command's name on is the command's, with or without --.
    app.command(no_args_is_help=True, context_settings={"allow_interspersed_args": False})(run)
