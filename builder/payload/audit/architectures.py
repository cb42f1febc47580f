"""GPU architectures as TORCH_CUDA_ARCH_LIST, nvcc and cuobjdump each spell them."""

from __future__ import annotations

import re
from collections.abc import Iterable

_ENTRY = re.compile(r"(\d+)\.(\d[af]?)(\+PTX)?")


def parse_list(text: str) -> tuple[str, ...]:
    """The entries of a TORCH_CUDA_ARCH_LIST, or none if it has names such as "Ampere"."""
    entries = tuple(text.replace(";", " ").split())
    return entries if all(_ENTRY.fullmatch(entry) for entry in entries) else ()


def targets(arch_list: Iterable[str]) -> set[str]:
    """("8.0", "8.6+PTX") gives sm_80, sm_86 and compute_86."""
    found = set()
    for entry in arch_list:
        number = entry.replace(".", "").replace("+PTX", "")
        found.add(f"sm_{number}")
        if entry.endswith("+PTX"):
            found.add(f"compute_{number}")
    return found


def nvcc_flags(arch_list: Iterable[str]) -> list[str]:
    return [
        f"-gencode=arch=compute_{target.partition('_')[2]},code={target}"
        for target in sorted(targets(arch_list))
    ]


def listed_targets(cuobjdump_output: str) -> set[str]:
    """What `cuobjdump --list-elf` and `--list-ptx` show."""
    listed = re.findall(r"^(ELF|PTX) file.*\.(?:sm|compute)_(\d+[af]?)\.", cuobjdump_output, re.M)
    return {f"{'sm' if kind == 'ELF' else 'compute'}_{number}" for kind, number in listed}


def runs_on(target: str, capability: int) -> bool:
    """Whether code for `target` runs on a GPU of `capability` (86 for 8.6)."""
    kind, _, name = target.partition("_")
    number = int(name.rstrip("af"))
    if name.endswith("a"):
        return number == capability
    same_major = number // 10 == capability // 10
    return number <= capability and (same_major or (kind == "compute" and name.isdigit()))


def best_fit(capabilities: Iterable[int], nvcc_help: str) -> tuple[str, ...]:
    """For each GPU the newest architecture that nvcc knows; with no GPU, one that is common."""
    known = sorted({int(number) for number in re.findall(r"'sm_(\d+)'", nvcc_help)})
    chosen = {
        max((number for number in known if number <= capability), default=capability)
        for capability in list(capabilities) or [75]
    }
    return tuple(f"{number // 10}.{number % 10}+PTX" for number in sorted(chosen))
