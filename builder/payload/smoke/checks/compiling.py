"""Checks that need a compiler and no GPU."""

from __future__ import annotations

from pathlib import Path

from ...audit import architectures
from ..bench import COMPILE_SECONDS, Bench, proof, python_program
from ..outcome import Failed


def kernel(bench: Bench) -> str:
    """A CUDA program compiles, links and starts."""
    proof(bench.run("the program", [bench.kernel(), "start"]))
    return f"kernel.cu for {' '.join(bench.arch_list())}"


def cublas_program(bench: Bench) -> Path:
    # A toolkit is not always on the loader's path, so the program is told where cuBLAS is.
    home = Path(bench.tool("nvcc")).resolve().parent.parent
    return bench.compiled("cublas", "cublas.cu", "-lcublas", f"-Xlinker=-rpath={home}/lib64")


def cublas(bench: Bench) -> str:
    """A program links against cuBLAS and loads it."""
    return proof(bench.run("the program", [cublas_program(bench), "start"]))


def built_extension(bench: Bench) -> Path:
    """The folder that holds the module."""
    bench.need_module("torch")
    bench.tool("nvcc")

    def build() -> Path:
        folder = bench.folder / "extension"
        env = {"TORCH_CUDA_ARCH_LIST": ";".join(bench.arch_list())}
        command = python_program("build_extension.py", folder)
        bench.run("the build", command, COMPILE_SECONDS, env)
        return folder

    return bench.once("the torch extension", build)


def extension(bench: Bench) -> str:
    """A torch extension that uses ATen's CUDA context and cuBLAS compiles and imports."""
    command = python_program("torch_checks.py", "import_extension", built_extension(bench))
    return proof(bench.run("the import", command))


def built_architectures(bench: Bench) -> str:
    """cuobjdump shows the architectures of the lock, and they cover every GPU."""
    cuobjdump = bench.tool("cuobjdump")
    listing = "".join(
        bench.attempt("cuobjdump", [cuobjdump, flag, bench.kernel()])[1]
        for flag in ("--list-elf", "--list-ptx")
    )
    found = architectures.listed_targets(listing)
    wanted = architectures.targets(bench.stack().get("arch_list") or bench.arch_list())
    if found != wanted:
        raise Failed(f"built for {_spell(found) or 'nothing'}, not {_spell(wanted)}", listing)
    for gpu in bench.gpus_if_any():
        if not any(architectures.runs_on(target, gpu.capability) for target in found):
            detail = f"none of {_spell(found)} runs on the {gpu.name} (sm_{gpu.capability})"
            raise Failed(detail, cause="arch-not-in-binary")
    return _spell(found)


def _spell(targets: set[str]) -> str:
    return " ".join(sorted(targets, key=lambda target: (len(target), target)))
