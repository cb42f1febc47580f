"""Checks that compare what the GPU computes with what the CPU does."""

from __future__ import annotations

from pathlib import Path

from ..bench import Bench, find_tool, has_module, proof, python_program
from .compiling import built_extension, cublas_program


def _in_torch(bench: Bench, name: str, *arguments: str | Path) -> str:
    bench.gpus()
    bench.need_module("torch")
    return proof(bench.run("torch", python_program("torch_checks.py", name, "cuda", *arguments)))


def driver(bench: Bench) -> str:
    """The driver starts and finds a GPU."""
    return ", ".join(f"{gpu.name} (sm_{gpu.capability})" for gpu in bench.gpus())


def kernel(bench: Bench) -> str:
    """The kernel gives the same numbers as the CPU."""
    bench.gpus()
    return proof(bench.run("the kernel", [bench.kernel(), "run"]))


def extension(bench: Bench) -> str:
    """The torch extension gives the same numbers as the CPU."""
    bench.gpus()
    return _in_torch(bench, "run_extension", built_extension(bench))


def cublas(bench: Bench) -> str:
    """cuBLAS gives the same numbers as the CPU, from C++ and from torch."""
    bench.gpus()
    proofs = [_in_torch(bench, "cublas")] if has_module("torch") else []
    if find_tool("nvcc") or not proofs:
        proofs.append(proof(bench.run("cuBLAS", [cublas_program(bench), "run"])))
    return "; ".join(proofs)


def cudnn(bench: Bench) -> str:
    """A cuDNN convolution and its gradients equal the CPU's."""
    return _in_torch(bench, "cudnn")


def autograd(bench: Bench) -> str:
    """A small network's loss and gradients equal the CPU's."""
    return _in_torch(bench, "autograd")


def apex(bench: Bench) -> str:
    """apex's FusedLayerNorm and FusedAdam equal torch's own on the CPU."""
    bench.gpus()
    bench.need_module("apex")
    return _in_torch(bench, "apex")


def events_cpp(bench: Bench) -> str:
    """CUDA events time a kernel in C++, in line with the wall clock."""
    bench.gpus()
    return proof(bench.run("the kernel", [bench.kernel(), "events"]))


def events_python(bench: Bench) -> str:
    """CUDA events time a kernel in Python, in line with the wall clock."""
    return _in_torch(bench, "events")
