"""From a source tree to a wheel. The tree itself is only read."""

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
from . import apex_flags, cmake
from .backend import missing_modules
from .cuda_home import library_folders
from .diagnostics import Diagnostics
from .jobs import choose_jobs
from .repair import repair_wheel
from .runtime import Runtime, probe_runtime
from .shell import (
    Failure,
    drop_backports,
    install_wheels,
    output,
    packages_in,
    python,
    run_through,
    tell,
)
from .sync import all_files, sync
from .trial import try_for_pytorch
from .view import (
    builds_specific_targets,
    compiler_variables,
    make_precompiler,
    make_view,
    oldest_architecture,
    required,
    variables,
)

_IMAGE_INPUTS = re.compile("/mnt/(layer|envbuild)/")


@dataclass(frozen=True)
class Build:
    source: Path
    wheels: Path
    work: Path
    kind: str  # "extension", "apex" or "torch"
    cpu_only: bool
    files: Path | None
    subdirectory: str
    requirements: Path | None
    uv: str | None
    borrowed: Path | None
    env: list[str]
    contrib: list[str]
    only: list[str]
    expect: list[str]
    part: list[str]
    specific: list[str]
    amp: bool
    debug: bool
    incremental: bool
    no_compat: bool
    memory_per_job: int

    @property
    def project(self) -> Path:
        return self.work / "source" / self.subdirectory

    @property
    def view(self) -> Path:
        return self.work / "view"

    @property
    def tools(self) -> Path:
        return self.work / "tools"


def build_wheel(build: Build) -> None:
    # PyTorch's build goes on where it stopped. Extensions start afresh, and ccache repeats them.
    stale = [build.work / "out"]
    if build.incremental:  # only the objects stay, since setuptools would pack a deleted module
        stale += [*build.project.glob("build/lib*"), *build.project.glob("build/bdist*")]
    elif build.kind != "torch":
        stale.append(build.work / "source")
    for folder in stale:
        shutil.rmtree(folder, ignore_errors=True)
    (build.work / "out").mkdir(parents=True)
    files = json.loads(build.files.read_text()) if build.files else all_files(build.source)
    sync(build.source, files, build.work / "source")
    if not any((build.project / name).exists() for name in ("setup.py", "pyproject.toml")):
        raise Failure(
            "the source has neither a setup.py nor a pyproject.toml.",
            "Name the folder that holds one, or give --subdirectory.",
        )
    memo = build.work / "runtime.json" if build.incremental else None
    runtime = probe_runtime(build.kind != "torch", memo)
    _install_tools(build)
    if build.kind == "torch":
        # Its CUDA libraries are those that came for this build, not those of the torch it replaces.
        wheels = [*sorted(build.tools.glob("nvidia/*")), *build.tools.glob("nvpl")]
        runtime = replace(runtime, nvidia=tuple(wheels))
        build = replace(build, borrowed=build.borrowed or build.tools)
    env = _environment(build, runtime)
    if build.kind == "torch":
        _add_clones(build)
        try_for_pytorch(build.view, build.cpu_only, runtime.cuda_libraries())
    wheel = _call_backend(build, env, runtime)
    _check_contents(build, wheel)
    if shutil.which("patchelf"):
        repair_wheel(
            wheel, build.work / "unpacked", runtime, _search_folders(build), build.borrowed
        )
    build.wheels.mkdir(parents=True, exist_ok=True)
    shutil.move(str(wheel), build.wheels / wheel.name)


def _environment(build: Build, runtime: Runtime) -> dict[str, str]:
    view, tools = build.view, build.tools
    given = dict(entry.partition("=")[::2] for entry in build.env)
    jobs = choose_jobs(build.memory_per_job)[0]
    if runtime.torch:
        arch_list = re.findall(r"\d+\.\d[^; ]*", required("TORCH_CUDA_ARCH_LIST"))
        if build.specific and builds_specific_targets(runtime):
            arch_list = with_specific(arch_list, build.specific)
        settings: dict[str, object] = {
            "serving": serving(arch_list, oldest_architecture()),
            "symbols": "all" if build.debug else "none",
            "jobs": jobs,
            "project": str(build.project),
        }
        cache = os.environ.get("ENVBUILD_PRECOMPILED")
        if cache and not build.debug and "CCACHE_PREFIX" not in os.environ:
            settings["precompiler"] = make_precompiler(view, cache, build.work / "source")
        make_view(view, runtime, build.borrowed, settings)
        env = {**os.environ, **variables(view), "TORCH_CUDA_ARCH_LIST": ";".join(arch_list)}
    else:
        settings = {"ccache": None, "gcc_flags": cmake.GCC_FLAGS}
        make_view(view, runtime, build.borrowed, settings, not build.cpu_only, cmake.LINK_FLAGS)
        env = {**cmake.cmake_environment(view, tools, given), **compiler_variables(view)}
        if not build.cpu_only:
            env.update(variables(view), **cmake.toolkit_variables(view / "cuda"))
        given = {name: given[name] for name in given if name not in cmake.EXTENDED}
    if tools.exists():
        env["PYTHONPATH"] = ":".join(filter(None, [str(tools), env.get("PYTHONPATH")]))
    env["PATH"] = f"{tools}/bin:{env['PATH']}"
    env["ENVBUILD_COMPAT"] = "0" if build.no_compat else "1"
    env.update(
        MAX_JOBS=str(jobs),
        CMAKE_BUILD_PARALLEL_LEVEL=str(jobs),
        APEX_PARALLEL_BUILD=str(jobs),
        PYTHONUNBUFFERED="1",
        # A setup.py that calls git must not find a repository above the work folder.
        GIT_CEILING_DIRECTORIES=str(build.work),
    )
    return {**env, **given}


def _install_tools(build: Build) -> None:
    """The build's own packages. Those of an interrupted build are kept, with their dates."""
    wheels = packages_in(build.requirements)
    record, names = build.tools / "installed.txt", " ".join(wheel.name for wheel in wheels)
    if not record.exists() or record.read_text() != names:
        shutil.rmtree(build.tools, ignore_errors=True)
        if wheels:
            install_wheels(wheels, build.uv, "--target", build.tools)
            drop_backports(build.tools)
            record.write_text(names)


def _add_clones(build: Build) -> None:
    """What PyTorch would clone while it builds, unless the folder is there."""
    clones = build.requirements.glob("clones/*") if build.requirements else ()
    for clone in clones:
        folder = build.project / "third_party" / clone.name
        if not folder.exists():
            shutil.copytree(clone, build.work / "out" / clone.name).rename(folder)
    # 2.7 clones NCCL even where it will not use it.
    (build.project / "third_party/nccl").mkdir(parents=True, exist_ok=True)


def _call_backend(build: Build, env: dict[str, str], runtime: Runtime) -> Path:
    flags: list[str] = []
    if build.kind == "apex":
        apex_flags.check_checkout(build.project, build.amp, env)
        apex_flags.check_parts(build.project, build.part)
        setup = (build.project / "setup.py").read_text("utf-8", "replace")
        flags, switches = apex_flags.choose(setup, build.contrib)
        env = {**env, **switches}
    declared, plan = build.work / "out/declared.json", build.work / "out/plan.json"
    orders = {"out": str(plan.parent), "declared": str(declared), "has_torch": bool(runtime.torch)}
    modules = {"only": build.only, "expect": build.expect, "incremental": build.incremental}
    plan.write_text(json.dumps({**orders, "flags": flags, **modules, **_backend(build)}))
    # An image's build sees the source at a path that means nothing outside it.
    shown = Path() if _IMAGE_INPUTS.match(str(build.source)) else build.source
    errors = Diagnostics(build.work / "source", build.project, shown)
    try:
        run_through(errors, [*python("backend.py"), plan], env, build.project)
        _require_unhidden(errors, declared, build)
    except subprocess.CalledProcessError:
        if errors.first_error:
            tell("at", errors.first_error)
        names = json.loads(declared.read_text()) if declared.exists() else None
        if names is not None and build.only and not set(build.only) & set(names):
            raise Failure(
                f"the source declares no compiled module named {' or '.join(build.only)}. "
                f"It has: {', '.join(names) or 'none'}.",
                "Give --only one of those, or leave it out.",
            ) from None
        if names:
            _require_modules(build, names)
        raise
    finally:
        supplied = build.view / "supplied"
        for title in sorted({*supplied.read_text().splitlines()}) if supplied.exists() else ():
            tell("note", f"Made up for {title}.")
    for wheel in plan.parent.glob("*.whl"):
        return wheel
    raise Failure("the build ended without making a wheel.", "See the log for what it did instead.")


def _require_unhidden(errors: Diagnostics, declared: Path, build: Build) -> None:
    """Some setup.py files go on without a module that does not compile."""
    if errors.first_error and declared.exists():
        names = build.only or json.loads(declared.read_text())
        made = {module for wheel in declared.parent.glob("*.whl") for module in _modules(wheel)}
        if missing_modules(names, made):
            print("setup.py went on without the module that failed to compile.", flush=True)
            raise subprocess.CalledProcessError(1, "setup.py")


def _modules(wheel: Path) -> set[str]:
    with zipfile.ZipFile(wheel) as archive:
        binaries = [name for name in archive.namelist() if re.search(r"\.so(\.|$)", name)]
    return {name.partition(".")[0].replace("/", ".") for name in binaries}


def _backend(build: Build) -> dict[str, object]:
    # Python has no TOML reader before 3.11, and these two keys are all that is needed.
    path = build.project / "pyproject.toml"
    text = path.read_text("utf-8", "replace") if path.exists() else ""
    name = re.search(r"""^\s*build-backend\s*=\s*["']([^"']+)""", text, re.M)
    folders = re.search(r"^\s*backend-path\s*=\s*\[([^]]*)", text, re.M)
    return {
        "backend": name[1] if name else "setuptools.build_meta",
        "backend_path": re.findall(r"""["']([^"']+)["']""", folders[1]) if folders else [],
    }


def _check_contents(build: Build, wheel: Path) -> None:
    modules, name = _modules(wheel), wheel.name.partition("-")[0]
    setup = build.project / "setup.py"
    if build.incremental and not (setup.exists() and b"ext_modules" in setup.read_bytes()):
        return  # a project's own Python package, to import from its clone
    if build.kind == "apex" and not modules:
        raise Failure(
            "apex's setup.py built no C++ or CUDA extensions: the result is a Python-only apex.",
            "Run `envbuild apex` without --source and --apex-ref, for a commit that builds them.",
        )
    if not modules:
        raise Failure(
            f"{name} built no compiled module: the result is Python only.",
            "If a variable turns its extensions on, pass it with --env NAME=VALUE. "
            "If it has none, install it with pip.",
        )
    _require_modules(build, modules)
    if build.kind == "torch":  # CMake compiles its kernels, and the proof looks for them
        return
    compiled = {path.stem for path in build.project.glob("build/temp*/**/*.o")}
    kernels = {path.stem for path in build.project.rglob("*.cu")}
    if compiled and kernels and not compiled & kernels and not build.only:
        tell("warning", f"{name} has CUDA sources, and its setup.py compiled none of them.")


def _require_modules(build: Build, modules: Collection[str]) -> None:
    missing = missing_modules(build.expect, modules)
    if missing:
        raise Failure(
            f"its setup.py did not build the extension {', '.join(missing)}. "
            f"It has: {', '.join(sorted(modules))}.",
            "The log's warnings say why it was skipped. Try another commit, or leave it out.",
        )


def _search_folders(build: Build) -> list[Path]:
    cuda = os.environ.get("CUDA_HOME")
    folders = library_folders(Path(cuda)) if cuda else []
    folders[:0] = [build.view / "cuda/lib64"] if build.kind == "torch" else []
    text = output(required("CXX"), "-print-search-dirs").rpartition("libraries: =")[2]
    # The compiler's sysroot holds stand-ins for the machine's libraries.
    return [*folders, *(Path(entry) for entry in text.split(":") if "/sysroot/" not in entry)]
