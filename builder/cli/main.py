"""The entry point: loads the one command that was asked for, and reports errors once."""

import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from builder import __version__
from builder.errors import EnvbuildError

_COMMANDS = (
    "check matrix init lock render image install run apex ext torch doctor explain host "
    "smoke profile debug publish ci devcontainer bundle cache verify"
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"envbuild {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Locked CUDA, GCC and PyTorch toolchains that are proven to compile."""


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """The application, with only the command that `arguments` names if there is one."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    names = _COMMANDS.split()
    for name in [name for name in arguments[:1] if name in names] or names:
        importlib.import_module(f"builder.cli.commands.{name}").register(app)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A cancelled CI job or a closed terminal gets the same clean-up as Ctrl-C.
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) == signal.SIG_DFL:
            signal.signal(signal_number, signal.default_int_handler)
    try:
        build_app(arguments)(args=list(arguments), prog_name="envbuild")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (EnvbuildError, OSError) as error:
        from builder.cli.failure import report

        sys.exit(report(error, arguments))
