"""Building and proving an image."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from builder.context import Context
from builder.machine.engine import ImageInfo
from builder.matrix.stack import Stack
from builder.targets.base import base_reference, uid_in
from builder.targets.build_context import fill_context, normalise_modes, note_what_it_lacks
from builder.targets.dockerfile import FINGERPRINT_LABEL, ImagePlan
from builder.targets.recent import Recent, remember
from builder.targets.steps import Step
from builder.targets.team_cache import share, team_wheel
from builder.targets.wheel_cache import WheelKey, cached_wheel, kept_wheel
from builder.util.errors import EnvbuildError
from builder.util.hashing import digest_of
from builder.util.mutex import exclusive
from builder.util.progress import Reporter, passing_warnings


@dataclass(frozen=True)
class EngineOptions:
    """What the user adds to the engine's build."""

    network: str | None = None
    no_cache: bool = False
    engine_arguments: Sequence[str] = ()


@dataclass(frozen=True)
class Built:
    tag: str
    stack: Stack
    image: ImageInfo
    changed: bool


def build_image(plan: ImagePlan, tag: str, options: EngineOptions, context: Context) -> Built:
    """Build on the lock's pinned base. The tag moves only once the proof, a layer, has passed."""
    image = context.engine.inspect(tag)
    is_current = image is not None and image.labels.get(FINGERPRINT_LABEL) == plan.fingerprint
    if changed := options.no_cache or not is_current:
        _build(plan, tag, options, context)
        image = context.engine.inspect(tag)
    if image is None:
        raise EnvbuildError(
            f"{tag} was built, but the engine did not keep it.",
            "Its builder works apart from it: add --engine-arg=--load.",
        )
    remember(Recent("image", tag))
    return Built(tag, plan.lock.stack, image, changed)


def _build(plan: ImagePlan, tag: str, options: EngineOptions, context: Context) -> None:
    engine, store, reporter = context.engine, context.store, context.reporter
    platform = plan.lock.platform
    base = base_reference(plan.lock.base, platform, context)
    engine.require_runs(base, platform)
    if plan.account and not plan.uid:
        plan = replace(plan, uid=uid_in(base, plan.account, context))
    note_what_it_lacks(plan, reporter)
    store.fetch(plan.lock.artifacts, reporter)
    network = options.network or (engine.default_network() if plan.needs_network else "none")
    extra = [*(["--no-cache"] if options.no_cache else []), *options.engine_arguments]
    # BuildKit sends only what changed if a context has the same path as the last one.
    folder = store.folder("tmp") / f"context-{digest_of(tag.partition(':')[0])[:12]}"
    with exclusive(folder.with_suffix(".lock")):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            fill_context(plan, folder, base, context)
            if not options.no_cache:
                _offer_wheels(plan, folder, context)
            with reporter.task(f"Building {tag}"):
                log, on_line = store.new_log("image"), _following(plan, reporter)
                engine.build(
                    folder,
                    tag,
                    log,
                    platform=platform,
                    network=network,
                    extra=extra,
                    on_line=on_line,
                )
                # With the user's arguments, a second build might push.
                if not options.engine_arguments:
                    _keep_wheels(plan, folder, network, log, context)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _compiled(plan: ImagePlan) -> Iterator[tuple[Step, Step, WheelKey]]:
    for step in plan.steps:
        if step.build and step.build.wheel_key:
            yield step, step.build, step.build.wheel_key


def _offer_wheels(plan: ImagePlan, folder: Path, context: Context) -> None:
    """The engine's cache loses a wheel to any earlier change, such as that of a pip package."""
    for _, build, key in _compiled(plan):
        wheel = kept_wheel(key, context.store) or team_wheel(key, context.store, context.reporter)
        if wheel:
            offered = folder / "layers" / build.name / "offered"
            offered.mkdir()
            shutil.copyfile(wheel, offered / wheel.name)
            normalise_modes(offered.parent)


def _keep_wheels(
    plan: ImagePlan, folder: Path, network: str | None, log: Path, context: Context
) -> None:
    engine = context.engine

    def export(stage: str, out: Path) -> None:
        with engine.draft() as draft:
            engine.build(
                folder,
                draft,
                log,
                platform=plan.lock.platform,
                network=network,
                extra=["--target", stage],
            )
            engine.copy_out(draft, "/built/.", out, log)

    for step, _, key in _compiled(plan):
        kept, _ = cached_wheel(key, context.store, partial(export, f"build-{step.name}"))
        share(next(kept.glob("*.whl")), key, context.store, context.reporter)


def _following(plan: ImagePlan, reporter: Reporter) -> Callable[[str], None]:
    """A reader of the engine's output that names each step as it starts."""
    warn = passing_warnings(reporter)
    titles = {f"layers/{step.name},": step.title for step in plan.all_steps}

    def read(line: str) -> None:
        warn(line)
        if re.match(r"#\d+ \[|(\[\d+/\d+\] )?STEP ", line):
            for mark in [mark for mark in titles if mark in line]:
                reporter.note(f"  {titles.pop(mark)}")

    return read
