"""The kernels and operators in a trace from torch.profiler."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .timing import Timing, merged

SUFFIX = ".pt.trace.json"  # what tensorboard's plugin looks for

# Categories as each generation of torch spells them. Before 1.8.1 there are none.
_OPERATORS = ("cpu_op", "operator")
_KERNELS = ("kernel",)
_OLD_PROCESSES = {"CPU functions": "cpu_op", "CUDA functions": "kernel"}


@dataclass(frozen=True)
class Trace:
    """An operator's time leaves out that of the operators which it called."""

    kernels: list[Timing]
    operators: list[Timing]


def read(content: bytes) -> Trace:
    """Raises ValueError for anything that is not a trace."""
    # Names in a trace are not always valid UTF-8, nor free of control characters.
    document = json.loads(content.decode(errors="replace"), strict=False)
    events = document.get("traceEvents") if isinstance(document, dict) else document
    if not isinstance(events, list):
        raise ValueError("it has no traceEvents")
    kernels = []
    threads: dict[str, list[tuple[float, float, str]]] = {}
    for event in events:
        if isinstance(event, dict) and _is_time(event.get("ts")) and _is_time(event.get("dur")):
            category = str(event.get("cat") or _OLD_PROCESSES.get(str(event.get("pid")))).lower()
            name = str(event.get("name"))
            if category in _KERNELS:
                kernels.append(Timing(name, 1, event["dur"] * 1e3))
            elif category in _OPERATORS:
                thread = threads.setdefault(f"{event.get('pid')}/{event.get('tid')}", [])
                thread.append((event["ts"], event["dur"], name))
    operators = [timing for spans in threads.values() for timing in _own_times(spans)]
    return Trace(merged(kernels), merged(operators))


def _is_time(value: object) -> bool:
    return isinstance(value, (int, float)) and 0 <= value < 1e18


def _own_times(spans: list[tuple[float, float, str]]) -> list[Timing]:
    spans.sort(key=lambda span: (span[0], -span[1]))
    own = [duration for _, duration, _ in spans]
    callers: list[tuple[float, int]] = []
    for index, (start, duration, _) in enumerate(spans):
        # By the middle, as rounding can push either end over a neighbour's.
        while callers and callers[-1][0] <= start + duration / 2:
            callers.pop()
        if callers:
            own[callers[-1][1]] -= duration
        callers.append((start + duration, index))
    return [Timing(span[2], 1, max(time, 0) * 1e3) for span, time in zip(spans, own)]
