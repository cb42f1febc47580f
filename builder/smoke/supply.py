"""Profilers and debuggers from envbuild's cache, for a place that has none of its own."""

import os
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from builder.errors import EnvbuildError
from builder.machine.gpus import detect_gpus
from builder.matrix.load import load_matrix
from builder.matrix.resolve import require_stack, resolve
from builder.matrix.stack import NONE, Request, Stack
from builder.matrix.table import Matrix
from builder.process import run_logged
from builder.progress import Reporter
from builder.smoke.place import Needs, Place
from builder.smoke.survey import Survey
from builder.store.locks import exclusive
from builder.store.settings import load_settings
from builder.store.store import Store

# Reads the file, as importing torch takes seconds and may be what is broken.
_TORCH_VERSION_FILE = (
    "import importlib.util as u, os; "
    "print(open(os.path.join(os.path.dirname(u.find_spec('torch').origin), 'version.py')).read())"
)


@dataclass(frozen=True)
class Tool:
    path: str
    needs: Needs  # the caller's, with the folder that a container must be shown


def find_or_supply(
    name: str, place: Place, survey: Survey, needs: Needs, reporter: Reporter
) -> Tool:
    if name in survey.programs:
        return Tool(survey.programs[name], needs)
    if sys.platform != "linux":
        raise EnvbuildError(
            f"{place.label} has no {name}, and envbuild can supply one only on Linux.",
            "Use an image that has it, such as one from `envbuild image`.",
        )
    reporter.note(f"{place.label} has no {name}, so envbuild supplies one from its cache.")
    store = Store(load_settings())
    if name == "py-spy":
        root = _py_spy(store, reporter)
    else:
        from builder.targets.parts import cached_toolchain

        matrix = load_matrix()
        stack = matching_stack(_cuda_of(place, survey, needs), [name], matrix)
        root = cached_toolchain(stack, [name], matrix, store, reporter)
    path = root / "bin" / name
    return Tool(str(path), replace(needs, readable=tuple(sorted({*needs.readable, root}))))


def matching_stack(cuda: str | None, tools: Collection[str], matrix: Matrix) -> Stack:
    """The stack of that CUDA release; the GPU and the driver come first if it cannot serve them."""
    gpus = detect_gpus()
    machine = Request(
        torch=NONE,
        nsys=None if "nsys" in tools else NONE,
        ncu=None if "ncu" in tools else NONE,
        gpu=tuple(dict.fromkeys(gpu.capability or gpu.name for gpu in gpus)),
        driver=gpus[0].driver if gpus else None,
    )
    return resolve(replace(machine, cuda=cuda), matrix).stack or require_stack(machine, matrix)


def _cuda_of(place: Place, survey: Survey, needs: Needs) -> str | None:
    """The CUDA that the user's program runs on: torch's, or else the toolkit's."""
    questions = (
        (survey.python, ["-c", _TORCH_VERSION_FILE], r"(?m)^cuda\b.*= *['\"](\d+\.\d+)"),
        (survey.programs.get("nvcc"), ["--version"], r"release (\d+\.\d+)"),
    )
    for program, arguments, pattern in questions:
        if program and (
            found := re.search(pattern, place.ask([program, *arguments], needs).stdout)
        ):
            return found[1]
    found = re.match(r"\d+\.\d+", survey.cuda_variable)
    return found[0] if found else None


def _py_spy(store: Store, reporter: Reporter) -> Path:
    """Its wheel holds one program that needs no Python of its own."""
    from uv import find_uv_bin

    home = store.folder("py-spy")
    root, draft = home / "current", home / "draft"
    with exclusive(home / "lock"):
        if not (root / "bin/py-spy").exists():
            command = [find_uv_bin(), "pip", "install", "--no-config", "--reinstall", "py-spy>=0.4"]
            command += ["--python", sys.executable, "--target", str(draft), "--link-mode", "copy"]
            with reporter.task("Fetching py-spy"):
                env = {**os.environ, **store.settings.tool_env()}
                run_logged(command, home / "install.log", what="fetching py-spy", env=env)
            draft.rename(root)
    return root
