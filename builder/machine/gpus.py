"""The GPUs, as nvidia-smi lists them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from builder.machine.access import LOCAL, TIME_LIMIT, Access
from builder.matrix.stack import Request

_WSL_NVIDIA_SMI = "/usr/lib/wsl/lib/nvidia-smi"
_FIELDS = ("name", "driver_version", "compute_cap", "index", "uuid", "pci.bus_id")
_UNKNOWN_FIELD = re.compile(r'Field "?([\w.]+)"? is not a valid')
_VERSION = re.compile(r"\d{1,6}(\.\d{1,6})+")
_BUS = re.compile(r"([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])$")


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str | None = None  # "8.6"; None where the driver is too old to say
    driver: str | None = None
    index: int = 0
    uuid: str | None = None
    bus_id: str | None = None  # "0000:41:00.0", as the kernel spells it


@dataclass(frozen=True)
class GpuQuery:
    """`program` is None without an nvidia-smi. `error` is its complaint, if it made one."""

    program: str | None
    gpus: tuple[Gpu, ...] = ()
    error: str = ""
    timed_out: bool = False


def detect_gpus(access: Access = LOCAL) -> tuple[Gpu, ...]:
    """Every NVIDIA GPU, or none if there is no working driver. Time-limited; never raises."""
    return query_gpus(access).gpus


def as_request(gpus: Sequence[Gpu]) -> Request:
    """What a stack must suit to run on these GPUs: each kind of them, and their driver."""
    # A Jetson is refused by its name, which ends so.
    names = dict.fromkeys(
        gpu.name if "(nvgpu)" in gpu.name else gpu.capability or gpu.name for gpu in gpus
    )
    return Request(gpu=tuple(names), driver=gpus[0].driver if gpus else None)


def query_gpus(access: Access = LOCAL, seconds: float = TIME_LIMIT) -> GpuQuery:
    program = access.which("nvidia-smi") or access.which(_WSL_NVIDIA_SMI)
    if not program:
        return GpuQuery(None)
    fields = list(_FIELDS)
    while True:
        query = f"--query-gpu={','.join(fields)}"
        output = access.run([program, query, "--format=csv,noheader"], seconds)
        # Drivers before 510 do not know compute_cap; the matrix then gives it from the name.
        unknown = _UNKNOWN_FIELD.search(output.stdout + output.stderr)
        if not unknown or unknown[1] not in fields[2:]:
            break
        fields.remove(unknown[1])
    return GpuQuery(
        program,
        parse_gpus(output.stdout, fields),
        error="" if output.ok else output.complaint,
        timed_out=output.timed_out,
    )


def parse_gpus(text: str, fields: Sequence[str] = _FIELDS) -> tuple[Gpu, ...]:
    """The rows that give a driver version. Warnings come on the same stream."""
    lines = (map(str.strip, line.split(",")) for line in text.splitlines())
    rows = (dict(zip(fields, cells, strict=False)) for cells in lines)
    listed = (row for row in rows if _VERSION.fullmatch(row.get("driver_version", "")))
    return tuple(_gpu(row, position) for position, row in enumerate(listed))


def _gpu(row: dict[str, str], position: int) -> Gpu:
    capability, index, uuid = (row.get(field, "") for field in ("compute_cap", "index", "uuid"))
    bus = _BUS.search(row.get("pci.bus_id", "").lower())
    return Gpu(
        name=row["name"],
        capability=capability if _VERSION.fullmatch(capability) else None,
        driver=row["driver_version"],
        index=int(index) if re.fullmatch("[0-9]{1,4}", index) else position,
        uuid=uuid if uuid.startswith("GPU-") else None,
        bus_id=bus[1] if bus else None,
    )
