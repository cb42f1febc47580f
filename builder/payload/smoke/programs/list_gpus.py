"""Asks the driver itself for its GPUs, so that the answer holds with or without nvidia-smi."""

import ctypes
import json
import sys

_ABSENT = {34: "libcuda.so.1 is only a stub", 100: "the driver sees none"}
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


def _check(driver: ctypes.CDLL, status: int) -> None:
    if status:
        text = ctypes.c_char_p()
        driver.cuGetErrorString(status, ctypes.byref(text))
        sys.exit(f"CUDA error {status}: {(text.value or b'unknown').decode()}")


def _describe(driver: ctypes.CDLL, index: int) -> "dict[str, object]":
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    _check(driver, driver.cuDeviceGet(ctypes.byref(device), index))
    _check(driver, driver.cuDeviceGetName(name, len(name), device))
    _check(driver, driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device))
    _check(driver, driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device))
    return {"name": name.value.decode(), "capability": major.value * 10 + minor.value}


def _survey() -> "dict[str, object]":
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"gpus": [], "reason": "no NVIDIA driver is in reach"}
    status = driver.cuInit(0)
    if status in _ABSENT:
        return {"gpus": [], "reason": _ABSENT[status]}
    _check(driver, status)
    count = ctypes.c_int()
    _check(driver, driver.cuDeviceGetCount(ctypes.byref(count)))
    gpus = [_describe(driver, index) for index in range(count.value)]
    return {"gpus": gpus, "reason": _ABSENT[100]}


if __name__ == "__main__":
    print("ok:", json.dumps(_survey()))
