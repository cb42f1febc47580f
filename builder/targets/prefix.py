"""Installs a toolchain in a directory. places/prefix.py describes the layout."""

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from builder.context import Context
from builder.lock.model import Lock
from builder.machine.host import require_linux
from builder.payload.steps.manifest import altered_files
from builder.places.environment import LOCK_IN_TOOLCHAIN
from builder.places.prefix import MARKER, MARKER_TEXT, check_format
from builder.project.file import Project
from builder.targets.builds import (
    added_by_hand,
    drop_links,
    next_build,
    record_of,
    retire_builds,
    switch_to,
)
from builder.targets.keeping import needed_whole
from builder.targets.plan import beside_bytecode, manifest, plan, proof
from builder.targets.recent import Recent, remember
from builder.targets.runner import StepRunner, check_root
from builder.targets.steps import Step, fingerprint, installer_of
from builder.util import templates
from builder.util.errors import BuildError, InputError
from builder.util.files import from_home, write_atomic
from builder.util.location import number_setting, read_config
from builder.util.mutex import exclusive
from builder.util.progress import Reporter

_KEEP_DAYS = 14


@dataclass(frozen=True)
class Installed:
    directory: Path
    changed: bool
    dropped: tuple[str, ...] = ()  # packages that the user had added to the build before


def check_destination(directory: Path) -> Path:
    """The directory's real path, if a toolchain may go there."""
    require_linux()
    directory = from_home(directory).resolve()
    check_root(directory, "Choose a short path of letters, digits and . _ - + @ only.")
    if (directory / MARKER).is_file():
        check_format(directory)
    elif directory.exists() and (not directory.is_dir() or _foreign_files(directory)):
        raise InputError(
            f"{directory} already exists, and envbuild did not make it.",
            "Choose a new or empty directory.",
        )
    return directory


def install(
    lock: Lock,
    directory: Path,
    context: Context,
    project: Project,
    force: bool = False,
    editable: Collection[str] = (),
) -> Installed:
    """The extensions that `editable` names are left to the caller."""
    directory, reporter = check_destination(directory), context.reporter
    keep_days = number_setting("keep_days", read_config(), 0, _KEEP_DAYS)

    def steps(root: Path) -> list[Step]:
        apt = project.image.apt
        planned = plan(lock, str(root), project.folder, project.variables, editable, apt=apt)
        # The proof writes nothing into the toolchain, so it need not wait for the manifest.
        proving = replace(proof(lock.stack), after=tuple(step.name for step in planned))
        return [*planned, beside_bytecode(manifest(), planned), proving]

    wanted = fingerprint(steps(directory), lock.layers.get("installer"))
    with _claimed(directory, reporter) as held_lock:
        old = (directory / "current").resolve()
        is_new = force or record_of(old).get("fingerprint") != wanted
        changed = is_new or _was_altered(old, reporter)
        dropped: tuple[str, ...] = ()
        if changed:
            root = next_build(directory)
            runner = StepRunner(
                root,
                installer_of(lock.layers),
                context.store,
                reporter,
                lock.full_toolkit,
                project.folder,
                held_lock,
                needed_whole(planned := steps(root)),
            )
            try:
                failure = _build(runner, planned, is_first=not record_of(old))
            except BaseException:
                shutil.rmtree(root, ignore_errors=True)
                raise
            switch_to(root, "" if failure else wanted)
            _write_entries(directory)
            if failure:
                reporter.note(f"The toolchain is kept, to debug in: source {directory}/activate")
                raise failure
            drop_links(directory, old)
            dropped = tuple(added_by_hand(old))
        _write_entries(directory)
        for build in retire_builds(directory, keep_days):
            reporter.note(f"Removed {build}: a replaced build is kept for {keep_days:g} days.")
    remember(Recent("prefix", str(directory)))
    return Installed(directory, changed, dropped)


def _was_altered(build: Path, reporter: Reporter) -> bool:
    if names := altered_files(build):
        more = f" and {len(names) - 1} more files" if names[1:] else ""
        reporter.note(f"{names[0]}{more} changed since the toolchain was built: building it again.")
    return bool(names)


def _build(runner: StepRunner, steps: Sequence[Step], is_first: bool) -> BuildError | None:
    """A first build is finished even if an extension fails. That failure is returned."""
    compiled = [step for step in steps if step.build]
    if not (is_first and compiled):
        runner.run(steps)
        return None
    failure = None
    runner.run(steps[: steps.index(compiled[0])])
    try:
        runner.run(compiled)
    except BuildError as error:
        failure = error
    # A runner whose step has failed cancels all that it is given.
    replace(runner).run(steps[steps.index(compiled[-1]) + 1 :])
    return failure


def _foreign_files(directory: Path) -> list[Path]:
    return [entry for entry in directory.iterdir() if entry.name not in ("lost+found", MARKER)]


@contextmanager
def _claimed(directory: Path, reporter: Reporter) -> Iterator[int]:
    """Marks the directory as envbuild's, and keeps other installs out of it meanwhile."""
    existed = directory.exists()
    waiting = partial(reporter.note, f"Waiting for another install into {directory}")
    with exclusive(directory / MARKER, on_wait=waiting) as held:
        if not (directory / MARKER).exists():
            raise InputError(f"another install into {directory} failed.", "Run this one again.")
        if not (directory / MARKER).stat().st_size:
            os.write(held, f"{MARKER_TEXT}\n".encode())
        try:
            yield held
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


def _write_entries(directory: Path) -> None:
    """The files that stay put, and lead into the current build."""
    if not (directory / ".gitignore").exists():
        write_atomic(directory / ".gitignore", "*\n")
    for name, template, mode in (("activate", "enter", 0o644), ("bin/python", "python", 0o755)):
        path = directory / name
        text = templates.render(
            f"{template}.j2", directory=directory, marker=MARKER, lock=LOCK_IN_TOOLCHAIN
        )
        if not path.is_file() or path.read_text("utf-8", "replace") != text:
            write_atomic(path, text, mode)
