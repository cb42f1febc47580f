"""A toolchain in a directory.

DIR/activate      stays put, and enters whatever `current` names
DIR/current       a link to the build in use, switched only after the proof
DIR/builds/N      the builds: conda's files cannot move, so each is made where it will stay
"""

import fcntl
import json
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from builder.errors import InputError
from builder.files import from_home, write_atomic
from builder.lock.model import Lock
from builder.progress import Reporter
from builder.store.store import Store
from builder.targets.environment import SHARE
from builder.targets.host import HostBuild, check_root, require_linux
from builder.targets.plan import beside_bytecode, manifest, plan, proof
from builder.targets.recent import Recent, remember
from builder.targets.steps import Step, fingerprint, installer_of

FORMAT = 1
MARKER = ".envbuild-prefix"

_PROVEN = f"{SHARE}/proven.json"


@dataclass(frozen=True)
class Installed:
    directory: Path
    changed: bool
    dropped: tuple[str, ...] = ()  # packages that the user had added to the build before


def open_prefix(directory: Path) -> Path:
    """The root of the toolchain that `envbuild install` made in `directory`."""
    if not (directory / MARKER).is_file() or not (directory / "current").is_dir():
        raise InputError(
            f"{directory} is not a toolchain that envbuild installed.",
            f"Make one with: envbuild install {shlex.quote(str(directory))}",
        )
    _check_format(directory)
    return (directory / "current").resolve()


def check_destination(directory: Path) -> Path:
    """The directory's real path, if a toolchain may go there."""
    require_linux()
    directory = from_home(directory).resolve()
    check_root(directory, "Choose a short path of letters, digits and . _ - + @ only.")
    if (directory / MARKER).is_file():
        _check_format(directory)
    elif directory.exists() and (not directory.is_dir() or _foreign_files(directory)):
        raise InputError(
            f"{directory} already exists, and envbuild did not make it.",
            "Choose a new or empty directory.",
        )
    return directory


def install(
    lock: Lock,
    directory: Path,
    store: Store,
    reporter: Reporter,
    *,
    project_folder: Path = Path(),
    force: bool = False,
) -> Installed:
    directory = check_destination(directory)

    def steps(root: Path) -> list[Step]:
        planned = plan(lock, str(root), project_folder)
        return [*planned, beside_bytecode(manifest(), planned), proof(lock.stack)]

    wanted = fingerprint(steps(directory), lock.layers.get("installer"))
    with _claimed(directory, reporter) as held_lock:
        old = (directory / "current").resolve()
        changed = force or _proven(old).get("fingerprint") != wanted
        dropped: tuple[str, ...] = ()
        if changed:
            _remove_builds(directory, lambda build: not _proven(build))
            root = directory / "builds" / str(max(_build_numbers(directory), default=0) + 1)
            installer = installer_of(lock.layers)
            build = HostBuild(
                root, installer, store, reporter, lock.full_toolkit, project_folder, held_lock
            )
            try:
                build.run(steps(root))
            except BaseException:
                shutil.rmtree(root, ignore_errors=True)
                raise
            record = {"fingerprint": wanted, "packages": _packages(root)}
            write_atomic(root / _PROVEN, json.dumps(record, indent=2))
            dropped = tuple(each for each in _added(old) if each not in record["packages"])
            _switch(directory, root)
            # The one before stays, for shells and jobs that are still in it.
            _remove_builds(directory, lambda build: build not in (root, old))
        _write_activate(directory)
    remember(Recent("prefix", str(directory)))
    return Installed(directory, changed, dropped)


def _foreign_files(directory: Path) -> list[Path]:
    return [entry for entry in directory.iterdir() if entry.name not in ("lost+found", MARKER)]


def _check_format(directory: Path) -> None:
    text = (directory / MARKER).read_text("utf-8", "replace").strip()
    if text not in ("", f"format {FORMAT}"):
        raise InputError(f"{directory} was made by a newer envbuild.", "Upgrade envbuild.")


@contextmanager
def _claimed(directory: Path, reporter: Reporter) -> Iterator[int]:
    """Marks the directory as envbuild's, and keeps other installs out of it meanwhile."""
    existed = directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / MARKER).open("a", encoding="utf-8") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            reporter.note(f"Waiting for another install into {directory}")
            fcntl.flock(marker, fcntl.LOCK_EX)
        except OSError:
            pass  # a file system without locks
        if not (directory / MARKER).exists():
            raise InputError(f"another install into {directory} failed.", "Run this one again.")
        if not (directory / MARKER).stat().st_size:
            marker.write(f"format {FORMAT}\n")
            marker.flush()
        try:
            yield marker.fileno()
        except BaseException:
            if not (directory / "current").is_symlink():
                _unclaim(directory, existed)
            raise


def _unclaim(directory: Path, existed: bool) -> None:
    with suppress(OSError):
        if (directory / "builds").exists():
            (directory / "builds").rmdir()
        (directory / MARKER).unlink()
        if not existed:
            directory.rmdir()


def _build_numbers(directory: Path) -> list[int]:
    return [int(path.name) for path in directory.glob("builds/*") if path.name.isdecimal()]


def _remove_builds(directory: Path, unwanted: Callable[[Path], bool]) -> None:
    for number in _build_numbers(directory):
        build = directory / "builds" / str(number)
        if unwanted(build) and build != (directory / "current").resolve():
            (build / _PROVEN).unlink(missing_ok=True)
            shutil.rmtree(build, ignore_errors=True)


def _switch(directory: Path, root: Path) -> None:
    link = directory / ".current.new"
    link.unlink(missing_ok=True)
    link.symlink_to(root.relative_to(directory))
    link.replace(directory / "current")


def _write_activate(directory: Path) -> None:
    script = (
        "# Enters this toolchain: source this file in bash or zsh. `deactivate` leaves it.\n"
        f". {shlex.quote(str(directory / 'current' / 'activate'))}\n"
    )
    path = directory / "activate"
    if not path.is_file() or path.read_text("utf-8", "replace") != script:
        write_atomic(path, script)


def _proven(root: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads((root / _PROVEN).read_text("utf-8"))
    except (OSError, ValueError):
        return {}
    return record


def _packages(root: Path) -> list[str]:
    """The Python packages that are there now, as name==version."""
    names = {
        path.stem.replace("-", "==", 1).partition("-")[0]
        for suffix in ("dist-info", "egg-info", "egg-link", "egg")
        for path in root.glob(f"python/lib/python3.*/site-packages/*.{suffix}")
    }
    return sorted(names)


def _added(root: Path) -> list[str]:
    installed = _proven(root).get("packages", ())
    return [package for package in _packages(root) if package not in installed]
