"""From a job to a proven installation, by way of the wheel cache."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from builder.errors import InputError
from builder.secrets import redact
from builder.source.compilers import store_for
from builder.source.dependencies import Dependencies
from builder.source.job import Choices, Job, Place
from builder.source.needs import name_of
from builder.source.packages import TORCH
from builder.source.recipe import Check, recipe_digest
from builder.source.tree import checked_out, read_build_files
from builder.source.user_torch import nearest_release
from builder.source.workbench import Workbench
from builder.store.locks import exclusive
from builder.targets.logs import new_log
from builder.targets.steps import digest_of

# Build requirements whose headers or generated code end up in the module.
_COMPILED_IN = {"numpy", "pybind11", "cython", "nanobind"}


@dataclass(frozen=True)
class Delivery:
    """What to do with the wheel."""

    wheel_dir: Path | None = None
    install: bool = True
    rebuild: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Outcome:
    name: str
    choices: Choices
    wheel: Path | None = None  # None after a dry run
    from_cache: bool = False
    installed_in: str | None = None
    checks: tuple[Check, ...] = ()
    log: Path | None = None
    variables: dict[str, str] = field(default_factory=dict)

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "choices": {part: chosen for part, (chosen, _) in self.choices.items()},
            "variables": {name: redact(value) for name, value in self.variables.items()},
            "wheel": self.wheel and str(self.wheel),
            "from_cache": self.from_cache,
            "installed_in": self.installed_in,
            "checks": [asdict(check) for check in self.checks],
            "log": self.log and str(self.log),
        }


def deliver(
    job: Job,
    place: Place,
    delivery: Delivery,
    bench: Workbench,
    before_building: Callable[[], None] = lambda: None,
    more: Choices | None = None,
) -> Outcome:
    name = job.package.name
    choices = {"source": (name, job.tree.label), **place.choices(job.package), **(more or {})}
    variables = {**job.package.env, **dict(job.options.env)}
    if delivery.dry_run:
        return Outcome(name, choices, variables=variables)
    if delivery.wheel_dir:
        _make_folder(delivery.wheel_dir)
    for part, (chosen, why) in choices.items():
        bench.reporter.note(f"{part:<14}{chosen}  ({why})")
    dependencies = dependencies_of(place, bench, with_torch=name != TORCH)
    log = new_log(bench.store, name)
    key = wheel_key(job, place, dependencies)
    folder = bench.store.folder("wheels") / digest_of(key)[:32]
    with exclusive(folder.with_suffix(".lock")):
        from_cache = not delivery.rebuild and any(folder.glob("*.whl"))
        if from_cache:
            os.utime(folder)
            bench.reporter.note("This build is in the wheel cache, so nothing is compiled.")
        else:
            before_building()
            bench.reporter.note(f"The full log is {log}")
            _build(job, place, dependencies, folder, key, log)
    wheel = kept = next(folder.glob("*.whl"))
    needed = dependencies.for_import(wheel, job.package.instead)
    if needed.releases:
        bench.reporter.note(f"It also needs {', '.join(map(' '.join, needed.releases.items()))}.")
    checks = tuple(place.prove(job, wheel, needed, log, delivery.install).checks)
    if delivery.wheel_dir:
        kept = _keep(wheel, delivery.wheel_dir)
    installed_in = place.label if delivery.install else None
    return Outcome(name, choices, kept, from_cache, installed_in, checks, log, variables)


def dependencies_of(place: Place, bench: Workbench, with_torch: bool = True) -> Dependencies:
    torch = place.python.torch if with_torch else None
    release = nearest_release(bench.matrix, torch.version) if torch else None
    return Dependencies(place.python, place.glibc, bench, release)


def wheel_key(job: Job, place: Place, dependencies: Dependencies) -> dict[str, object]:
    """Everything that affects the wheel."""
    identity = place.identity()
    if job.package.name == TORCH:
        identity.pop("torch", None)
    compiled_in = [line for line in job.build_needs if name_of(line) in _COMPILED_IN]
    installed = place.python.distributions
    used = {name_of(line): installed.get(name_of(line)) for line in compiled_in}
    used |= dependencies.for_build(compiled_in).releases
    return {
        "source": job.tree.digest,
        "arguments": job.arguments[0],
        "recipe": recipe_digest(),
        "build_packages": used,
        **({"libraries": job.libraries} if job.libraries else {}),
        **identity,
    }


def _build(
    job: Job, place: Place, dependencies: Dependencies, folder: Path, key: object, log: Path
) -> None:
    imports_wheel = bool(re.search(r"(import|from) wheel\b", read_build_files(job.tree.project)))
    bench = dependencies.bench
    clones = {
        each.name: checked_out(each, store_for(each, bench), bench.reporter) for each in job.clones
    }
    needed = dependencies.for_build(job.build_needs, imports_wheel)
    libraries = dependencies.libraries(job.libraries) if job.libraries else []
    needed = replace(needed, files=[*needed.files, *libraries], clones=clones)
    with tempfile.TemporaryDirectory(dir=bench.store.folder("tmp")) as scratch:
        draft = Path(scratch, "wheel")
        draft.mkdir()
        place.build(job, needed, draft, log)
        (draft / "key.json").write_text(redact(json.dumps(key, indent=2)), "utf-8")
        shutil.rmtree(folder, ignore_errors=True)
        draft.replace(folder)


def _make_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder.", "Give --wheel-dir a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def _keep(wheel: Path, folder: Path) -> Path:
    draft = folder / f".{wheel.name}.part"
    try:
        shutil.copyfile(wheel, draft)
        return draft.replace(folder / wheel.name).absolute()
    finally:
        draft.unlink(missing_ok=True)
