"""Checking for free disk space before long work, not after it."""

import errno
import math
import os
import shutil
from pathlib import Path

from builder.util.errors import EnvbuildError
from builder.util.progress import format_size

MOVE_THE_STORE = "Free some space (`envbuild cache prune`), or set ENVBUILD_CACHE to a larger disk."
_LEAST_FOR_AN_INDEX = 1 << 20


def _free(path: Path) -> float:
    """On the disk that holds `path`, or would hold it."""
    path = path.absolute()
    usage = shutil.disk_usage(next(part for part in (path, *path.parents) if part.exists()))
    # Some network and FUSE file systems report a size of zero.
    return usage.free if usage.total else math.inf


def has_space(path: Path, size: float) -> bool:
    return _free(path) >= size


def require_space(
    path: Path, size: int, what: str, hint: str = "Free some space, or choose a larger disk."
) -> None:
    if (free := _free(path)) < size:
        raise EnvbuildError(
            f"not enough space for {what}: it needs {format_size(size)}, "
            f"and {path.absolute()} has {format_size(int(free))} free.",
            hint,
        )


def raise_if_full(complaint: str, path: Path) -> None:
    """Solvers word a full disk as a failure of the network or of the index."""
    for code, words in ((errno.ENOSPC, "No space left"), (errno.EDQUOT, "quota exceeded")):
        if words in complaint or f"(os error {code})" in complaint:
            raise OSError(code, os.strerror(code), str(path))
    require_space(path, _LEAST_FOR_AN_INDEX, "the package index", MOVE_THE_STORE)
