"""Rows for torch releases that the matrix lacks, read from their wheels."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from packaging.requirements import Requirement

from builder.matrix import versions
from builder.matrix.platform import AMD64
from builder.matrix.table import Matrix
from builder.util.errors import EnvbuildError
from scripts.refresh.origins import Origins, Wheel, member, releases
from scripts.refresh.proposal import Proposal, block, flow

# torchvision and torchaudio follow torch closely, so a match is among their last few releases.
_COMPANIONS_TRIED = 8


@dataclass(frozen=True)
class WheelFacts:
    cuda: str
    architectures: tuple[str, ...]
    cxx_std: str
    gcc_min_source: str | None
    other_builds: dict[str, tuple[str, ...]]  # CUDA -> architectures, by torch's own table


def propose(matrix: Matrix, origins: Origins) -> Iterator[Proposal]:
    known = {build.version for build in matrix.torch_builds}
    oldest = matrix.torch_builds[0].version
    missing: dict[str, list[str]] = {}
    for version in releases(origins.wheels("torch")):
        if version not in known and not versions.older(version, oldest):
            missing.setdefault(versions.minor(version), []).append(version)
    for minor, patches in missing.items():
        if not matrix.torch_builds_of(minor):
            yield _minor(matrix, origins, patches)
            continue
        for patch in patches:
            note = f"It is taken to have the builds and Pythons of torch {minor}."
            line = _release(origins, patch)
            yield Proposal(f"torch {patch}", ("torch", minor, "releases", patch), (line,), (note,))


def _wheels(origins: Origins, version: str) -> list[Wheel]:
    return [wheel for wheel in origins.wheels("torch") if wheel.version == version]


def _minor(matrix: Matrix, origins: Origins, patches: list[str]) -> Proposal:
    minor, wheels = versions.minor(patches[0]), _wheels(origins, patches[-1])
    previous = [row for row in matrix.torch_builds if versions.older(row.version, minor)][-1]
    facts = _read_wheel(origins, wheels[0])
    pythons = tuple(sorted({wheel.python for wheel in wheels if wheel.python}, key=versions.key))
    notes = [
        f"Carried over from {previous.version}, and not read: gcc_min, cmake.",
        "Compare CUDA_GCC_VERSIONS and supported_arches in its cpp_extension.py with the matrix.",
    ]
    builds = {facts.cuda: flow(facts.cuda, {"architectures": facts.architectures, "on_pypi": True})}
    for cuda, architectures in facts.other_builds.items():
        if cuda not in builds and _on_pytorch_index(origins, patches[-1], cuda, notes):
            builds[cuda] = flow(cuda, {"architectures": architectures})
    fields = {
        "pythons": pythons,
        "python_default": previous.python_default if previous.python_default in pythons else None,
        "cxx_std": facts.cxx_std,
        "glibc_min": wheels[0].glibc,
        "gcc_min": previous.gcc_min,
        "gcc_min_source": facts.gcc_min_source,
        "cmake": previous.cmake,
        "releases": [_release(origins, patch) for patch in patches],
        "builds": [builds[cuda] for cuda in sorted(builds, key=versions.key)],
        "source": "torch-wheel",
        "recalled": "gcc_min cmake",
    }
    title = f"torch {', '.join(patches)}"
    return Proposal(title, ("torch", minor), tuple(block(minor, fields)), tuple(notes))


def _release(origins: Origins, version: str) -> str:
    with origins.open(_wheels(origins, version)[0]) as archive:
        commit = _find(r"git_version = '(\w{40})'", archive.read("torch/version.py").decode())
    companions = {
        name: _companion(origins, name, version) for name in ("torchvision", "torchaudio")
    }
    released = min(filter(None, (w.uploaded for w in _wheels(origins, version))), default=None)
    return flow(version, {"released": released, **companions, "commit": commit})


def _companion(origins: Origins, project: str, torch: str) -> str | None:
    """The newest release of `project` that declares that it takes this torch."""
    newest_first = {wheel.version: wheel for wheel in reversed(origins.wheels(project))}
    for wheel in list(newest_first.values())[:_COMPANIONS_TRIED]:
        needs = map(Requirement, origins.metadata(wheel).get_all("Requires-Dist", []))
        if any(need.name == "torch" and torch in need.specifier for need in needs):
            return wheel.version
    return None


def _read_wheel(origins: Origins, wheel: Wheel) -> WheelFacts:
    with origins.open(wheel) as archive:
        builder = archive.read("torch/utils/cpp_extension.py").decode()
        # The list that torch.cuda.get_arch_list() gives is one string in this library.
        library = member(archive, "lib/libtorch_python.so").decode("latin-1")
        readme = member(archive, ".dist-info/METADATA").decode()
        source_gcc = re.search(r"gcc (\d+\.\d+)[\d.]* or newer", readme)
        return WheelFacts(
            cuda=_find(r"(?m)^cuda\b.*'([\d.]+)'", archive.read("torch/version.py").decode()),
            architectures=arch_list(_find(r"\0((?:(?:sm|compute)_\d+[af]? ?){3,})\0", library)),
            cxx_std=_find(r"-std=c\+\+(\d+)", builder),
            gcc_min_source=source_gcc[1] if source_gcc else None,
            other_builds=release_table(archive.read("torch/cuda/__init__.py").decode()),
        )


def arch_list(flags: str) -> tuple[str, ...]:
    """("9.0", "12.0+PTX") for "sm_90 sm_120 compute_120"."""
    entries: dict[str, str] = {}
    for kind, major, minor in sorted(re.findall(r"(sm|compute)_(\d+)(\d)", flags), reverse=True):
        entries[f"{major}.{minor}"] = "+PTX" if kind == "compute" else ""
    return tuple(entry + entries[entry] for entry in sorted(entries, key=versions.key))


def release_table(source: str) -> dict[str, tuple[str, ...]]:
    """The builds that torch/cuda/__init__.py lists. Some of them may never have been published."""
    table = re.search(r"(?ms)^PYTORCH_RELEASES_CODE_CC[^=\n]*= (\{.*?^\})", source)
    builds = ast.literal_eval(table[1]) if table else {}
    return {
        cuda: arch_list(" ".join(f"sm_{code}" for code in platforms[AMD64.machine]))
        for cuda, platforms in builds.items()
        if AMD64.machine in platforms
    }


def _on_pytorch_index(origins: Origins, version: str, cuda: str, notes: list[str]) -> bool:
    variant = "cu" + cuda.replace(".", "")
    try:
        if f"torch-{version}+{variant}-" in unquote(origins.pytorch_files(variant)):
            return True
        notes.append(f"PyTorch's index shows no {version}+{variant}, so it is left out.")
    except EnvbuildError:
        notes.append(f"PyTorch's index could not be read, so {variant} is left out.")
    return False


def _find(pattern: str, text: str) -> str:
    if found := re.search(pattern, text):
        return found[1]
    raise EnvbuildError(f"torch's wheel holds nothing like {pattern}: its layout has changed.")
