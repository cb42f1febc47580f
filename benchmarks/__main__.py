"""Runs envbuild beside each baseline, and prints the table of docs/benchmarks.md."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import (
    daily,
    doctor,
    editable,
    explain,
    extension,
    packages,
    repository,
    startup,
    toolchain,
)
from benchmarks.timing import ENVBUILD, Row, run


def _prefix(work: Path, python: str = "3.11") -> Path:
    project = work / python
    if not project.exists():
        project.mkdir()
        # One of the extensions imports it.
        (project / "envbuild.yaml").write_text("pip: [scipy]\n")
        run([ENVBUILD, "install", "prefix", *toolchain.STACK, "--python", python], project)
    return project / "prefix"


def _pythons(work: Path) -> Iterator[Row]:
    return extension.for_each_python([_prefix(work, each) for each in ("3.10", "3.11", "3.12")])


def _logs(work: Path) -> Iterator[Row]:
    times = explain.scaling()
    yield Row("a log ten times as long", times["long_seconds"], times["short_seconds"], "s", 10)
    for shape, one_line in (("many lines", False), ("one line", True)):
        peak = explain.explain(1000, one_line).peak_mb
        yield Row(f"`explain`'s memory on 1 GB in {shape}", peak, 100, "MB", 1)


PARTS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "commands": startup.commands,
    "matrix": startup.long_matrix,
    "doctor": doctor.rows,
    "logs": _logs,
    "packages": packages.rows,
    "repository": repository.rows,
    "daily": daily.rows,
    "extension": lambda work: extension.six(_prefix(work)),
    "pythons": _pythons,
    "editable": lambda work: editable.rebuilds(_prefix(work).parent),
    "image": toolchain.images,
}


def _line(row: Row) -> str:
    ours, against = (f"{n:,.{(n < 100) + (n < 1)}f} {row.unit}" for n in (row.ours, row.against))
    verdict = "met" if row.ratio <= row.target else "**missed**"
    return f"| {row.measure} | {ours} | {against} | {row.ratio:.3f} | {row.target:g} | {verdict} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(PARTS)} (default: all)")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    lines = ["| measure | envbuild | against | ratio | target | |", "|---|--:|--:|--:|--:|---|"]
    with tempfile.TemporaryDirectory(prefix="envbuild-benchmark-") as work:
        for name in names:
            for row in PARTS[name](Path(work)):
                lines.append(_line(row))
                print(lines[-1], flush=True)
    print("", *lines, sep="\n")


main()
