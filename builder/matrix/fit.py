"""Whether a stack that is already chosen runs on some machine."""

from collections.abc import Iterable

from builder.matrix import gpus, rules
from builder.matrix.problem import Problem
from builder.matrix.stack import Stack
from builder.matrix.table import Matrix


def machine_problems(
    matrix: Matrix,
    stack: Stack,
    gpu_names: Iterable[str],
    driver: str | None,
    glibc: str | None = None,
) -> list[Problem]:
    """`gpu_names` may be capabilities too. A GPU that the matrix does not know is passed over."""
    matrix = matrix.on(stack.platform)
    build = matrix.find_torch_build(stack.torch, stack.torch_cuda or "") if stack.torch else None
    found = [rules.driver_against_cuda(matrix, driver, stack.cuda) if driver else None]
    if glibc:
        parts = (matrix.find_cuda(stack.cuda), build)
        found += [rules.glibc_against(matrix, glibc, part) for part in parts if part]
    for gpu in dict.fromkeys(gpu_names):
        if capability := gpus.capability(matrix, gpu):
            problem = gpus.gpu_against_cuda(matrix, gpu, capability, stack.cuda)
            if build and not problem:
                problem = gpus.gpu_against_torch(gpu, capability, build.architectures, build.label)
            found.append(
                problem
                or gpus.gpu_against_torch(gpu, capability, stack.arch_list, "What it compiles")
            )
    return [problem for problem in found if problem]
