"""Runs the host's and the device's part of one nvcc compile side by side, if a job is free."""

from __future__ import annotations

import fcntl
import os
import re
from contextlib import suppress

from .steps import Steps, joined

_MODULE_ID = re.compile(r'(?:--gen_module_id_file )?--module_id_file_name "([^"]*)"')


class Spare:
    """A second one of compiler.py's slots, so that the build stays within its jobs and memory."""

    def __init__(self, slots: list[str]) -> None:
        self.free = [os.open(name, os.O_RDWR) for name in slots if name]
        self.is_held = False

    def take(self) -> bool:
        for slot in self.free:
            with suppress(OSError):
                if not self.is_held:
                    fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self.is_held = True
        return self.is_held


def side_by_side(first: list[str], second: list[str], folder: str) -> list[str]:
    said = joined(f"{folder}/said")
    return ["(", *first, f") >{said} 2>&1 &", *second, "wait $!", f"cat {said} >&2"]


def overlapped(steps: Steps) -> list[str]:
    """cudafe++ and cicc share only the module's id, and each can work that out."""
    *before, last = steps.rest
    host = [step for step in before if step.startswith("cudafe++ ")]
    device = [step for step in before if step not in host]
    shared = _MODULE_ID.search("".join(host))
    if not shared:
        return steps.rest

    def naming(file: str, lines: list[str]) -> list[str]:
        flags = joined("--gen_module_id_file", "--module_id_file_name", file)
        return [_MODULE_ID.sub(lambda _: flags, "\n".join(lines), count=1)]

    own = f"{steps.folder}/host.module_id"
    both = side_by_side(naming(own, host), naming(shared[1], device), steps.folder)
    differ = f'[ "$(cat {joined(own)})" != "$(cat {joined(shared[1])})" ]'
    return [*both, f"if {differ}; then", *before, "fi", last]
