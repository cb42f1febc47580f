"""The operating system, what it runs inside, and what this user may do there."""

import os
import platform
import re
import sys
from dataclasses import dataclass

from builder.machine.access import LOCAL, Access
from builder.matrix.platform import ARM64, Platform, platform_named
from builder.util.errors import EnvbuildError

_CAP_SYS_PTRACE = 19
_CAP_SYS_ADMIN = 21
_CAP_SYS_RESOURCE = 24
_CAP_PERFMON = 38
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv", "/.singularity.d")


@dataclass(frozen=True)
class System:
    os: str = ""
    kernel: str = ""
    cpu_vendor: str = ""  # "AuthenticAMD", "HygonGenuine" or "GenuineIntel"
    glibc: str | None = None
    virtual: bool = False
    container: bool = False
    wsl: int | None = None  # 1 or 2
    sys_admin: bool = False  # whether this user has CAP_SYS_ADMIN, as root does
    perfmon: bool = False
    perf_event_paranoid: int | None = None
    shm_bytes: int | None = None
    sys_ptrace: bool = False
    ptrace_scope: int = 0  # kernel.yama.ptrace_scope
    user_namespace: bool = False  # root here is not the machine's root
    machine: str = ""  # "x86_64" or "aarch64"
    page_bytes: int | None = None


def probe_system(access: Access) -> System:
    kernel = (access.read("/proc/sys/kernel/osrelease") or "").strip()
    cpu = (access.read("/proc/cpuinfo") or "").partition("\n\n")[0]
    capabilities = int(
        _field(r"CapEff:\s*([0-9a-f]+)", access.read("/proc/self/status")) or "0", 16
    )
    paranoid = _field(r"(-?\d+)", access.read("/proc/sys/kernel/perf_event_paranoid"))
    shm = _field(r"\S+\s+(\d+)\s", access.run(["df", "-Pk", "/dev/shm"]).stdout)
    return System(
        os=describe_os(access),
        kernel=kernel,
        cpu_vendor=_field(r"vendor_id\s*: *(\S+)", cpu),
        glibc=probe_glibc(access),
        virtual=bool(re.search(r"^flags.*\bhypervisor\b", cpu, re.M)),
        container=any(map(access.exists, _CONTAINER_MARKS))
        or "KUBERNETES_SERVICE_HOST" in access.env,
        wsl=_wsl_version(kernel),
        sys_admin=bool(capabilities >> _CAP_SYS_ADMIN & 1),
        perfmon=bool(capabilities >> _CAP_PERFMON & 1),
        perf_event_paranoid=int(paranoid) if paranoid else None,
        shm_bytes=int(shm) * 1024 if shm else None,
        sys_ptrace=bool(capabilities >> _CAP_SYS_PTRACE & 1),
        ptrace_scope=int(_field("([0-3])", access.read("/proc/sys/kernel/yama/ptrace_scope")) or 0),
        user_namespace=bool(_field(r" *0 +([1-9]\d*) ", access.read("/proc/self/uid_map"))),
        machine=access.run(["uname", "-m"]).stdout.strip(),
        page_bytes=int(_field(r"(\d+)", access.run(["getconf", "PAGESIZE"]).stdout) or 0) or None,
    )


def describe_os(access: Access) -> str:
    name = _field(r"PRETTY_NAME=[\"']?([^\"'\n]+)", access.read("/etc/os-release"))
    return name or (platform.system() if access.is_local else "Linux")


def probe_glibc(access: Access) -> str | None:
    return _field(r"glibc (\d+\.\d+)", access.run(["getconf", "GNU_LIBC_VERSION"]).stdout) or None


def _field(pattern: str, text: str | None) -> str:
    found = re.search(f"^{pattern}", text or "", re.M)
    return found[1] if found else ""


def _wsl_version(kernel: str) -> int | None:
    # WSL 1 calls its kernel 4.4.0-19041-Microsoft, and WSL 2 5.15.90.1-microsoft-standard-WSL2.
    if kernel.endswith("-Microsoft"):
        return 1
    return 2 if re.search("microsoft|wsl2", kernel, re.I) else None


def most_locked_memory(access: Access = LOCAL) -> int:
    """The bytes that this machine's engine may let a container lock; -1 is no limit."""
    bounds = _field(r"CapBnd:\s*([0-9a-f]+)", access.read("/proc/self/status"))
    is_rootless = "/run/user/" in access.env.get("DOCKER_HOST", "")
    if not bounds or (int(bounds, 16) >> _CAP_SYS_RESOURCE & 1 and not is_rootless):
        return -1
    return int(_field(r"Max locked memory +\S+ +(\d+)", access.read("/proc/self/limits")) or -1)


def host_glibc() -> str | None:
    """This machine's glibc, such as "2.36". None on musl, macOS and Windows."""
    try:
        name, _, version = (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")
    except (AttributeError, OSError, ValueError):
        return None
    return ".".join(version.split(".")[:2]) if name == "glibc" else None


def host_platform() -> Platform | None:
    return platform_named(platform.machine()) if sys.platform == "linux" else None


def own_platform() -> tuple[str, ...]:
    """For a request, where x86 goes without saying."""
    return (ARM64.container,) if host_platform() == ARM64 else ()


def require_linux() -> Platform:
    if (own := host_platform()) is None:
        raise EnvbuildError(
            "a CUDA toolchain runs on x86_64 or aarch64 Linux only, and this machine is "
            f"{platform.machine()} {platform.system()}.",
            "Build an image instead: envbuild image",
        )
    return own


def emulates(other: Platform) -> bool:
    """Whether the kernel hands that platform's programs to qemu."""
    entry = LOCAL.read(f"/proc/sys/fs/binfmt_misc/qemu-{other.machine}")
    return (entry or "").startswith("enabled")
