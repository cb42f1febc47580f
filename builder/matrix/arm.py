"""Which platform a request is for, and what its GPUs have to say to that."""

from collections.abc import Iterator

from builder.matrix import gpus, versions
from builder.matrix.platform import AMD64, ARM64
from builder.matrix.problem import Problem
from builder.matrix.request import TITLES
from builder.matrix.stack import NONE, Request
from builder.matrix.table import Matrix
from builder.matrix.unknown import known_versions

CAUSE = "wrong-platform"


def platform_of(request: Request, matrix: Matrix) -> str:
    if _needs_arm(request, matrix) and ARM64.container in (request.platform or [ARM64.container]):
        return ARM64.container
    return request.platform[0] if request.platform else matrix.platform


def platform_problems(request: Request, whole: Matrix, own: Matrix) -> Iterator[Problem]:
    """`own` is the part of the matrix `whole` for the request's platform."""
    if own.platform == AMD64.container:
        if _needs_arm(request, whole):
            message = (
                f"{_sold_with_arm(request, whole)}, so code for {own.platform} cannot run there."
            )
            yield Problem(CAUSE, message, "matrix.yaml", ("gpu", "platform"))
        return
    for name in ("cuda", "torch", "torch_cuda", "nsys", "ncu"):
        wanted, known = getattr(request, name), known_versions(own, name)
        if wanted not in (None, NONE) and not any(versions.matches(v, wanted) for v in known):
            message = (
                f"{TITLES[name]} {wanted} has no {'CUDA ' * (name == 'torch')}build for "
                f"{own.platform}: the matrix has {known[0]} to {known[-1]} there."
            )
            yield Problem(CAUSE, message, "matrix.yaml", (name, "platform"))


def platform_warning(request: Request, matrix: Matrix, platform: str) -> str | None:
    if platform != AMD64.container or not (fact := _sold_with_arm(request, matrix)):
        return None
    return f"{fact}, and this stack is for {platform}. For Arm, add --platform {ARM64.container}."


def _needs_arm(request: Request, matrix: Matrix) -> bool:
    return bool(request.gpu) and all(gpus.is_arm_only(matrix, gpu) for gpu in request.gpu)


def _sold_with_arm(request: Request, matrix: Matrix) -> str:
    names = [gpu for gpu in request.gpu if gpus.is_arm_only(matrix, gpu)]
    verb = "come" if names[1:] else "comes"
    return f"{' and '.join(names)} {verb} only with an Arm CPU" if names else ""
