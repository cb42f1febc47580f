"""Every check by name, and the choice among them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from .bench import Bench
from .checks import (
    cluster,
    compiling,
    debugging,
    multi_gpu,
    profiling,
    running,
    tensorboard,
    versions,
)


@dataclass(frozen=True)
class Check:
    name: str
    group: str
    run: Callable[[Bench], str]

    @property
    def purpose(self) -> str:
        return self.run.__doc__ or ""


CHECKS = (
    Check("versions", "compile", versions.versions),
    Check("compile-kernel", "compile", compiling.kernel),
    Check("compile-cublas", "compile", compiling.cublas),
    Check("compile-extension", "compile", compiling.extension),
    Check("architectures", "compile", compiling.built_architectures),
    Check("driver", "run", running.driver),
    Check("run-kernel", "run", running.kernel),
    Check("run-extension", "run", running.extension),
    Check("cublas", "run", running.cublas),
    Check("cudnn", "run", running.cudnn),
    Check("autograd", "run", running.autograd),
    Check("apex", "run", running.apex),
    Check("events-cpp", "run", running.events_cpp),
    Check("events-python", "run", running.events_python),
    Check("nsys-nvtx", "profile", profiling.nsys_nvtx),
    Check("nsys-kernel", "profile", profiling.nsys_kernel),
    Check("ncu-starts", "profile", profiling.ncu_starts),
    Check("ncu-counters", "profile", profiling.ncu_counters),
    Check("torch-profiler-cpu", "profile", profiling.torch_on_cpu),
    Check("torch-profiler-cuda", "profile", profiling.torch_on_gpu),
    Check("tensorboard", "profile", tensorboard.serves_scalars),
    Check("tensorboard-trace", "profile", tensorboard.loads_trace),
    Check("py-spy", "profile", profiling.py_spy),
    Check("sanitizer-starts", "debug", debugging.sanitizer_starts),
    Check("sanitizer", "debug", debugging.sanitizer),
    Check("cuda-gdb-host", "debug", debugging.gdb_in_host_code),
    Check("cuda-gdb-kernel", "debug", debugging.gdb_in_kernel),
    Check("peer-copy", "multi-gpu", multi_gpu.peer_copy),
    Check("nccl-all-reduce", "multi-gpu", multi_gpu.all_reduce),
    Check("data-parallel", "multi-gpu", multi_gpu.data_parallel),
    Check("rdma", cluster.GROUP, cluster.rdma_devices),
    Check("gloo-all-reduce", cluster.GROUP, cluster.gloo_all_reduce),
    Check("nccl-across-ranks", cluster.GROUP, cluster.nccl_across_ranks),
)
GROUPS = tuple(dict.fromkeys(check.group for check in CHECKS))


def select(only: Iterable[str] = (), skip: Iterable[str] = ()) -> list[Check]:
    """Each entry is a check, a group, or several with commas. Raises ValueError for others."""
    wanted, unwanted = _named(only) or set(CHECKS), _named(skip)
    chosen = [check for check in CHECKS if check in wanted - unwanted]
    if not chosen:
        raise ValueError("--only and --skip leave no check to run.")
    return chosen


def _named(entries: Iterable[str]) -> set[Check]:
    named = set()
    for entry in entries:
        for name in entry.lower().replace("_", "-").replace(",", " ").split() or [entry]:
            matches = [check for check in CHECKS if name in (check.name, check.group)]
            if not matches:
                raise ValueError(f"no check or group is called {name!r}.{_suggestion(name)}")
            named.update(matches)
    return named


def _suggestion(name: str) -> str:
    names = [*GROUPS, *(check.name for check in CHECKS)]
    close = [known for known in names if name and name in known] or get_close_matches(
        name, names, 1
    )
    return f" Did you mean {','.join(close)}?" if close else ""


def describe(checks: Iterable[Check]) -> str:
    return "\n".join(f"{check.name:<20} {check.group:<10} {check.purpose}" for check in checks)
