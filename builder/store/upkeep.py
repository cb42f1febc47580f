"""Looking after the store: what it holds, whether that is intact, and removing what is unused."""

import os
import re
import shutil
import stat
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from builder.store.commits import COMMIT, Commits
from builder.store.store import Store
from builder.store.unpacked import AREA, PACKAGES, discard, edited_packages
from builder.store.usage import mark_in_use, sole_use
from builder.util.hashing import SHA256, hash_file
from builder.util.location import OWN_FOLDERS
from builder.util.progress import SILENT, Reporter

_CONTENT_NAMES = {"files": SHA256, "git": COMMIT}
# In these, each entry stands alone. Any other folder is a tool's own cache, and goes as a whole.
_SEPARABLE = (
    "builds",
    "bundles",
    "logs",
    "prefixes",
    "snapshots",
    "sources",
    "stamps",
    "toolchains",
    "views",
    "wheels",
)
_LEFTOVERS = ("tmp",)
# What recipes of earlier releases unpacked, and none reads now.
_RETIRED = re.compile(r"(uv|archives|stripped|conda-.*?)(\.lock)?")


@dataclass(frozen=True)
class StoreEntry:
    """Something that can be removed by itself. `area` is its folder in the store."""

    area: str
    name: str
    path: Path
    size: int
    last_used: float


@dataclass(frozen=True)
class Pruned:
    entries: list[StoreEntry]
    freed: int


def list_entries(store: Store) -> list[StoreEntry]:
    cache = store.settings.cache
    entries = [_stored(area, path) for area, path in _content_paths(cache)]
    for area in sorted({path.name for path in _children(cache / OWN_FOLDERS)} - {*_CONTENT_NAMES}):
        children = _children(cache / area)
        paths = children if area in _SEPARABLE or not children else [cache / area]
        if area == AREA and (cache / AREA / PACKAGES).is_dir():
            paths = [path for path in children if path.name != PACKAGES]
            paths += filter(Path.is_dir, _children(cache / AREA / PACKAGES))
        entries += [StoreEntry(area, _title(path), path, *_measure(path)) for path in paths]
    return entries


def find_damage(store: Store, reporter: Reporter = SILENT) -> tuple[int, list[StoreEntry]]:
    """How many stored files and commits were checked, and all that is not as it was stored."""
    mark_in_use(store.settings.cache)
    entries = [_stored(area, path) for area, path in _content_paths(store.settings.cache)]
    damaged = []
    with reporter.task("Checking the store", sum(entry.size for entry in entries)) as advance:
        for entry in entries:
            if not _is_intact(entry, store):
                damaged.append(entry)
            advance(entry.size)
    damaged += [StoreEntry(AREA, _title(p), p, *_measure(p)) for p in edited_packages(store)]
    return len(entries), damaged


def prune(store: Store, days: float, keep: Collection[str] = (), dry_run: bool = False) -> Pruned:
    """Remove what was not used for `days`, but not the hashes and commits in `keep`."""
    is_real = not dry_run and store.settings.cache.is_dir()
    with sole_use(store.settings.cache) if is_real else nullcontext():
        unused = _unused(list_entries(store), days, keep)
        pruned = Pruned(unused, _freed_by(unused))
        if is_real:
            remove(store, unused)
    return pruned


def _freed_by(entries: Collection[StoreEntry]) -> int:
    """A file's space comes back only with its last link, which a prefix may hold."""
    links, freed = Counter[int](), 0
    for status in (status for entry in entries for status in _statuses(entry.path)):
        if not stat.S_ISDIR(status.st_mode):
            links[status.st_ino] += 1
            freed += status.st_size if links[status.st_ino] == status.st_nlink else 0
    return freed


def remove(store: Store, entries: Collection[StoreEntry]) -> None:
    """Each is renamed first, so that an interrupt leaves no half of one under its own name."""
    trash = store.settings.cache / ".removing"
    for entry in entries:
        _delete(trash)
        if entry.area == AREA and entry.path.parent.name != AREA:
            discard(entry.path, store)
        else:
            entry.path.rename(trash)
    _delete(trash)


def _unused(entries: list[StoreEntry], days: float, keep: Collection[str]) -> list[StoreEntry]:
    limit = time.time() - days * 86400 if days else float("inf")
    old = [e for e in entries if e.last_used < limit and e.path.name.partition("-")[0] not in keep]
    # Without the folder of packages, nothing says which download an unpacked file came from.
    whole = AREA if any(each.area == "files" for each in old) else None
    retired = [
        e
        for e in entries
        if e.area == AREA and (e.name == whole or _RETIRED.fullmatch(e.path.name))
    ]
    return list(dict.fromkeys(old + retired + [e for e in entries if e.area in _LEFTOVERS]))


def _content_paths(cache: Path) -> Iterator[tuple[str, Path]]:
    for area, pattern in _CONTENT_NAMES.items():
        yield from ((area, p) for p in _children(cache / area) if pattern.fullmatch(p.name))


def _stored(area: str, folder: Path) -> StoreEntry:
    names = [path.name for path in _children(folder)] if area == "files" else []
    try:
        last_used = folder.stat().st_mtime
    except FileNotFoundError:
        last_used = 0
    return StoreEntry(area, " ".join(names) or folder.name, folder, _measure(folder)[0], last_used)


def _is_intact(entry: StoreEntry, store: Store) -> bool:
    if entry.area == "git":
        return Commits(store).is_intact(entry.path.name)
    try:
        return all(hash_file(path) == entry.path.name for path in _children(entry.path))
    except OSError:
        return False


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def _measure(top: Path) -> tuple[int, float]:
    """The size, with hard links counted once, and when any file was last read or written."""
    sizes, last_used = {}, 0.0
    for status in _statuses(top):
        last_used = max(last_used, status.st_mtime)
        if not stat.S_ISDIR(status.st_mode):
            sizes[status.st_ino] = status.st_size
            last_used = max(last_used, status.st_atime)
    return sum(sizes.values()), last_used


def _statuses(top: Path) -> Iterator[os.stat_result]:
    ahead = [str(top)]
    while ahead:
        # A running build may remove things meanwhile.
        with suppress(OSError):
            yield (status := os.lstat(path := ahead.pop()))
            if stat.S_ISDIR(status.st_mode):
                ahead += [child.path for child in os.scandir(path)]


def _delete(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # Packages hold read-only folders. Files keep their mode: a prefix may share them.
    path.chmod(0o700)
    for folder, children, _ in os.walk(path):
        for child in (Path(folder, name) for name in children):
            if not child.is_symlink() and not os.access(child, os.R_OK | os.W_OK | os.X_OK):
                child.chmod(0o700)
    shutil.rmtree(path)


def _title(path: Path) -> str:
    return path.name.split("-", 2)[-1] if path.parent.name == PACKAGES else path.name
