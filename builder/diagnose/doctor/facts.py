"""Views of a machine that several checks share."""

from builder.machine.python import Torch
from builder.machine.survey import Machine
from builder.matrix import gpus
from builder.matrix.platform import AMD64, platform_named
from builder.matrix.table import Matrix


def cuda_torch(machine: Machine) -> Torch | None:
    """The installed torch, if it was built for CUDA."""
    torch = machine.python.torch if machine.python else None
    return torch if torch and torch.cuda else None


def torch_cuda(machine: Machine) -> str | None:
    torch = cuda_torch(machine)
    return torch.cuda if torch else None


def torch_release(machine: Machine) -> str | None:
    torch = machine.python.torch if machine.python else None
    return torch.release or None if torch else None


def nvcc_version(machine: Machine) -> str | None:
    return machine.build.toolkit.version if machine.build.toolkit else None


def installed(machine: Machine, package: str) -> str | None:
    return machine.python.distributions.get(package) if machine.python else None


def trial_error(machine: Machine, trial: str) -> str | None:
    """None if the trial did not run, and empty if it went well."""
    return machine.python.trials.get(trial) if machine.python else None


def capabilities(machine: Machine, matrix: Matrix) -> dict[str, str]:
    """Each kind of GPU whose compute capability is known, from the driver or from its name."""
    known = {gpu.name: gpus.capability(matrix, gpu.capability or gpu.name) for gpu in machine.gpus}
    return {name: capability for name, capability in known.items() if capability}


def target_capabilities(machine: Machine, matrix: Matrix) -> dict[str, str]:
    """Those of the GPUs that --gpu names, or else of the machine's."""
    named = {name: gpus.capability(matrix, name) or "" for name in machine.target_gpus}
    return {name: each for name, each in named.items() if each} or capabilities(machine, matrix)


def platform(machine: Machine) -> str:
    """That of the Python, or else of the machine."""
    if machine.python and machine.python.soabi:
        return machine.python.platform.container
    return (platform_named(machine.host.machine) or AMD64).container
