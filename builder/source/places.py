"""The two kinds of local place: the user's own Python, and a prefix."""

import os
from dataclasses import dataclass
from pathlib import Path

from builder.errors import BuildError, EnvbuildError
from builder.lock.file import read_lock
from builder.lock.model import Lock
from builder.machine.access import Access
from builder.machine.python import Python, Torch, probe_python
from builder.machine.system import host_glibc
from builder.matrix import versions
from builder.matrix.stack import Stack
from builder.process import run_logged
from builder.source import compilers
from builder.source.compilers import Compilers
from builder.source.job import Choices
from builder.source.local import Local
from builder.source.packages import TORCH
from builder.source.recipe import Transcript, recipe_command, recipe_digest
from builder.source.sizing import Architectures, choose_architectures, locked_architectures
from builder.source.user_torch import Kernels, nearest_release, require_cuda_torch
from builder.source.workbench import Workbench
from builder.store.locks import exclusive
from builder.targets.environment import SHARE, prefix_environment
from builder.targets.host import require_linux
from builder.targets.logs import new_log
from builder.targets.prefix import open_prefix
from builder.targets.steps import digest_of

LOCK_IN_TOOLCHAIN = f"{SHARE}/envbuild.lock"

# Importing torch takes seconds. This names the C++ runtime that it would load.
TRIALS = {"runtime": "import ctypes; ctypes.CDLL('libstdc++.so.6')"}

_OLDEST_PYTHON = "3.7"


@dataclass(frozen=True)
class OwnPython(Local):
    compilers: Compilers
    builds_torch: bool = False

    def compiler_choices(self) -> Choices:
        return self.compilers.choices(self.bench)

    def compiler_identity(self) -> object:
        return self.compilers.identity()

    def compiler_variables(self) -> dict[str, str]:
        if not self.compilers.are_proven:
            return self.working()[1]
        return self._variables(self.compilers)

    def cuda_home(self) -> str:
        return self.compilers.cuda_home(self.bench)

    def view(self, chosen: Compilers) -> Path:
        """The folder through which `envbuild run` compiles."""
        torch = self.python.torch
        wheels = [each for each in self.python.distributions.items() if "nvidia" in each[0]]
        parts = [self.python.executable, torch and [torch.version, torch.path], sorted(wheels)]
        key = digest_of([*parts, chosen, recipe_digest(), self.builds_torch])[:12]
        return self.bench.store.settings.cache / "views" / key

    def working(self) -> tuple[Compilers, dict[str, str]]:
        """Compilers that have built a kernel, and their variables."""
        chosen, torch = self.compilers, self.python.torch
        try:
            return chosen, self._try(chosen)
        except BuildError as error:
            if not (chosen.toolkit or chosen.gcc):
                raise
            self.bench.reporter.warn(
                f"this machine's compilers cannot build a kernel, so envbuild uses its own. "
                f"The reason is in {error.log}"
            )
        in_wheels = not self.builds_torch and torch and compilers.wheels_have_headers(torch)
        chosen = chosen.from_cache(with_libraries=not in_wheels)
        return chosen, self._try(chosen)

    def search_path(self, chosen: Compilers) -> str:
        """This Python's scripts first, and the cache's tools only where the machine has none."""
        entries = [str(Path(self.python.executable).parent), *self.plain.get("PATH", "").split(":")]
        return ":".join(dict.fromkeys(filter(None, [*entries, str(chosen.tools(self.bench))])))

    def _variables(self, chosen: Compilers) -> dict[str, str]:
        return {**chosen.provide(self.bench), "PATH": self.search_path(chosen)}

    def _try(self, chosen: Compilers) -> dict[str, str]:
        store, env = self.bench.store, self._variables(chosen)
        view = store.folder("views") / self.view(chosen).name
        with exclusive(view.with_suffix(".lock")):
            if not (view / "ready").exists():
                cache, transcript = store.settings.cache, Transcript(self.bench.reporter)
                words: list[object] = ["view", view, "--borrowed", cache]
                words += ["--kind", TORCH] if self.builds_torch else []
                words += [] if chosen.has_cuda else ["--cpu-only"]
                with transcript.explaining(self.bench.invocation):
                    run_logged(
                        recipe_command(self.python.executable, *words),
                        new_log(store, "compilers"),
                        what="compiling a first kernel",
                        env={**self.recipe_variables(), **env},
                        on_line=transcript,
                    )
                (view / "ready").touch()
        return env


@dataclass(frozen=True)
class Prefix(Local):
    stack: Stack

    def compiler_choices(self) -> Choices:
        return toolchain_choices(self.stack, self.label)

    def compiler_identity(self) -> object:
        return toolchain_identity(self.stack)

    def compiler_variables(self) -> dict[str, str]:
        return {}


def toolchain_choices(stack: Stack, label: str) -> Choices:
    return {"cuda": (stack.cuda, f"in {label}"), "gcc": (stack.gcc, f"in {label}")}


def toolchain_architectures(lock: Lock, torch: Torch | None, bench: Workbench) -> Architectures:
    release = nearest_release(bench.matrix, torch.version) if torch else None
    kernels = Kernels(release, torch.cuda, torch.path) if torch and torch.cuda and release else None
    own = locked_architectures(lock)
    return choose_architectures(bench, lock.stack.cuda, release, None, own, kernels)


def toolchain_identity(stack: Stack) -> object:
    return ["toolchain", stack.cuda, stack.gcc, stack.glibc]


def probe_own(interpreter: str | None) -> Python:
    require_linux()
    python = probe_python(interpreter, import_torch=False, trials=TRIALS)
    if versions.older(python.minor, _OLDEST_PYTHON):
        raise EnvbuildError(
            f"{python.executable} is Python {python.minor}, and builds need {_OLDEST_PYTHON}.",
            "Name a later one with --interpreter, or install a toolchain: envbuild install DIR",
        )
    return python


def open_python(interpreter: str | None, bench: Workbench) -> OwnPython:
    python = probe_own(interpreter)
    torch = require_cuda_torch(python, bench)
    cuda = versions.minor(str(torch.cuda))
    release = nearest_release(bench.matrix, torch.version)
    return OwnPython(
        bench=bench,
        python=python,
        label=python.prefix,
        cuda=cuda,
        glibc=host_glibc() or "2.17",
        architectures=choose_architectures(
            bench, cuda, release, cuda, kernels=Kernels(release, cuda, torch.path)
        ),
        plain=dict(os.environ),
        compilers=compilers.for_torch(python, torch, bench),
    )


def open_toolchain(directory: Path, bench: Workbench, with_torch: bool = True) -> Prefix:
    root, env = open_prefix(directory), prefix_environment(directory)
    lock = read_lock(root / LOCK_IN_TOOLCHAIN)
    stack = lock.stack
    program = root / "python/bin/python"
    python = probe_python(program, import_torch=False, trials=TRIALS, access=Access(env))
    torch = require_cuda_torch(python, bench) if with_torch else None
    return Prefix(
        bench=bench,
        python=python,
        label=str(directory),
        cuda=stack.cuda_minor,
        glibc=stack.glibc,
        architectures=toolchain_architectures(lock, torch, bench),
        plain=env,
        stack=stack,
    )
