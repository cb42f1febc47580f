"""Calls a project's build backend, as pip would, from the project's folder.

Standalone: `backend.py PLAN.json`. It writes the compiled modules that setup.py declares to the
plan's "declared" file.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import re
import runpy
import sys
import sysconfig
from pathlib import Path
from typing import Any, Collection

_HERE = Path(__file__).resolve().parent
_ANSWERABLE = {"is_available", "get_device_capability"}
_NO_SOURCES = (
    "{} is left out: setup.py finds none of its source files. An sdist may lack some, "
    "which the project's git URL would bring."
)


def missing_modules(expected: list[str], found: Collection[str]) -> list[str]:
    choices = [each.split("|") for each in expected]
    return [names[0] for names in choices if not any(name in found for name in names)]


def lacks_its_sources(module: Any) -> bool:
    """Only torch's own kind counts: a module that CMake builds has no sources to list."""
    return not (module.sources or module.extra_objects) and "c10" in module.libraries


def watch_setup(only: list[str], expected: list[str], declared: Path) -> None:
    setuptools: Any = importlib.import_module("setuptools")
    real_setup = setuptools.setup

    def setup(**options: Any) -> Any:
        modules = list(options.get("ext_modules") or [])
        for module in list(filter(lacks_its_sources, modules)):
            print(f"envbuild warning: {_NO_SOURCES.format(module.name)}")
            modules.remove(module)
            options["ext_modules"] = modules
        names = [module.name for module in modules]
        declared.write_text(json.dumps(names))
        if (names or only) and missing_modules(expected, names):
            sys.exit("a module that was asked for is not declared")
        if only:
            options["ext_modules"] = [module for module in modules if module.name in only]
        return real_setup(**options)

    setuptools.setup = setup


def stand_in_for_gpu() -> None:
    """Many a setup.py drops its kernels when it sees no GPU. Show it the one we build for."""
    text = Path("setup.py").read_text("utf-8", "replace")
    asked = set(re.findall(r"\bcuda\.(\w+)\(", text))
    if not asked or asked - _ANSWERABLE or "FORCE_CUDA" in text:
        return
    cuda: Any = importlib.import_module("torch").cuda
    first = re.findall(r"(\d+)\.(\d)", os.environ.get("TORCH_CUDA_ARCH_LIST", ""))
    if not first or cuda.is_available():
        return

    def answer(name: str, value: object) -> None:
        real = getattr(cuda, name)

        def function(*arguments: Any, **options: Any) -> Any:
            from_setup = sys._getframe(1).f_globals.get("__name__") == "__main__"
            return value if from_setup else real(*arguments, **options)

        setattr(cuda, name, function)

    answer("is_available", True)
    answer("get_device_capability", tuple(map(int, first[0])))


def use_every_core() -> None:
    """Some projects turn ninja off, and torch then compiles one file at a time."""
    overlap = runpy.run_path(str(_HERE / "overlap.py"))["overlap_commands"]
    command = importlib.import_module("setuptools.command.build_ext").build_ext
    jobs = os.environ.get("MAX_JOBS", "")
    if jobs.isdecimal() and int(jobs) > 1:
        overlap(command, int(jobs))


def keep_prefix_as_named() -> None:
    """Python's compiler flags name its real folder, which is another after each install."""
    settings, real = sysconfig.get_config_vars(), os.path.realpath(sys.prefix)
    for name, value in settings.items():
        if isinstance(value, str):
            settings[name] = value.replace(real, sys.prefix)


def main(plan: dict[str, Any]) -> None:
    backend = plan["backend"]
    if plan["incremental"]:
        keep_prefix_as_named()
    if backend.startswith("setuptools.") and Path("setup.py").exists():
        watch_setup(plan["only"], plan["expect"], Path(plan["declared"]))
        if plan["has_torch"]:
            stand_in_for_gpu()
            use_every_core()
        # The one way of passing flags that works with every setup.py, setuptools and pip.
        sys.path.insert(0, str(Path.cwd()))
        sys.argv = ["setup.py", "bdist_wheel", "--dist-dir", plan["out"], *plan["flags"]]
        runpy.run_path("setup.py", run_name="__main__")
        return
    sys.path[:0] = [str(Path(entry).resolve()) for entry in plan["backend_path"]]
    module, _, attribute = backend.partition(":")
    hooks: Any = importlib.import_module(module)
    for name in filter(None, attribute.split(".")):
        hooks = getattr(hooks, name)
    hooks.build_wheel(plan["out"])


if __name__ == "__main__":
    gc.disable()  # searching what torch has loaded for garbage adds a fifth to its import
    main(json.loads(Path(sys.argv[1]).read_text("utf-8")))
    gc.freeze()
