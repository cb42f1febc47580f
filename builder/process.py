"""Running a tool with its output kept in a log."""

import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from builder.errors import BuildError
from builder.secrets import redact

_GRACE_SECONDS = 10


def run_logged(
    command: Sequence[str | Path],
    log: Path,
    *,
    what: str,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    on_line: Callable[[str], None] | None = None,
    pass_fds: Sequence[int] = (),
    cancel: threading.Event | None = None,
    stdin: bytes = b"",
) -> None:
    """Run `command`, adding its output to `log`. If it fails, raise BuildError("<what> failed").

    An interrupt ends the command and all that it started. So does `cancel`, for the threads that
    an interrupt does not reach.
    """
    words = [str(word) for word in command]
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", encoding="utf-8", buffering=1) as sink, TemporaryFile(dir=log.parent) as fed:
        fed.write(stdin)
        fed.seek(0)
        sink.write(redact(f"$ {shlex.join(words)}\n"))
        with subprocess.Popen(
            words,
            env=env,
            cwd=cwd,
            stdin=fed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            pass_fds=pass_fds,
        ) as child:
            if cancel:
                threading.Thread(target=_end_on, args=(cancel, child), daemon=True).start()
            try:
                for raw_line in child.stdout or ():
                    line = redact(raw_line)
                    sink.write(line)
                    if on_line:
                        on_line(line.rstrip())
            except BaseException:
                _end_group(child)
                raise
    if child.returncode:
        raise BuildError(f"{what} failed.", log)


def _end_on(cancel: threading.Event, child: "subprocess.Popen[str]") -> None:
    while child.returncode is None:
        if cancel.wait(0.2):
            _end_group(child)
            return


def _end_group(child: "subprocess.Popen[str]") -> None:
    # SIGINT first, so that a container client can cancel the work of its engine.
    for signal_number in (signal.SIGINT, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal_number)
            child.wait(_GRACE_SECONDS)
