"""Each debugger is given a program whose faults and lines are known."""

from __future__ import annotations

import re

from .. import processes
from ..bench import PROGRAMS, Bench, proof
from ..outcome import Failed
from ..reports import gdb
from ..reports import sanitizer as sanitizer_report


def _marked_line(mark: str) -> int:
    lines = (PROGRAMS / "kernel.cu").read_text(encoding="utf-8").splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))


def sanitizer_starts(bench: Bench) -> str:
    """compute-sanitizer starts."""
    output = bench.run("compute-sanitizer", [bench.tool("compute-sanitizer"), "--version"])
    version = re.search(r"Version (\S+)", output)
    if not version:
        raise Failed("compute-sanitizer reports no version", output)
    return f"version {version.group(1)}"


def sanitizer(bench: Bench) -> str:
    """compute-sanitizer passes the clean kernel, and finds a planted out-of-bounds write."""
    bench.gpus()
    command = [bench.tool("compute-sanitizer"), "--tool", "memcheck", str(bench.kernel())]
    status, output = bench.attempt("compute-sanitizer", [*command, "run"])
    if sanitizer_report.read_faults(output):
        raise Failed("compute-sanitizer finds a fault in the clean kernel", output)
    if status or sanitizer_report.error_count(output) != 0:
        raise processes.failure("compute-sanitizer", status, output)
    proof(output)
    _, output = bench.attempt("compute-sanitizer", [*command, "overrun"])
    planted = f"kernel.cu:{_marked_line('the write')}"
    for fault in sanitizer_report.read_faults(output):
        if "write" in fault.what and f"{fault.file}:{fault.line}".endswith(planted):
            return f"the clean kernel passes; {fault.what} at {planted}"
    raise Failed(f"compute-sanitizer missed the out-of-bounds write at {planted}", output)


def _stop_at(bench: Bench, mark: str, mode: str, variable: str, value: str) -> str:
    program = bench.tool("cuda-gdb")
    built = bench.compiled("kernel-debug", "kernel.cu", "-g", "-G")
    line = _marked_line(mark)
    steps = ["set breakpoint pending on", f"break kernel.cu:{line}", "run", "backtrace 1"]
    script = [word for step in [*steps, f"print {variable}", "kill"] for word in ("-ex", step)]
    command = [program, "-nx", "-batch", *script, "--args", str(built), mode]
    status, output = bench.attempt("cuda-gdb", command)
    frames = gdb.read_frames(output)
    if not frames and status:
        raise processes.failure("cuda-gdb", status, output)
    if not frames or frames[0].line != line:
        raise Failed(f"cuda-gdb did not stop at kernel.cu:{line}", output)
    if f"$1 = {value}" not in output.splitlines():
        raise Failed(f"cuda-gdb does not show {variable} = {value}", output)
    return f"stopped in {frames[0].function} at kernel.cu:{line}, where {variable} = {value}"


def gdb_in_host_code(bench: Bench) -> str:
    """cuda-gdb starts, stops at a line of host code and reads a variable."""
    return _stop_at(bench, "the host stop", "start", "count", "1000")


def gdb_in_kernel(bench: Bench) -> str:
    """cuda-gdb stops at a line of the kernel in a debug build and reads a variable."""
    bench.gpus()
    return _stop_at(bench, "the write", "run", "scale", "3")
