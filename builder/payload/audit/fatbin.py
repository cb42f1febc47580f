"""The containers in which nvcc stores GPU code. Their headers are never compressed.

NVIDIA documents only the outer header, in fatbinary.h. The entries' fields were found by comparing
nvcc's output with what cuobjdump lists.
"""

from __future__ import annotations

import mmap
import struct
from collections.abc import Iterator

_MAGIC = struct.pack("<IH", 0xBA55ED50, 1)
_CONTAINER = struct.Struct("<6xHQ")  # the header's size, and that of all its entries
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, header's size, content's size, architecture, flags
_KINDS = {1: "compute", 2: "sm"}
_SUFFIXES = {0x100000: "a", 0x200000: "f"}


def targets(data: mmap.mmap, start: int, end: int) -> Iterator[str]:
    at = data.find(_MAGIC, start, end)
    while at >= 0:
        header, size = _CONTAINER.unpack_from(data, at)
        at += max(header, _CONTAINER.size)
        stop = min(at + size, end)
        while at < stop:
            kind, header, size, number, flags = _ENTRY.unpack_from(data, at)
            if kind in _KINDS:
                suffix = "".join(letter for bit, letter in _SUFFIXES.items() if flags & bit)
                yield f"{_KINDS[kind]}_{number}{suffix}"
            at += max(header, _ENTRY.size) + size
        at = data.find(_MAGIC, stop, end)
