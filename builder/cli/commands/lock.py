from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from builder.cli import locking, output, publishing
from builder.cli.stack_flags import StackFlags, with_stack_flags
from builder.progress import Reporter, format_size

if TYPE_CHECKING:
    from builder.lock.model import Base
    from builder.targets.publish.locks import Upgrade
    from builder.targets.publish.outcome import Outcome


@with_stack_flags
def lock(
    flags: StackFlags,
    base: locking.BaseOption = None,
    file: locking.FileOption = None,
    path: locking.LockOption = None,
    locked: locking.LockedFlag = False,
    full_toolkit: locking.FullToolkitFlag = False,
    upgrade: locking.UpgradeOption = None,
    as_json: output.JsonFlag = False,
) -> None:
    """Write envbuild.lock, which pins every file by its hash."""
    from builder.lock.update import describe, write_lock

    locking.check_upgrade(upgrade, locked)
    reporter = output.reporter()
    options = locking.LockOptions(
        flags, file, path, locked, full_toolkit, base, upgrade=upgrade == "all"
    )
    job = locking.current_lock(options, reporter)
    result = replace(job.lock, base=_newest_base(job, reporter)) if upgrade == "base" else job.lock
    changed = job.changed or result != job.lock
    written: Path = path or job.project.lock_path
    if changed:
        write_lock(result, written)
    count, size = len(result.artifacts), sum(each.size for each in result.artifacts)
    listed = _published(options, reporter, upgrade) if job.project.publish and not path else []
    if as_json:
        facts = {"lock": str(written), "changed": changed, "files": count, "size": size}
        published = {"published": [each.as_json() for each in listed]} if listed else {}
        output.print_json({**facts, "stack": asdict(result.stack), **published})
    else:
        state = "Wrote" if changed else "Up to date:"
        print(f"{state} {written}: {describe(result.stack)} ({count} files, {format_size(size)})")
        publishing.print_outcomes(listed)
    raise typer.Exit(1 if any(each.status == "failed" for each in listed) else 0)


def _published(
    options: locking.LockOptions, reporter: Reporter, upgrade: "Upgrade"
) -> list["Outcome"]:
    """The other locks of the project: one for each stack under `publish`."""
    flags = StackFlags(matrix_files=options.flags.matrix_files)
    listing = publishing.list_stacks(flags, options.file, base=options.base)
    own = [entry for entry in listing.entries if entry.lock_path != listing.project.lock_path]
    return publishing.lock_stacks(replace(listing, entries=own), reporter, options.locked, upgrade)


def _newest_base(job: locking.Locked, reporter: Reporter) -> "Base":
    from builder.lock.model import Base
    from builder.targets.base import pin_base
    from builder.targets.engine import NoEngineError, find_engine

    try:
        return pin_base(job.lock.base, find_engine(), job.store, reporter, newest=True)
    except NoEngineError:
        reporter.note("There is no engine here, so the next `envbuild image` pins the base.")
        return Base(job.lock.base.image)


def register(app: typer.Typer) -> None:
    app.command()(lock)
