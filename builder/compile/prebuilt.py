"""`envbuild ext` for a release whose makers have built it already."""

import os

from builder.compile.build_env import BuildEnv
from builder.compile.job import Job
from builder.compile.pipeline import BuildResult, Delivery, try_wheel
from builder.compile.user_torch import is_nightly
from builder.lock.prebuilt import WheelSearch, WheelTarget
from builder.lock.releases import PythonAndTorch
from builder.matrix import versions
from builder.sources.options import BuildOptions
from builder.sources.packages import Package, package, section
from builder.sources.spec import Release
from builder.sources.tree import Tree


def deliver_prebuilt(
    release: Release,
    options: BuildOptions,
    wanted: PythonAndTorch,
    target: BuildEnv,
    delivery: Delivery,
) -> BuildResult | None:
    """None if it must be compiled."""
    context, torch, known = target.context, target.python.torch, package(release.name)
    assert torch
    if not (known.prebuilt or options.wheels) or is_nightly(torch) or delivery.rebuild:
        return None
    if not options.takes_prebuilt or _is_steered(known):
        return None
    if delivery.dry_run:
        context.reporter.note("A prebuilt wheel would be tried first. Without one:")
        return None
    delivery.make_folder()
    cuda = versions.minor(str(torch.cuda))
    build = context.matrix.on(wanted.platform.container).find_torch_build(torch.release, cuda)
    abi = (not build or build.cxx11_abi) if torch.cxx11_abi is None else torch.cxx11_abi
    fitting = WheelTarget(wanted, cuda, abi, target.glibc, bool(build and build.on_pypi))
    search = WheelSearch(release, fitting, context.store, context.reporter)
    choices = {
        part: each for part, each in target.choices(known).items() if part in ("python", "torch")
    }
    for file in search.wheels(options.wheels):
        wheel = context.store.path(file)
        job = Job(known, Tree(wheel.parent, (), file.sha256, file.filename), options, ())
        chosen = {"source": (known.name, file.filename), **choices}
        result = BuildResult(known.name, chosen, prebuilt=True)
        if taken := try_wheel(wheel, job, target, delivery, result):
            return taken
    context.reporter.note(
        f"No prebuilt {known.name} fits torch {torch.version}, so it is compiled."
    )
    return None


def _is_steered(known: Package) -> bool:
    """Whether the user has set a variable of this package's own, which changes its build."""
    own = known.env.keys() - section("defaults")["env"].mapping().keys()
    return any(name in own or name.startswith(known.reads) for name in os.environ)
