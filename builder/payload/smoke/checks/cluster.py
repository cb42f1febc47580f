"""What a job of several nodes needs. Under torchrun, srun or mpirun, each rank runs these."""

from __future__ import annotations

import json
import os
import re
import zlib
from pathlib import Path

from ...hooks.envbuild_ranks import Rank, own_rank
from .. import rdma
from ..bench import Bench, proof, python_program
from ..outcome import Failed, Skipped, Warned
from .multi_gpu import transfer

GROUP = "cluster"
_HUNG = "a rank has not come, or the nodes cannot reach each other"
_JOB_VARIABLES = ("SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid")
_PORTS = range(20000, 30000, 2)  # below the ports that Linux hands out


def rdma_devices(bench: Bench) -> str:
    """NCCL can use the machine's InfiniBand or RoCE devices."""
    found = json.loads(
        proof(bench.run("libibverbs", python_program("list_rdma.py"), bench.timeout))
    )
    if not found["devices"]:
        raise Skipped("there is no InfiniBand or RoCE device")
    if found["obstacle"]:
        raise Warned(*rdma.account(found["devices"], found["obstacle"]), rdma.CAUSE)
    return f"libibverbs lists {', '.join(found['devices'])}"


def gloo_all_reduce(bench: Bench) -> str:
    """A Gloo all-reduce across the job's ranks, or two processes, is right and in time."""
    bench.need_module("torch")
    rank = rank_among_several()
    if rank is None:
        # env -u, since a job of one rank has a WORLD_SIZE too.
        alone = ["env", "-u", "WORLD_SIZE", "GLOO_SOCKET_IFNAME=lo", *_program(bench, "gloo")]
        return f"{transfer(bench, 'the all-reduce', alone, hung=_HUNG)}, over TCP on loopback"
    result = transfer(bench, "the all-reduce", _program(bench, "gloo"), meeting(rank, 0), _HUNG)
    interface = os.environ.get("GLOO_SOCKET_IFNAME")
    return f"{result}, over TCP" + (f" on {interface}" if interface else "")


def nccl_across_ranks(bench: Bench) -> str:
    """An NCCL all-reduce across the job's ranks is right and in time. It names the transport."""
    bench.gpus()
    bench.need_module("torch")
    rank = rank_among_several()
    if rank is None:
        raise Skipped("needs several ranks: start it under torchrun, srun or mpirun")
    env = {**meeting(rank, 1), "NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": "/dev/stdout"}
    result = transfer(bench, "the all-reduce", _program(bench, "nccl"), env, _HUNG)
    return f"{result}, over {nccl_transports(bench.log.read_text('utf-8', 'replace'))}"


def nccl_transports(log: str) -> str:
    """From lines such as "Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/0/GDRDMA"."""
    found = re.findall(r"NCCL INFO .* via (NET/[^/\n]+|P2P|SHM|direct shared memory)", log)
    names = {name.replace("NET/Socket", "NET/Socket (TCP)") for name in found}
    return " and ".join(sorted(names)) or "a transport that NCCL did not name"


def rank_among_several() -> Rank | None:
    rank = own_rank()
    return rank if rank and rank.size > 1 else None


def own_folder(out: Path) -> Path:
    """Each rank keeps its logs apart."""
    rank = rank_among_several()
    return out / f"rank{rank.number}" if rank else out


def _program(bench: Bench, backend: str) -> list[str]:
    return python_program("across_ranks.py", backend, str(bench.timeout))


def meeting(rank: Rank, turn: int) -> dict[str, str]:
    """torchrun's variables. Each `turn` has a port of its own, unless torchrun holds the store."""
    env = os.environ
    job = zlib.crc32(" ".join(env.get(name, "") for name in _JOB_VARIABLES).encode())
    port = int(env.get("MASTER_PORT") or _PORTS[job % len(_PORTS)])
    return {
        "RANK": str(rank.number),
        "WORLD_SIZE": str(rank.size),
        "LOCAL_RANK": str(rank.local),
        "MASTER_ADDR": env.get("MASTER_ADDR") or _first_node(rank),
        "MASTER_PORT": str(port + turn * (env.get("TORCHELASTIC_USE_AGENT_STORE") != "True")),
    }


def _first_node(rank: Rank) -> str:
    env = os.environ
    if rank.launcher == "Slurm":
        is_alone, nodes = env.get("SLURM_STEP_NUM_NODES") == "1", env.get("SLURM_STEP_NODELIST")
    else:
        here = env.get("OMPI_COMM_WORLD_LOCAL_SIZE") or env.get("MPI_LOCALNRANKS")
        is_alone, nodes = here == str(rank.size), env.get("SLURM_JOB_NODELIST")
    if is_alone:
        return "127.0.0.1"
    if not nodes:
        raise Failed("the ranks have nowhere to meet: give each MASTER_ADDR, the host of rank 0")
    return first_host(nodes)


def first_host(nodes: str) -> str:
    """gpu07 of Slurm's gpu[07-09,12],cpu1."""
    return re.sub(r"\[(\d+)[^]]*\]", r"\1", nodes).partition(",")[0]
