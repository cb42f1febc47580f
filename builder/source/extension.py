"""`envbuild ext` and `envbuild apex`: choose the source and the place, then build."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from builder.errors import EnvbuildError, InputError
from builder.lock.uv import NoIndexError
from builder.machine.python import Torch
from builder.matrix import rules, versions
from builder.matrix.apex import pick_apex
from builder.matrix.problem import Problem
from builder.source.arguments import recipe_arguments, unused_submodules
from builder.source.compilers import store_for
from builder.source.job import Place, make_job
from builder.source.local import require_writable
from builder.source.needs import project_name
from builder.source.options import BuildOptions
from builder.source.origin import (
    Archive,
    Checkout,
    Folder,
    Origin,
    Release,
    Repository,
    at_ref,
    without_submodules,
)
from builder.source.packages import APEX, TORCH, package, section
from builder.source.pipeline import Delivery, Outcome, deliver, dependencies_of
from builder.source.places import open_python, open_toolchain
from builder.source.releases import Target, pin_release
from builder.source.tree import Tree, commit_of, obtain
from builder.source.user_torch import is_nightly, nearest_release, nightly_warning, reinstall
from builder.source.workbench import Workbench


@dataclass(frozen=True)
class Destination:
    """At most one of `interpreter`, `prefix` and `image`. With none, the current Python."""

    interpreter: str | None = None
    prefix: Path | None = None
    image: str | None = None
    tag: str | None = None

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.interpreter, self.prefix, self.image)) > 1:
            raise InputError("--interpreter, --prefix and --image each name a place.", "Keep one.")
        if self.tag and not self.image:
            raise InputError("--tag names the result of --image.", "Add --image TAG.")


def open_place(where: Destination, delivery: Delivery, bench: Workbench) -> tuple[Place, Torch]:
    place: Place
    if where.image:
        from builder.source.layer import open_image

        place = open_image(where.image, where.tag, bench)
    elif where.prefix:
        place = open_toolchain(where.prefix, bench)
    else:
        place = open_python(where.interpreter, bench)
    if not where.image and delivery.install and not delivery.dry_run:
        require_writable(place.python, bench)
    assert place.python.torch
    return place, place.python.torch


def build_extension(
    origin: Origin, options: BuildOptions, where: Destination, delivery: Delivery, bench: Workbench
) -> Outcome:
    place, torch = open_place(where, delivery, bench)
    if is_nightly(torch):
        bench.reporter.warn(nightly_warning(place.python, torch, bench.matrix))

    def solve(requirements: Sequence[str], instead: Mapping[str, str]) -> None:
        try:
            dependencies_of(place, bench).check(requirements, instead)
        except NoIndexError as error:
            if not delivery.dry_run:
                raise
            bench.reporter.warn(f"its requirements were not checked: {error.message}")

    target = Target(place.python.version, torch.version, solve)
    tree = _obtain(_checkout(origin, target, bench), options, bench)
    known = package(project_name(tree.project) or origin.name)
    if known.name == TORCH:
        raise InputError("this is PyTorch's own source.", "Build it with:  envbuild torch --source")
    if known.oldest_cuda and versions.older(place.cuda, known.oldest_cuda):
        bench.reporter.warn(
            f"recent releases of {known.name} need CUDA {known.oldest_cuda}, and this is "
            f"{place.cuda}. If the build fails, name an older one, as in {known.name}==VERSION."
        )
    oldest = known.oldest_gpu
    if oldest and any(versions.older(gpu, oldest) for gpu in place.architectures.gpus):
        bench.reporter.warn(
            f"recent releases of {known.name} have no kernels for GPUs before {oldest}, so the "
            f"build will fail its proof. Name an older one, as in {known.name}==VERSION."
        )
    if not isinstance(origin, Release):
        target.require(known.name, tree)
    return deliver(make_job(known.name, tree, options), place, delivery, bench)


def build_apex(
    source: Checkout | None,
    ref: str | None,
    options: BuildOptions,
    where: Destination,
    delivery: Delivery,
    bench: Workbench,
) -> Outcome:
    recipe_arguments(APEX, options)  # a wrong --only fails before anything slow
    place, torch = open_place(where, delivery, bench)
    if problem := rules.torch_against_cuda(str(torch.cuda), place.cuda, apex=True):
        raise EnvbuildError(
            problem.message,
            f"Make a toolchain whose CUDA is torch's own:  envbuild "
            f"{'image' if where.image else 'install DIR'} --torch {torch.release} --apex",
        )
    if versions.within(place.python.distributions.get(APEX), ">=0.9,<0.10"):
        bench.reporter.warn(
            "the apex that is installed is PyPI's, a login toolkit for Pyramid that has nothing "
            "to do with NVIDIA's. It will be replaced."
        )
    origin = _apex_origin(source, ref, options.amp, place, torch, bench)
    if delivery.dry_run and source is None and isinstance(origin, Repository):
        chosen = {"source": (f"apex {origin.ref}", origin.url), **place.choices(package(APEX))}
        return Outcome(APEX, chosen)
    switches = {name: value for name, value in os.environ.items() if name.startswith("APEX_")}
    unused = unused_submodules(replace(options, env=(*switches.items(), *options.env)))
    try:
        tree = _obtain(without_submodules(origin, unused), options, bench)
    except EnvbuildError:
        # A fork need not hold the commit that was picked for it.
        if not isinstance(source, Repository) or source.ref or ref:
            raise
        tree = _obtain(without_submodules(source, unused), options, bench)
        bench.reporter.note(
            "This repository lacks the usual commit for this torch: using its HEAD."
        )
    return deliver(make_job(APEX, tree, options), place, delivery, bench)


def _apex_origin(
    source: Checkout | None,
    ref: str | None,
    amp: bool,
    place: Place,
    torch: Torch,
    bench: Workbench,
) -> Checkout:
    again = bench.invocation.again
    ref = ref or (source.ref if isinstance(source, Repository) else None) or None
    is_checkout = source is not None and not isinstance(source, Repository) and not ref
    if is_nightly(torch):
        if not ref and not source:
            raise EnvbuildError(
                f"torch {torch.version} is a nightly, and no apex commit is known to suit it.",
                f"Try apex's newest:  {again('--apex-ref', 'master')}\n"
                f"Or move to a release:  {reinstall(place.python, torch, bench.matrix)}",
            )
        bench.reporter.warn(nightly_warning(place.python, torch, bench.matrix))
    # A checkout is built as it is, but is refused now if the matrix knows that it cannot work.
    judged = commit_of(source.path) if isinstance(source, Folder) and is_checkout else ref
    if source and is_checkout and not judged:
        return source
    picked = pick_apex(
        bench.matrix, nearest_release(bench.matrix, torch.version), place.cuda, amp, judged
    )
    if isinstance(picked, Problem):
        dropped = ["--apex-ref", "--source"] if judged else ["--amp"]
        raise EnvbuildError(picked.message, f"Build the apex that suits:  {again(without=dropped)}")
    if source is None:
        return Repository(section(APEX)["url"].text(), picked)
    return at_ref(source, ref or ("" if is_checkout else picked))


def _checkout(origin: Origin, target: Target, bench: Workbench) -> Checkout:
    if not isinstance(origin, Release):
        return origin
    pinned = pin_release(origin, target, bench.store, bench.reporter)
    return pinned if isinstance(pinned, Repository) else Archive(bench.store.path(pinned))


def _obtain(origin: Checkout, options: BuildOptions, bench: Workbench) -> Tree:
    return obtain(origin, options.subdirectory, store_for(origin, bench), bench.reporter)
