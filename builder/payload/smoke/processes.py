"""Running a program under a time limit, with its output kept in a log."""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .outcome import Failed, TimedOut

_ERROR_LINE = re.compile(r"error\b|undefined reference|cannot find", re.IGNORECASE)
_EXCEPTION_LINE = re.compile(r"[\w.]*(Error|Exception): ")
_VERDICT = "wrong: "  # how the programs here report a bad result
_REAP_SECONDS = 5


class Process:
    def __init__(self, child: subprocess.Popen[bytes], log: Path, start: int) -> None:
        self.child = child
        self._log = log
        self._start = start

    def output(self) -> str:
        return self._log.read_bytes()[self._start :].decode(errors="replace")


@contextmanager
def started(
    command: Sequence[str], log: Path, env: Mapping[str, str], label: str
) -> Iterator[Process]:
    """A running program. Leaving the block ends it and all that it started.

    The output goes to a file: a process stuck in the driver would hold a pipe open for ever.
    """
    with log.open("ab", buffering=0) as sink:
        sink.write(os.fsencode(f"$ {' '.join(map(shlex.quote, command))}\n"))
        start = sink.tell()
        try:
            child = subprocess.Popen(
                command,
                cwd=log.parent,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=True,
            )
        except OSError as error:
            raise Failed(f"{label} does not start: {error.strerror}") from error
    try:
        yield Process(child, log, start)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            child.wait(_REAP_SECONDS)


def run(
    command: Sequence[str], log: Path, env: Mapping[str, str], label: str, seconds: float
) -> tuple[int, str]:
    """The exit status and the output."""
    with started(command, log, env, label) as process:
        try:
            return process.child.wait(seconds), process.output()
        except subprocess.TimeoutExpired:
            raise TimedOut(f"{label} did not end within {seconds:g} s", process.output()) from None


def failure(label: str, status: int, output: str) -> Failed:
    """Names the line most likely to say why: a compiler's first error, or else the exception."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    if status < 0:
        return Failed(f"{label} was killed by signal {-status}", output)
    for line in lines:
        if line.startswith(_VERDICT):
            return Failed(line[len(_VERDICT) :], output)
    exceptions = [line for line in lines if _EXCEPTION_LINE.match(line)]
    errors = [line for line in lines if _ERROR_LINE.search(line) and len(line) < 400]
    compiler = [line for line in errors if re.search(r"(^|: |#)(fatal )?error( -- |:)", line)]
    telling = compiler or exceptions[::-1] or errors or lines[-1:]
    why = f": {telling[0][:300]}" if telling else ""
    return Failed(f"{label} exited with status {status}{why}", output)
