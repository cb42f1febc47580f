"""A real tensorboard is started on loopback and asked for what it has loaded."""

from __future__ import annotations

import json
import re
import sys
import time
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any, Callable
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from .. import processes
from ..bench import Bench, has_module, python_program
from ..outcome import Failed, Skipped
from .profiling import torch_trace

_Ask = Callable[[str], Any]
_PLUGIN = "data/plugin/pytorch_profiler"


def serves_scalars(bench: Bench) -> str:
    """tensorboard starts and serves a number that torch's SummaryWriter wrote."""
    bench.need_module("tensorboard")
    bench.need_module("torch")
    folder = bench.folder / "scalars"
    bench.run("SummaryWriter", python_program("torch_checks.py", "scalar", folder / "run"))

    def loaded(ask: _Ask) -> str:
        points = ask("data/plugin/scalars/scalars?run=run&tag=loss")
        return "served the scalar that torch wrote" if points[0][1:] == [7, 0.25] else ""

    return _wait_for(bench, folder, loaded, "the scalar")


def loads_trace(bench: Bench) -> str:
    """tensorboard's profiler plugin loads the trace, with its kernels if there is a GPU."""
    bench.need_module("tensorboard")
    if not has_module("torch_tb_profiler"):
        raise Skipped("tensorboard's profiler plugin, torch-tb-profiler, is not installed")
    device = "cuda" if bench.gpus_if_any() else "cpu"
    folder = torch_trace(bench, device).parent
    view, what = ("kernel", "kernels") if device == "cuda" else ("operation", "operators")

    def loaded(ask: _Ask) -> str:
        query = urlencode({"run": folder.name, "worker": "smoke", "span": "default"})
        table = ask(f"{_PLUGIN}/{view}/table?{query}&group_by={view.title()}")["data"]
        rows = table["rows"] if device == "cuda" else table
        return f"the profiler plugin shows {len(rows)} {what}" if rows else ""

    return _wait_for(bench, folder, loaded, f"the trace's {what}")


def _wait_for(bench: Bench, folder: Path, loaded: Callable[[_Ask], str], what: str) -> str:
    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={folder}"]
    command += ["--host=127.0.0.1", "--port=0"]
    deadline = time.monotonic() + bench.timeout
    with processes.started(command, bench.log, bench.environment(), "tensorboard") as server:
        while time.monotonic() < deadline:
            if server.child.poll() is not None:
                raise processes.failure("tensorboard", server.child.returncode, server.output())
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.output())
            # Until it has loaded the run, the server answers with errors and empty lists.
            with suppress(OSError, HTTPException, ValueError, LookupError, TypeError):
                answer = loaded(_asker(address.group())) if address else ""
                if answer:
                    return answer
            time.sleep(0.25)
        raise Failed(f"tensorboard did not show {what} in {bench.timeout:g} s", server.output())


def _asker(address: str) -> _Ask:
    def ask(path: str) -> Any:
        with build_opener(ProxyHandler({})).open(address + path, timeout=10) as response:
            return json.load(response)

    return ask
