"""What `smoke` and `doctor` say of each obstacle that programs/list_rdma.py finds."""

from __future__ import annotations

from collections.abc import Sequence

CAUSE = "nccl-no-rdma"
_OBSTACLES = {
    "disabled": ("NCCL_IB_DISABLE is set", "If that is not on purpose: unset NCCL_IB_DISABLE"),
    "library": (
        "libibverbs.so.1 does not load",
        "For an image, run `envbuild lock --upgrade rdma` and build it again. On a host, install "
        "libibverbs1 and ibverbs-providers (Red Hat: libibverbs).",
    ),
    "device-files": (
        "no /dev/infiniband/uverbs file can be opened",
        "Start a container with --device /dev/infiniband. On a host, load the module ib_uverbs.",
    ),
    "provider": (
        "libibverbs has no provider for them",
        "Install ibverbs-providers, or the user libraries of the cards' maker.",
    ),
    "locked-memory": (
        "too little memory may be locked",
        "Start a container with --ulimit memlock=-1. Under Slurm, add --propagate=NONE to srun.",
    ),
}


def account(devices: Sequence[str], obstacle: str) -> tuple[str, str]:
    """The fault, and the advice."""
    why, advice = _OBSTACLES.get(obstacle, (obstacle, ""))
    return f"NCCL cannot use {', '.join(devices)} between nodes: {why}.", advice
