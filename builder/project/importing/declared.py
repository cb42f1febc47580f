"""Reads pyproject.toml, uv.lock, setup.py and setup.cfg as the lines of a requirements file."""

import ast
import configparser
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from builder.matrix.platform import AMD64
from builder.sources.metadata import is_call_of, parse_python
from builder.util.errors import InputError
from builder.util.toml import tomllib

Table = Mapping[str, Any]

_PYPROJECT = re.compile(r"^\[+(project|build-system|dependency-groups|tool\.)", re.M)
_LOCK = re.compile(r"^\[\[package\]\]", re.M)
_SETUP_CFG = re.compile(r"^\[(options|metadata)\]", re.M)


@dataclass
class Declared:
    lines: list[str] = field(default_factory=list)
    optional: dict[str, list[str]] = field(default_factory=dict)  # by extra or group


def read_declared(text: str, path: Path) -> Declared | None:
    """None for a file of any other kind."""
    try:
        if _PYPROJECT.search(text):
            return _pyproject(tomllib.loads(text))
        if _LOCK.search(text) and re.search(r"^source = \{", text, re.M):
            return _uv_lock(tomllib.loads(text))
        if _SETUP_CFG.search(text):
            return _setup_cfg(text)
    except (tomllib.TOMLDecodeError, configparser.Error, RecursionError) as error:
        raise InputError(f"{path} cannot be read: {error}", "Correct that line.") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} has a value of the wrong kind among its dependencies.",
            "Check it with the tool that it is for, or give --from a requirements file.",
        ) from error
    return _setup_py(text, path) if "setup(" in text else None


def _python(specifier: str) -> list[str]:
    return [f"python{specifier}"] if specifier.strip() else []


def _pyproject(document: Table) -> Declared:
    project, tools = document.get("project", {}), document.get("tool", {})
    uv, poetry = tools.get("uv", {}), tools.get("poetry", {})
    groups = {name: _group(name, document) for name in document.get("dependency-groups", {})}
    by_default = uv.get("default-groups", ["dev"])
    lines = [*_texts(project.get("dependencies", [])), *_texts(uv.get("dev-dependencies", []))]
    for name in [name for name in groups if by_default == "all" or name in by_default]:
        lines += groups.pop(name)
    extras = {name: _texts(each) for name, each in project.get("optional-dependencies", {}).items()}
    found = Declared(
        [*_python(project.get("requires-python", "")), *_with_uv_sources(lines, uv)],
        {name: list(_with_uv_sources(each, uv)) for name, each in (groups | extras).items()},
    )
    found.lines += [
        f"--extra-index-url {index['url']}"
        for index in (*uv.get("index", []), *poetry.get("source", []))
        if "url" in index and not index["url"].rstrip("/").endswith("/cpu")
    ]
    dynamic = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
    found.lines += [f"-r {name}" for name in ([dynamic] if isinstance(dynamic, str) else dynamic)]
    for name, group in {"main": poetry, **poetry.get("group", {})}.items():
        for package, spec in group.get("dependencies", {}).items():
            for each in spec if isinstance(spec, list) else [spec]:
                table = {"version": each} if isinstance(each, str) else each
                is_optional = group.get("optional") or table.get("optional")
                into = found.optional.setdefault(name, []) if is_optional else found.lines
                into.append(_poetry_line(package, table))
    return found


def _texts(values: Any) -> list[str]:
    if not isinstance(values, list):
        raise TypeError
    return [each.strip() for each in values]


def _group(name: str, document: Table) -> list[str]:
    """PEP 735. A group that includes itself ends in a RecursionError."""
    entries = document["dependency-groups"][name]
    parts = ([e] if isinstance(e, str) else _group(e["include-group"], document) for e in entries)
    return [line for part in parts for line in part]


def _with_uv_sources(lines: list[str], uv: Table) -> Iterator[str]:
    sources = {canonicalize_name(name): each for name, each in uv.get("sources", {}).items()}
    for line in lines:
        name = re.split(r"[^\w.-]", line)[0]
        listed = sources.get(canonicalize_name(name), [])
        fitting = (e for e in ([listed] if isinstance(listed, dict) else listed) if _holds(e))
        yield _located(name, next(fitting, {})) or line


def _holds(entry: Table) -> bool:
    """Whether its marker is true on the target, with some Python."""
    pythons = [f"3.{minor}" for minor in range(6, 20)]
    versions = ({"python_version": each, "python_full_version": f"{each}.0"} for each in pythons)
    marker = Marker(entry["marker"]) if "marker" in entry else None
    return not marker or any(marker.evaluate(AMD64.markers | each) for each in versions)


def _located(name: str, source: Table) -> str:
    """The line of a package that comes from no index, or ""."""
    if "git" in source:
        ref = next((f"@{source[key]}" for key in ("rev", "tag", "branch") if key in source), "")
        inside = f"#subdirectory={source['subdirectory']}" if source.get("subdirectory") else ""
        return f"{name} @ git+{source['git'].removeprefix('git+')}{ref}{inside}"
    if "path" in source:
        is_editable = source.get("editable") or source.get("develop")
        return f"{'-e ' if is_editable else ''}{os.path.join('.', source['path'])}"  # noqa: PTH118
    return f"{name} @ {source['url']}" if "url" in source else ""


def _poetry_line(name: str, table: Table) -> str:
    markers = [table["markers"]] if "markers" in table else []
    markers += [f"sys_platform == '{table['platform']}'"] if "platform" in table else []
    for clause in filter(None, _from_poetry(table.get("python", "")).split(",")):
        markers.append(re.sub(r"(\W+)(.*)", r"python_version \1 '\2'", clause))
    extras = f"[{','.join(table['extras'])}]" if table.get("extras") else ""
    line = _located(name, table) or name + extras + _from_poetry(table.get("version", ""))
    return line + (f" ; ({') and ('.join(markers)})" if markers and "path" not in table else "")


def _from_poetry(versions: str) -> str:
    """Of alternatives, the last. ^ keeps the first number that is not 0, and ~ the first two."""
    clauses = []
    for sign, version in re.findall(r"([\^~<>=!]*) *(\d[\w.*+]*)", versions.rpartition("||")[2]):
        numbers = [int(each) for each in re.findall(r"\d+", version)[:3]]
        if sign in ("^", "~"):
            first = next((n for n, number in enumerate(numbers) if number), len(numbers) - 1)
            kept = first if sign == "^" else min(1, len(numbers) - 1)
            top = ".".join(map(str, [*numbers[:kept], numbers[kept] + 1]))
            clauses += [f">={version}", f"<{top}"]
        else:
            clauses.append(f"{sign if sign not in ('', '=') else '=='}{version}")
    return ",".join(clauses)


def _uv_lock(document: Table) -> Declared:
    """What `uv sync` would install on the target."""
    packages = document["package"]
    own = [p for p in packages if "." in (p["source"].get("editable"), p["source"].get("virtual"))]
    edges = [e for p in own for e in p.get("dev-dependencies", {}).get("dev", [])]
    edges += [{"name": each["name"]} for each in own or packages]
    found, seen = Declared(_python(document.get("requires-python", ""))), set()
    by_name: dict[str, list[Table]] = {}
    for package in packages:
        by_name.setdefault(package["name"], []).append(package)
    for edge in edges:  # it grows
        if repr(edge) in seen or not _holds(edge):
            continue
        seen.add(repr(edge))
        for package in by_name[edge["name"]]:
            if edge.get("version", package.get("version")) == package.get("version"):
                extras = (
                    package.get("optional-dependencies", {}).get(e, [])
                    for e in edge.get("extra", [])
                )
                edges += [*package.get("dependencies", []), *(e for each in extras for e in each)]
                line = (
                    "" if package in own else _locked_line(package, len(by_name[edge["name"]]) > 1)
                )
                found.lines += [line] if line and line not in found.lines else []
    return found


def _locked_line(package: Table, is_one_of_several: bool) -> str:
    name, source = package["name"], package["source"]
    if "git" in source:
        url, _, commit = source["git"].partition("#")
        inside = re.search(r"[?&]subdirectory=([^&]+)", url)
        located = {
            "git": url.partition("?")[0],
            "rev": commit,
            "subdirectory": inside and inside[1],
        }
        return _located(name, located)
    if folder := source.get("editable") or source.get("directory") or source.get("path"):
        return _located(name, {"path": folder, "editable": "editable" in source})
    markers = package.get("resolution-markers", []) if is_one_of_several else []
    where = f" ; ({') or ('.join(markers)})" if markers else ""
    line = _located(name, source) or f"{name}=={package.get('version')}{where}"
    return "" if "virtual" in source else line


def _setup_cfg(text: str) -> Declared:
    config = configparser.ConfigParser(interpolation=None, strict=False)
    config.read_string(text)
    required = config.get("options", "install_requires", fallback="").replace("file:", "-r ")
    lines = [line.partition(" #")[0].strip() for line in required.splitlines()]
    return Declared(
        [*_python(config.get("options", "python_requires", fallback="")), *filter(None, lines)]
    )


def _setup_py(text: str, path: Path) -> Declared | None:
    setup = parse_python(text)
    if not any(is_call_of("setup", node) for node in ast.walk(setup)):
        return None
    python = _python("".join(_literal_parts(setup, "python_requires")))
    required = [
        line.strip() for t in _literal_parts(setup, "install_requires") for line in t.splitlines()
    ]
    if not required and "install_requires" in text:
        # It reads them from a file, which it names.
        names = re.findall(r"""["']([\w./-]*requirements[\w./-]*\.txt)["']""", text)
        required = [f"-r {name}" for name in names[:1] if (path.parent / name).is_file()]
    return Declared([*python, *filter(None, required)])


def _literal_parts(setup: ast.Module, name: str) -> list[str]:
    """The literal texts in what setup() is given as `name`, directly or through variables."""
    assigned = {
        ast.unparse(node.targets[0]): node.value
        for node in setup.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }

    def texts(node: ast.expr) -> list[str]:
        if isinstance(node, ast.Name) and node.id in assigned:
            return texts(assigned.pop(node.id))
        if isinstance(node, ast.List | ast.Tuple):
            return [text for each in node.elts for text in texts(each)]
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            sides = (node.left, node.right)  # of lists, since half a text means nothing
            are_lists = any(isinstance(each, ast.List | ast.Tuple) for each in sides)
            return texts(node.left) + texts(node.right) if are_lists else []
        return [node.value] if isinstance(node, ast.Constant) and type(node.value) is str else []

    calls = (call for call in ast.walk(setup) if is_call_of("setup", call))
    given = (
        each.value for call in calls for each in getattr(call, "keywords", ()) if each.arg == name
    )
    return next(map(texts, given), [])
