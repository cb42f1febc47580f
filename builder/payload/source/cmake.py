"""What PyTorch's CMake files need to find this Python, this toolkit and its libraries."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path


def cmake_variables(tools: Path) -> dict[str, str]:
    """The user's own values win."""
    cuda = Path(os.environ.get("CUDA_HOME") or "/nonexistent")
    env = {"CMAKE_PREFIX_PATH": sys.prefix, "SKBUILD_BUILD_DIR": "build"}
    if (tools / "include/mkl.h").exists():
        env.update(CMAKE_INCLUDE_PATH=f"{tools}/include", CMAKE_LIBRARY_PATH=f"{tools}/lib")
    if shutil.which("ccache"):
        env.update({f"CMAKE_{name}_COMPILER_LAUNCHER": "ccache" for name in ("C", "CXX", "CUDA")})
    if (cuda / "include/cudnn.h").exists():
        env.update(CUDNN_ROOT=str(cuda), CUDNN_INCLUDE_DIR=f"{cuda}/include")
        env.update(CUDNN_LIB_DIR=f"{cuda}/lib64")
    if (cuda / "include/nccl.h").exists():
        env.update(NCCL_ROOT=str(cuda), NCCL_INCLUDE_DIR=f"{cuda}/include")
        env.update(NCCL_LIB_DIR=f"{cuda}/lib64", USE_SYSTEM_NCCL="1")
    return {name: os.environ.get(name, value) for name, value in env.items()}


def toolkit_variables(path: str) -> dict[str, str]:
    """CMake has several ways to look for CUDA, and any that is unset finds the machine's."""
    cuda = os.environ.get("CUDA_HOME")
    if not cuda:
        return {}
    return {
        **dict.fromkeys(("CUDA_PATH", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR"), cuda),
        **dict.fromkeys(("CUDACXX", "CUDA_NVCC_EXECUTABLE"), f"{cuda}/bin/nvcc"),
        "PATH": f"{cuda}/bin:{path}",
    }
