"""How a check ends. It returns what it proved, or raises Skipped or Failed."""

from __future__ import annotations

from dataclasses import dataclass

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"


class Skipped(Exception):
    """The check cannot run here. The message says why."""


class NoGpu(Skipped):
    """The one skip that --require-gpu turns into a failure."""


class Warned(Skipped):
    """Something is there and cannot be used, which slows a job but does not stop it."""

    def __init__(self, detail: str, advice: str, cause: str) -> None:
        super().__init__(detail)
        self.advice = advice
        self.cause = cause


class Failed(Exception):
    def __init__(self, detail: str, output: str = "", cause: str | None = None) -> None:
        super().__init__(detail)
        self.output = output
        self.cause = cause


class TimedOut(Failed):
    """A program was ended at its time limit."""


@dataclass(frozen=True)
class Result:
    """`output` is what the failing program printed; `cause` is one of `explain`'s ids."""

    name: str
    group: str
    status: str
    detail: str
    seconds: float = 0.0
    cause: str | None = None
    fix: tuple[str, ...] = ()
    advice: str = ""
    output: str = ""
