"""A machine at a glance: the three CUDA versions, and then the rest."""

from collections import Counter

from builder.diagnose.doctor import facts
from builder.machine.survey import Machine
from builder.machine.toolkits import Compiler
from builder.matrix import gpus, rules
from builder.matrix.table import Matrix

Rows = list[tuple[str, ...]]

WHICH_MATTERS = """\
torch's is the one that matters: torch brings that CUDA along, and runs your code with it.
nvcc's counts only when you build an extension, and must then match torch's.
The driver's, which nvidia-smi shows, is a ceiling: torch's major version must not be above it."""


def cuda_versions(machine: Machine, matrix: Matrix) -> dict[str, str | None]:
    driver = machine.driver
    inferred = rules.newest_cuda_for_driver(matrix, driver.version) if driver.version else None
    return {
        "driver": driver.cuda or inferred,
        "nvcc": facts.nvcc_version(machine),
        "torch": facts.torch_cuda(machine),
    }


def version_rows(machine: Machine, matrix: Matrix) -> Rows:
    found = cuda_versions(machine, matrix)
    return [
        ("", *found),
        ("CUDA", *(version or "none" for version in found.values())),
    ]


def machine_rows(machine: Machine, matrix: Matrix) -> Rows:
    build, image, engine = machine.build, machine.image, machine.engine
    tools = [f"{tool.tool} {tool.version or '(broken)'}" for tool in machine.profilers]
    rows: Rows = [
        ("system", _system(machine)),
        *(
            [("image", f"{image.name} ({image.os}, glibc {image.glibc or 'none'})")]
            if image
            else []
        ),
        ("driver", machine.driver.version or "none"),
        *_gpu_rows(machine, matrix),
        *_python_rows(machine),
        *_nvcc_rows(machine),
        ("gcc", _compiler(build.cc)),
        ("g++", _compiler(build.cxx)),
        ("profilers", ", ".join(tools) or "none"),
        ("engine", f"{engine.name} {engine.version or '(not answering)'}" if engine else "none"),
    ]
    if links := machine.interconnect:
        details = [links.iommu or "unknown", *links.parameters, machine.host.cpu_vendor]
        rows.append(("IOMMU", ", ".join(filter(None, details))))
    return rows


def _system(machine: Machine) -> str:
    host = machine.host
    parts = [
        host.os,
        host.machine != "x86_64" and host.machine,
        host.glibc and f"glibc {host.glibc}",
        host.wsl and f"WSL {host.wsl}",
        host.container and "in a container",
    ]
    return ", ".join(str(part) for part in parts if part) or "unknown"


def _gpu_rows(machine: Machine, matrix: Matrix) -> Rows:
    known = facts.capabilities(machine, matrix)
    return [
        ("GPU", f"{count} x {gpus.label(name, known[name]) if name in known else name}")
        for name, count in Counter(gpu.name for gpu in machine.gpus).items()
    ] or [("GPU", "none")]


def _python_rows(machine: Machine) -> Rows:
    if not (python := machine.python):
        return [("Python", "none")]
    return [
        ("Python", f"{python.version} ({python.executable})"),
        ("torch", python.torch.version or "unknown" if python.torch else "none"),
    ]


def _nvcc_rows(machine: Machine) -> Rows:
    build = machine.build
    rows: Rows = []
    for toolkit in machine.toolkits:
        notes = [
            toolkit.nvcc,
            "builds use this one" if toolkit == build.toolkit else "",
            "first on PATH" if toolkit == build.path_toolkit else "",
            "not a whole toolkit" if toolkit.missing else "",
        ]
        rows.append(("nvcc", f"{toolkit.version or 'broken'} ({', '.join(filter(None, notes))})"))
    return [*(rows or [("nvcc", "none")]), ("CUDA_HOME", machine.env.get("CUDA_HOME") or "not set")]


def _compiler(compiler: Compiler | None) -> str:
    if compiler is None:
        return "none"
    family = "" if compiler.family in (None, "gcc") else f"{compiler.family} "
    return f"{family}{compiler.version or 'broken'} ({compiler.path})"
