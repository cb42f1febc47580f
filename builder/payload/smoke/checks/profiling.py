"""Each profiler runs a known program, and its report must show what that program did."""

from __future__ import annotations

import re
from pathlib import Path

from ..bench import Bench, has_module, python_program
from ..outcome import Failed, Skipped
from ..reports import flamegraph, ncu, nsys, trace
from ..reports.timing import Timing

RANGE = "envbuild_smoke_range"
KERNEL = "envbuild_saxpy"
HOT_FUNCTION = "envbuild_hot_loop"
_COUNTER = "smsp__inst_executed.sum"


def _under_nsys(bench: Bench, traced: str, *child: str | Path) -> tuple[nsys.Statistics, str]:
    program = bench.tool("nsys")
    if not (has_module("nvtx") or has_module("torch")):
        raise Skipped("neither nvtx nor torch is installed to make a range")
    record = [program, "profile", f"--trace={traced}", "--sample=none", f"--output={bench.check}"]
    # The check needs no context switches, and nsys 2022.4 can hang while it collects them.
    if "--cpuctxsw" in bench.attempt("nsys", [program, "profile", "--help"])[1]:
        record.append("--cpuctxsw=none")
    output = bench.run(
        "nsys", [*record, *python_program("nvtx_range.py", RANGE, *child)], bench.timeout
    )
    reports = [
        path for path in bench.folder.glob(f"{bench.check}.*") if path.suffix in nsys.SUFFIXES
    ]
    if not reports:
        raise Failed("nsys wrote no report", output)
    known = bench.attempt("nsys", [program, "stats", "--help-reports"])[1]
    output += bench.run("nsys stats", nsys.stats_command(program, known, str(reports[0])))
    return nsys.read_statistics(output), output


def _recorded(name: str, timings: list[Timing], output: str) -> str:
    for timing in timings:
        if name in timing.name and timing.nanoseconds > 0:
            return f"{name}: {timing.calls} x {timing.nanoseconds / timing.calls / 1e3:.1f} us"
    raise Failed(f"the report lacks {name}", output)


def nsys_nvtx(bench: Bench) -> str:
    """nsys records a named NVTX range from Python, and prints its statistics."""
    statistics, output = _under_nsys(bench, "nvtx")
    maker = "nvtx.annotate" if has_module("nvtx") else "torch.cuda.nvtx"
    return f"{_recorded(RANGE, statistics.ranges, output)}, from {maker}"


def nsys_kernel(bench: Bench) -> str:
    """nsys records the range, and the kernel that runs inside it."""
    bench.gpus()
    bench.tool("nsys")
    statistics, output = _under_nsys(bench, "cuda,nvtx", bench.kernel(), "run")
    _recorded(RANGE, statistics.ranges, output)
    return _recorded(KERNEL, statistics.kernels, output)


def ncu_starts(bench: Bench) -> str:
    """ncu starts and finds its section sets."""
    output = bench.run("ncu", [bench.tool("ncu"), "--list-sets"])
    sets = ncu.read_sets(output)
    if "full" not in sets:
        raise Failed("ncu lists no section set called full", output)
    return f"sets: {', '.join(sets)}"


def ncu_counters(bench: Bench) -> str:
    """ncu reads hardware counters for the kernel, and leaves the clocks alone."""
    bench.gpus()
    program = bench.tool("ncu")
    record = [program, "--clock-control", "none", "--metrics", f"{_COUNTER},{ncu.DURATION}"]
    output = bench.run("ncu", [*record, "--export", "ncu-counters", bench.kernel(), "run"])
    reports = [path for path in bench.folder.glob("ncu-counters.*") if path.suffix in ncu.SUFFIXES]
    if not reports:
        raise Failed("ncu wrote no report", output)
    output += bench.run("ncu", ncu.import_command(program, str(reports[0])))
    for launch in ncu.read_launches(output):
        if KERNEL in launch.kernel and launch.metrics.get(_COUNTER, 0) > 0:
            return f"{KERNEL}: {_COUNTER} = {launch.metrics[_COUNTER]:.0f}"
    raise Failed(f"the report has no {_COUNTER} for {KERNEL}", output)


def torch_trace(bench: Bench, device: str) -> Path:
    bench.need_module("torch")

    def record() -> Path:
        path = bench.folder / f"trace-{device}" / f"smoke{trace.SUFFIX}"
        path.parent.mkdir()
        bench.run("torch", python_program("torch_checks.py", "trace", device, path))
        return path

    return bench.once(f"a {device} trace", record)


def torch_on_cpu(bench: Bench) -> str:
    """torch.profiler writes a trace with the program's operators."""
    operators = trace.read(torch_trace(bench, "cpu").read_bytes()).operators
    return _recorded("addmm", operators, "")


def torch_on_gpu(bench: Bench) -> str:
    """torch.profiler writes a trace with CUDA kernels."""
    bench.gpus()
    kernels = trace.read(torch_trace(bench, "cuda").read_bytes()).kernels
    if not kernels:
        raise Failed("the trace has no CUDA kernel", bench.log.read_text(errors="replace"))
    return f"{sum(kernel.calls for kernel in kernels)} launches of {len(kernels)} kernels"


def py_spy(bench: Bench) -> str:
    """py-spy draws a flame graph that shows the busy function."""
    graph = bench.folder / "py-spy.svg"
    record = [bench.tool("py-spy"), "record", "--output", str(graph), "--"]
    # py-spy's exit status depends on a race with its child's exit, so only the graph counts.
    _, output = bench.attempt("py-spy", [*record, *python_program("hot_loop.py")])
    if not graph.exists() or not graph.stat().st_size:
        reason = re.search(r"^(Error|Permission).*", output, re.MULTILINE)
        raise Failed(f"py-spy drew nothing{f': {reason.group()}' if reason else ''}", output)
    for frame in flamegraph.read(graph.read_text(encoding="utf-8", errors="replace")):
        if frame.function == HOT_FUNCTION:
            return f"{HOT_FUNCTION} in {frame.samples} samples"
    raise Failed(f"the flame graph lacks {HOT_FUNCTION}", output)
