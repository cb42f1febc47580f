"""Well-formed versions that the matrix lacks. They are unknown, which is not impossible."""

from collections.abc import Iterator, Sequence

from builder.matrix import gpus, versions
from builder.matrix.problem import UNKNOWN_VERSION, Problem
from builder.matrix.request import TITLES
from builder.matrix.stack import NONE, Request
from builder.matrix.table import ADD_ROW_HINT, Matrix

_SOURCE = "matrix.yaml"


def known_versions(matrix: Matrix, name: str) -> list[str]:
    """The values that the matrix has for a field of a Request, oldest first."""
    if name == "cuda":
        return [release.minor for release in matrix.cudas]
    if name == "torch":
        return list(dict.fromkeys(build.version for build in matrix.torch_builds))
    if name == "torch_cuda":
        return sorted({build.cuda for build in matrix.torch_builds}, key=versions.key)
    if name == "gcc":
        return list(matrix.gcc_majors)
    if name == "python":
        return list(matrix.pythons)
    return [profiler.version for profiler in matrix.profilers if profiler.tool == name]


def unknown_problems(matrix: Matrix, request: Request) -> Iterator[Problem]:
    for name in ("cuda", "torch", "torch_cuda", "python", "nsys", "ncu"):
        wanted = getattr(request, name)
        if wanted not in (None, NONE):
            known = known_versions(matrix, name)
            if not any(versions.matches(version, wanted) for version in known):
                yield _unknown(name, wanted, known)
    # Given an nvcc, its own limit says that a later GCC is too new.
    if request.gcc and not request.cuda and versions.older(matrix.gcc_majors[-1], request.gcc):
        yield _unknown("gcc", request.gcc, matrix.gcc_majors)
    for gpu in request.gpu:
        capability = gpus.capability(matrix, gpu)
        if refused := gpus.refusal(matrix, gpu):
            yield refused
        elif capability is None:
            message = (
                f"The GPU {gpu!r} is unknown to the matrix. Give its compute capability instead, "
                "as in --gpu 8.6 (nvidia-smi --query-gpu=compute_cap --format=csv shows it), "
                "or add its name with --matrix FILE."
            )
            yield Problem("unknown-gpu", message, _SOURCE, ("gpu",))
        elif capability not in matrix.architectures:
            message = f"Compute capability {capability} is unknown to the matrix. {ADD_ROW_HINT}"
            yield Problem("unknown-gpu", message, _SOURCE, ("gpu",))


def _unknown(name: str, wanted: str, known: Sequence[str]) -> Problem:
    if versions.older(known[-1], wanted):
        where = f"it is newer than the matrix, which ends at {known[-1]}"
    elif versions.older(wanted, known[0]):
        where = f"it is older than the matrix, which starts at {known[0]}"
    else:
        before = [version for version in known if versions.older(version, wanted)]
        where = f"the matrix goes from {before[-1]} to {known[len(before)]}"
    # Most YAML readers turn 3.10 into 3.1 on its way to us, as in a CI job's matrix.
    guess = f"Did you mean {wanted}0? " if "." in wanted and f"{wanted}0" in known else ""
    message = f"{TITLES[name]} {wanted} is unknown: {where}. {guess}{ADD_ROW_HINT}"
    return Problem(UNKNOWN_VERSION, message, _SOURCE, (name,))
