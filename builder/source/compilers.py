"""An nvcc and a GCC for a Python on this machine: the machine's own, or else from the cache."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from builder.errors import EnvbuildError
from builder.machine.python import Python, Torch
from builder.machine.system import host_glibc
from builder.machine.toolkits import GccPair, Toolkit, find_gcc_pairs, find_toolkits
from builder.matrix import rules, versions
from builder.matrix.resolve import resolve
from builder.matrix.stack import NONE, Request, Stack
from builder.source.origin import Origin, Repository
from builder.source.user_torch import nearest_release
from builder.source.workbench import Workbench
from builder.store.store import Store
from builder.targets.parts import cached_toolchain, toolchain_path

# What torch's own headers include, and what most extensions do.
LIBRARY_HEADERS = ("cublas_v2.h", "cusparse.h", "cusolverDn.h")
COMPILER_HEADERS = ("cuda_runtime.h", "cuda_profiler_api.h", "crt/host_config.h")

_TOOLS = ("ninja", "ccache", "patchelf")


@dataclass(frozen=True)
class Compilers:
    stack: Stack  # what the cache supplies
    layers: frozenset[str]
    toolkit: Toolkit | None = None  # the machine's own
    gcc: GccPair | None = None
    wheels: tuple[str, ...] = ()  # of libraries that the cache need not supply

    @property
    def has_cuda(self) -> bool:
        return bool(self.toolkit) or "nvcc" in self.layers

    def from_cache(self, with_libraries: bool) -> "Compilers":
        cuda = {"nvcc", *(["cuda-libraries"] if with_libraries else [])} if self.has_cuda else set()
        return replace(self, layers=self.layers | {"gcc"} | cuda, toolkit=None, gcc=None)

    @property
    def are_proven(self) -> bool:
        """Whether both are those of the envbuild toolchain that this shell has entered."""
        root = os.environ.get("ENVBUILD_ROOT")
        if not (root and self.toolkit and self.gcc):
            return False
        paths = (Path(self.toolkit.home), Path(self.gcc.gxx))
        return all(path.resolve().is_relative_to(Path(root).resolve()) for path in paths)

    def identity(self) -> dict[str, object]:
        return {
            "nvcc": self.toolkit.nvcc_version if self.toolkit else self.stack.cuda,
            "gcc": self.gcc.version if self.gcc else [self.stack.gcc, self.stack.glibc],
            "glibc": host_glibc(),
        }

    def choices(self, bench: Workbench) -> dict[str, tuple[str, str]]:
        is_there = (self.tools(bench).parent / "ready").exists()
        cache = "in envbuild's cache" if is_there else "to be installed into envbuild's cache"
        choices = {}
        if self.toolkit:
            choices["cuda"] = (str(self.toolkit.nvcc_version), self.toolkit.home)
        elif "nvcc" in self.layers:
            choices["cuda"] = (self.stack.cuda, cache)
        choices["gcc"] = (self.gcc.version, self.gcc.gxx) if self.gcc else (self.stack.gcc, cache)
        return choices

    def provide(self, bench: Workbench) -> dict[str, str]:
        """Install what is missing, and return the variables that the recipe reads."""
        root = self._install(bench)
        env = {
            "CC": self.gcc.gcc if self.gcc else f"{root}/gcc/bin/gcc",
            "CXX": self.gcc.gxx if self.gcc else f"{root}/gcc/bin/g++",
        }
        if self.has_cuda:
            env["CUDA_HOME"] = self.cuda_home(bench)
        if "python" in self.layers:
            headers = sorted(map(str, Path(f"{root}/python/include").glob("python3*")))
            env["CPATH"] = ":".join(filter(None, [os.environ.get("CPATH"), *headers]))
        return env

    def cuda_home(self, bench: Workbench) -> str:
        return self.toolkit.home if self.toolkit else str(self.tools(bench).parent / "cuda")

    def tools(self, bench: Workbench) -> Path:
        """The folder of ninja, ccache and the like, for a machine that lacks them."""
        return toolchain_path(self.stack, self.layers, bench.store, self.wheels) / "bin"

    def _install(self, bench: Workbench) -> Path | None:
        missing = [tool for tool in _TOOLS if not shutil.which(tool)]
        if not self.layers and not missing:
            return None
        try:
            return cached_toolchain(
                self.stack, self.layers, bench.matrix, bench.store, bench.reporter, self.wheels
            )
        except EnvbuildError as error:
            if self.layers:
                raise
            reason = error.message.partition("\n")[0]
            bench.reporter.warn(f"going on without {' and '.join(missing)}: {reason}")
            return None


def for_torch(python: Python, torch: Torch, bench: Workbench) -> Compilers:
    """An nvcc of exactly torch's CUDA minor version, and a GCC that both accept."""
    matrix, cuda = bench.matrix, versions.minor(str(torch.cuda))
    release = nearest_release(matrix, torch.version)

    def accepted(gcc: str) -> bool:
        by_nvcc = rules.gcc_against_cuda(matrix, gcc, cuda)
        by_torch = rules.gcc_against_torch(matrix, gcc, release, cuda)
        return not (by_nvcc or by_torch or rules.gcc_warning(matrix, gcc, cuda, release))

    in_wheels = wheels_have_headers(torch)
    toolkit = own_toolkit({cuda: COMPILER_HEADERS + (() if in_wheels else LIBRARY_HEADERS)})
    if toolkit is None:
        matrix.cuda(cuda)  # raises if it is unknown
    # A toolkit that is newer than the matrix still serves, with the newest rules that are known.
    known = cuda if matrix.find_cuda(cuda) else matrix.cudas[-1].minor
    stack = replace(bare_stack(bench, known), python=python.minor)
    candidates = [stack.gcc, *sorted(matrix.gcc_majors, key=int, reverse=True)]
    stack = replace(stack, gcc=next(filter(accepted, candidates), stack.gcc))
    gcc = own_gcc(accepted)
    wanted = {
        "nvcc": not toolkit,
        "cuda-libraries": not toolkit and not in_wheels,
        "gcc": not gcc,
        "python": not python.has_headers,
    }
    return Compilers(stack, frozenset(name for name in wanted if wanted[name]), toolkit, gcc)


def wheels_have_headers(torch: Torch) -> bool:
    wheels = Path(torch.path).parent / "nvidia"
    return all(any(wheels.glob(f"*/include/{header}")) for header in LIBRARY_HEADERS)


def own_toolkit(wanted: Mapping[str, Sequence[str]]) -> Toolkit | None:
    """`wanted` has each minor version that will do, with the headers that it must have."""

    def has(home: Path, header: str) -> bool:
        return (home / "include" / header).exists() or any(home.glob(f"targets/*/include/{header}"))

    for toolkit in find_toolkits():
        headers = wanted.get(toolkit.version or "")
        if headers and all(has(Path(toolkit.home), each) for each in headers):
            return toolkit
    return None


def own_gcc(accepted: Callable[[str], bool]) -> GccPair | None:
    return next((pair for pair in find_gcc_pairs() if accepted(pair.version)), None)


def bare_stack(bench: Workbench, cuda: str | None) -> Stack:
    request = Request(cuda=cuda, torch=NONE, nsys=NONE, ncu=NONE, glibc=host_glibc())
    resolution = resolve(request, bench.matrix)
    if resolution.stack is None:
        raise EnvbuildError(resolution.problems[0].message, "Build in a container: envbuild image")
    return resolution.stack


def store_for(origin: Origin, bench: Workbench) -> Store:
    """The store, with a git from the cache if the source needs one and the machine has none."""
    if not isinstance(origin, Repository) or shutil.which("git") or not host_glibc():
        return bench.store
    stack = bare_stack(bench, None)
    root = cached_toolchain(stack, (), bench.matrix, bench.store, bench.reporter)
    return Store(replace(bench.store.settings, git_program=str(root / "bin/git")))
