"""What an ELF file needs and provides. Only the tables that are asked for are read."""

from __future__ import annotations

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from . import fatbin

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_HEADER = struct.Struct("<16xHH12xQQ6xHHHHH")
_SECTION = struct.Struct("<II16xQQII16x")
_SEGMENT, _LOAD = struct.Struct("<I4xQQ"), 1
_SYMBOL = struct.Struct("<IBxH16x")
_DYNAMIC, _DYNSYM, _VERDEF, _VERNEED, _VERSYM = 6, 11, 0x6FFFFFFD, 0x6FFFFFFE, 0x6FFFFFFF
_NEEDED, _SONAME, _RPATH, _RUNPATH = 1, 14, 15, 29
_GNU_STACK, _EXECUTABLE = 0x6474E551, 1
_LOCAL, _WEAK_SYMBOL, _WEAK_VERSION, _BASE_VERSION = 0, 2, 2, 1


class Unreadable(Exception):
    pass


class Symbol(NamedTuple):
    name: str
    version: str  # empty for none


class _Section(NamedTuple):
    name: int
    kind: int
    start: int
    size: int
    link: int
    info: int


class Binary:
    """Any method may raise Unreadable."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._mapped() as data:
            if data[: len(_MAGIC)] != _MAGIC:
                raise Unreadable(f"{path.name} is not a 64-bit ELF file")
            _, machine, segments, sections, step, count, size, total, names = _HEADER.unpack_from(
                data
            )
            self.machine: int = machine
            self._sections = [
                _Section(*_SECTION.unpack_from(data, sections + size * n)) for n in range(total)
            ]
            self._section_names = _bytes(data, self._sections[names])
            flags = dict(struct.unpack_from("<II", data, segments + step * n) for n in range(count))
            # With no such segment, the loader assumes that the stack must be executable.
            self.executable_stack = bool(flags.get(_GNU_STACK, _EXECUTABLE) & _EXECUTABLE)
            headers = (_SEGMENT.unpack_from(data, segments + step * n) for n in range(count))
            # A segment is mapped from its place in the file, so both must lie alike in a page.
            self._shifts = [address - at for kind, at, address in headers if kind == _LOAD]
            self._read_dynamic(data)
            self._read_versions(data)

    def fits_pages(self, size: int) -> bool:
        return not any(shift % size for shift in self._shifts)

    def gpu_targets(self) -> set[str]:
        """Such as sm_80 and sm_90a for GPU code, and compute_90 for PTX."""
        with self._mapped() as data:
            return {
                target
                for section in self._sections
                if _text(self._section_names, section.name) == ".nv_fatbin"
                for target in fatbin.targets(data, section.start, section.start + section.size)
            }

    def constants(self) -> bytes:
        """The read-only data, which holds its messages."""
        with self._mapped() as data:
            named = (s for s in self._sections if _text(self._section_names, s.name) == ".rodata")
            return b"".join(_bytes(data, section) for section in named)

    def undefined(self) -> list[Symbol]:
        """The symbols that must come from elsewhere. Weak ones need not."""
        return self._symbols(defined=False)

    def defined(self) -> list[Symbol]:
        return self._symbols(defined=True)

    def _symbols(self, defined: bool) -> list[Symbol]:
        unwanted = _LOCAL if defined else _WEAK_SYMBOL
        with self._mapped() as data:
            table, names, _ = self._table(data, _DYNSYM)
            numbers = self._table(data, _VERSYM)[0] or bytes(len(table) // _SYMBOL.size * 2)
            return [
                Symbol(_text(names, name), self._version_names.get(number & 0x7FFF, ""))
                for (name, info, section), (number,) in zip(
                    _SYMBOL.iter_unpack(table), struct.iter_unpack("<H", numbers)
                )
                if name and bool(section) == defined and info >> 4 != unwanted
            ]

    def _read_dynamic(self, data: mmap.mmap) -> None:
        table, names, _ = self._table(data, _DYNAMIC)
        texts: dict[int, list[str]] = {tag: [] for tag in (_NEEDED, _SONAME, _RPATH, _RUNPATH)}
        for tag, value in struct.iter_unpack("<QQ", table):
            if not tag:
                break
            if tag in texts:
                texts[tag].append(_text(names, value))
        self.needed = texts[_NEEDED]
        self.soname = "".join(texts[_SONAME])
        self.runpath = [entry for text in texts[_RUNPATH] for entry in text.split(":")]
        rpath = [entry for text in texts[_RPATH] for entry in text.split(":")]
        self.rpath = [] if self.runpath else rpath

    def _read_versions(self, data: mmap.mmap) -> None:
        self.needed_versions: dict[str, list[str]] = {}  # such as GLIBCXX_3.4.29, by library
        self.defined_versions: set[str] = set()
        self._version_names: dict[int, str] = {}
        table, names, count = self._table(data, _VERNEED)
        for at, (_, many, file, first) in _chain(table, "<HHIII", 0, count):
            wanted = self.needed_versions.setdefault(_text(names, file), [])
            for _, (_, flags, number, name) in _chain(table, "<IHHII", at + first, many):
                self._version_names[number] = _text(names, name)
                if not flags & _WEAK_VERSION:
                    wanted.append(_text(names, name))
        table, names, count = self._table(data, _VERDEF)
        for at, (_, flags, number, _, _, first) in _chain(table, "<HHHHIII", 0, count):
            version = _text(names, struct.unpack_from("<I", table, at + first)[0])
            self.defined_versions.add(version)
            if not flags & _BASE_VERSION:
                self._version_names[number] = version

    def _table(self, data: mmap.mmap, kind: int) -> tuple[bytes, bytes, int]:
        """A section, the strings that it refers to, and its count of entries if it has one."""
        for section in self._sections:
            if section.kind == kind:
                return (
                    _bytes(data, section),
                    _bytes(data, self._sections[section.link]),
                    section.info,
                )
        return b"", b"", 0

    @contextmanager
    def _mapped(self) -> Iterator[mmap.mmap]:
        try:
            with self.path.open("rb") as f, mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ) as data:
                yield data
        except OSError as error:
            raise Unreadable(f"{self.path.name} cannot be read: {error.strerror}") from error
        except (struct.error, ValueError, IndexError, OverflowError) as error:
            raise Unreadable(f"{self.path.name} is damaged or cut short") from error


def _bytes(data: mmap.mmap, section: _Section) -> bytes:
    return data[section.start : section.start + section.size]


def _text(strings: bytes, start: int) -> str:
    return os.fsdecode(strings[start : strings.index(0, start)])


def _chain(table: bytes, layout: str, at: int, count: int) -> Iterator[tuple[int, list[int]]]:
    """Records that each end with the distance to the next, and where each is."""
    for _ in range(count):
        *fields, distance = struct.unpack_from(layout, table, at)
        yield at, fields
        if not distance:
            break
        at += distance
