"""Small shared libraries, built by the machine's own compiler."""

import struct

from builder.payload.audit.architectures import number_of
from builder.payload.audit.elf import Binary
from tests.support.engine import require, run


def library(path, source, *flags):
    """`flags` may be other libraries, each of which it then needs."""
    require("g++")
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["g++", "-shared", "-fPIC", f"-Wl,-soname,{path.name},--no-as-needed", "-o", path]
    run(*command, "-x", "c++", "-", "-x", "none", *flags, input=source)
    return path


def with_gpu_code(path, targets):
    """A library with the headers that nvcc would write, and no code behind them."""
    entries = b"".join(
        struct.pack(
            "<HHIQ12xI8xQ16x8x",
            *(1 + target.startswith("sm"), 0x101, 64, 8, number_of(target)),
            {"a": 1 << 20, "f": 1 << 21}.get(target[-1], 0),
        )
        for target in targets.split()
    )
    data = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
    array = (
        f'__attribute__((section(".nv_fatbin"))) unsigned char code[] = {{{str([*data])[1:-1]}}};'
    )
    assert Binary(library(path, array)).gpu_targets() == set(targets.split())
    return path
