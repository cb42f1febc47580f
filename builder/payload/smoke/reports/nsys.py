"""The kernel and range summaries of `nsys stats`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .timing import Timing, csv_rows, merged, number

SUFFIXES = (".nsys-rep", ".qdrep")

# Each summary's names, the newest first.
_SUMMARIES = (("cuda_gpu_kern_sum", "gpukernsum"), ("nvtx_sum", "nvtxsum", "nvtxppsum"))


@dataclass(frozen=True)
class Statistics:
    kernels: list[Timing]
    ranges: list[Timing]


def stats_command(nsys: str, help_reports: str, report: str) -> list[str]:
    """`help_reports` is what `nsys stats --help-reports` prints."""
    known = set(re.findall(r"\w+", help_reports))
    chosen = [next((name for name in names if name in known), names[0]) for names in _SUMMARIES]
    return [nsys, "stats", "--format=csv", *(f"--report={name}" for name in chosen), report]


def read_statistics(output: str) -> Statistics:
    found: dict[str, list[Timing]] = {"Name": [], "Range": []}
    header: list[str] = []
    for row in csv_rows(output):
        if row and row[0].startswith("Time") and "Instances" in row and row[-1] in found:
            header = row
        elif header and len(row) == len(header):
            total, calls = number(row[1]), number(row[header.index("Instances")])
            if total is not None and calls and calls >= 1:
                # A range of the default domain is written ":name".
                name = row[-1][1:] if row[-1].startswith(":") else row[-1]
                found[header[-1]].append(Timing(name, int(calls), total))
    return Statistics(merged(found["Name"]), merged(found["Range"]))
