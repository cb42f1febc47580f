import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from builder.cli import engine_flags, locking, output, publishing
from builder.cli.stack_flags import StackFlags, with_stack_flags
from builder.errors import InputError

if TYPE_CHECKING:
    from builder.targets.publish.locks import Upgrade
    from builder.targets.publish.outcome import Outcome
    from builder.targets.publish.publisher import PublishOptions
    from builder.targets.publish.stacks import Entry


@with_stack_flags
def publish(
    registry: publishing.RegistryOption = None,
    only: publishing.OnlyOption = None,
    *,
    flags: StackFlags,
    base: locking.BaseOption = None,
    file: locking.FileOption = None,
    locked: locking.LockedFlag = False,
    upgrade: locking.UpgradeOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the stacks.")] = False,
    lock_only: Annotated[bool, typer.Option("--lock-only", help="Only write the locks.")] = False,
    no_push: Annotated[bool, typer.Option("--no-push", help="Only build and test.")] = False,
    stage: Annotated[
        bool, typer.Option("--stage", help="Push as a candidate, for a later run to publish.")
    ] = False,
    require_gpu: Annotated[
        bool, typer.Option("--require-gpu", help="Fail a stack if its checks find no GPU.")
    ] = False,
    smoke_only: Annotated[
        list[str] | None, typer.Option(metavar="CHECK", help="Run only these smoke checks.")
    ] = None,
    smoke_skip: Annotated[
        list[str] | None, typer.Option(metavar="CHECK", help="Leave these smoke checks out.")
    ] = None,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="For digests.json and the SBOMs.")
    ] = Path("envbuild-published"),
    engine: engine_flags.EngineOption = None,
    network: engine_flags.NetworkOption = None,
    engine_arguments: engine_flags.EngineArgOption = None,
    as_json: output.JsonFlag = False,
) -> None:
    """Build, smoke-test and push the listed stacks.

    They are those of envbuild.yaml, or else envbuild's own. Version flags choose among them.
    """
    from builder.targets.publish import outcome as outcomes
    from builder.targets.publish.publisher import PublishOptions

    locking.check_upgrade(upgrade, locked)
    if lock_only + no_push + stage > 1:
        raise InputError("--lock-only, --no-push and --stage each say where to stop.", "Give one.")
    if engine:
        os.environ["ENVBUILD_ENGINE"] = engine  # for the smoke checks too
    listing = publishing.list_stacks(flags, file, registry, only, base)
    if dry_run or not any(entry.stack for entry in listing.entries):
        results = list(publishing.each_stack(listing, publishing.planned, output.reporter()))
    elif lock_only:
        results = publishing.lock_stacks(listing, output.reporter(), locked, upgrade)
    else:
        options = PublishOptions(
            out=out,
            stage=stage,
            require_gpu=require_gpu,
            smoke_only=smoke_only or (),
            smoke_skip=smoke_skip or (),
            network=network,
            engine_arguments=engine_arguments or (),
        )
        results = _publish(listing, options, not no_push, locked, upgrade)
    if as_json:
        output.print_json(outcomes.as_json(results, listing.repository))
    else:
        publishing.print_outcomes(results)
    raise typer.Exit(0 if outcomes.succeeded(results) else 1)


def _publish(
    listing: publishing.Listing,
    options: "PublishOptions",
    push: bool,
    locked: bool,
    upgrade: "Upgrade",
) -> list["Outcome"]:
    from builder.smoke.suite import SmokeOptions
    from builder.targets.engine import find_engine
    from builder.targets.publish.outcome import DIGESTS_FILE, Outcome, as_json, write_json
    from builder.targets.publish.publisher import Publisher
    from builder.targets.publish.registry import Registry

    # All that would fail every stack is found before the first build.
    if push and not listing.repository:
        raise InputError(
            "publish needs to know where to push.",
            "Add --registry HOST/PATH, or 'registry' under 'publish' in envbuild.yaml.\n"
            "--dry-run lists the stacks, and --no-push builds and tests them.",
        )
    SmokeOptions(options.smoke_only, options.smoke_skip).checks()
    reporter, engine = output.reporter(), find_engine()
    engine.require_builder()
    registry = Registry(listing.repository, engine) if push and listing.repository else None
    if registry:
        registry.digest(listing.entries[0].name)
    options.out.mkdir(parents=True, exist_ok=True)
    locks = listing.locks(reporter, engine, locked, upgrade)
    publisher = Publisher(engine, registry, locks.store, reporter, options)

    def work(entry: "Entry") -> Outcome:
        reporter.note(f"== {entry.name}")
        return publisher.publish(entry, locks.current(entry))

    results = []
    for result in publishing.each_stack(listing, work, reporter):
        results.append(result)
        write_json(options.out / DIGESTS_FILE, as_json(results, listing.repository))
    reporter.note(f"Wrote {options.out / DIGESTS_FILE}")
    return results


def register(app: typer.Typer) -> None:
    app.command()(publish)
