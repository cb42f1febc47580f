"""What a matrix file may hold. Checks YAML nodes, and turns them into plain data."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, get_args

from builder.matrix import request, rows, values, versions
from builder.matrix.values import Reader
from builder.util import yamlfile
from builder.util.resources import MATRIX
from builder.util.yamlfile import Node

FORMAT = 1


@dataclass(frozen=True)
class _Row:
    """Named fields. A later file may leave out the required ones that an earlier file gave."""

    fields: "Mapping[str, Reader | _Row | _Table]"
    required: Sequence[str] = ()
    check: Callable[[str, dict[str, Any]], str | None] = field(default=lambda name, row: None)


@dataclass(frozen=True)
class _Table:
    key: Reader
    row: "Reader | _Row"


def _row_of(kind: type) -> _Row:
    """The fields of a class in rows.py that have a reader. The others are the row's name."""
    readers, required = {}, []
    for each in fields(kind):
        # `Version | None` holds its annotation one level down.
        annotated = [
            part for part in (each.type, *get_args(each.type)) if hasattr(part, "__metadata__")
        ]
        if annotated:
            readers[each.name] = annotated[0].__metadata__[0]
            required += [each.name] if each.default is MISSING else []
    return _Row(readers, required)


def _check_cuda(minor: str, row: dict[str, Any]) -> str | None:
    if versions.minor(row["version"]) != minor:
        return f"version {row['version']} is not a patch of {minor}."
    if versions.older(row["gcc_max"], row.get("gcc_min", "0")):
        return "gcc_min is above gcc_max."
    needs = {"archive": ["manifest"], "runfile": ["runfile", "runfile_sha256"]}
    if "arm_origin" in row and "manifest" not in row:
        return "arm_origin needs manifest."
    if missing := [name for name in needs.get(row["origin"], []) if name not in row]:
        return f"origin {row['origin']} needs {' and '.join(missing)}."
    return None


def _check_torch(minor: str, row: dict[str, Any]) -> str | None:
    for release in row["releases"]:
        if versions.minor(release) != minor:
            return f"release {release} is not a patch of {minor}."
    for builds in (row["builds"], row.get("arm_builds", {})):
        if sum(build.get("on_pypi", False) for build in builds.values()) > 1:
            return "only one build can be on PyPI."
    return None


_WHEEL: dict[str, Reader] = {
    "pythons": values.words(values.MINOR),
    "pythons_without_torchvision": values.words(values.MINOR),
    "cxx11_abi": Node.switch,
    "glibc_min": values.MINOR,
    "cudnn": values.VERSION,
    "nccl": values.VERSION,
    "recalled": values.words(values.TEXT),
}
_RELEASE = _Row(
    {
        **_WHEEL,
        **dict.fromkeys(["torchvision", "torchaudio"], values.VERSION),
        "commit": values.COMMIT,
        "released": values.DATE,
    }
)
_BUILD = _Row(
    {
        **_WHEEL,
        "architectures": values.words(values.KERNELS),
        "on_pypi": Node.switch,
        "pypi_torchaudio": values.VERSION,
        "releases": values.words(values.PATCH),
        "unconfirmed": values.words(values.PATCH),
    },
    ["architectures"],
)
_TORCH = _Row(
    {
        **_WHEEL,
        **dict.fromkeys(["python_default", "cxx_std", "gcc_min", "gcc_min_source"], values.VERSION),
        "cmake": values.RANGE,
        "releases": _Table(values.PATCH, _RELEASE),
        "builds": _Table(values.MINOR, _BUILD),
        "arm_builds": _Table(values.MINOR, _BUILD),
        "source": values.TEXT,
    },
    ["pythons", "cxx_std", "gcc_min", "releases", "builds", "source"],
    _check_torch,
)


def _requests(node: Node) -> list[dict[str, Any]]:
    return [vars(request.from_nodes(item.mapping(request.REQUEST_KEYS))) for item in node.items()]


_DOCUMENT = _Row(
    {
        "format": values.VERSION,
        "sources": _Table(values.TEXT, values.TEXT),
        "defaults": _Row(
            {
                "python": values.MINOR,
                "python_before_torch": values.MINOR,
                "oldest_gpu": values.MINOR,
                "sysroots": values.words(values.MINOR),
            }
        ),
        "python": _Row({"releases": values.words(values.MINOR), "source": values.TEXT}),
        "gcc": _Row({"releases": values.words(values.PATCH), "source": values.TEXT}),
        "cuda": _Table(values.MINOR, replace(_row_of(rows.CudaRelease), check=_check_cuda)),
        "torch": _Table(values.MINOR, _TORCH),
        "architectures": _Table(values.MINOR, _row_of(rows.Architecture)),
        "refused_gpus": _Table(values.TEXT, _row_of(rows.RefusedGpus)),
        "gcc_traps": _Table(values.TEXT, _row_of(rows.GccTrap)),
        "system_traps": _Table(values.TEXT, _row_of(rows.SystemTrap)),
        "gpu_traps": _Table(values.TEXT, _row_of(rows.GpuTrap)),
        "profiler_limits": _Table(values.TEXT, _row_of(rows.ProfilerLimit)),
        "pins": _Table(values.TEXT, _row_of(rows.Pin)),
        "apex": _Table(values.COMMIT, _row_of(rows.ApexCommit)),
        "publish": _requests,
        "verified": lambda node: [
            _merge(_row_of(rows.Verified), item, None) for item in node.items()
        ],
    }
)
# A user who adds a GPU, a GCC or a Python means "this one too".
_ADDITIVE = re.compile(r"(python|gcc)\.releases|architectures\.[\d.]+\.(gpus|arm_only)")


def read_files(paths: Sequence[Path], data: dict[str, Any]) -> dict[str, Any]:
    for path in paths:
        data = merge_document(yamlfile.load(path), data)
    return data


def merge_document(root: Node, earlier: dict[str, Any]) -> dict[str, Any]:
    """The checked content of a file, laid over a copy of `earlier` field by field."""
    stated = root.mapping().get("format")
    if stated and versions.key(values.VERSION(stated)) > (FORMAT,):
        raise stated.error(f"this envbuild reads format {FORMAT}.", "Upgrade envbuild.")
    return _merge_row(_DOCUMENT, root, earlier, "")


def _merge(shape: Reader | _Row | _Table, node: Node, earlier: Any, name: str = "") -> Any:
    if isinstance(shape, _Table):
        table = dict(earlier or {})
        # A row with no fields, such as `2.17.0:`, still counts, and mapping() would drop it.
        children = node.value if isinstance(node.value, dict) else node.mapping()
        for text, child in children.items():
            key = shape.key(Node(text, child.file, child.line, child.path))
            table[key] = _merge(shape.row, child, table.get(key), key)
        return table
    if isinstance(shape, _Row):
        return _merge_row(shape, node, earlier, name)
    if earlier and _ADDITIVE.fullmatch(node.path):
        return list(dict.fromkeys(earlier + shape(node)))
    return shape(node)


def _merge_row(shape: _Row, node: Node, earlier: Any, name: str) -> dict[str, Any]:
    row = dict(earlier or {})
    for key, child in node.mapping(shape.fields).items():
        row[key] = _merge(shape.fields[key], child, row.get(key))
    if missing := [key for key in shape.required if not row.get(key)]:
        raise node.error(
            f"this row lacks {', '.join(missing)}.",
            f"Copy a whole row of that kind from {MATRIX}",
        )
    if fault := shape.check(name, row):
        raise node.error(fault, "Correct the row.")
    return row
