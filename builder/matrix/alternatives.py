"""The requests nearest to one that does not work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from builder.matrix import versions
from builder.matrix.platform import ARM64
from builder.matrix.problem import Problem
from builder.matrix.ranking import Pair
from builder.matrix.request import TITLES
from builder.matrix.search import Search
from builder.matrix.stack import NONE, Request
from builder.matrix.table import Matrix
from builder.matrix.unknown import known_versions

# In the order in which people would rather give them up. GPU, driver and glibc describe a
# machine, so they go only when no choice of versions helps.
_CHOICES = ("gcc", "python", "nsys", "ncu", "apex_ref", "torch_cuda", "torch", "cuda", "amp")
_MACHINE = ("driver", "glibc", "gpu", "platform")
_MOST_ALTERNATIVES = 3


@dataclass(frozen=True)
class Alternative:
    label: str  # "Keep CUDA"
    request: Request


def nearest(matrix: Matrix, request: Request, problems: Sequence[Problem]) -> list[Alternative]:
    """Requests that work, and that change as few of the user's values as possible."""
    at_odds = dict.fromkeys(flag for problem in problems for flag in problem.flags)
    found: list[Alternative] = []
    if any(problem.cause == "gpu-unsupported" for problem in problems):
        return []
    for other in _repairs(matrix, request):
        kept = [
            TITLES[name]
            for name in at_odds
            if name in _CHOICES
            and getattr(request, name) == getattr(other, name) not in (None, False)
        ]
        found.append(Alternative(f"Keep {' and '.join(kept)}" if kept else "Try", other))
    return found


def _repairs(matrix: Matrix, request: Request) -> list[Request]:
    if found := _fewest_changes(matrix, request):
        return found
    if request.platform and _fits(matrix, other := replace(request, platform=(ARM64.container,))):
        return [other]
    bare = replace(request, torch=NONE, torch_cuda=None, apex=False, apex_ref=None, amp=False)
    if _fits(matrix, bare):
        return [bare]
    if found := _fewest_changes(matrix, bare):
        return found
    for names in _subsets([name for name in _MACHINE if getattr(request, name)]):
        other = _without(request, names)
        if found := [other] if _fits(matrix, other) else _fewest_changes(matrix, other):
            return found
    return []


def _fewest_changes(matrix: Matrix, request: Request) -> list[Request]:
    given = [name for name in _CHOICES if getattr(request, name)]
    if request.torch == NONE and not request.apex:
        given.remove("torch")
    if not _fits(matrix, _without(request, given)):
        return []
    return _changes(matrix, request, given, clean=True) or _changes(matrix, request, given, False)


def _changes(matrix: Matrix, request: Request, given: Sequence[str], clean: bool) -> list[Request]:
    enough: dict[tuple[str, ...], Request] = {}
    for names in _subsets(given):
        # One change more than the fewest still shows how to keep the other side of a conflict.
        fewest = min(map(len, enough), default=len(names))
        if len(names) > fewest + 1 or len(enough) == _MOST_ALTERNATIVES:
            break
        is_new = not any(set(found) <= set(names) for found in enough)
        if is_new and _fits(matrix, _without(request, names)):
            other = _refill(matrix, request, names)
            if not (clean and _has_fault(matrix, other, other.cuda != request.cuda)):
                enough[names] = other
    return list(dict.fromkeys(enough.values()))


def _has_fault(matrix: Matrix, request: Request, cuda_is_ours: bool) -> bool:
    """A CUDA that no torch was built with is no fault of an alternative, if the user chose it."""
    search = Search(matrix, request)
    pair = next(search.fitting())
    return search.has_trap(pair) or (cuda_is_ours and not pair.sound)


def _subsets(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    for size in range(1, len(names) + 1):
        yield from combinations(names, size)


def _without(request: Request, names: Sequence[str]) -> Request:
    blank = Request()
    return replace(request, **{name: getattr(blank, name) for name in names})


def _fits(matrix: Matrix, request: Request) -> bool:
    return any(Search(matrix, request).fitting())


def _refill(matrix: Matrix, request: Request, names: Sequence[str]) -> Request:
    """`request`, with the nearest values that work in place of those in `names`."""
    other = _without(request, names)
    moved = [name for name in names if name in ("cuda", "torch", "torch_cuda")]
    if moved:
        search = Search(matrix, other)
        pair = min(
            search.fitting(),
            key=lambda p: (search.has_trap(p), not p.sound, *_distances(request, p, moved)),
        )
        other = replace(other, **{name: _value(pair, name) for name in moved})
    for name in names:
        if name in ("gcc", "python", "nsys", "ncu"):
            other = _with_nearest(matrix, other, name, getattr(request, name))
    return other


def _value(pair: Pair, name: str) -> Any:
    if name == "cuda":
        return pair.cuda.minor
    return pair.torch and (pair.torch.version if name == "torch" else pair.torch.cuda)


def _distances(request: Request, pair: Pair, names: Sequence[str]) -> list[int]:
    return [
        versions.distance(_value(pair, name), getattr(request, name))
        for name in names
        if getattr(request, name) != NONE
    ]


def _with_nearest(matrix: Matrix, request: Request, name: str, wanted: str) -> Request:
    """The nearest value that works: if possible with no trap, and with torch and nvcc matched."""
    values = sorted(known_versions(matrix, name), key=lambda v: versions.distance(v, wanted))
    by_faults: dict[tuple[bool, bool], Request] = {}
    for value in values:
        change: dict[str, Any] = {name: value}
        search = Search(matrix, replace(request, **change))
        if pair := next(search.fitting(), None):
            by_faults.setdefault((search.has_trap(pair), not pair.sound), search.request)
            if (False, False) in by_faults:
                break
    return by_faults[min(by_faults)] if by_faults else request
