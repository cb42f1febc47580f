"""From a source tree to a wheel, and the record of what that read. The tree itself is only read."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Collection

from ..audit.architectures import serving, with_specific
from ..audit.loader import torch_folder
from ..events import Failure, emit
from . import apex_flags, cmake, database, reads
from .backend import missing_modules
from .cuda_home import library_folders
from .diagnostics import Diagnostics
from .jobs import choose_jobs
from .nodes import usable_nodes
from .origins import find_origins
from .plan import OF_THE_MACHINE, Plan
from .repair import repair_wheel
from .runtime import Runtime, probe_runtime
from .shell import HERE, output, python, run_through
from .trial import try_for_pytorch
from .view import (
    CXX_RUNTIME,
    builds_specific_targets,
    compiler_variables,
    make_pruner,
    make_view,
    oldest_architecture,
    required,
    variables,
)
from .work import WorkFolder

_COMPILERS = ("CC", "CXX", "CUDA_HOME")
_MACHINERY = ("torch", "setuptools", "pkg_resources", "distutils", "_distutils_hack", "wheel")


@dataclass(frozen=True)
class Build:
    plan: Plan
    source: Path
    files: list[str]
    shown: Path  # where the user has that source
    wheels: Path
    work: WorkFolder
    requirements: Path | None
    uv: str | None
    borrowed: Path | None
    incremental: bool

    @property
    def project(self) -> Path:
        return self.work.source / self.plan.subdirectory


def build_wheel(build: Build) -> None:
    plan, work = build.plan, build.work
    withheld = {*plan.withheld, *os.environ}
    given = _keep_only_planned_variables(plan)
    plan = replace(plan, withheld=sorted(withheld.difference(os.environ, plan.variables)))
    build = replace(build, plan=plan)
    work.prepare(
        plan, build.source, build.files, build.requirements, build.incremental, build.borrowed
    )
    work.install_tools(build.requirements, build.uv, all_of_them=plan.kind == "torch")
    runtime = probe_runtime(plan.kind != "torch" and bool(torch_folder()), work.runtime)
    borrowed = build.borrowed
    if plan.kind == "torch":
        # Its CUDA libraries are those that came for this build, not those of the torch it replaces.
        wheels = [*sorted(work.tools.glob("nvidia/*")), *work.tools.glob("nvpl")]
        runtime, borrowed = replace(runtime, nvidia=tuple(wheels)), borrowed or work.tools
    env = _environment(build, runtime, borrowed, given)
    if plan.kind == "torch":
        _add_clones(build)
        try_for_pytorch(work.view, plan.cpu_only, runtime.cuda_libraries())
    wheel = _call_backend(build, env, runtime)
    _check_contents(build, wheel)
    if shutil.which("patchelf"):
        repair_wheel(wheel, work.path / "unpacked", runtime, _search_folders(build), borrowed)
    build.wheels.mkdir(parents=True, exist_ok=True)
    _record(build, wheel).write(build.wheels / reads.RECORD)
    shutil.move(str(wheel), build.wheels / wheel.name)


def _keep_only_planned_variables(plan: Plan) -> dict[str, str]:
    """Clear this process's other variables, and return the plan's that are still to be set."""
    for name in list(os.environ):
        if not OF_THE_MACHINE.fullmatch(name) and name not in plan.credentials:
            del os.environ[name]
    for file in (Path("/run/secrets", name) for name in plan.credentials):  # in an image's build
        if file.name not in os.environ and os.access(file, os.R_OK):
            os.environ[file.name] = file.read_text()
    given = dict(plan.variables)
    for name in _COMPILERS:  # the view goes in front of these as it does of the toolchain's
        if name in given and (shutil.which(given[name]) or Path(given[name], "bin/nvcc").exists()):
            os.environ[name] = given.pop(name)
    os.environ[CXX_RUNTIME] = given.pop(CXX_RUNTIME, "")
    os.environ["TORCH_CUDA_ARCH_LIST"] = ";".join(plan.architectures)
    headers = [given.pop("CPATH", ""), os.environ.get("ENVBUILD_PYTHON_HEADERS")]
    if any(headers):
        os.environ["CPATH"] = ":".join(filter(None, headers))
    return given


def _environment(
    build: Build, runtime: Runtime, borrowed: Path | None, given: dict[str, str]
) -> dict[str, str]:
    plan, work, view = build.plan, build.work, build.work.view
    nodes = usable_nodes(work.path)
    jobs = choose_jobs(plan.memory)[0] * max(len(nodes), 1)
    settings: dict[str, object] = {"log": str(work.log)}
    if nodes:
        settings.update(nodes=nodes, jobs=jobs)
    if "CCACHE_DISABLE" in os.environ:
        settings["ccache"] = None
    if plan.kind != "torch":
        arch_list = plan.architectures
        if plan.specific and runtime.torch and builds_specific_targets(runtime):
            arch_list = with_specific(arch_list, plan.specific)
        settings.update(
            serving=serving(arch_list, oldest_architecture()),
            symbols="all" if plan.debug else "none",
            jobs=jobs,
            project=str(build.project),
        )
        if not plan.debug and "CCACHE_PREFIX" not in os.environ:
            settings.update(make_pruner(view))
        make_view(view, runtime, borrowed, settings)
        env = {**os.environ, **variables(view), "TORCH_CUDA_ARCH_LIST": ";".join(arch_list)}
    else:
        settings["gcc_flags"] = cmake.GCC_FLAGS
        make_view(view, runtime, borrowed, settings, not plan.cpu_only, cmake.LINK_FLAGS)
        env = {**cmake.cmake_environment(view, work.tools, given), **compiler_variables(view)}
        if not plan.cpu_only:
            env.update(variables(view), **cmake.toolkit_variables(view / "cuda"))
        given = {name: given[name] for name in given if name not in cmake.EXTENDED}
    env.update(
        ENVBUILD_COMPAT="0" if plan.no_compat else "1",
        MAX_JOBS=str(jobs),
        CMAKE_BUILD_PARALLEL_LEVEL=str(jobs),
        APEX_PARALLEL_BUILD=str(jobs),
        PYTHONUNBUFFERED="1",
        PWD=str(build.project),
        TMPDIR=str(work.temporary),
        # A setup.py that calls git must not find a repository above the work folder.
        GIT_CEILING_DIRECTORIES=str(work.path),
        # A cache in front of the view would hide what a compile reads. The view has its own.
        CCACHE_DISABLE="1",
        SCCACHE_RECACHE="1",
    )
    env.update(given)
    paths = [str(HERE / "watch"), str(work.tools), env.get("PYTHONPATH")]
    return {
        **env,
        "PYTHONPATH": ":".join(filter(None, paths)),
        "PATH": f"{work.tools}/bin:{env['PATH']}",
    }


def _add_clones(build: Build) -> None:
    """Add what PyTorch would clone while it builds, unless the folder is there."""
    clones = build.requirements.glob("clones/*") if build.requirements else ()
    for clone in clones:
        folder = build.project / "third_party" / clone.name
        if not folder.exists():
            shutil.copytree(clone, build.work.out / clone.name).rename(folder)
    # 2.7 clones NCCL even where it will not use it.
    (build.project / "third_party/nccl").mkdir(parents=True, exist_ok=True)


def _call_backend(build: Build, env: dict[str, str], runtime: Runtime) -> Path:
    plan, work = build.plan, build.work
    flags: list[str] = []
    if plan.kind == "apex":
        apex_flags.check_checkout(build.project, plan.amp, env)
        apex_flags.check_parts(build.project, plan.parts)
        setup = (build.project / "setup.py").read_text("utf-8", "replace")
        flags, switches = apex_flags.choose(setup, plan.contrib)
        env = {**env, **switches}
    declared, orders = work.out / "declared.json", work.out / "orders.json"
    for_backend = {"out": str(work.out), "declared": str(declared), "flags": flags}
    for_watch = {"source": str(work.source), "log": str(work.log), "withheld": plan.withheld}
    machinery = [*_MACHINERY, re.split("[.:]", plan.backend)[0]]
    more = {"has_torch": bool(runtime.torch), "machinery": machinery}
    orders.write_text(json.dumps({**plan.decisive, **for_backend, **for_watch, **more}))
    env = {**env, "ENVBUILD_WATCH": str(orders)}
    errors = Diagnostics(work.source, build.project, build.shown)
    try:
        run_through(errors, [*python("backend.py"), orders], env, build.project)
        _require_unhidden(errors, _declared(declared, "modules"), build)
    except subprocess.CalledProcessError:
        if errors.message:
            emit("compile-error", place=errors.place or "in a header", text=errors.message)
        names = _declared(declared, "modules")
        if declared.exists() and plan.only and not set(plan.only) & set(names):
            asked, has = " or ".join(plan.only), ", ".join(names) or "none"
            raise Failure("module-not-declared", asked=asked, declared=has) from None
        if names:
            _require_modules(plan, names)
        raise
    finally:
        for module in _declared(declared, "without_sources"):
            emit("module-lacks-sources", module=module)
        for name in sorted(reads.logged(work.log, "asked").intersection(plan.withheld)):
            emit("variable-withheld", name=name)
        supplied = work.view / "supplied"
        for title in sorted({*supplied.read_text().splitlines()}) if supplied.exists() else ():
            emit("removal-supplied", title=title)
    for wheel in work.out.glob("*.whl"):
        return wheel
    raise Failure("no-wheel")


def _declared(file: Path, key: str) -> list[str]:
    """A list of modules that backend.py wrote, if setup.py got that far."""
    if not file.exists():
        return []
    return list(json.loads(file.read_text())[key])


def _require_unhidden(errors: Diagnostics, declared: list[str], build: Build) -> None:
    """Fail if setup.py went on without a module that does not compile, as some do."""
    if errors.message:
        made = {module for wheel in build.work.out.glob("*.whl") for module in _modules(wheel)}
        if missing_modules(build.plan.only or declared, made):
            print("setup.py went on without the module that failed to compile.", flush=True)
            raise subprocess.CalledProcessError(1, "setup.py")


def _modules(wheel: Path) -> set[str]:
    with zipfile.ZipFile(wheel) as archive:
        binaries = [name for name in archive.namelist() if re.search(r"\.so(\.|$)", name)]
    return {name.partition(".")[0].replace("/", ".") for name in binaries}


def _check_contents(build: Build, wheel: Path) -> None:
    plan, modules, name = build.plan, _modules(wheel), wheel.name.partition("-")[0]
    if plan.may_be_pure:
        return
    if not modules:
        raise Failure("apex-python-only" if plan.kind == "apex" else "python-only", name=name)
    _require_modules(plan, modules)
    if plan.kind == "torch":  # CMake compiles its kernels, and the proof looks for them
        return
    compiled = {path.stem for path in build.project.glob("build/temp*/**/*.o")}
    kernels = {path.stem for path in build.project.rglob("*.cu")}
    if compiled and kernels and not compiled & kernels and not plan.only:
        emit("kernels-not-compiled", name=name)


def _require_modules(plan: Plan, modules: Collection[str]) -> None:
    missing = missing_modules(plan.expect, modules)
    if missing:
        built = ", ".join(sorted(modules))
        raise Failure("module-not-built", missing=", ".join(missing), built=built)


def _search_folders(build: Build) -> list[Path]:
    folders = []
    if build.plan.kind == "torch":
        folders.append(build.work.view / "cuda/lib64")
    if os.environ.get("CUDA_HOME"):
        folders += library_folders(Path(os.environ["CUDA_HOME"]))
    text = output(required("CXX"), "-print-search-dirs").rpartition("libraries: =")[2]
    # The compiler's sysroot holds stand-ins for the machine's libraries.
    return [*folders, *(Path(entry) for entry in text.split(":") if "/sysroot/" not in entry)]


def _record(build: Build, wheel: Path) -> reads.Reads:
    work = build.work
    found = work.finish(build.plan, build.borrowed)
    if build.plan.kind == "torch":
        return replace(found, source=[])
    opened = {os.path.relpath(path, work.source) for path in reads.logged(work.log, "opened")}
    origins, copies = find_origins(wheel, build.source, build.files, opened)
    source = sorted(set(found.source).intersection(build.files))
    secrets = [os.environ[name] for name in build.plan.credentials if os.environ.get(name)]
    aside = [f"{work.path}/", *([f"{build.borrowed}/toolchains/"] if build.borrowed else [])]
    compiles = database.recorded(work.log, work.source, secrets, aside)
    return replace(found, source=source, origins=origins, copies=copies, compiles=compiles)
