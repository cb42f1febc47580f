"""The flags that `run`, `smoke`, `profile` and `debug` share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from builder.errors import InputError

PrefixFlag = Annotated[
    Path | None, typer.Option("--prefix", metavar="DIR", help="Run in this prefix.")
]
ImageFlag = Annotated[str | None, typer.Option("--image", metavar="TAG", help="Run in this image.")]
VolumeFlag = Annotated[
    list[str] | None,
    typer.Option("--volume", metavar="HOST:PATH[:ro]", help="With --image: mount a folder too."),
]
EnvFlag = Annotated[
    list[str] | None,
    typer.Option("--env", metavar="NAME[=VALUE]", help="With --image: set or pass a variable."),
]
ToolArgFlag = Annotated[
    list[str] | None,
    typer.Option("--tool-arg", metavar="WORD", help="One more word for the tool itself. Repeats."),
]
DryRunFlag = Annotated[bool, typer.Option("--dry-run", help="Print the real command, and stop.")]
ProgramArgument = Annotated[
    list[str], typer.Argument(metavar="-- COMMAND...", help="Your program and its arguments.")
]


class ProgramAfterDashes(TyperCommand):
    """Without --, a flag of the user's program such as --out would be taken for one of ours."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and not {"--", "-h", "--help"} & set(args):
            tools = (self.params[0].metavar or "").split("|")
            tool = next((word for word in args if word in tools), tools[0])
            raise InputError(
                "the program to run must come after --.",
                f"For example: envbuild {self.name} {tool} -- python train.py",
            )
        return super().parse_args(ctx, args)
