"""Which GPUs to build for, and how many compilers fit in memory."""

import os
import re
from collections.abc import Sequence

from builder.errors import EnvbuildError, InputError
from builder.machine.gpus import detect_gpus
from builder.machine.system import usable_cores, usable_memory
from builder.matrix import gpus
from builder.matrix.request import AUTO
from builder.progress import format_size
from builder.source.workbench import Workbench

_ENTRY = re.compile(r"\d{1,2}\.\d[af]?(\+PTX)?")


def choose_architectures(
    bench: Workbench,
    cuda: str,
    torch: str | None,
    torch_cuda: str | None = None,
    of_toolchain: Sequence[str] = (),
) -> tuple[tuple[str, ...], str]:
    """The entries of TORCH_CUDA_ARCH_LIST, and where they come from."""
    if bench.gpus:
        return _for_gpus(bench, named_gpus(bench.gpus), cuda, torch), "from --gpu"
    if of_toolchain:
        return tuple(of_toolchain), "the toolchain's own list; --gpu narrows it"
    if entries := os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split():
        if all(map(_ENTRY.fullmatch, entries)):
            return tuple(entries), "from TORCH_CUDA_ARCH_LIST"
        bench.reporter.warn("TORCH_CUDA_ARCH_LIST is not a list like '8.0;8.6', and is ignored.")
    if found := [gpu.capability or gpu.name for gpu in detect_gpus()]:
        return _for_gpus(bench, found, cuda, torch), "this machine's GPUs"
    default = gpus.arch_list(bench.matrix, (), cuda, torch, torch_cuda)
    return default, "no GPU is here, so the default list; --gpu builds for fewer, and faster"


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


def _for_gpus(
    bench: Workbench, names: Sequence[str], cuda: str, torch: str | None
) -> tuple[str, ...]:
    capabilities = []
    for name in names:
        if (capability := gpus.capability(bench.matrix, name)) is None:
            raise InputError(
                f"the GPU {name!r} is not known.", "Give its compute capability, as in --gpu 8.6."
            )
        if problem := gpus.gpu_against_cuda(bench.matrix, name, capability, cuda):
            check = f"envbuild check --gpu {capability}"
            raise EnvbuildError(problem.message, f"See which torch suits this GPU:  {check}")
        target = gpus.target_for(bench.matrix, capability, cuda, torch)
        if target is None:
            raise InputError(f"torch {torch} cannot build for {gpus.label(name, capability)}.")
        if target != capability:
            bench.reporter.note(f"{gpus.label(name, capability)} will run code built for {target}.")
        capabilities.append(capability)
    return gpus.arch_list(bench.matrix, capabilities, cuda, torch)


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
