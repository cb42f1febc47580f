"""GPU architectures as TORCH_CUDA_ARCH_LIST, nvcc and cuobjdump spell them, and what runs where."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

_ENTRY = re.compile(r"(\d+)\.(\d[af]?)(\+PTX)?")
# The GPUs of Jetson and Drive boards. Code for one of them runs on no other GPU.
EMBEDDED = frozenset({32, 53, 62, 72, 87, 88, 101, 110})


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


def number_of(text: str) -> int:
    """86 for 8.6, 8.6+PTX, sm_86 or compute_86."""
    return int(re.sub(r"\D", "", text))


def runs_on(target: str, capability: int) -> bool:
    """Whether code for `target` runs on a GPU of `capability` (86 for 8.6).

    The rules are those of the CUDA C++ Programming Guide, under binary and PTX compatibility.
    """
    number, is_ptx = number_of(target), target.startswith("compute")
    if target.endswith("a") or (number in EMBEDDED and not is_ptx):
        return number == capability
    same_major = number // 10 == capability // 10
    return number <= capability and (same_major or (is_ptx and not target.endswith("f")))


def unserved(found: Collection[str], gpus: Iterable[str]) -> list[str]:
    """The GPUs on which none of the targets in `found` runs."""
    return [gpu for gpu in gpus if not any(runs_on(each, number_of(gpu)) for each in found)]


def serving(arch_list: Iterable[str], oldest: int) -> dict[str, list[str]]:
    """For each entry, every cubin from `oldest` on that would do for it, such as "80" or "90a"."""
    return {
        entry: [
            f"{number}{suffix}"
            for number in range(oldest, number_of(entry) + 1)
            for suffix in ("", "f", "a")
            if runs_on(f"sm_{number}{suffix}", number_of(entry))
        ]
        for entry in arch_list
    }


def with_specific(arch_list: Iterable[str], specific: Collection[str]) -> list[str]:
    """With 9.0a for 9.0. Its PTX would serve no later GPU, so the entry before it gives that."""
    entries: list[str] = []
    for entry in arch_list:
        plain, has_ptx, _ = entry.partition("+PTX")
        if plain in specific and has_ptx:
            earlier = entries.pop() if entries and entries[-1][-1] not in "af" else plain
            entries.append(f"{earlier.partition('+')[0]}+PTX")
        entries.append(f"{plain}a" if plain in specific else entry)
    return entries


def in_order(found: Iterable[str]) -> list[str]:
    return sorted(found, key=lambda target: (target.startswith("c"), number_of(target), target))


def lacks(found: Iterable[str], gpus: Iterable[str]) -> str:
    wanted = ", ".join(f"sm_{number_of(gpu)}" for gpu in gpus)
    return f"has no code that runs on {wanted}; it has {', '.join(in_order(found)) or 'none'}"


def best_fit(capabilities: Iterable[int], nvcc_help: str) -> tuple[str, ...]:
    """For each GPU the newest architecture that nvcc knows; with no GPU, one that is common."""
    known = sorted({int(number) for number in re.findall(r"'sm_(\d+)'", nvcc_help)})
    usual = [number for number in known if number not in EMBEDDED]
    chosen = {
        gpu if gpu in known else max((number for number in usual if number < gpu), default=gpu)
        for gpu in list(capabilities) or [75]
    }
    return tuple(f"{number // 10}.{number % 10}+PTX" for number in sorted(chosen))
