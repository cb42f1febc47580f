"""The pairs of a toolkit and a torch build that a request leaves open, best first."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from builder.matrix import gpus, rules, versions
from builder.matrix.apex import pick_apex
from builder.matrix.rows import CudaRelease, TorchBuild
from builder.matrix.stack import NONE, Request
from builder.matrix.table import Matrix

# How many toolkits of other minor versions each torch build is tried with. The bound keeps the
# search linear in the rows.
_OTHER_TOOLKITS = 3
_REGISTRIES = ("conda", "wheels")


@dataclass(frozen=True)
class Pair:
    cuda: CudaRelease
    torch: TorchBuild | None

    @property
    def exact(self) -> bool:
        return self.torch is None or self.torch.cuda == self.cuda.minor

    @property
    def sound(self) -> bool:
        """Whether the pair needs no warning."""
        return self.exact and (self.torch is None or self.torch.confirmed)


class Ranking:
    """docs/matrix.md gives the same order in words."""

    def __init__(self, matrix: Matrix, request: Request, capabilities: Iterable[str]) -> None:
        self._matrix, self._request, self._capabilities = matrix, request, list(capabilities)
        self.toolkits = [row for row in matrix.cudas if versions.matches(row.minor, request.cuda)]
        self.builds = [
            build
            for build in matrix.torch_builds
            if request.torch != NONE
            and versions.matches(build.version, request.torch)
            and versions.matches(build.cuda, request.torch_cuda)
        ]

    def pairs(self, usable: Callable[[CudaRelease], bool]) -> Iterator[Pair]:
        """`usable` tells which toolkits are worth pairing with a torch of another minor."""
        if self._request.torch == NONE:
            usual = {build.cuda for build in self._matrix.torch_builds if build.on_pypi}
            ranked = sorted(self.toolkits, key=lambda row: self._toolkit_rank(row, usual))
            yield from (Pair(toolkit, None) for toolkit in reversed(ranked))
            return
        by_minor = {toolkit.minor: toolkit for toolkit in self.toolkits}
        yield from self._ranked(
            (by_minor[build.cuda], build) for build in self.builds if build.cuda in by_minor
        )
        toolkits = list(filter(usable, self.toolkits)) or self.toolkits
        others = {cuda: _nearest_others(toolkits, cuda) for cuda in {b.cuda for b in self.builds}}
        yield from self._ranked(
            (toolkit, build) for build in self.builds for toolkit in others[build.cuda]
        )

    def driver_covers(self, toolkit: CudaRelease) -> bool:
        driver = self._request.driver
        return driver is None or rules.driver_covers(self._matrix, driver, toolkit)

    def _ranked(self, pairs: Iterable[tuple[CudaRelease, TorchBuild]]) -> Iterator[Pair]:
        ranked = sorted(pairs, key=lambda pair: self._rank(*pair), reverse=True)
        return (Pair(*pair) for pair in ranked)

    def _rank(self, toolkit: CudaRelease, build: TorchBuild) -> tuple[object, ...]:
        from_registries = build.on_pypi and toolkit.origin in _REGISTRIES
        covered = self.driver_covers(toolkit)
        return (
            build.confirmed,
            not any(gpus.gpu_warning(self._matrix, gpu, gpu, build) for gpu in self._capabilities),
            -versions.distance(build.cuda, toolkit.minor),
            self._nearness(build),
            self._request.apex and self._apex_is_of_its_time(toolkit, build),
            from_registries,
            from_registries and covered,
            versions.key(build.version),
            covered,
            build.on_pypi and toolkit.origin != "runfile",
            versions.key(toolkit.minor),
        )

    def _nearness(self, build: TorchBuild) -> tuple[int, ...]:
        """The newest release of the date, or else the last patch of the first minor after it."""
        if not (date := self._request.as_of):
            return ()
        major, minor, *patch = versions.key(build.version)
        return (1, major, minor, *patch) if build.is_out_by(date) else (0, -major, -minor, *patch)

    def _toolkit_rank(self, toolkit: CudaRelease, usual: set[str]) -> tuple[object, ...]:
        targets = [gpus.target_for(self._matrix, gpu, toolkit.minor) for gpu in self._capabilities]
        return (
            not any(target and target.endswith(gpus.PTX) for target in targets),
            toolkit.origin in _REGISTRIES,
            toolkit.minor in usual,
            self.driver_covers(toolkit),
            versions.key(toolkit.minor),
        )

    def _apex_is_of_its_time(self, toolkit: CudaRelease, build: TorchBuild) -> bool:
        matrix, request = self._matrix, self._request
        commit = pick_apex(matrix, build.version, toolkit.minor, request.amp, request.apex_ref)
        row = matrix.find_apex(commit) if isinstance(commit, str) else None
        return row is not None and versions.minor(build.version) in row.for_torch


def _nearest_others(toolkits: Sequence[CudaRelease], minor: str) -> list[CudaRelease]:
    """Toolkits of the same major version as `minor`, and another minor."""
    major = versions.key(minor)[0]
    others = [row for row in toolkits if versions.key(row.minor)[0] == major and row.minor != minor]
    others.sort(key=lambda row: versions.distance(row.minor, minor))
    return others[:_OTHER_TOOLKITS]
