"""envbuild publish"""

from pathlib import Path

import typer

from builder.cli.command import PROJECT, STACK, Json, command, flag, some
from builder.cli.lock_flags import (
    BASE,
    ENGINE,
    ENGINE_BUILD,
    LOCK,
    SMOKE_CHOICE,
    UPGRADE,
    Only,
    RegistryOption,
)
from builder.cli.output import print_json
from builder.cli.results import print_stacks
from builder.context import Context
from builder.flows.locking import LockOptions
from builder.flows.publishing import list_stacks, publish_stacks
from builder.publish import outcome
from builder.publish.publisher import PublishOptions
from builder.targets.image import EngineOptions

_PUBLISH = {
    "dry_run": flag(bool, "--dry-run", None, "Only list the stacks."),
    "lock_only": flag(bool, "--lock-only", None, "Only write the locks."),
    "no_push": flag(bool, "--no-push", None, "Only build and test."),
    "stage": flag(bool, "--stage", None, "Push as a candidate, for a later run to publish."),
    "staged_only": flag(bool, "--staged-only", None, "Build nothing: take what --stage pushed."),
    "require_gpu": flag(bool, "--require-gpu", None, "Fail a stack if its checks find no GPU."),
    **SMOKE_CHOICE,
    "out": flag(
        Path, "--out -o", "DIR", "For digests.json and the SBOMs. [default: envbuild-published]"
    ),
}


@command(
    options=_PUBLISH,
    context=STACK | PROJECT | ENGINE,
    locking=BASE | some(LOCK, "locked") | UPGRADE,
    build=ENGINE_BUILD,
)
def publish(
    *,
    registry: RegistryOption = None,
    only: Only = None,
    options: PublishOptions,
    context: Context,
    locking: LockOptions,
    build: EngineOptions,
    as_json: Json = False,
) -> None:
    """They are those of envbuild.yaml, or else envbuild's own. Version flags choose among them."""
    listing = list_stacks(context, locking.base, registry, only or ())
    results = publish_stacks(listing, options, locking, build, context)
    if as_json:
        print_json(outcome.as_json(results, listing.repository))
    else:
        print_stacks(results)
    raise typer.Exit(0 if outcome.succeeded(results) else 1)
