"""Arm programs under qemu, in namespaces of their own, which leave the machine's table alone."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import engine as rig

# An ELF header with the machine 183, and the bits of it that count.
_MAGIC = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
_MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"
_TABLE = "/proc/sys/fs/binfmt_misc"


def qemu(folder):
    """Unpacked, since installing the package would register it with the machine."""
    program = folder / "qemu/usr/bin/qemu-aarch64-static"
    if not program.exists():
        rig.run("apt-get", "update", "-qq")
        rig.run("apt-get", "download", "qemu-user-static", cwd=folder)
        rig.run("dpkg", "-x", next(folder.glob("qemu-user-static*.deb")), folder / "qemu")
    return program


@contextmanager
def emulating(folder):
    """Yields the words that run a command where Arm programs start."""
    if os.geteuid():
        pytest.skip("a namespace with every user in it needs root")
    waiting = ["unshare", "--user", "--mount", "sh", "-c", "echo && exec cat"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        for name in ("uid_map", "gid_map"):
            with open(f"/proc/{holder.pid}/{name}", "w") as file:  # noqa: PTH123
                file.write("0 0 4294967295")
        inside = ["nsenter", "--target", str(holder.pid), "--user", "--mount", "--wd=."]
        if rig.run(*inside, "mount", "-t", "binfmt_misc", "none", _TABLE, check=False).returncode:
            pytest.skip("this kernel has no binfmt_misc for a namespace; that came with 6.7")
        entry = f":qemu-aarch64:M::{_MAGIC}:{_MASK}:{qemu(folder)}:F"
        rig.run(*inside, "tee", f"{_TABLE}/register", input=entry)
        yield inside


def arm_base(folder, inside):
    """A root file system like the default base's for Arm, made from Debian's packages."""
    archive = folder / "base-arm64.tar"
    if not archive.exists():
        rig.require("mmdebstrap")
        words = ["--variant=minbase", "--architectures=arm64", "--format=tar", "--mode=root"]
        words += ["--skip=check/qemu", "bookworm", folder / "base.draft"]
        rig.run(*inside, "mmdebstrap", *words)
        (folder / "base.draft").rename(archive)
    return archive


def arm_libraries(folder, archive):
    """What QEMU_LD_PREFIX names: the loader and the C library that an Arm machine would have."""
    folder.mkdir(exist_ok=True)
    wanted = ["*/aarch64-linux-gnu/*", "*/ld-linux-aarch64.so.1"]
    rig.run("tar", "-xf", archive, "-C", folder, "--wildcards", *wanted)
    if not (folder / "lib").exists():
        (folder / "lib").symlink_to("usr/lib")
    return folder
