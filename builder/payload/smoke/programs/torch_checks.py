"""torch_checks.py NAME [ARGUMENT...]: calls one function, which returns what it proved."""

from __future__ import annotations

import copy
import importlib
import sys
import time
from typing import Any, NoReturn

import torch
from torch import nn

# float32 against float64, as a share of the largest value. TF32 would miss it, so that is off.
_TOLERANCE = 1e-4


def wrong(message: str) -> NoReturn:
    sys.exit(f"wrong: {message}")


def prepare() -> None:
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False


def compare(what: str, found: Any, expected: Any) -> float:
    """The largest difference between two lists of tensors, which must be within tolerance."""
    worst = 0.0
    for one, other in zip(found, expected):
        if one is None:
            wrong(f"{what} gives no gradient")
        error = ((one.detach().cpu().double() - other).abs().max() / other.abs().max()).item()
        if not error <= _TOLERANCE:
            wrong(f"{what} differs from the CPU by {error:.1e} of its largest value")
        worst = max(worst, error)
    return worst


def _agrees(what: str, found: Any, expected: Any) -> str:
    return f"{what} is within {compare(what, found, expected):.0e} of the CPU"


def _forward_and_back(model: Any, batch: Any) -> list[Any]:
    batch = batch.clone().requires_grad_()
    output = model(batch)
    output.sin().sum().backward()
    return [output, batch.grad, *(weight.grad for weight in model.parameters())]


def _against_cpu(what: str, model: Any, batch: Any, device: str, reference: Any = None) -> str:
    expected = _forward_and_back((reference or copy.deepcopy(model)).double(), batch.double())
    return _agrees(what, _forward_and_back(model.to(device), batch.to(device)), expected)


def network() -> Any:
    return nn.Sequential(nn.Linear(32, 64), nn.Tanh(), nn.Linear(64, 8))


def versions() -> str:
    return f"{torch.__version__} {torch.version.cuda}"


def _extension(folder: str) -> Any:
    sys.path.insert(0, folder)
    return importlib.import_module("envbuild_extension")


def import_extension(folder: str) -> str:
    major = _extension(folder).times_cublas_major(torch.ones(1)).item()
    if major < 10:
        wrong(f"the extension gives {major:g} as the version of cuBLAS")
    return f"imports in torch {torch.__version__} and calls cuBLAS {major:g}"


def run_extension(device: str, folder: str) -> str:
    a, b = torch.randn(2, 64, 64)
    found = _extension(folder).product_plus_half(a.to(device), b.to(device))
    return _agrees("the extension", [found], [a.double() @ b.double() + 0.5])


def cublas(device: str) -> str:
    a, b = torch.randn(2, 256, 256)
    return _agrees("torch.matmul", [a.to(device) @ b.to(device)], [a.double() @ b.double()])


def cudnn(device: str) -> str:
    batch = torch.randn(4, 8, 16, 16)
    if device != "cpu" and not torch.backends.cudnn.is_acceptable(batch.to(device)):
        wrong("torch does not use cuDNN here")
    what = f"a convolution in cuDNN {torch.backends.cudnn.version()}"
    return _against_cpu(what, nn.Conv2d(8, 16, 3), batch, device)


def autograd(device: str) -> str:
    return _against_cpu("every gradient", network(), torch.randn(16, 32), device)


def apex(device: str) -> str:
    # Without these, parts of apex fall back to plain torch and would pass.
    for extension in ("amp_C", "fused_layer_norm_cuda"):
        importlib.import_module(extension)
    from apex.normalization import FusedLayerNorm
    from apex.optimizers import FusedAdam

    batch = torch.randn(16, 32)
    norm = _against_cpu("FusedLayerNorm", FusedLayerNorm(32), batch, device, nn.LayerNorm(32))
    fused, plain = nn.Parameter(batch.to(device).clone()), nn.Parameter(batch.double())
    for weight, kind in ((fused, FusedAdam), (plain, torch.optim.Adam)):
        optimizer = kind([weight], lr=0.1, weight_decay=0)
        for _ in range(3):
            weight.grad = 2 * weight.detach() + 10
            optimizer.step()
    return f"{norm}; {_agrees('FusedAdam', [fused], [plain])}"


def events(device: str) -> str:
    cycles = 100_000_000
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(1)
    torch.cuda.synchronize(device)
    before = time.perf_counter()
    start.record()
    torch.cuda._sleep(cycles)
    stop.record()
    stop.synchronize()
    wall, timed = (time.perf_counter() - before) * 1e3, start.elapsed_time(stop)
    # No GPU runs at 10 GHz, and the events lie inside the wall clock's span.
    if not cycles / 1e7 <= timed <= wall * 1.05 + 1:
        wrong(f"the events give {timed:.2f} ms, and the wall clock {wall:.2f} ms")
    return f"{timed:.2f} ms by events, {wall:.2f} ms by the wall clock"


def trace(device: str, path: str) -> str:
    model, batch = network().to(device), torch.randn(16, 32).to(device)
    _forward_and_back(model, batch)
    if hasattr(torch, "profiler"):
        kinds = torch.profiler.ProfilerActivity
        activities = [kinds.CPU] if device == "cpu" else [kinds.CPU, kinds.CUDA]
        profiler = torch.profiler.profile(activities=activities, record_shapes=True)
    else:
        profiler = torch.autograd.profiler.profile(use_cuda=device != "cpu")
    with profiler as recording:
        _forward_and_back(model, batch)[0].sum().item()
    recording.export_chrome_trace(path)
    return path


def scalar(folder: str) -> str:
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(folder) as writer:
        writer.add_scalar("loss", 0.25, 7)
    return folder


if __name__ == "__main__":
    prepare()
    print("ok:", globals()[sys.argv[1]](*sys.argv[2:]))
