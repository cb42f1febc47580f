"""Prints this machine's InfiniBand and RoCE devices as JSON, and why NCCL cannot use them.

`doctor` runs it too, so it stands alone.
"""

import ctypes
import json
import os
import resource
from pathlib import Path

DEVICES = Path("/sys/class/infiniband")
# NCCL registers tens of megabytes for each connection.
LEAST_LOCKED_BYTES = 256 << 20
CAP_IPC_LOCK = 14


def obstacle() -> str:
    if os.environ.get("NCCL_IB_DISABLE", "0") != "0":
        return "disabled"
    try:
        verbs = ctypes.CDLL("libibverbs.so.1")
    except OSError:
        return "library"
    if not any(
        os.access(file, os.R_OK | os.W_OK) for file in Path("/dev/infiniband").glob("uverbs*")
    ):
        return "device-files"
    count = ctypes.c_int()
    verbs.ibv_get_device_list(ctypes.byref(count))
    if not count.value:
        return "provider"
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    capabilities = Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0]
    if 0 <= limit < LEAST_LOCKED_BYTES and not int(capabilities, 16) >> CAP_IPC_LOCK & 1:
        return "locked-memory"
    return ""


def is_cabled(device: Path) -> bool:
    """Many Ethernet cards show a port that was never used."""
    states = [state.read_text() for state in device.glob("ports/*/state")]
    return not states or any("ACTIVE" in state for state in states)


if __name__ == "__main__":
    devices = sorted(device.name for device in DEVICES.glob("*") if is_cabled(device))
    print("ok:", json.dumps({"devices": devices, "obstacle": obstacle() if devices else ""}))
