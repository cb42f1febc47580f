"""Runs checks, and turns each ending into a result."""

from __future__ import annotations

import time

from .bench import Bench
from .catalog import Check
from .outcome import FAILED, PASSED, SKIPPED, Failed, NoGpu, Result, Skipped, Warned

_KEPT_OUTPUT = 32_000
_FIXES = {
    "iommu-p2p": (
        "Copies between GPUs hang or lose data when the IOMMU or PCIe ACS redirects them. "
        "If training works with NCCL_P2P_DISABLE=1, that is the cause.",
        ("envbuild host iommu",),
    ),
}


def run_check(check: Check, bench: Bench, require_gpu: bool = False) -> Result:
    bench.check = check.name
    started = time.monotonic()
    cause, output = None, ""
    try:
        status, detail = PASSED, check.run(bench)
    except Warned as warning:
        detail = f"warning: {warning}"
        return Result(
            check.name, check.group, SKIPPED, detail, 0, warning.cause, (), warning.advice
        )
    except Skipped as skip:
        required = require_gpu and isinstance(skip, NoGpu)
        status, detail = FAILED if required else SKIPPED, str(skip)
    except Failed as failure:
        status, detail = FAILED, str(failure)
        cause, output = failure.cause, _clip(failure.output)
    except (OSError, ValueError) as error:
        status, detail = FAILED, f"a tool's report is missing or unreadable: {error}"
    advice, fix = _FIXES.get(cause or "", ("", ()))
    seconds = round(time.monotonic() - started, 2)
    return Result(check.name, check.group, status, detail, seconds, cause, fix, advice, output)


def _clip(output: str) -> str:
    """A compiler names the cause first and Python names it last, so both ends stay."""
    if len(output) <= _KEPT_OUTPUT:
        return output
    return f"{output[: _KEPT_OUTPUT // 2]}\n[...]\n{output[-_KEPT_OUTPUT // 2 :]}"
