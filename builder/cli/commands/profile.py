"""envbuild profile"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from builder.cli import place_flags as shared
from builder.cli.output import JsonFlag, print_json, print_table, reporter

if TYPE_CHECKING:
    from builder.smoke.profile.session import Profile

_TOP = 10
_NAME_WIDTH = 90


def _count(text: str, least: int = 0, metavar: str = "N") -> object:
    return typer.Option(min=least, max=10**9, metavar=metavar, help=text)


def register(app: typer.Typer) -> None:
    @app.command(cls=shared.ProgramAfterDashes, no_args_is_help=True)
    def profile(
        tool: Annotated[str, typer.Argument(metavar="nsys|ncu|torch|py-spy", help="The profiler.")],
        command: shared.ProgramArgument,
        prefix: shared.PrefixFlag = None,
        image: shared.ImageFlag = None,
        volume: shared.VolumeFlag = None,
        env: shared.EnvFlag = None,
        out: Annotated[
            Path | None,
            typer.Option(
                "--out", "-o", metavar="DIR", help="The reports' folder. Default: profiles/TOOL-N."
            ),
        ] = None,
        force: Annotated[
            bool, typer.Option("--force", help="Replace the reports that --out holds.")
        ] = False,
        ranks: Annotated[
            str | None,
            typer.Option(
                metavar="LIST", help="Ranks to profile: 0,2-3 or all. ncu's default is 0."
            ),
        ] = None,
        delay: Annotated[int | None, _count("nsys: start after this long.", 0, "SECONDS")] = None,
        duration: Annotated[
            int | None, _count("nsys, py-spy: record for this long.", 1, "SECONDS")
        ] = None,
        section_set: Annotated[
            str | None, typer.Option("--set", metavar="NAME", help="ncu: a section set, as full.")
        ] = None,
        launch_skip: Annotated[int | None, _count("ncu: launches to skip first.")] = None,
        launch_count: Annotated[int | None, _count("ncu: launches to profile (20).", 1)] = None,
        kernel: Annotated[
            str | None, typer.Option(metavar="REGEX", help="ncu: only kernels that match.")
        ] = None,
        skip_nccl: Annotated[
            bool | None, typer.Option(help="ncu: leave out NCCL's kernels (the default).")
        ] = None,
        wait: Annotated[int | None, _count("torch: optimizer steps to let pass (1).")] = None,
        warmup: Annotated[int | None, _count("torch: steps to record and drop (2).")] = None,
        active: Annotated[int | None, _count("torch: steps to record (3).", 1)] = None,
        shapes: Annotated[
            bool | None, typer.Option(help="torch: record tensor shapes (the default).")
        ] = None,
        stacks: Annotated[
            bool | None, typer.Option(help="torch: record Python stacks (the default).")
        ] = None,
        whole_run: Annotated[
            bool, typer.Option("--whole-run", help="torch: record it all, with no schedule.")
        ] = False,
        rate: Annotated[int | None, _count("py-spy: samples a second (100).", 1)] = None,
        tool_arg: shared.ToolArgFlag = None,
        dry_run: shared.DryRunFlag = False,
        as_json: JsonFlag = False,
    ) -> None:
        """Profile your program, and show where the time went."""
        from builder.smoke.choice import open_place
        from builder.smoke.container import ContainerOptions
        from builder.smoke.profile import session
        from builder.smoke.profile.options import ProfileOptions

        options = ProfileOptions(
            tool,
            tuple(command),
            out=out,
            force=force,
            ranks=ranks,
            delay=delay,
            duration=duration,
            set=section_set,
            launch_skip=launch_skip,
            launch_count=launch_count,
            kernel=kernel,
            skip_nccl=skip_nccl,
            wait=wait,
            warmup=warmup,
            active=active,
            shapes=shapes,
            stacks=stacks,
            whole_run=whole_run or None,
            rate=rate,
            tool_arg=tuple(tool_arg) if tool_arg else None,
        )
        progress = reporter()
        additions = ContainerOptions(tuple(volume or ()), tuple(env or ()))
        place = open_place(prefix, image, progress, additions)
        if dry_run:
            line, each_rank = session.dry_run(options, place, progress)
            if as_json:
                print_json({"command": line, "each_rank": each_rank or None})
            else:
                print(line + (f"\n# each chosen rank runs under: {each_rank}" if each_rank else ""))
            return
        result = session.run_profile(options, place, progress, keep_stdout_free=as_json)
        if result.problem:
            print(f"error: {result.problem}", file=sys.stderr)
        if as_json:
            print_json(_as_json(tool, result))
        elif result.reports:
            _print_summary(tool, result)
        raise typer.Exit(result.status)


def _as_json(tool: str, result: "Profile") -> dict[str, object]:
    from builder.smoke.profile.summary import how_to_open

    timings = {
        kind: [
            {"name": row.name, "calls": row.calls, "seconds": row.nanoseconds / 1e9}
            for row in result.summary.timings.get(kind, ())
        ]
        for kind in ("kernels", "ranges", "operators")
    }
    return {
        "tool": tool,
        "status": result.status,
        "problem": result.problem or None,
        "reports": [{"path": str(report.path), "rank": report.rank} for report in result.reports],
        **timings,
        "functions": [{"name": name, "samples": count} for name, count in result.summary.functions],
        "open": how_to_open(tool, result.reports) if result.reports else [],
    }


def _print_summary(tool: str, result: "Profile") -> None:
    from builder.smoke.profile.summary import how_to_open, shortened

    summary = result.summary
    for kind, timings in summary.timings.items():
        rows = [
            (
                f"{t.nanoseconds / 1e6:.3f}",
                str(t.calls),
                f"{t.nanoseconds / t.calls / 1e3:.1f}",
                t.name,
            )
            for t in timings[:_TOP]
        ]
        _print_top(("total ms", "calls", "each us", f"top {kind}"), rows)
    total = sum(count for _, count in summary.functions)
    shares = [
        (f"{count / total:.1%}", str(count), name) for name, count in summary.functions[:_TOP]
    ]
    _print_top(("share", "samples", "top lines"), shares)
    if tool != "py-spy" and not summary.timings.get("kernels"):
        print("\nNo CUDA kernel was recorded.")
    print("", *(f"Report: {shortened(report.path)}" for report in result.reports), sep="\n")
    print(*(f"View:   {step}" for step in how_to_open(tool, result.reports)), sep="\n")


def _print_top(header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> None:
    if rows:
        print()
        print_table([header, *((*row[:-1], _clipped(row[-1])) for row in rows)])


def _clipped(name: str) -> str:
    name = name.removeprefix("void ")
    return name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 3]}..."
