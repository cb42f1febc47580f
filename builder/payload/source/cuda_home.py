"""A CUDA_HOME made of links: one toolkit's compiler, with torch's own libraries and headers."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Iterable

from .runtime import CUDA_LIBRARY, Runtime

# A toolkit may share its folders with others, as in /usr or a conda environment.
_CUDA_HEADER = re.compile(
    r"cu(?!rl|rses|ps)|nv|nccl|npp|crt$|cccl|thrust|cooperative_|builtin_types|channel_descriptor"
    r"|common_functions|device_|driver_|host_|library_types|math_|mma\.|sm_|surface_|texture_"
    r"|vector_|fatbinary|generated_"
)
_CUDA_PROGRAM = re.compile(
    r"cu(?!rl|t$|ps)|nv(?!im|idia)|_+nvcc|ptxas|fatbinary|bin2c|crt$|tileiras"
)
BESIDE_THE_TOOLKIT = ("cudnn", "nccl", "cufile")
_HEADER_FOLDERS = ("include", "targets/*/include")
_LIBRARY_FOLDERS = ("lib64", "targets/*/lib", "lib/*-linux-gnu", "lib")


def library_folders(toolkit: Path) -> list[Path]:
    return [folder for pattern in _LIBRARY_FOLDERS for folder in sorted(toolkit.glob(pattern))]


def make_cuda_home(home: Path, toolkit: Path, runtime: Runtime) -> None:
    """Everything but bin/nvcc, which is left for the caller."""
    shutil.rmtree(home, ignore_errors=True)
    programs = list(_entries([toolkit / "bin"], _CUDA_PROGRAM))
    # nvcc follows no link to find its own folder, so from libexec/ it takes `home` for its toolkit.
    _link(home / "libexec", programs)
    _link(home / "bin", [path for path in programs if not path.name.startswith("nvcc")])
    _link(home, [toolkit / name for name in ("nvvm", "extras", "version.json", "version.txt")])

    headers = [folder for pattern in _HEADER_FOLDERS for folder in sorted(toolkit.glob(pattern))]
    in_wheels = [wheel / "include" for wheel in runtime.nvidia]
    # A copy of these in the toolkit's folder may be of another major version than the wheel's.
    apart = tuple(
        name
        for name in BESIDE_THE_TOOLKIT
        if any((each / f"{name}.h").exists() for each in in_wheels)
    )
    _link(home / "include", _entries(headers, _CUDA_HEADER, apart))
    _link(home / "include", _entries(in_wheels, _CUDA_HEADER))
    # CMake refuses a folder that nvcc's profile names and that does not exist.
    (home / "include/cccl").mkdir(exist_ok=True)

    libraries = home / "lib64"
    own = runtime.cuda_libraries()
    _link(libraries, own.values())
    for name, path in own.items():
        if not (libraries / f"lib{name}.so").exists():
            (libraries / f"lib{name}.so").symlink_to(path)
    if runtime.torch and "cudart" not in own:
        # This torch holds its CUDA runtime inside itself, so there is none to share.
        (libraries / "libcudart.so").write_text("INPUT(libcudart_static.a -ldl -lrt -lpthread)\n")
    folders = library_folders(toolkit)
    _link(libraries, _entries(folders, CUDA_LIBRARY, tuple(f"lib{name}" for name in apart)))
    _link(libraries, [folder / "stubs" for folder in folders])
    (home / "lib").symlink_to("lib64")


def _entries(
    folders: Iterable[Path], pattern: re.Pattern[str], without: tuple[str, ...] = ()
) -> Iterable[Path]:
    for folder in folders:
        for path in sorted(folder.glob("*")):
            if pattern.match(path.name) and not path.name.startswith(without):
                yield path


def _link(folder: Path, targets: Iterable[Path]) -> None:
    """The first target of each name wins."""
    folder.mkdir(parents=True, exist_ok=True)
    for target in targets:
        if target.exists() and not (folder / target.name).exists():
            (folder / target.name).symlink_to(target)
