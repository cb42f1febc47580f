"""What a build read beside its source, and whether all of that is still the same.

The compilers and the build's Pythons add lines to a log, each a kind and a name. `collect` turns
the log into the record that is kept beside the wheel.
"""

from __future__ import annotations

import csv
import hashlib
import importlib.util
import json
import os
import re
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Iterable, Mapping, Sequence

from .shell import HERE

RECORD = "reads.json"

_UNSETTLED = "it changed during the build"
_NOT_INPUTS = ("/proc/", "/sys/", "/dev/", "/run/", f"{HERE.parent}/")
# The folders of envbuild's store that a build uses. The wheel's key stands for them.
_OF_THE_STORE = ("toolchains", "bytecode", "ccache", "tmp")
_SHARED_LIBRARY = re.compile(r"\.so[.\d]*$")


@dataclass(frozen=True)
class Reads:
    # The digest of each file outside the source. Its name starts with a slash, or else with the
    # part of the environment that it is in, as in site:numpy/version.py.
    files: dict[str, str] = field(default_factory=dict)
    # For each build requirement: the version that was used, and the environment's own.
    packages: dict[str, list[str]] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)  # modules that were looked for in vain
    source: list[str] = field(default_factory=list)  # the source's own files that were read
    # Of each top-level module of the wheel, its place in the source; and the files that are copies.
    origins: dict[str, str] = field(default_factory=dict)
    copies: list[str] = field(default_factory=list)
    compiles: dict[str, list[list[str]]] = field(default_factory=dict)  # as in database.py

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), separators=(",", ":")), "utf-8")


def load(path: Path) -> Reads | None:
    """The record in a file, or None if that is missing or damaged."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        reads = Reads(**json.loads(path.read_text("utf-8")))
        versions = [version for used, own in reads.packages.values() for version in (used, own)]
        if all(isinstance(each, str) for each in (*reads.files.values(), *versions, *reads.absent)):
            return reads
    return None


def logged(log: Path, kind: str) -> set[str]:
    lines = os.fsdecode(log.read_bytes()).splitlines() if log.exists() else []
    return {line[len(kind) + 1 :] for line in lines if line.startswith(f"{kind} ")}


class Environment:
    """Names this Python's files so that the names hold in a copy of it at another path."""

    def __init__(self) -> None:
        self.root = os.path.realpath(os.environ.get("ENVBUILD_ROOT") or sys.prefix)
        self.folders = {
            "site": [entry for entry in sys.path if os.path.isdir(entry)],
            "root": [self.root],
            "prefix": [sys.prefix],
            "base": [sys.base_prefix],
        }
        starts = [
            (f"{spelt}/", part)
            for part, folders in self.folders.items()
            for folder in folders
            for spelt in (folder, os.path.realpath(folder))
        ]
        self._starts = sorted(starts, key=lambda start: -len(start[0]))
        # ccache and ninja remember the paths of a prefix's earlier builds.
        builds = os.path.dirname(self.root)
        self._earlier = re.compile(rf"^{re.escape(builds)}(?<=/builds)/\d+/")

    def name_of(self, path: str) -> str:
        path = self._earlier.sub(lambda _: f"{self.root}/", path)
        for start, part in self._starts:
            if path.startswith(start):
                return f"{part}:{path[len(start) :]}"
        return path

    def path_of(self, name: str) -> str:
        if name.startswith("/"):
            return name
        part, _, inside = name.partition(":")
        paths = [f"{folder}/{inside}" for folder in self.folders.get(part, ())]
        return next(filter(os.path.exists, paths), "")

    def digest(self, path: str) -> str:
        """A short hash of a file or of a folder's names. Empty if there is neither."""
        try:
            if os.path.isdir(path):
                content = repr(sorted(os.listdir(path))).encode()
            elif not os.path.isfile(path):
                return ""
            elif _SHARED_LIBRARY.search(path):  # none of it is compiled in, and some are huge
                return f"{os.path.basename(os.path.realpath(path))} {os.path.getsize(path)}"
            else:  # conda writes the toolchain's path into some files
                content = Path(path).read_bytes().replace(os.fsencode(self.root), b"")
        except OSError:
            return ""
        return hashlib.sha256(content).hexdigest()[:20]


def collect(
    log: Path, work: Path, requires: Sequence[str], since: float, store: Path | None
) -> Reads:
    """The record of a build in `work` that began at the time `since`."""
    environment, written = Environment(), logged(log, "wrote")
    source, tools = f"{work}/source/", f"{work}/tools/"
    aside = (f"{work}/", *_NOT_INPUTS, *(f"{store}/{each}/" for each in _OF_THE_STORE))
    files, own, borrowed = {}, set(), set()
    for path in logged(log, "file") - written:
        if path.startswith(f"{work}/") or "/../" in path:  # by way of the build's own links
            path = os.path.realpath(path)  # noqa: PLW2901
        if path.startswith(source):
            own.add(path[len(source) :])
        elif path.startswith(tools):
            borrowed.add(path[len(tools) :])
        elif not f"{path}/".startswith(aside):
            name = environment.name_of(os.path.normpath(path))
            found = environment.path_of(name)
            files[name] = _UNSETTLED if _is_newer(found, since) else environment.digest(found)
    installed, beside = versions_in(sys.path), versions_in([tools])
    names = {*requires, *_owners(borrowed, Path(tools))} & {*installed, *beside}
    used = {**installed, **beside}
    return Reads(
        files=dict(sorted(files.items())),
        packages={name: [used[name], installed.get(name, "")] for name in sorted(names)},
        absent=sorted(filter(_is_absent, logged(log, "absent"))),
        source=sorted(own),
    )


def first_change(reads: Reads, offered: Mapping[str, str]) -> str | None:
    """Something that the build read and that now differs, or None.

    `offered` has the versions of the packages that a build would be given beside the environment's.
    """
    environment, installed = Environment(), versions_in(sys.path)
    for name, (used, own) in reads.packages.items():
        if installed.get(name, "") != own or offered.get(name, used) != used:
            return name
    for name in reads.absent:
        if not _is_absent(name) or normalised(name) in offered:
            return name
    for name, digest in reads.files.items():
        if environment.digest(environment.path_of(name)) != digest:
            return name if name.startswith("/") else name.partition(":")[2]
    return None


def watched_paths(reads: Reads) -> list[str]:
    """The files and folders of which one must change before `first_change` can."""
    environment = Environment()
    return [*environment.folders["site"], *map(environment.path_of, reads.files)]


def versions_in(folders: Iterable[str]) -> dict[str, str]:
    """The distributions in these folders, with their versions. The first of a name counts."""
    records = [each for folder in folders for each in Path(folder).glob("*-*.*-info")]
    return releases(record.stem for record in reversed(records))


def releases(names: Iterable[str]) -> dict[str, str]:
    """The version that each name of a wheel or of a .dist-info states, by its project."""
    found = (re.match(r"(.+?)-(\d[^-]*?)(-|\.tar\.|\.zip$|$)", name) for name in names)
    return {normalised(each[1]): each[2] for each in found if each}


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _owners(files: set[str], tools: Path) -> Iterable[str]:
    for record in tools.glob("*.dist-info/RECORD"):
        if any(
            row and row[0] in files for row in csv.reader(record.read_text("utf-8").splitlines())
        ):
            yield from releases([record.parent.stem])


def _is_absent(module: str) -> bool:
    with suppress(ImportError, ValueError):
        return importlib.util.find_spec(module) is None
    return True


def _is_newer(path: str, since: float) -> bool:
    with suppress(OSError):
        status = os.stat(path)
        # A new hard link moves ctime too, and a date in the future says nothing.
        changed = status.st_ctime if status.st_nlink == 1 else min(status.st_mtime, status.st_ctime)
        return changed > since
    return False
