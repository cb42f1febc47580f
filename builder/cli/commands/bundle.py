"""envbuild bundle: pack a lock with all that it needs, for a machine with no network."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from builder.cli import locking, output
from builder.cli.stack_flags import StackFlags, with_stack_flags
from builder.errors import EnvbuildError
from builder.progress import Reporter, format_size

if TYPE_CHECKING:
    from builder.lock.model import Lock
    from builder.targets.engine import Engine

DEFAULT_NAME = "envbuild-bundle.tar"


@with_stack_flags
def bundle(
    flags: StackFlags,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The bundle.")] = Path(
        DEFAULT_NAME
    ),
    file: locking.FileOption = None,
    lock: locking.LockOption = None,
    locked: locking.LockedFlag = False,
    full_toolkit: locking.FullToolkitFlag = False,
    base: locking.BaseOption = None,
    no_base: Annotated[
        bool, typer.Option("--no-base", help="Leave out the base image, which only `image` needs.")
    ] = False,
    as_json: output.JsonFlag = False,
) -> None:
    """Pack a lock and its files for a machine with no network."""
    from builder.targets.bundles import make_bundle

    reporter = output.reporter()
    out = out / DEFAULT_NAME if out.is_dir() else out
    options = locking.LockOptions(flags, file, lock, locked, full_toolkit, base=base)
    job = locking.lock_for_build(options, reporter)
    engine = None if no_base else _engine(reporter)
    if engine and (job.project.image.apt or job.project.image.steps):
        reporter.warn(
            "a bundle does not hold what 'apt' and 'steps' download. "
            "To build that image offline, put those things in the base image."
        )
    pinned = _pinned(job, engine, reporter) if engine else job.lock
    packed = make_bundle(out, pinned, job.project, job.store, engine, reporter)
    if as_json:
        held = job.lock.base.image if engine else None
        output.print_json({"bundle": str(out.absolute()), **asdict(packed), "base": held})
        return
    print(f"Wrote {out} ({format_size(packed.size)}). On the other machine:")
    print(f"  envbuild install DIR --bundle {shlex.quote(out.name)}")
    if engine:
        print(f"  envbuild image --bundle {shlex.quote(out.name)}")


def _engine(reporter: Reporter) -> "Engine | None":
    from builder.targets.engine import NoEngineError, find_engine

    try:
        return find_engine()
    except NoEngineError as error:
        reporter.warn(f"leaving out the base image, which only `image` needs: {error.message}")
        return None


def _pinned(job: locking.Locked, engine: "Engine", reporter: Reporter) -> "Lock":
    from builder.targets.base import pin_base

    try:
        lock = replace(job.lock, base=pin_base(job.lock.base, engine, job.store, reporter))
    except EnvbuildError as error:
        error.hint += "\nOr pass --no-base, if the bundle is for `envbuild install`."
        raise
    if lock != job.lock:
        job.save(lock, reporter)
    return lock


def register(app: typer.Typer) -> None:
    app.command()(bundle)
