"""torch_transfers.py all_reduce|data_parallel DEVICE...: moves tensors between the devices."""

from __future__ import annotations

import copy
import importlib
import sys
import tempfile
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parent))
_checks = importlib.import_module("torch_checks")


def _reduce_on_rank(rank: int, devices: list[str], meeting_point: str) -> None:
    device, count = devices[rank], len(devices)
    if device != "cpu":
        torch.cuda.set_device(device)
    pattern = torch.arange(1 << 20, dtype=torch.float32) % 1024
    values = (pattern + rank).to(device)
    backend = "gloo" if device == "cpu" else "nccl"
    torch.distributed.init_process_group(backend, meeting_point, world_size=count, rank=rank)
    print("transfer starts", flush=True)
    torch.distributed.all_reduce(values)
    if not torch.equal(values.cpu(), pattern * count + sum(range(count))):
        _checks.wrong(f"the all-reduce gave a wrong sum on {device}")
    torch.distributed.destroy_process_group()


def all_reduce(devices: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        arguments = (devices, f"file://{folder}/ranks")
        torch.multiprocessing.spawn(_reduce_on_rank, arguments, nprocs=len(devices))
    return f"the sum is right on each of {len(devices)} ranks"


def data_parallel(devices: list[str]) -> str:
    model, batch = _checks.network(), torch.randn(8 * len(devices), 32)
    reference = copy.deepcopy(model).double()
    for device in devices:
        torch.zeros(1).to(device)  # makes the context, which is slow and is no transfer
    print("transfer starts", flush=True)
    spread = torch.nn.DataParallel(model.to(devices[0]), devices)
    for network, inputs in ((spread, batch.to(devices[0])), (reference, batch.double())):
        network(inputs).sin().mean().backward()
        torch.optim.SGD(network.parameters(), lr=1.0).step()
    error = _checks.compare("the DataParallel step", model.parameters(), reference.parameters())
    return f"a step on {len(devices)} GPUs is within {error:.0e} of the CPU"


if __name__ == "__main__":
    _checks.prepare()
    print("ok:", globals()[sys.argv[1]](sys.argv[2:]))
