"""The flags of the engine's build, which `image` and `publish` share."""

from typing import Annotated

import typer

EngineOption = Annotated[
    str | None,
    typer.Option(
        "--engine", metavar="docker|podman", help="The engine. [default: the first that answers]"
    ),
]
NetworkOption = Annotated[
    str | None,
    typer.Option("--network", metavar="NAME", help="The network for apt and your own steps."),
]
EngineArgOption = Annotated[
    list[str] | None,
    typer.Option("--engine-arg", metavar="ARG", help="Passed to the engine's build. Repeats."),
]
