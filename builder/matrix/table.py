"""The loaded matrix, and look-ups in it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from builder.matrix import versions
from builder.matrix.platform import AMD64, ARM64
from builder.matrix.rows import (
    ApexCommit,
    Architecture,
    CudaRelease,
    GccTrap,
    GpuTrap,
    Pin,
    ProfilerLimit,
    ProfilerRelease,
    RefusedGpus,
    SystemTrap,
    TorchBuild,
    Verified,
)
from builder.matrix.stack import Request, Stack
from builder.util.errors import EnvbuildError
from builder.util.resources import MATRIX

ADD_ROW_HINT = (
    "If it exists, add its row with --matrix FILE, or upgrade envbuild.\n"
    f"The rows to copy from are in {MATRIX}"
)
_SHORTEST_COMMIT = 7


@dataclass(frozen=True)
class Matrix:
    """Rows are ordered oldest first."""

    cudas: tuple[CudaRelease, ...]
    torch_builds: tuple[TorchBuild, ...]
    gcc_releases: tuple[str, ...]
    pythons: tuple[str, ...]
    architectures: Mapping[str, Architecture]
    gcc_traps: tuple[GccTrap, ...]
    system_traps: tuple[SystemTrap, ...]
    gpu_traps: tuple[GpuTrap, ...]
    profiler_limits: tuple[ProfilerLimit, ...]
    pin_rows: tuple[Pin, ...]
    apex_commits: tuple[ApexCommit, ...]
    publish: tuple[Request, ...]
    verified: tuple[Verified, ...]
    sources: Mapping[str, str]
    default_python: str
    python_before_torch: str
    default_oldest_gpu: str
    sysroots: tuple[str, ...]
    arm_builds: tuple[TorchBuild, ...] = ()
    refused_gpus: tuple[RefusedGpus, ...] = ()
    platform: str = AMD64.container  # that of `cudas` and `torch_builds`
    knows_arm_only: bool = True  # off for a lock that was made for x86 whatever its GPUs

    def on(self, platform: str) -> "Matrix":
        """With only what exists for that platform. The loaded matrix is x86's."""
        return self if platform == self.platform else self._on_arm

    @cached_property
    def _on_arm(self) -> "Matrix":
        assert self.platform == AMD64.container
        cudas = tuple(replace(row, origin=row.arm_origin) for row in self.cudas if row.arm_origin)
        return replace(
            self, cudas=cudas, torch_builds=self.arm_builds, verified=(), platform=ARM64.container
        )

    def find_cuda(self, version: str) -> CudaRelease | None:
        return self._cuda_by_minor.get(versions.minor(version))

    def cuda(self, version: str) -> CudaRelease:
        if release := self.find_cuda(version):
            return release
        raise _missing(f"CUDA {version}")

    def torch_builds_of(self, torch: str) -> list[TorchBuild]:
        """The builds of "2.1" or of "2.1.2"."""
        builds = self._torch_by_minor.get(versions.key(torch)[:2], [])
        return [build for build in builds if versions.matches(build.version, torch)]

    def find_torch_build(self, torch: str, torch_cuda: str) -> TorchBuild | None:
        builds = reversed(self.torch_builds_of(torch))
        return next((build for build in builds if build.cuda == versions.minor(torch_cuda)), None)

    def torch_build(self, torch: str, torch_cuda: str) -> TorchBuild:
        if build := self.find_torch_build(torch, torch_cuda):
            return build
        raise _missing(f"torch {torch} for CUDA {torch_cuda}")

    def python_of(self, date: str) -> str:
        """The Python that most packages had wheels for on that date."""
        defaults = [each.python_default for each in self.torch_builds if each.is_out_by(date)]
        return next(filter(None, reversed(defaults)), self.python_before_torch)

    def date_of(self, torch: str | None) -> str | None:
        """When that torch, or the last one before it, came out."""
        builds = [b for b in self.torch_builds if torch and not versions.older(torch, b.version)]
        return next((build.released for build in reversed(builds) if build.released), None)

    @cached_property
    def profilers(self) -> tuple[ProfilerRelease, ...]:
        found: dict[tuple[str, str], ProfilerRelease] = {}
        for release in self.cudas:
            for profiler in carried_profilers(release):
                found.setdefault((profiler.tool, profiler.version), profiler)
        return tuple(sorted(found.values(), key=lambda tool: versions.key(tool.version)))

    def find_profiler(self, tool: str, version: str) -> ProfilerRelease | None:
        for profiler in reversed(self.profilers):
            if profiler.tool == tool and versions.matches(profiler.version, version):
                return profiler
        return None

    def profiler(self, tool: str, version: str) -> ProfilerRelease:
        if profiler := self.find_profiler(tool, version):
            return profiler
        raise _missing(f"{tool} {version}")

    def find_apex(self, ref: str) -> ApexCommit | None:
        """The row of a tag, or of a whole or abbreviated commit."""
        for row in self.apex_commits:
            if ref in row.tags or (len(ref) >= _SHORTEST_COMMIT and row.commit.startswith(ref)):
                return row
        return None

    def pins(self, stack: Stack) -> tuple[Pin, ...]:
        return self.pins_for(stack.torch, stack.python, stack.nsys)

    def pins_for(
        self, torch: str | None, python: str | None = None, nsys: str | None = None
    ) -> tuple[Pin, ...]:
        return tuple(
            pin
            for pin in self.pin_rows
            if versions.within(torch, pin.torch)
            and versions.within(python, pin.python)
            and versions.within(nsys, pin.nsys)
        )

    def installed_gcc(self, gcc: str) -> str | None:
        """The release that stands for `gcc`: itself, or the nearest one of its major version."""
        same_major = self._gcc_by_major.get(versions.major(gcc), [])
        matching = [release for release in same_major if versions.matches(release, gcc)]
        if matching:
            return matching[-1]
        return min(same_major, key=lambda release: versions.distance(release, gcc), default=None)

    @property
    def gcc_majors(self) -> tuple[str, ...]:
        return tuple(self._gcc_by_major)

    def cite(self, names: str) -> str:
        """Spell out a row's source. A word that is not a name in `sources` stands as it is."""
        if not any(name in self.sources for name in names.split()):
            return names
        return "; ".join(self.sources.get(name, name) for name in names.split())

    @cached_property
    def _cuda_by_minor(self) -> dict[str, CudaRelease]:
        return {release.minor: release for release in self.cudas}

    @cached_property
    def _torch_by_minor(self) -> dict[tuple[int, ...], list[TorchBuild]]:
        groups: dict[tuple[int, ...], list[TorchBuild]] = {}
        for build in self.torch_builds:
            groups.setdefault(versions.key(build.version)[:2], []).append(build)
        return groups

    @cached_property
    def _gcc_by_major(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for release in self.gcc_releases:
            groups.setdefault(versions.major(release), []).append(release)
        return groups


def carried_profilers(release: CudaRelease) -> list[ProfilerRelease]:
    """The profilers in a release's files, each tool's default first."""
    own = "archive" if release.origin == "wheels" else release.origin  # no wheel has a profiler
    carried = [("ncu", release.ncu, own)]
    if own != "conda":
        carried.append(("nsys", release.nsys, own))
    else:
        # conda-forge has no package of nsys, but its ncu package carries one of the same version.
        carried.append(("nsys", release.ncu, "conda"))
        carried.append(("nsys", release.manifest and release.nsys, "archive"))
    return [
        ProfilerRelease(tool, versions.shorten(package, 3), origin, release.minor, package)
        for tool, package, origin in carried
        if package
    ]


def _missing(what: str) -> EnvbuildError:
    return EnvbuildError(f"{what} is not in the matrix.", ADD_ROW_HINT)
