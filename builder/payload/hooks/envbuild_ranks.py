"""Which rank of a job a process is, by what its launcher has set. It runs on Python 3.6 too."""

import os
from pathlib import PurePosixPath
from typing import NamedTuple, Optional, Sequence

# These start ranks of their own, whatever rank they are to Slurm.
TORCH_LAUNCHERS = ("torchrun", "torch.distributed.run", "torch.distributed.launch", "deepspeed")
LAUNCHERS = (*TORCH_LAUNCHERS, "accelerate", "srun", "mpirun", "mpiexec", "orterun")

# The rank, the number of ranks and the rank on its node. An inner launcher goes before an outer.
_VARIABLES = {
    "torchrun": ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
    "Open MPI": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    "MPICH": ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"),
    "Slurm": ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
}


class Rank(NamedTuple):
    launcher: str
    number: int
    size: int  # 0 if it is not known
    local: int


def own_rank() -> Optional[Rank]:
    for launcher, names in _VARIABLES.items():
        number, size, local = (os.environ.get(name, "") for name in names)
        # Other programs set RANK too, and srun sets PMI_RANK.
        if not number.isdecimal() or (launcher in ("torchrun", "MPICH") and not local):
            continue
        if launcher != "Slurm" or _is_slurm_task():
            return Rank(launcher, int(number), _number(size), _number(local))
    return None


def _is_slurm_task() -> bool:
    """A batch script and an interactive shell have SLURM_PROCID too."""
    env = os.environ
    in_script = env["SLURM_PROCID"] == "0" and "SLURM_JOB_ID" in env and "SLURM_STEP_ID" not in env
    return not in_script and "SLURM_PTY_PORT" not in env


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else 0


def launches(command: Sequence[str], launchers: Sequence[str] = LAUNCHERS) -> bool:
    for word in command:
        if PurePosixPath(word).name in launchers:
            return True
        if word.endswith(".py"):
            break
    return False
