"""`envbuild host`: change a driver option or the kernel command line, with a diff and an undo."""

import sys
from dataclasses import asdict
from enum import Enum
from typing import Annotated

import typer

from builder.cli.output import JsonFlag, print_json, reporter
from builder.errors import InputError

_STDOUT, _STDERR = 1, 2

Apply = Annotated[
    bool, typer.Option("--apply", help="Make the change. Needs root, and does not prompt.")
]
Undo = Annotated[bool, typer.Option("--undo", help="Restore the files that --apply changed.")]
Print = Annotated[
    bool, typer.Option("--print", help="Print a standalone script to send to an administrator.")
]
# Text, not a Path: an empty value must be refused, not read as the current folder.
Root = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="Work on the files under DIR, and run no command."),
]


class Mode(str, Enum):
    pt = "pt"
    soft = "soft"
    off = "off"


def register(app: typer.Typer) -> None:
    host = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    host.command()(profiling)
    host.command()(iommu)
    app.add_typer(host, name="host", help="Fix the host: profiler permission, or the IOMMU.")


def profiling(
    apply: Apply = False,
    undo: Undo = False,
    print_script: Print = False,
    root: Root = None,
    json: JsonFlag = False,
) -> None:
    """End ERR_NVGPUCTRPERM: let every user read the GPU's counters.

    Without --apply, this only shows the change.
    """
    _run("profiling", None, apply, undo, print_script, root, json)


def iommu(
    mode: Annotated[
        Mode | None,
        typer.Option(
            case_sensitive=False,
            help="The value of iommu=. The default is pt, which keeps device passthrough working.",
        ),
    ] = None,
    apply: Apply = False,
    undo: Undo = False,
    print_script: Print = False,
    root: Root = None,
    json: JsonFlag = False,
) -> None:
    """End the multi-GPU hang that comes with IO_PAGE_FAULT.

    Sets iommu= on the kernel command line. Without --apply, this only shows the change.
    """
    _run("iommu", mode.value if mode else None, apply, undo, print_script, root, json)


def _run(
    fix: str,
    mode: str | None,
    apply: bool,
    undo: bool,
    print_script: bool,
    root: str | None,
    json: bool,
) -> None:
    from builder.machine.host_fixes import run_fix, standalone_script

    if print_script:
        if apply or undo or json:
            raise InputError(
                "--print only writes a script, so it takes no --apply, --undo or --json.",
                f"envbuild host {fix} --print > {fix}.sh\nsudo bash {fix}.sh --apply",
            )
        if root is not None:
            reporter().warn(f"--root is not written into the script: bash {fix}.sh --root DIR")
        sys.stdout.write(standalone_script(fix, mode))
        return
    options = ["--undo"] if undo else ["--apply"] if apply else []
    if root is not None:
        options += ["--root", root]
    outcome = run_fix(fix, options, mode, text_to=_STDERR if json else _STDOUT)
    if json:
        facts = asdict(outcome)
        print_json({"ok": facts.pop("status") == 0, "fix": fix, **facts})
    raise typer.Exit(outcome.status)
