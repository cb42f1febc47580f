"""Time spent under one name, as every profiler can give it."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    name: str
    calls: int
    nanoseconds: float


def merged(timings: Iterable[Timing]) -> list[Timing]:
    """One entry for each name, the longest first."""
    totals: dict[str, tuple[int, float]] = {}
    for timing in timings:
        calls, nanoseconds = totals.get(timing.name, (0, 0.0))
        totals[timing.name] = (calls + timing.calls, nanoseconds + timing.nanoseconds)
    entries = [Timing(name, *total) for name, total in totals.items()]
    return sorted(entries, key=lambda timing: (-timing.nanoseconds, timing.name))


def csv_rows(output: str) -> Iterator[list[str]]:
    """Line by line, so that a stray quote in a tool's chatter cannot swallow the table."""
    for line in output.replace("\0", "").splitlines():
        try:
            yield next(csv.reader([line]))
        except csv.Error:
            continue


def number(text: str) -> float | None:
    try:
        value = float(text.replace(",", ""))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
