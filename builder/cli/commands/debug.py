"""envbuild debug"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from builder.cli import place_flags as shared
from builder.cli.output import JsonFlag, print_json, reporter

if TYPE_CHECKING:
    from builder.smoke.debug.session import Account

_SIDES = {"python": "In your Python", "kernel": "In a kernel", "host": "In host code"}


def register(app: typer.Typer) -> None:
    @app.command(cls=shared.ProgramAfterDashes, no_args_is_help=True)
    def debug(
        mode: Annotated[
            str,
            typer.Argument(
                metavar="blocking|cpu|memcheck|gdb",
                help="With CUDA_LAUNCH_BLOCKING=1, with the GPUs hidden, under compute-sanitizer, "
                "or under cuda-gdb.",
            ),
        ],
        command: shared.ProgramArgument,
        prefix: shared.PrefixFlag = None,
        image: shared.ImageFlag = None,
        volume: shared.VolumeFlag = None,
        env: shared.EnvFlag = None,
        interactive: Annotated[
            bool, typer.Option("--interactive", "-i", help="gdb: give me its prompt.")
        ] = False,
        tool_arg: shared.ToolArgFlag = None,
        dry_run: shared.DryRunFlag = False,
        as_json: JsonFlag = False,
    ) -> None:
        """Rerun your program to find the line behind a CUDA error."""
        from builder.smoke.choice import open_place
        from builder.smoke.container import ContainerOptions
        from builder.smoke.debug.session import DebugOptions, plan_debug, run_debug

        given = {"--prefix": [str(prefix or "")], "--image": [image or ""]}
        given |= {"--volume": volume or [], "--env": env or []}
        flags = tuple(f"{flag}={one}" for flag, each in given.items() for one in each if one)
        options = DebugOptions(mode, tuple(command), interactive, tuple(tool_arg or ()), flags)
        progress = reporter()
        additions = ContainerOptions(tuple(volume or ()), tuple(env or ()))
        place = open_place(prefix, image, progress, additions)
        if dry_run:
            line = place.spell(*plan_debug(options, place, progress))
            if as_json:
                print_json({"command": line})
            else:
                print(line)
            return
        account = run_debug(options, place, progress, keep_stdout_free=as_json)
        if as_json:
            print_json(
                {
                    "mode": mode,
                    "status": account.status,
                    "locations": [asdict(location) for location in account.locations],
                    "findings": [finding.as_json() for finding in account.findings],
                    "advice": list(account.advice),
                }
            )
        elif not interactive:
            _print_account(account)
        raise typer.Exit(account.status)


def _print_account(account: "Account") -> None:
    from builder.cli.findings import format_finding

    parts = [format_finding(finding) for finding in account.findings]
    for place in account.locations:
        source = f"{place.file}:{place.line}, " if place.file else ""
        lines = [f"{_SIDES[place.side]}: {source}in {place.function[:120]}", place.code, place.what]
        parts.append("\n    ".join(filter(None, lines)))
    parts += account.advice
    nothing = f"The program ended with status {account.status}, and its output names no line."
    print("\n" + "\n\n".join(parts or [nothing]))
