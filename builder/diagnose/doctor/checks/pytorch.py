"""torch: built for CUDA, importable, and able to start it."""

from builder.diagnose.doctor import facts, remedies
from builder.diagnose.doctor.checks import Results, SkippedCheck
from builder.diagnose.finding import Finding
from builder.machine.survey import Machine
from builder.matrix.platform import ARM64
from builder.matrix.table import Matrix


def torch_works(machine: Machine, matrix: Matrix) -> Results:
    python = machine.python
    if python is None:
        yield SkippedCheck("torch", machine.python_error.rstrip(".") or "there is no Python")
        return
    torch = python.torch
    if torch is None:
        yield SkippedCheck("torch", f"it is not installed in {python.executable}")
        return
    if torch.import_error:
        fix = remedies.install_fitting_torch(machine, matrix)
        yield remedies.from_error(
            matrix, "`import torch` fails", torch.import_error, "torch-broken", fix
        )
    elif python.crashed:
        yield Finding(
            cause="python-crashed",
            message=f"torch imports, but trying {python.crashed} beside it crashes. "
            f"{python.interrupted}",
            advice="A compiled module that was built for another torch does that. Reinstall it.",
        )
    elif python.interrupted:
        yield SkippedCheck("python-packages", python.interrupted)
    if torch.hip:
        yield SkippedCheck("torch-cuda", f"torch {torch.version} is built for AMD's ROCm")
    elif torch.version and not torch.cuda:
        first = next(build.version for build in matrix.arm_builds if build.on_pypi)
        is_arm = facts.platform(machine) == ARM64.container
        yield Finding(
            cause="torch-cpu-only",
            advice=f"On Arm, PyPI's torch has CUDA only from {first}." * is_arm,
            severity="error" if machine.gpus else "warning",
            message=f"torch {torch.version} was built without CUDA. It cannot use a GPU or build "
            "a CUDA extension, whatever driver and toolkit are installed.",
            fix=remedies.install_fitting_torch(machine, matrix),
        )


def torch_starts_cuda(machine: Machine, matrix: Matrix) -> Results:
    if error := facts.trial_error(machine, "cuda"):
        yield remedies.from_error(matrix, "torch cannot start CUDA", error, "cuda-init-failed")
