"""across_ranks.py gloo|nccl SECONDS: an all-reduce with the other ranks of this job.

The ranks are named as torchrun names them. With no WORLD_SIZE, it starts two of its own.
"""

from __future__ import annotations

import datetime
import importlib
import os
import socket
import sys
import tempfile
import zlib
from pathlib import Path

import torch
import torch.distributed as dist

sys.path.insert(0, str(Path(__file__).parent))
_checks = importlib.import_module("torch_checks")


def reduce(rank: int, size: int, backend: str, seconds: float, url: str) -> str:
    device, limit = "cpu", datetime.timedelta(seconds=2 * seconds)
    if backend == "nccl":
        # Slurm may show each task only its own GPU.
        device = f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
        torch.cuda.set_device(device)
    pattern = torch.arange(1 << 20, dtype=torch.float32) % 1024
    values = (pattern + rank).to(device)
    print("transfer starts", flush=True)
    store, _, _ = next(dist.rendezvous(url, rank, size, timeout=limit))
    # torchrun's store outlives this check, and holds the addresses of the one before.
    own = dist.PrefixStore(f"smoke-{backend}", store)
    dist.init_process_group(backend, store=own, rank=rank, world_size=size, timeout=limit)
    dist.all_reduce(values)
    if not torch.equal(values.cpu(), pattern * size + sum(range(size))):
        _checks.wrong(f"the all-reduce gave a wrong sum on rank {rank}")
    hosts = torch.zeros(size, dtype=torch.int64, device=device)
    hosts[rank] = zlib.crc32(socket.gethostname().encode())
    dist.all_reduce(hosts)
    nodes = len(set(hosts.tolist()))
    dist.barrier()
    dist.destroy_process_group()
    return f"the sum is right across {size} ranks on {nodes} node{'s' * (nodes > 1)}"


def _own_rank(rank: int, seconds: float, url: str) -> None:
    print("ok:", reduce(rank, 2, "gloo", seconds, url), flush=True)


if __name__ == "__main__":
    name, time_limit = sys.argv[1], float(sys.argv[2])
    if "WORLD_SIZE" in os.environ:
        ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        print("ok:", reduce(*ranks, name, time_limit, "env://"), flush=True)
    else:
        with tempfile.TemporaryDirectory() as folder:
            arguments = (time_limit, f"file://{folder}/ranks")
            torch.multiprocessing.start_processes(_own_rank, arguments, 2, start_method="fork")
