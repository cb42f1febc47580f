"""With several GPUs or nodes: whether copies between them can get through."""

from builder.diagnose.doctor.checks import Results, SkippedCheck
from builder.diagnose.finding import Finding, Severity
from builder.machine.survey import Machine
from builder.matrix.table import Matrix
from builder.payload.smoke import rdma

_NO_P2P = "export NCCL_P2P_DISABLE=1"
_VENDORS = {"AuthenticAMD": "AMD", "HygonGenuine": "Hygon", "GenuineIntel": "Intel"}


def iommu_lets_peers_through(machine: Machine, matrix: Matrix) -> Results:
    links = machine.interconnect
    if links is None:
        return
    if links.log_unknown:
        yield SkippedCheck("kernel-log", links.log_unknown)
    if links.iommu is None:
        yield SkippedCheck("iommu", "the GPUs are not listed under /sys/bus/pci")
    vendor = _VENDORS.get(machine.host.cpu_vendor)
    tried_passthrough = links.iommu == "passthrough"
    host_fix = "envbuild host iommu" + (" --mode off" if tried_passthrough else "")
    fix = (host_fix, _NO_P2P) if vendor and not machine.host.virtual else (_NO_P2P,)
    advice = "NCCL_P2P_DISABLE=1 needs no reboot or root, and makes those copies slower."
    if links.fault_count:
        yield Finding(
            cause="iommu-p2p",
            message=f"The IOMMU is blocking a GPU, which hangs multi-GPU jobs. The kernel log has "
            f"{links.fault_count} such line(s), first: {links.fault}",
            advice=advice,
            fix=fix,
        )
    # A virtual machine needs its IOMMU, and NVLink goes round it.
    elif links.iommu == "translated" and vendor and not (machine.host.virtual or links.all_nvlink):
        yield Finding(
            cause="iommu-p2p",
            severity="note" if machine.env.get("NCCL_P2P_DISABLE") == "1" else "warning",
            message=f"This {vendor} machine's IOMMU translates the addresses of its "
            f"{len(machine.gpus)} GPUs. CUDA does not support PCIe copies between GPUs then, and "
            "multi-GPU jobs can hang.",
            advice=advice,
            fix=fix,
        )


def acs_is_off(machine: Machine, matrix: Matrix) -> Results:
    links = machine.interconnect
    if links is None or machine.host.virtual:
        return
    if links.acs_unknown:
        yield SkippedCheck("acs", links.acs_unknown)
    elif links.acs_ports:
        yield Finding(
            cause="acs-p2p",
            severity="note" if links.all_nvlink else "warning",
            message=f"ACS is on at {', '.join(links.acs_ports)}, so PCIe traffic between the GPUs "
            "under those ports goes through the CPU. That slows it, and can hang it.",
            advice="Turn ACS off in the BIOS, unless virtual machines here are given devices.",
            fix=(_NO_P2P,),
        )


def nccl_can_use_rdma(machine: Machine, matrix: Matrix) -> Results:
    found = machine.rdma
    if found and found.unknown:
        yield SkippedCheck("rdma", found.unknown)
    elif found and found.obstacle:
        message, advice = rdma.account(found.devices, found.obstacle)
        severity: Severity = "note" if found.obstacle == "disabled" else "warning"
        yield Finding(cause=rdma.CAUSE, severity=severity, message=message, advice=advice)
