"""`envbuild doctor`: what is wrong with this machine, an image, or a report from elsewhere."""

import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from builder.cli.output import JsonFlag, print_json, print_table
from builder.errors import InputError

if TYPE_CHECKING:
    from builder.diagnose.doctor.judge import Verdict
    from builder.machine.survey import Machine
    from builder.matrix.table import Matrix


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    interpreter: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="The Python to look at. The default is the active one."),
    ] = None,
    prefix: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Look at a toolchain made by `install`.")
    ] = None,
    image: Annotated[str | None, typer.Option(metavar="TAG", help="Look inside an image.")] = None,
    report: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="FILE", help="Judge a report made with --json; - is standard input."
        ),
    ] = None,
    matrix_files: Annotated[
        list[Path] | None,
        typer.Option("--matrix", metavar="FILE", help="Add these rows to the matrix."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Find what is wrong with the driver, nvcc, GCC and torch."""
    from builder.diagnose.doctor.judge import judge
    from builder.diagnose.doctor.summary import cuda_versions
    from builder.machine.report import as_json, from_json
    from builder.matrix.load import load_matrix

    subjects = {"--from": report, "--image": image, "--prefix": prefix}
    given = [flag for flag, value in subjects.items() if value is not None]
    given += ["--interpreter"] if report and interpreter else []
    if len(given) > 1:
        raise InputError(f"{given[0]} and {given[1]} do not go together.", "Give one of them.")
    matrix = load_matrix(matrix_files or ())
    shareable = as_json(_read(report) if report else _survey(interpreter, prefix, image))
    # Judged as it would be read back, so that no secret reaches a message and --from agrees.
    machine = from_json(shareable, "the survey")
    verdict = judge(machine, matrix)
    if json:
        print_json(
            {
                "ok": verdict.ok,
                "cuda": cuda_versions(machine, matrix),
                "findings": [finding.as_json() for finding in verdict.findings],
                "skipped": [asdict(skipped) for skipped in verdict.skipped],
                "machine": shareable,
            }
        )
    else:
        _print(machine, matrix, verdict)
    raise typer.Exit(0 if verdict.ok else 1)


def _read(report: Path) -> "Machine":
    from builder.files import MAX_TEXT_BYTES, decode, read_text
    from builder.machine.report import parse_report

    if str(report) != "-":
        return parse_report(read_text(report), str(report))
    return parse_report(decode(sys.stdin.buffer.read(MAX_TEXT_BYTES)), "standard input")


def _survey(interpreter: str | None, prefix: Path | None, image: str | None) -> "Machine":
    from builder.machine.access import LOCAL, Access
    from builder.machine.survey import survey

    if image is not None:
        from builder.diagnose.doctor.image import survey_image

        return survey_image(image, interpreter)
    if prefix is not None:
        from builder.targets.environment import prefix_environment

        return survey(interpreter, host=Access(prefix_environment(prefix)))
    return survey(interpreter, host=LOCAL)


def _print(machine: "Machine", matrix: "Matrix", verdict: "Verdict") -> None:
    from builder.cli.findings import format_findings
    from builder.diagnose.doctor.summary import WHICH_MATTERS, machine_rows, version_rows

    print_table(version_rows(machine, matrix))
    print(f"\n{WHICH_MATTERS}\n")
    print_table(machine_rows(machine, matrix))
    if verdict.skipped:
        print("\nSkipped:")
        print_table([(f"  {skipped.check}", skipped.reason) for skipped in verdict.skipped])
    if verdict.findings:
        print(f"\n{format_findings(verdict.findings)}")
    counts = Counter(finding.severity for finding in verdict.findings)
    found = ", ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items())
    print("\nNo problem found." if verdict.ok else f"\nFound {found}.")
