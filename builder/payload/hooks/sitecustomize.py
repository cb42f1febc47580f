"""Starts in every Python process of the user's command, by way of PYTHONPATH.

ENVBUILD_PROFILE holds its orders as JSON: "ranks" (a list, or null for all), "folder", and either
"wrap", the profiler that a rank restarts itself under, or "torch", the settings of torch.profiler.
"outer" names a launcher whose ranks do not count.
"""

import importlib.machinery
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

_ORDERS = "ENVBUILD_PROFILE"
_HERE = str(Path(__file__).parent)


def _withdraw() -> None:
    """Leaves the processes that this one starts alone."""
    del os.environ[_ORDERS]
    others = [entry for entry in os.environ["PYTHONPATH"].split(os.pathsep) if entry != _HERE]
    os.environ["PYTHONPATH"] = os.pathsep.join(others)


def _restart_under(profiler: "list[str]", folder: str, rank: str) -> None:
    label, attempt = rank, 1
    while any(Path(folder).glob(f"report-rank{label}.*")):  # torchrun restarts failed ranks
        attempt += 1
        label = f"{rank}-{attempt}"
    words = [word.replace("%q{RANK}", label) for word in profiler]
    arguments = Path("/proc/self/cmdline").read_bytes().split(b"\0")[1:-1]
    os.execvp(words[0], [*words, sys.executable, *map(os.fsdecode, arguments)])


def _follow(orders: "dict[str, Any]") -> None:
    ranks = importlib.import_module("envbuild_ranks")
    own = ranks.own_rank()
    words = os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")
    is_rank = own and own.launcher != orders.get("outer") and not ranks.launches(words[:3])
    rank = str(own.number) if is_rank else None
    if rank is not None and orders["ranks"] is not None and int(rank) not in orders["ranks"]:
        _withdraw()
    elif "torch" in orders:
        importlib.import_module("envbuild_torch_trace").install(orders)
    elif rank is not None:
        _withdraw()
        _restart_under(orders["wrap"], orders["folder"], rank)


def _run_hidden_sitecustomize() -> None:
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    if _ORDERS in os.environ:
        _follow(json.loads(os.environ[_ORDERS]))
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    _run_hidden_sitecustomize()
