"""Arm programs under qemu, in namespaces of their own, which leave the machine's table alone."""

import ctypes
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support import engine as rig
from tests.support.debian import download

# An ELF header with the machine 183, and the bits of it that count.
_MAGIC = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
_MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"
_TABLE = "/proc/sys/fs/binfmt_misc"


def qemu(folder):
    """Unpacked, since installing the package would register it with the machine."""
    program = folder / "qemu/usr/bin/qemu-aarch64"
    if not program.exists():
        download(folder / "qemu", "trixie main", "qemu-user")  # bookworm's cannot import torch
        rig.run("dpkg", "-x", next(folder.glob("qemu/*.deb")), folder / "qemu")
    return program


@contextmanager
def emulating(folder):
    """Yields the words that run a command where Arm programs start."""
    if os.geteuid():
        pytest.skip("a namespace with many users in it needs root")
    waiting = ["unshare", "--user", "--mount", "sh", "-c", "echo && exec cat"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        for name in ("uid_map", "gid_map"):
            with open(f"/proc/{holder.pid}/{name}", "w") as file:  # noqa: PTH123
                file.write("0 0 1000000")  # with every id, Docker takes it for the machine's
        # Entering leaves the working folder behind.
        enter = f'exec nsenter --target {holder.pid} --user --mount env -C "$PWD" "$@"'
        inside = ["sh", "-c", enter, "sh"]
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


@contextmanager
def emulating_engine(folder, buildx, inside, registry):
    """A Docker engine that runs Arm images, and reaches only `registry`. Yields its variables.

    It needs a network namespace that its user namespace owns, or no container starts.
    """
    host, _, port = registry.partition(":")
    alone = [*inside, "unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]

    def listen():
        with open(f"/proc/{(folder / 'pid').read_text()}/ns/net") as namespace:  # noqa: PTH123
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        return socket.create_server((host, int(port)))

    rig.require("ip")
    with rig.docker_engine(folder, buildx, alone) as env:
        with ThreadPoolExecutor(1) as thread:  # only that thread enters the namespace
            listener = thread.submit(listen).result()
        with rig.forwarding(listener, socket.AF_INET, (host, int(port))):
            yield env
