"""From a solved Python package to the one file, or commit, that the lock names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging import tags
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from builder.lock.model import Source
from builder.lock.trees import source_tree
from builder.lock.uv import Solver, setuptools_with_pkg_resources
from builder.matrix.platform import Platform
from builder.project.requirements import portable
from builder.sources.packages import section
from builder.store.archives import extract
from builder.store.artifact import Artifact
from builder.store.store import Store
from builder.store.transport import local_path
from builder.util.errors import EnvbuildError
from builder.util.progress import Reporter
from builder.util.secrets import conceal, without_login
from builder.util.toml import tomllib

_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def distribution(
    package: Mapping[str, Any], solver: Solver, torch_variant: str | None = None
) -> Artifact | Source:
    """A wheel, or else what to build. `package` is an entry of a pylock.toml."""
    name = package["name"]
    if vcs := package.get("vcs"):
        url = vcs["url"] if vcs["url"].startswith("ssh:") else without_login(vcs["url"])
        folder = vcs.get("subdirectory")
        return Source(name, "package", git=url, commit=vcs["commit-id"], subdirectory=folder)
    entry = package.get("archive") or _best_wheel(package, solver) or package.get("sdist")
    if entry is None:
        raise EnvbuildError(
            f"{name} has no file for Python {solver.python} on Linux with glibc {solver.glibc}.",
            "Choose another --python. A local folder goes under 'extensions' in envbuild.yaml.",
        )
    filename = _filename(entry)
    if torch_variant:
        origin, place = "pytorch", f"{torch_variant}/{filename}"
    elif "archive" in package or _only_in_own_index(filename, solver):
        origin, place = "url", _locked_url(entry, solver)
    else:
        origin, place = "pypi", filename
    if sha256 := entry.get("hashes", {}).get("sha256"):
        size = entry.get("size") or solver.store.size_of(origin, place)
        file = Artifact(origin, place, size, sha256)
    else:
        file = solver.store.add(origin, place)
    if filename.endswith(".whl"):
        return file
    return Source(name, "package", file=file, subdirectory=entry.get("subdirectory"))


def files_of(found: Iterable[Artifact | Source]) -> tuple[Artifact, ...]:
    return tuple(filter(None, (each.file if isinstance(each, Source) else each for each in found)))


def fetch_wheels(requirements: Sequence[str], solver: Solver, reporter: Reporter) -> list[Path]:
    """Exactly these packages, without what they require, as files in the store."""
    files = files_of([distribution(each, solver) for each in solver.files(requirements)])
    solver.store.fetch(files, reporter)
    return list(map(solver.store.path, files))


def python_abi(python: str) -> str:
    major, minor = python.split(".")[:2]
    return f"cp{major}{minor}" + ("m" if int(minor) < 8 else "")


def release_of(filename: str) -> tuple[str, str]:
    """The name and the version of a wheel or an sdist."""
    if filename.endswith(".whl"):
        name, version, _, _ = parse_wheel_filename(filename)
        return name, str(version)
    project, _, rest = filename.rpartition("-")
    return canonicalize_name(project), re.sub(r"\.(tar\.\w+|tgz|zip)$", "", rest)


def wheel_pin(wheel: Artifact) -> tuple[str, str]:
    return release_of(wheel.filename)


def build_requirements(source: Source, store: Store) -> list[str]:
    try:
        pyproject = tomllib.loads(_read(source, "pyproject.toml", store))
        requires = pyproject.get("build-system", {})["requires"]
        unlisted = section("asked_while_building").get(source.name)
        return [
            str(Requirement(line)) for line in (*requires, *(unlisted.texts() if unlisted else ()))
        ]
    except (KeyError, tomllib.TOMLDecodeError, InvalidRequirement):
        return []


def build_needs(source: Source, store: Store) -> list[str]:
    """The names of what a package's build asks for, as it is built offline in the toolchain."""
    needs = map(Requirement, build_requirements(source, store))
    is_old = re.search(r"(?m)^\s*(import|from) pkg_resources", _read(source, "setup.py", store))
    setuptools = [setuptools_with_pkg_resources()] if is_old else []
    # Its pins suit a build environment of its own, and would fight the toolchain's.
    return setuptools + [
        f"{need.name}; {need.marker}" if need.marker else need.name
        for need in needs
        if canonicalize_name(need.name) != "oldest-supported-numpy"
    ]


def _read(source: Source, file: str, store: Store) -> str:
    name = str(PurePosixPath(source.subdirectory or "", file))
    with store.scratch() as scratch:
        if source.file:
            store.fetch([source.file])
            root = Path(scratch, "source")
            only = re.compile(f"[^/]+/{re.escape(name)}")
            extract(store.path(source.file), root, strip_top=True, only=only)
        else:
            root = source_tree(source, store)
        return (root / name).read_text("utf-8", "replace") if (root / name).is_file() else ""


def _only_in_own_index(filename: str, solver: Solver) -> bool:
    """Whether it came from an index that a requirements file names, which others may not have."""
    return bool(solver.indexes or solver.find_links) and not solver.store.size_of("pypi", filename)


def _locked_url(entry: Mapping[str, Any], solver: Solver) -> str:
    """Without its secrets, or this clone's place."""
    if path := local_path(entry["url"]) if "url" in entry else Path(entry["path"]):
        return portable(path.as_uri(), solver.relative)
    return conceal(without_login(entry["url"]))


def _filename(entry: Mapping[str, Any]) -> str:
    path = unquote(urlsplit(entry["url"]).path) if "url" in entry else entry["path"]
    return str(entry.get("name") or path.rpartition("/")[2])


def _best_wheel(package: Mapping[str, Any], solver: Solver) -> Mapping[str, Any] | None:
    ranks = tag_ranks(solver.python, solver.glibc, solver.platform)
    fitting = [
        (ranks[tag], _filename(wheel), wheel)
        for wheel in package.get("wheels", ())
        for tag in parse_wheel_filename(_filename(wheel))[3]
        if tag in ranks
    ]
    return min(fitting, key=lambda choice: choice[:2])[2] if fitting else None


@cache
def tag_ranks(python: str, glibc: str, platform: Platform) -> dict[tags.Tag, int]:
    """pip's order of preference on the target."""
    major, minor = map(int, python.split(".")[:2])
    platforms = [
        f"{name}_{platform.machine}"
        for release in range(int(glibc.split(".")[1]), 4, -1)
        for name in (f"manylinux_2_{release}", _OLD_MANYLINUX.get(release))
        if name
    ] + [f"linux_{platform.machine}"]
    interpreter = f"cp{major}{minor}"
    ordered = [
        *tags.cpython_tags((major, minor), [python_abi(python)], platforms),
        *tags.compatible_tags((major, minor), interpreter, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(ordered))}
