"""The options and the way to a lock that lock, render, image and install share."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from builder.cli.stack_flags import StackFlags, choose_stack
from builder.errors import EnvbuildError, InputError
from builder.matrix.request import as_words
from builder.matrix.stack import Request
from builder.progress import Reporter

if TYPE_CHECKING:
    from builder.lock.model import Lock
    from builder.lock.project import ImageSettings, Project
    from builder.store.store import Store
    from builder.targets.bundles import OpenBundle

FileOption = Annotated[
    Path | None,
    typer.Option("--file", "-f", metavar="FILE", help="The project file. [default: envbuild.yaml]"),
]
LockOption = Annotated[
    Path | None,
    typer.Option("--lock", metavar="FILE", help="The lock. [default: beside the project file]"),
]
LockedFlag = Annotated[
    bool, typer.Option("--locked", help="Fail if the lock is missing or out of date.")
]
UpgradeOption = Annotated[
    Literal["all", "base"] | None,
    typer.Option("--upgrade", help="Choose everything anew, or only the base image."),
]
FullToolkitFlag = Annotated[
    bool,
    typer.Option("--full-toolkit", help="Keep every CUDA library, static ones and GUIs included."),
]
BaseOption = Annotated[
    str | None,
    typer.Option(metavar="IMAGE", help="The base image. [default: debian:bookworm-slim]"),
]
BundleOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Take the lock and every file from this bundle, offline."),
]


@dataclass(frozen=True)
class LockOptions:
    flags: StackFlags
    file: Path | None = None
    lock: Path | None = None
    locked: bool = False
    full_toolkit: bool = False
    base: str | None = None
    bundle: Path | None = None
    upgrade: bool = False
    for_this_machine: bool = False

    def words(self) -> list[str]:
        """The flags that ask another command for the same toolchain."""
        files = [("--file", self.file), ("--lock", self.lock), ("--bundle", self.bundle)]
        files += [("--matrix", each) for each in self.flags.matrix_files]
        switches = {"--locked": self.locked, "--full-toolkit": self.full_toolkit}
        return [
            *as_words(self.flags.request),
            *(word for flag, path in files if path for word in (flag, str(path))),
            *(flag for flag, given in switches.items() if given),
        ]


@dataclass(frozen=True)
class Locked:
    project: "Project"
    lock: "Lock"
    path: Path | None  # None where the lock must not be written
    store: "Store"
    changed: bool = False
    bundle: "OpenBundle | None" = None

    def image_settings(self) -> "ImageSettings":
        """A lock holds only a hash of these, so it cannot stand in for the project file."""
        from builder.lock.wishes import Wishes

        if self.lock.inputs.get("image") != Wishes(self.project).image_digest():
            raise InputError(
                "the lock was made with other apt packages, env, user or steps than these.",
                "Put its envbuild.yaml in this folder, or name it with --file.",
            )
        return self.project.image

    def save(self, lock: "Lock", reporter: Reporter) -> None:
        """A folder that cannot be written is no reason to stop a build."""
        from builder.lock.update import write_lock

        if self.path is None:
            return
        try:
            write_lock(lock, self.path)
        except OSError as error:
            reporter.warn(f"cannot write {self.path}: {error.strerror}. The toolchain has a copy.")
        else:
            reporter.note(f"Wrote {self.path}")


def check_upgrade(upgrade: str | None, locked: bool) -> None:
    if locked and upgrade:
        raise InputError("--locked forbids what --upgrade asks for.", "Drop one of them.")


def check_request(options: LockOptions) -> None:
    """Raises a conflict between the versions at once, where a command has other needs to check."""
    from builder.lock.project import find_project

    if options.bundle:
        return
    project = _with_flags(find_project(options.file), options)
    if options.flags.request != Request() or not (options.lock or project.lock_path).exists():
        choose_stack(project.request, StackFlags().matrix(project.matrix_files))


def lock_for_build(options: LockOptions, reporter: Reporter) -> Locked:
    locked = current_lock(options, reporter)
    if locked.changed:
        locked.save(locked.lock, reporter)
    return locked


def current_lock(options: LockOptions, reporter: Reporter) -> Locked:
    """The lock for the flags and the project file. Nothing is written."""
    from builder.lock.file import read_lock
    from builder.lock.project import find_project
    from builder.lock.update import Locker, require_unchanged
    from builder.store.settings import load_settings
    from builder.store.store import Store
    from builder.targets.extensions import wishes_for
    from builder.targets.hardware import binding_hardware

    if options.bundle:
        return _from_bundle(options.bundle, options, reporter)
    project, store = _with_flags(find_project(options.file), options), Store(load_settings())
    path = options.lock or project.lock_path
    previous = read_lock(path) if path.exists() else None
    if previous and not _asks_for_something(options, project):
        if options.upgrade:
            project = _as_asked_before(project, previous, options.base)
        else:
            return _as_it_is(Locked(project, previous, path, store), options)
    if options.lock and not (previous or options.locked or _asks_for_something(options, project)):
        reporter.warn(f"{path} does not exist, so the default stack is chosen and written there.")
    wishes = wishes_for(project, store, reporter)
    if options.for_this_machine:
        wishes = replace(wishes, machine=binding_hardware(wishes, previous))
    if options.locked:
        return Locked(project, require_unchanged(wishes, previous, path), None, store)
    if previous and not project.file:
        _warn_of_lost_flags(project.request, previous, reporter)
    locker = Locker(
        store,
        reporter,
        load_matrix=lambda: StackFlags().matrix(project.matrix_files),
        choose=lambda request, matrix: choose_stack(request, matrix, reporter),
    )
    lock = locker.updated(wishes, None if options.upgrade else previous)
    return Locked(project, lock, path, store, changed=lock != previous)


def _with_flags(project: "Project", options: LockOptions) -> "Project":
    from builder.targets.engine import check_reference

    base = check_reference(options.base or project.image.base)
    return replace(
        project,
        request=options.flags.over(project.request),
        matrix_files=(*project.matrix_files, *options.flags.matrix_files),
        full_toolkit=project.full_toolkit or options.full_toolkit,
        image=replace(project.image, base=base),
    )


def _asks_for_something(options: LockOptions, project: "Project") -> bool:
    return bool(project.file or options.full_toolkit or options.flags.request != Request())


def _as_asked_before(project: "Project", previous: "Lock", base: str | None) -> "Project":
    return replace(
        project,
        request=_request_of(previous),
        full_toolkit=previous.full_toolkit,
        image=replace(project.image, base=base or previous.base.image),
    )


def _request_of(lock: "Lock") -> Request:
    import json

    from builder import yamlfile
    from builder.matrix.request import from_nodes

    request = yamlfile.parse(json.dumps(lock.inputs.get("request", {})), "the lock")
    return from_nodes(request.mapping())


def _warn_of_lost_flags(request: Request, previous: "Lock", reporter: Reporter) -> None:
    """`--gpu A100` alone reads like a change to the lock, and is a whole new request."""
    before = vars(_request_of(previous))
    lost = Request(**{name: value for name, value in before.items() if not getattr(request, name)})
    if words := as_words(lost):
        reporter.warn(
            "with no envbuild.yaml, the flags are the whole request, and replace the lock's. "
            f"To keep the rest of it, add: {shlex.join(words)}"
        )


def _as_it_is(locked: Locked, options: LockOptions) -> Locked:
    """With no project file and no stack flag, the lock alone says what to build."""
    from builder.lock.model import Base

    lock, path = locked.lock, None if options.locked else locked.path
    if options.base in (None, lock.base.image):
        return replace(locked, path=path)
    if options.locked:
        raise EnvbuildError(f"the lock's base is {lock.base.image}.", "Drop --base or --locked.")
    assert options.base
    lock = replace(lock, base=Base(options.base), inputs={**lock.inputs, "base": options.base})
    return replace(locked, lock=lock, changed=True)


def _from_bundle(path: Path, options: LockOptions, reporter: Reporter) -> Locked:
    from builder.store.settings import load_settings
    from builder.store.store import Store
    from builder.targets.bundles import open_bundle

    if options.flags != StackFlags() or options.full_toolkit or options.lock or options.file:
        raise InputError(
            "a bundle brings its own lock and project file.",
            "Drop the flags that choose a stack, or --bundle.",
        )
    bundle = open_bundle(path, Store(load_settings()), reporter)
    return _as_it_is(
        Locked(bundle.project, bundle.lock, None, bundle.store, bundle=bundle), options
    )
