"""The versions that the tools themselves report, against the lock."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterator

from ..bench import PROGRAMS, Bench, proof, python_program
from ..outcome import Failed, Skipped


def versions(bench: Bench) -> str:
    """The versions equal the lock."""
    stack = bench.stack()
    if not stack:
        raise Skipped("no lock to compare with: envbuild did not build this environment")
    found = list(_installed(bench))
    wrong = [
        f"{label} is {version}, but the lock has {locked}"
        for label, version, locked in found
        if not same_version(version, locked)
    ]
    if wrong:
        raise Failed("; ".join(wrong))
    return ", ".join(f"{label} {version}" for label, version, _ in found)


def same_version(found: str, locked: str) -> bool:
    """Equal as far as the lock spells it out: 11.4.0 is GCC "11", and 3.1 is not "3.10"."""
    parts = locked.partition("+")[0].split(".")
    return found.partition("+")[0].split(".")[: len(parts)] == parts


def _installed(bench: Bench) -> Iterator[tuple[str, str, str]]:
    """Each part's name, its version, and the version that the lock wants."""
    stack = bench.stack()
    # Asking the preprocessor shows the GCC that nvcc really calls, whatever is on PATH.
    expanded = bench.run("nvcc", [bench.tool("nvcc"), "-E", PROGRAMS / "versions.cu"])
    for name, key, places in (("nvcc", "cuda", 2), ("gcc", "gcc", 3)):
        numbers = _search(rf"^{name}_is((?:\s+\d+)+)\s*;", _without_markers(expanded), name)
        yield name, ".".join(numbers.split()), _first(stack[key], places)
    yield "python", platform.python_version(), stack["python"]
    if stack.get("torch"):
        bench.need_module("torch")
        output = bench.run("torch", python_program("torch_checks.py", "versions"))
        torch, cuda = proof(output).split()
        yield "torch", torch, stack["torch"]
        yield "torch's CUDA", cuda, stack["torch_cuda"]
    for name in ("nsys", "ncu"):
        if stack.get(name):
            output = bench.run(name, [bench.tool(name), "--version"])
            version = _search(r"[Vv]ersion (20\d\d(?:\.\d+)+)", output, name)
            yield name, version, _first(stack[name], 2)


def _first(version: str, places: int) -> str:
    return ".".join(version.split(".")[:places])


def _without_markers(preprocessed: str) -> str:
    return re.sub(r"(?m)^#.*$", "", preprocessed)


def _search(pattern: str, output: str, name: str) -> str:
    match = re.search(pattern, output, re.MULTILINE)
    if not match:
        raise Failed(f"{name} reports no version", output[-2000:])
    return match.group(1)
