"""What stands between two GPUs: the IOMMU, PCIe switches with ACS, and InfiniBand or RoCE."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from builder.machine.access import Access
from builder.machine.gpus import GpuQuery
from builder.util.resources import PAYLOAD

_DEVICES = "/sys/bus/pci/devices"
_ADDRESS = r"[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_FAULT = re.compile(r"IO_PAGE_FAULT|DMAR:.*Request device")
_KERNEL_LOGS = (("dmesg",), ("journalctl", "--dmesg", "--quiet", "--no-pager", "--lines=20000"))


@dataclass(frozen=True)
class Interconnect:
    iommu: str | None = None  # "off", "passthrough" or "translated"; None if it cannot be told
    parameters: tuple[str, ...] = ()  # the kernel's, about the IOMMU
    all_nvlink: bool = False
    acs_ports: tuple[str, ...] = ()  # switch ports above a GPU that send its traffic to the CPU
    acs_unknown: str = ""  # why the ports could not be read
    fault_count: int = 0
    fault: str = ""  # the first one on a GPU's address
    log_unknown: str = ""  # why the kernel log could not be read


@dataclass(frozen=True)
class Rdma:
    devices: tuple[str, ...] = ()
    obstacle: str = ""  # to NCCL's using them, as payload/smoke/rdma.py names it
    unknown: str = ""  # why that could not be tried


def probe_rdma(host: Access, software: Access, python: str | None) -> Rdma | None:
    """None if the host has no such device."""
    if not (paths := host.glob("/sys/class/infiniband", "*")):
        return None
    names = tuple(path.rpartition("/")[2] for path in paths)
    if python is None:
        return Rdma(names, unknown="there is no Python to load libibverbs with")
    program = (PAYLOAD / "smoke/programs/list_rdma.py").read_text("utf-8")
    answer = software.run([python, "-I", "-c", program])
    if not (line := re.search(r"^ok: (.*)", answer.stdout, re.M)):
        return Rdma(names, unknown=answer.complaint)
    found = json.loads(line[1])
    return Rdma(tuple(found["devices"]), found["obstacle"])


def probe_interconnect(access: Access, query: GpuQuery) -> Interconnect | None:
    """None with fewer than two GPUs."""
    if len(query.gpus) < 2 or not query.program:
        return None
    buses = [gpu.bus_id for gpu in query.gpus if gpu.bus_id]
    words = (access.read("/proc/cmdline") or "").split()
    parameters = tuple(word for word in words if "iommu" in word.partition("=")[0])
    acs_ports, acs_unknown = _acs(access, buses)
    log, log_unknown = _kernel_log(access)
    faults = faults_on(log, buses)
    return Interconnect(
        iommu=_iommu_mode(access, buses, parameters),
        parameters=parameters,
        all_nvlink=all_nvlink(access.run([query.program, "topo", "-m"]).stdout, len(query.gpus)),
        acs_ports=acs_ports,
        acs_unknown=acs_unknown,
        fault_count=len(faults),
        fault=faults[0] if faults else "",
        log_unknown=log_unknown,
    )


def _iommu_mode(access: Access, buses: Sequence[str], parameters: Sequence[str]) -> str | None:
    devices = [f"{_DEVICES}/{bus}" for bus in buses if access.exists(f"{_DEVICES}/{bus}")]
    groups = [f"{path}/iommu_group" for path in devices if access.exists(f"{path}/iommu_group")]
    if not groups:
        return "off" if devices else None
    kinds = {(access.read(f"{group}/type") or "").strip() for group in groups}
    # Older kernels do not show a group's type.
    asked = kinds == {""} and {"iommu=pt", "iommu.passthrough=1"} & set(parameters)
    return "passthrough" if kinds == {"identity"} or asked else "translated"


def all_nvlink(topology: str, count: int) -> bool:
    """Whether `nvidia-smi topo -m` shows NVLink between every two of `count` GPUs."""
    rows = [line.split()[1 : count + 1] for line in topology.splitlines() if line.startswith("GPU")]
    links = [cell for row in rows if "X" in row for cell in row if cell != "X"]
    return len(links) == count * (count - 1) and all(link.startswith("NV") for link in links)


def _acs(access: Access, buses: Sequence[str]) -> tuple[tuple[str, ...], str]:
    # The first address on a path is the CPU's own port, where ACS diverts nothing.
    paths = (access.real_path(f"{_DEVICES}/{bus}") for bus in buses)
    ports = {port for path in paths for port in re.findall(rf"\w{{4}}:{_ADDRESS}", path)[1:-1]}
    if not ports:
        return (), ""
    if not (lspci := access.which("lspci") or access.which("/usr/sbin/lspci")):
        return (), "lspci (package pciutils) is not installed"
    output = access.run([lspci, "-D", "-vvv"])
    if "<access denied>" in output.stdout:
        return (), "lspci shows ACS only to root"
    if not output.ok:
        return (), output.complaint
    return tuple(sorted(ports & ports_with_acs(output.stdout))), ""


def ports_with_acs(listing: str) -> set[str]:
    """The devices in `lspci -D -vvv` that validate or redirect peer requests."""
    active = re.compile(r"^\s*ACSCtl:.*(SrcValid|ReqRedir)\+", re.M)
    return {block.split()[0] for block in listing.split("\n\n") if active.search(block)}


def _kernel_log(access: Access) -> tuple[str, str]:
    for command in _KERNEL_LOGS:
        output = access.run(command)
        if output.ok and output.stdout.strip():
            return output.stdout, ""
    return "", "neither dmesg nor journalctl shows it to this user"


def faults_on(log: str, buses: Sequence[str]) -> list[str]:
    """The IOMMU faults of these devices. Those of a sound card or a disk do not matter here."""
    addresses = {bus[-7:] for bus in buses}
    return [
        # What comes before "kernel:" names the machine.
        line.rpartition(" kernel: ")[2].strip()
        for line in log.splitlines()
        if _FAULT.search(line) and addresses & set(re.findall(_ADDRESS, line))
    ]
