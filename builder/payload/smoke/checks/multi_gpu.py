"""Transfers between GPUs, which a misconfigured host hangs or corrupts without an error."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from .. import processes
from ..bench import RUN_SECONDS, Bench, proof, python_program
from ..outcome import Failed, Skipped

_CAUSE = "iommu-p2p"
_STARTED = "transfer starts"


def _devices(bench: Bench) -> list[str]:
    count = len(bench.gpus())
    if count < 2:
        raise Skipped("needs two GPUs, and there is one")
    return [str(index) for index in range(count)]


def transfer(
    bench: Bench,
    label: str,
    command: Sequence[str],
    env: Mapping[str, str] | None = None,
    hung: str = "",
) -> str:
    """The time limit runs from the program's word that it starts, so a slow import is no hang.

    `hung` says why it would hang, where that is not the IOMMU.
    """
    cause, why = (None, hung) if hung else (_CAUSE, "see `envbuild host iommu`")
    deadline, begun = time.monotonic() + RUN_SECONDS, False
    with processes.started(command, bench.log, bench.environment(env), label) as process:
        while process.child.poll() is None:
            if not begun and _STARTED in process.output():
                deadline, begun = time.monotonic() + bench.timeout, True
            if time.monotonic() > deadline:
                if not begun:
                    raise Failed(f"{label} did not start in {RUN_SECONDS:g} s", process.output())
                detail = f"{label} hung for {bench.timeout:g} s; {why}"
                raise Failed(detail, process.output(), cause)
            time.sleep(0.05)
    output = process.output()
    if process.child.returncode:
        failure = processes.failure(label, process.child.returncode, output)
        failure.cause = cause if "wrong: " in output else None
        raise failure
    return proof(output)


def peer_copy(bench: Bench) -> str:
    """A copy between each pair of GPUs arrives intact, in time."""
    devices = _devices(bench)
    return transfer(bench, "the peer copy", [str(bench.compiled("peer", "peer.cu")), *devices])


def _in_torch(bench: Bench, label: str, name: str) -> str:
    devices = [f"cuda:{index}" for index in _devices(bench)]
    bench.need_module("torch")
    return transfer(bench, label, python_program("torch_transfers.py", name, *devices))


def all_reduce(bench: Bench) -> str:
    """An NCCL all-reduce over all GPUs gives the right sum, in time."""
    return _in_torch(bench, "the all-reduce", "all_reduce")


def data_parallel(bench: Bench) -> str:
    """A DataParallel step gives the same weights as the CPU, in time."""
    return _in_torch(bench, "the DataParallel step", "data_parallel")
