"""Why and where cuda-gdb stopped."""

from __future__ import annotations

import re
from dataclasses import dataclass

_FRAME = re.compile(r"#\d+ +(?:0x[0-9a-f]+ in )?(.+)")
_SOURCE = re.compile(r" at (\S.*):(\d{1,9})(?: in .*)?$")
_TRIGGER = re.compile(r"^The exception was triggered at PC 0x\w+.* \(([^()]+):(\d{1,9})\)$", re.M)
_STOP = re.compile(r"^CUDA Exception: (.+)|received signal (\w+, [^.\n]+)", re.MULTILINE)


@dataclass(frozen=True)
class Frame:
    function: str
    file: str | None
    line: int | None


def read_frames(output: str) -> list[Frame]:
    """The backtrace, innermost frame first."""
    frames = []
    for text in output.splitlines():
        frame = _FRAME.match(text)
        if frame:
            function = re.split(r"<<<| \(", frame.group(1))[0]
            source = _SOURCE.search(text[max(text.rfind(") at "), 0) :])
            file, line = (source.group(1), int(source.group(2))) if source else (None, None)
            frames.append(Frame(function, file, line))
    return frames


def read_trigger(output: str) -> tuple[str, int] | None:
    """The file and line that raised a CUDA exception. The warp itself stops some way past it."""
    trigger = _TRIGGER.search(output)
    return (trigger.group(1), int(trigger.group(2))) if trigger else None


def read_stop(output: str) -> str | None:
    """The CUDA exception or the signal, if there was one."""
    stop = _STOP.search(output)
    return (stop.group(1) or stop.group(2)).strip() if stop else None
