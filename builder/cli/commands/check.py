"""`envbuild check`: the stack for a request and why, or the conflict and the nearest fixes."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from builder.cli.output import JsonFlag, print_json, print_table
from builder.cli.stack_flags import StackFlags, conflict_error, hardware_warnings, with_stack_flags
from builder.matrix.request import as_flags
from builder.matrix.stack import Request, Stack

if TYPE_CHECKING:
    from builder.matrix.resolve import Resolution

_TITLES = {"cuda": "CUDA", "gcc": "GCC", "python": "Python", "arch_list": "GPU code"}


def register(app: typer.Typer) -> None:
    app.command()(check)


@with_stack_flags
def check(
    flags: StackFlags,
    file: Annotated[
        Path | None,
        typer.Option("--file", "-f", metavar="FILE", help="Read this in place of ./envbuild.yaml."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Show the stack that fits your versions, or why none does. Downloads nothing."""
    from builder.matrix.resolve import resolve

    base, matrix_files = _project(file)
    request = flags.over(base)
    matrix = flags.matrix(matrix_files)
    resolution = resolve(request, matrix)
    stack = resolution.stack
    pins = matrix.pins(stack) if stack else ()
    if stack:
        detected = hardware_warnings(request, stack, matrix)
        resolution = replace(resolution, warnings=(*resolution.warnings, *detected))
    if json:
        listed = [
            {
                "requirement": pin.requirement,
                "reason": pin.reason,
                "source": matrix.cite(pin.source),
            }
            for pin in pins
        ]
        print_json({**_as_json(resolution), "pins": listed})
        raise typer.Exit(0 if stack else 1)
    if stack is None:
        raise conflict_error(request, resolution)
    print_table(_rows(stack, resolution) + [["pin", pin.requirement, pin.reason] for pin in pins])
    sys.stdout.flush()
    for warning in resolution.warnings:
        print(f"warning: {warning}", file=sys.stderr)


def _project(file: Path | None) -> tuple[Request, tuple[Path, ...]]:
    # Without a file to read, importing YAML would be a sixth of the command's time.
    if file is None and not any(Path().glob("envbuild.y*ml")):
        return Request(), ()
    from builder.lock.project import find_project

    project = find_project(file)
    return project.request, project.matrix_files


def _as_json(resolution: "Resolution") -> dict[str, object]:
    return {
        "ok": resolution.stack is not None,
        "stack": resolution.stack and vars(resolution.stack),
        "reasons": resolution.reasons,
        "problems": [
            {"cause": problem.cause, "message": problem.message, "source": problem.source}
            for problem in resolution.problems
        ],
        "warnings": resolution.warnings,
        "alternatives": [as_flags(other.request) for other in resolution.alternatives],
    }


def _rows(stack: Stack, resolution: "Resolution") -> list[list[str]]:
    variant = "+cu" + (stack.torch_cuda or "").replace(".", "")
    shown = vars(stack) | {
        "torch": stack.torch and stack.torch + variant,
        "apex": stack.apex,
        "arch_list": ";".join(stack.arch_list),
        "glibc": f">={stack.glibc}",
        "driver_min": f">={stack.driver_min}",
    }
    return [
        [_TITLES.get(name, name.removesuffix("_min")), shown[name] or "none", reason]
        for name, reason in resolution.reasons.items()
    ]
