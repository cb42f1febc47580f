"""Which GPUs to build for, and how many compilers fit in memory."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from builder.errors import EnvbuildError, InputError
from builder.lock.model import Lock
from builder.machine.gpus import detect_gpus
from builder.machine.system import usable_cores, usable_memory
from builder.matrix import gpus
from builder.matrix.request import AUTO
from builder.payload.audit.architectures import parse_list
from builder.progress import format_size
from builder.source.user_torch import Kernels
from builder.source.workbench import Workbench


class Architectures(NamedTuple):
    entries: tuple[str, ...]  # of TORCH_CUDA_ARCH_LIST
    reason: str
    gpus: tuple[str, ...] = ()  # the capabilities that must be served; none for a default list

    @property
    def text(self) -> str:
        return ";".join(self.entries)

    @property
    def proof_arguments(self) -> list[str]:
        return [f"--gpu={gpu}" for gpu in self.gpus]


def choose_architectures(
    bench: Workbench,
    cuda: str,
    torch: str | None,
    torch_cuda: str | None = None,
    of_toolchain: Architectures | None = None,
    kernels: Kernels | None = None,
) -> Architectures:
    """With `kernels`, a named GPU on which that torch cannot run is refused."""
    if bench.gpus:
        return _for_gpus(bench, named_gpus(bench.gpus), cuda, torch, kernels, "from --gpu")
    if of_toolchain:
        return of_toolchain
    if entries := os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split():
        if parse_list(" ".join(entries)):
            return Architectures(tuple(entries), "from TORCH_CUDA_ARCH_LIST")
        bench.reporter.warn("TORCH_CUDA_ARCH_LIST is not a list like '8.0;8.6', and is ignored.")
    if found := [gpu.capability or gpu.name for gpu in detect_gpus()]:
        found = _usable(bench, found, kernels) if kernels else found
        return _for_gpus(bench, found, cuda, torch, kernels, "this machine's GPUs")
    default = gpus.arch_list(bench.matrix, (), cuda, torch, torch_cuda)
    reason = "no GPU is here, so the default list; --gpu builds for fewer, and faster"
    return Architectures(default, reason)


def locked_architectures(lock: Lock) -> Architectures:
    flags = [lock.inputs.get(key) for key in ("request", "machine")]
    is_named = any(isinstance(each, dict) and each.get("gpu") for each in flags)
    entries = lock.stack.arch_list
    served = tuple(entry.removesuffix(gpus.PTX) for entry in entries) if is_named else ()
    return Architectures(entries, "the toolchain's own list; --gpu narrows it", served)


def named_gpus(typed: Sequence[str]) -> list[str]:
    named = [gpu for gpu in typed if gpu != AUTO]
    if len(named) == len(typed):
        return named
    if not (found := detect_gpus()):
        raise InputError(
            "--gpu auto found no NVIDIA GPU on this machine.",
            "Name the GPU to build for, as in --gpu A100 or --gpu 8.6.",
        )
    return [*named, *(gpu.capability or gpu.name for gpu in found)]


def _usable(bench: Workbench, found: Sequence[str], kernels: Kernels) -> list[str]:
    """Nobody named these, so one that only drives a screen must not stop the work."""
    problems = {name: kernels.problem(name, bench.matrix) for name in found}
    for problem in filter(None, problems.values()):
        bench.reporter.warn(f"{problem.message} It will not run on that GPU of this machine.")
    return [name for name in found if not problems[name]] or list(found)


def _for_gpus(
    bench: Workbench,
    names: Sequence[str],
    cuda: str,
    torch: str | None,
    kernels: Kernels | None,
    reason: str,
) -> Architectures:
    capabilities = []
    for name in names:
        if (capability := gpus.capability(bench.matrix, name)) is None:
            raise InputError(
                f"the GPU {name!r} is not known.", "Give its compute capability, as in --gpu 8.6."
            )
        lacking = kernels.problem(name, bench.matrix) if kernels else None
        problem = gpus.gpu_against_cuda(bench.matrix, name, capability, cuda)
        if problem := problem or (lacking if bench.gpus else None):
            check = f"envbuild check --gpu {capability}"
            raise EnvbuildError(problem.message, f"See which torch suits this GPU:  {check}")
        target = gpus.target_for(bench.matrix, capability, cuda, torch)
        if target is None:
            raise InputError(f"torch {torch} cannot build for {gpus.label(name, capability)}.")
        if target != capability and not lacking:
            bench.reporter.note(f"{gpus.label(name, capability)} will run code built for {target}.")
        capabilities.append(capability)
    entries = gpus.arch_list(bench.matrix, capabilities, cuda, torch)
    return Architectures(entries, reason, tuple(dict.fromkeys(capabilities)))


def asked_jobs(bench: Workbench) -> int | None:
    typed = os.environ.get("MAX_JOBS", "").strip()
    return bench.jobs or (int(typed) if re.fullmatch(r"[1-9][0-9]{0,3}", typed) else None)


def choose_jobs(bench: Workbench, gigabytes_each: int) -> tuple[int, str]:
    """MAX_JOBS, and why."""
    if jobs := asked_jobs(bench):
        return jobs, "as asked"
    return fitting_jobs(usable_cores(), usable_memory(), gigabytes_each)


def fitting_jobs(cores: int, memory: int | None, gigabytes_each: int) -> tuple[int, str]:
    """One more than the cores, so that the last of a few long files need not run alone."""
    if memory is None or memory // (gigabytes_each * 10**9) > cores:
        return cores + 1, "one more than the cores"
    jobs = max(1, memory // (gigabytes_each * 10**9))
    return jobs, f"{format_size(memory)} of memory is free, and each may take {gigabytes_each} GB"
