"""Runs torch.profiler around a script that knows nothing of it, stepping as its optimizers do."""

import atexit
import functools
import importlib.util
import os
import sys
import weakref
from pathlib import Path
from typing import Any

_ranks = importlib.import_module("envbuild_ranks")


def install(orders: "dict[str, Any]") -> None:
    sys.meta_path.insert(0, _AfterTorchImport(orders))


class _AfterTorchImport:
    """Importing torch here and now would come before the script has set its variables."""

    def __init__(self, orders: "dict[str, Any]") -> None:
        self.orders = orders
        self.searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch" or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_attach(module: Any) -> None:
                execute(module)
                _Recorder(module, self.orders).attach()

            spec.loader.exec_module = execute_and_attach
        return spec


class _Recorder:
    def __init__(self, torch: Any, orders: "dict[str, Any]") -> None:
        self.torch = torch
        self.orders = orders
        self.settings = orders["torch"]
        self.profiler: Any = None
        self.owner = 0  # the process that started the profiler; a fork must not touch it
        self.steps = 0
        self.steps_of: Any = weakref.WeakKeyDictionary()
        self.depth = 0
        self.written = False

    def attach(self) -> None:
        if not hasattr(self.torch, "profiler"):
            _say(f"torch {self.torch.__version__} has no torch.profiler, which came in 1.8.1")
        elif self.settings["whole_run"]:
            # The launcher and the data loader's workers import torch too.
            if _is_the_program():
                self.start(None)
        else:
            self.watch_optimizers()

    def watch_optimizers(self) -> None:
        base = self.torch.optim.Optimizer
        construct = base.__init__
        steps = {name: self.settings[name] for name in ("wait", "warmup", "active")}

        @functools.wraps(construct)
        def construct_and_watch(optimizer: Any, *arguments: Any, **keywords: Any) -> None:
            construct(optimizer, *arguments, **keywords)
            kind = type(optimizer)
            if not getattr(kind.step, "envbuild_counts", False):
                kind.step = self.counting(kind.step)
            if not self.owner:
                self.start(self.torch.profiler.schedule(**steps))

        base.__init__ = construct_and_watch

    def counting(self, step: Any) -> Any:
        @functools.wraps(step)
        def counted_step(optimizer: Any, *arguments: Any, **keywords: Any) -> Any:
            self.depth += 1
            try:
                result = step(optimizer, *arguments, **keywords)
            finally:
                self.depth -= 1
            if not self.depth and self.profiler and self.owner == os.getpid():
                self.advance(optimizer)
            return result

        counted_step.envbuild_counts = True  # type: ignore[attr-defined]
        return counted_step

    def advance(self, optimizer: Any) -> None:
        """Two optimizers that step in turn make one step of the schedule, not two."""
        self.steps_of[optimizer] = self.steps_of.get(optimizer, 0) + 1
        if self.steps_of[optimizer] > self.steps:
            self.steps += 1
            if self.steps == sum(self.settings[name] for name in ("wait", "warmup", "active")):
                self.stop()
            else:
                self.profiler.step()

    def start(self, schedule: Any) -> None:
        kinds = self.torch.profiler.ProfilerActivity
        self.owner = os.getpid()
        self.profiler = self.torch.profiler.profile(
            activities=[kinds.CPU, kinds.CUDA] if self.torch.cuda.is_available() else [kinds.CPU],
            schedule=schedule,
            on_trace_ready=self.write,
            record_shapes=self.settings["shapes"],
            with_stack=self.settings["stacks"],
        )
        self.profiler.__enter__()
        atexit.register(self.finish)

    def stop(self) -> None:
        profiler, self.profiler = self.profiler, None
        profiler.__exit__(None, None, None)

    def finish(self) -> None:
        if self.profiler and self.owner == os.getpid():
            self.stop()
            if not self.written:
                _say(
                    f"the program ended after {self.steps} optimizer steps, before the active ones"
                )

    def write(self, profiler: Any) -> None:
        self.written = True
        rank = self.rank()
        if rank is not None and self.orders["ranks"] and rank not in self.orders["ranks"]:
            return
        path = _claim(
            Path(self.orders["folder"]), "report" if rank is None else f"report-rank{rank}"
        )
        profiler.export_chrome_trace(str(path))
        _say(f"wrote {path}")

    def rank(self) -> "int | None":
        group = self.torch.distributed
        if group.is_available() and group.is_initialized():
            return int(group.get_rank())
        own = _ranks.own_rank()
        return own.number if own and own.launcher != self.orders.get("outer") else None


def _is_the_program() -> bool:
    words = Path("/proc/self/cmdline").read_bytes().split(b"\0")
    launcher = _ranks.launches(list(map(os.fsdecode, words[:3])), _ranks.TORCH_LAUNCHERS)
    helper = any(b"from multiprocessing" in word or b"compile_worker" in word for word in words[:4])
    return not launcher and not helper


def _claim(folder: Path, stem: str) -> Path:
    """A name that no other process of this run has taken."""
    attempt = 1
    while True:
        path = folder / f"{stem}{f'-{attempt}' if attempt > 1 else ''}.pt.trace.json"
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            attempt += 1
        else:
            return path


def _say(message: str) -> None:
    print(f"envbuild: {message}", file=sys.stderr, flush=True)
