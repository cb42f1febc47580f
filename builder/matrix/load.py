"""Loads matrix.yaml, with the user's own rows laid over it."""

import functools
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from builder import __version__
from builder.matrix import rows
from builder.matrix.stack import Request
from builder.matrix.table import Matrix
from builder.matrix.versions import key
from builder.util import resources, yamlfile
from builder.util.files import write_atomic

_Plain = dict[str, Any]
_SCHEMA_FILES = ("schema.py", "rows.py", "values.py", "request.py")
_TABLES = ("releases", "builds", "arm_builds")


def load_matrix(extra: Sequence[Path] = (), cache: Path | None = None) -> Matrix:
    """The matrix, with the files of ENVBUILD_MATRIX and then `extra` laid over it.

    Checking matrix.yaml takes longer than all the rest of `check`, so the result is kept in the
    folder `cache`.
    """
    named = os.environ.get("ENVBUILD_MATRIX", "").split(os.pathsep)
    paths = [*(Path(name) for name in named if name), *extra]
    shipped = resources.MATRIX.read_bytes()
    data = _checked(shipped) if cache is None else _cached(shipped, cache / "matrix.jsonl")
    if paths:
        from builder.matrix.schema import read_files

        data = read_files(paths, data)
    return _build(data)


def parse_matrix(text: str, file: str) -> Matrix:
    """The matrix that is all in one text."""
    return _build(_checked(text.encode(), file))


@functools.lru_cache(maxsize=2)
def _checked(content: bytes, file: str = str(resources.MATRIX)) -> _Plain:
    from builder.matrix.schema import merge_document

    return merge_document(yamlfile.parse(content.decode(), file), {})


def _cached(content: bytes, path: Path) -> _Plain:
    schema = b"".join(Path(__file__).with_name(name).read_bytes() for name in _SCHEMA_FILES)
    stamp = f"{__version__} {len(content)} {zlib.crc32(content)} {zlib.crc32(schema)}"
    with suppress(OSError, ValueError), path.open("rb") as stream:
        # The matrix holds hashes that downloads are trusted by, and a store can be shared.
        if os.fstat(stream.fileno()).st_uid == os.getuid() and stream.readline() == _line(stamp):
            kept: _Plain = json.load(stream)
            return kept
    data = _checked(content)
    with suppress(OSError):
        write_atomic(path, _line(stamp) + _line(data), 0o644)
    return data


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _build(data: _Plain) -> Matrix:
    """The matrix of data that `schema` has checked."""
    apex = (rows.ApexCommit(commit, **_frozen(row)) for commit, row in data["apex"].items())
    return Matrix(
        cudas=tuple(rows.CudaRelease(name, **row) for name, row in _by_version(data["cuda"])),
        torch_builds=_torch_builds(data["torch"], "builds"),
        arm_builds=_torch_builds(data["torch"], "arm_builds"),
        refused_gpus=tuple(
            rows.RefusedGpus(**_frozen(row)) for row in data.get("refused_gpus", {}).values()
        ),
        gcc_releases=_in_order(data["gcc"]["releases"]),
        pythons=_in_order(data["python"]["releases"]),
        architectures={
            name: rows.Architecture(name, **row) for name, row in _by_version(data["architectures"])
        },
        gcc_traps=tuple(rows.GccTrap(**row) for row in data["gcc_traps"].values()),
        system_traps=tuple(rows.SystemTrap(**row) for row in data.get("system_traps", {}).values()),
        gpu_traps=tuple(rows.GpuTrap(**row) for row in data.get("gpu_traps", {}).values()),
        profiler_limits=tuple(
            rows.ProfilerLimit(**row) for row in data["profiler_limits"].values()
        ),
        pin_rows=tuple(rows.Pin(**row) for row in data["pins"].values()),
        apex_commits=tuple(sorted(apex, key=lambda row: row.date)),
        publish=tuple(Request(**_frozen(row)) for row in data.get("publish", [])),
        verified=tuple(rows.Verified(**row) for row in data.get("verified", [])),
        sources=data["sources"],
        default_python=data["defaults"]["python"],
        python_before_torch=data["defaults"]["python_before_torch"],
        default_oldest_gpu=data["defaults"]["oldest_gpu"],
        sysroots=_in_order(data["defaults"]["sysroots"]),
    )


def _torch_builds(table: _Plain, kind: str) -> tuple[rows.TorchBuild, ...]:
    return tuple(build for _, row in _by_version(table) for build in _builds_of(row, kind))


def _builds_of(row: _Plain, kind: str) -> Iterator[rows.TorchBuild]:
    """Each release in each build. A release's fields beat the build's, which beat the minor's."""
    shared = {name: value for name, value in row.items() if name not in _TABLES}
    for version, release in _by_version(row["releases"]):
        for cuda, build in _by_version(row.get(kind, {})):
            if version in build.pop("releases", [version]):
                confirmed = version not in build.pop("unconfirmed", [])
                yield rows.TorchBuild(
                    version, cuda, confirmed=confirmed, **(shared | build | release)
                )


def _by_version(table: dict[str, _Plain]) -> list[tuple[str, _Plain]]:
    return [(name, _frozen(table[name])) for name in _in_order(table)]


def _in_order(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names, key=key))


def _frozen(row: _Plain) -> _Plain:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in row.items()}
