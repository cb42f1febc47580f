"""`envbuild matrix`: the compatibility table, filtered by the stack flags."""

from dataclasses import asdict
from typing import Annotated

import typer

from builder.cli.output import JsonFlag, print_json, print_table
from builder.cli.stack_flags import StackFlags, conflict_error, with_stack_flags


def register(app: typer.Typer) -> None:
    app.command()(matrix)


@with_stack_flags
def matrix(
    flags: StackFlags,
    every_patch: Annotated[
        bool, typer.Option("--all", help="List every patch release of torch, not only the newest.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """List the stacks that fit the flags. Each says whether it has really been built."""
    from builder.matrix.listing import HEADINGS, entries
    from builder.matrix.resolve import resolve

    loaded = flags.matrix()
    found = entries(loaded, flags.request, every_patch)
    if json:
        print_json({"stacks": [asdict(entry) for entry in found]})
    elif found:
        print_table([HEADINGS, *(entry.cells() for entry in found)])
    if not found:
        raise conflict_error(flags.request, resolve(flags.request, loaded))
