"""envbuild smoke"""

from pathlib import Path
from typing import Annotated

import typer

from builder.cli.output import JsonFlag, print_json, reporter
from builder.cli.place_flags import ImageFlag, PrefixFlag
from builder.errors import InputError


def register(app: typer.Typer) -> None:
    @app.command()
    def smoke(
        prefix: PrefixFlag = None,
        image: ImageFlag = None,
        only: Annotated[
            list[str] | None, typer.Option(metavar="NAME", help="Run this check or group. Repeats.")
        ] = None,
        skip: Annotated[
            list[str] | None, typer.Option(metavar="NAME", help="Leave out this check or group.")
        ] = None,
        list_checks: Annotated[
            bool, typer.Option("--list", help="List the checks, and run none.")
        ] = False,
        require_gpu: Annotated[
            bool, typer.Option("--require-gpu", help="Fail, not skip, where there is no GPU.")
        ] = False,
        timeout: Annotated[
            float,
            typer.Option(
                metavar="SECONDS", help="When a GPU transfer, nsys or tensorboard has hung."
            ),
        ] = 120,
        junit: Annotated[
            Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")
        ] = None,
        out: Annotated[
            Path | None,
            typer.Option(metavar="DIR", help="Keep the logs and reports in this new folder."),
        ] = None,
        as_json: JsonFlag = False,
    ) -> None:
        """Prove a toolchain with real programs. They are compiled, run, profiled and debugged."""
        from builder.files import write_atomic
        from builder.payload.smoke import catalog, formats
        from builder.smoke.choice import open_place
        from builder.smoke.suite import SmokeOptions, run_smoke

        options = SmokeOptions(only or (), skip or (), require_gpu, timeout, out)
        checks = options.checks()
        if junit and junit.is_dir():
            raise InputError(f"{junit} is a folder.", "Give --junit the name of a file.")
        if list_checks and as_json:
            rows = [{"name": c.name, "group": c.group, "purpose": c.purpose} for c in checks]
            print_json({"checks": rows})
            return
        if list_checks:
            print(catalog.describe(checks))
            return
        progress = reporter()
        report = run_smoke(open_place(prefix, image, progress), options, progress)
        if as_json:
            print_json(report.as_json())
        else:
            print(formats.as_table(report.results))
        if junit:
            write_atomic(junit, formats.as_junit(report.results))
        raise typer.Exit(0 if report.ok else 1)
