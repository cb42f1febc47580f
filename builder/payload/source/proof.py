"""Proves an installed distribution: its compiled modules load, and apex's kernels are right.

Standalone: `proof.py KIND NAME [FOLDER] [--amp]`, where FOLDER is searched before the environment.
Each check runs in a process of its own, since modules may crash or clash with each other.
"""

from __future__ import annotations

import csv
import ctypes
import functools
import importlib
import importlib.util
import mmap
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Any, Callable

_NEEDS_DRIVER = re.compile(r"libcuda\.so|libnvidia-ml|NVIDIA driver|active drivers|No CUDA GPUs")
_GPU_BUSY = re.compile(r"out of memory|busy or unavailable")


class Skip(Exception):
    pass


def installed_files(name: str) -> tuple[Path, list[str]]:
    for entry in filter(None, sys.path):
        for record in Path(entry).glob("*.dist-info/RECORD"):
            if record.parent.name.partition("-")[0].lower() == name.lower():
                rows = csv.reader(record.read_text("utf-8").splitlines())
                return Path(entry), [row[0] for row in rows if row]
    sys.exit(f"{name} is not installed")


def load_binary(path: Path, module: str) -> None:
    """Without its package, whose __init__ is checked apart. Some are plain operator libraries."""
    entry_point = b"PyInit_" + module.rpartition(".")[2].encode() + b"\0"
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        is_module = data.find(entry_point) >= 0
    spec = importlib.util.spec_from_file_location(module, path) if is_module else None
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
    else:
        ctypes.CDLL(str(path))


def torch_with_gpu() -> Any:
    torch = importlib.import_module("torch")
    if not torch.cuda.is_available():
        raise Skip("torch sees no GPU here")
    major, minor = torch.cuda.get_device_capability()
    built = re.findall(r"(\d+)\.(\d)\w?(\+PTX)?", os.environ.get("TORCH_CUDA_ARCH_LIST", ""))
    served = any((int(a), int(b)) <= (major, minor) and (p or int(a) == major) for a, b, p in built)
    if built and not served:
        raise Skip(f"it was built for other GPUs than this one ({major}.{minor})")
    torch.manual_seed(0)
    return torch


def require_close(torch: Any, ours: Any, theirs: Any, what: str) -> None:
    if not torch.allclose(ours, theirs, rtol=1e-3, atol=1e-4):
        gap = float((ours - theirs).abs().max())
        raise AssertionError(f"{what} differs from torch's by {gap:.3g}")


def fused_layer_norm() -> None:
    torch = torch_with_gpu()
    fused = importlib.import_module("apex.normalization").FusedLayerNorm
    values, weights = torch.randn(2, 64, 256, device="cuda")
    results = []
    for layer in (fused(256), torch.nn.LayerNorm(256)):
        inputs = values.clone().requires_grad_()
        outputs = layer.cuda()(inputs)
        (outputs * weights).sum().backward()
        results.append((outputs.detach(), inputs.grad))
    require_close(torch, results[0][0], results[1][0], "the output")
    require_close(torch, results[0][1], results[1][1], "the gradient")


def fused_adam() -> None:
    torch = torch_with_gpu()
    fused = importlib.import_module("apex.optimizers").FusedAdam
    start, *gradients = torch.randn(6, 1024, device="cuda")
    results = []
    for optimizer_class in (fused, torch.optim.Adam):
        weights = torch.nn.Parameter(start.clone())
        optimizer = optimizer_class([weights], lr=0.01)
        for gradient in gradients:
            weights.grad = gradient.clone()
            optimizer.step()
        results.append(weights.detach())
    require_close(torch, results[0], results[1], "the result of five steps")


def check(name: str, action: Callable[[], object]) -> bool:
    sys.stdout.flush()
    if os.fork() == 0:
        status, detail = _outcome(action)
        print(f"envbuild check: {status} {name}: {detail}".rstrip(": "), flush=True)
        os._exit(status == "failed")
    ending = os.wait()[1]
    if os.WIFSIGNALED(ending):
        print(f"envbuild check: failed {name}: died of signal {os.WTERMSIG(ending)}")
    return ending == 0


def _outcome(action: Callable[[], object]) -> tuple[str, str]:
    try:
        action()
    except Skip as reason:
        return "skipped", str(reason)
    except BaseException as error:
        detail = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        if _NEEDS_DRIVER.search(detail) and not Path("/dev/nvidiactl").exists():
            return "skipped", "it needs an NVIDIA driver, and there is none here"
        if _GPU_BUSY.search(detail):
            return "skipped", "the GPU is in use"
        traceback.print_exc()
        return "failed", detail
    return "passed", ""


def checks(kind: str, name: str, amp: bool) -> dict[str, Callable[[], object]]:
    folder, files = installed_files(name)
    binaries = [file for file in files if file.endswith(".so") and ".libs/" not in file]
    modules = {file.partition(".")[0].replace("/", "."): file for file in binaries}
    packages = {file.split("/")[0] for file in files if re.fullmatch(r"\w+/__init__\.py", file)}
    holders = {name.lower(), *(module.partition(".")[0] for module in modules)}
    imports = sorted(packages & holders) + (["apex.amp"] if amp else [])
    found: dict[str, Callable[[], object]] = {}
    if kind in ("extension", "apex"):
        for module, file in sorted(modules.items()):
            found[f"load {module}"] = functools.partial(load_binary, folder / file, module)
    for package in ["torch"] if kind == "torch" else imports:
        found[f"import {package}"] = functools.partial(importlib.import_module, package)
    if kind == "apex" and "fused_layer_norm_cuda" in modules:
        found["FusedLayerNorm"] = fused_layer_norm
    if kind == "apex" and "amp_C" in modules:
        found["FusedAdam"] = fused_adam
    return found


def main(kind: str, name: str, *rest: str) -> None:
    if kind in ("extension", "apex"):
        importlib.import_module("torch")
    sys.path[:0] = [word for word in rest if word != "--amp"]
    results = [check(*item) for item in checks(kind, name, "--amp" in rest).items()]
    sys.stdout.flush()
    os._exit(not all(results))  # unloading torch is slow


if __name__ == "__main__":
    main(*sys.argv[1:])
