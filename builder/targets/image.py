"""Building and proving an image."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from builder.errors import EnvbuildError
from builder.progress import Reporter
from builder.store.locks import exclusive
from builder.store.store import Store
from builder.targets.base import base_reference
from builder.targets.context import fill_context
from builder.targets.dockerfile import FINGERPRINT_LABEL, ImagePlan
from builder.targets.engine import Engine, ImageInfo
from builder.targets.logs import new_log, passing_warnings
from builder.targets.recent import Recent, remember
from builder.targets.steps import digest_of


@dataclass(frozen=True)
class Built:
    image: ImageInfo
    changed: bool


def build_image(
    plan: ImagePlan,
    tag: str,
    engine: Engine,
    store: Store,
    reporter: Reporter,
    *,
    project_folder: Path = Path(),
    network: str | None = None,
    engine_arguments: Sequence[str] = (),
    no_cache: bool = False,
) -> Built:
    """The lock's base must be pinned. The tag moves only once the proof, a layer, has passed."""
    image = engine.inspect(tag)
    if no_cache or image is None or image.labels.get(FINGERPRINT_LABEL) != plan.fingerprint:
        base = base_reference(plan.lock.base, engine, store, reporter)
        store.fetch(plan.lock.artifacts, reporter)
        # BuildKit sends only what changed if a context has the same path as the last one.
        context = store.folder("tmp") / f"context-{digest_of(tag.partition(':')[0])[:12]}"
        with exclusive(context.with_suffix(".lock")):
            shutil.rmtree(context, ignore_errors=True)
            try:
                fill_context(plan, context, base, store, reporter, project_folder)
                with reporter.task(f"Building {tag}"):
                    engine.build(
                        context,
                        tag,
                        new_log(store, "image"),
                        network=network
                        or (engine.default_network() if plan.needs_network else "none"),
                        extra=[*(["--no-cache"] if no_cache else []), *engine_arguments],
                        on_line=_following(plan, reporter),
                    )
            finally:
                shutil.rmtree(context, ignore_errors=True)
        built = engine.inspect(tag)
        if built is None:
            raise EnvbuildError(
                f"{tag} was built, but the engine did not keep it.",
                "Its builder works apart from it: add --engine-arg=--load.",
            )
        result = Built(built, changed=True)
    else:
        result = Built(image, changed=False)
    remember(Recent("image", tag))
    return result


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
