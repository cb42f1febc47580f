"""The Python packages that a source needs to be built, and to be imported, without running it."""

import ast
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.parser import BytesHeaderParser, HeaderParser
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from builder.matrix.platform import AMD64, Platform
from builder.sources.packages import TORCH, package, section
from builder.util.toml import tomllib

# The toolchain has these, and the build must use the environment's own torch.
_NEVER_FOR_BUILDS = {TORCH, "ninja", "pip", "pytest-runner"}


@dataclass(frozen=True)
class DeclaredNeeds:
    build: tuple[str, ...]
    runtime: tuple[str, ...]
    torch: tuple[str, ...] = ()
    python: str = ""  # a specifier


def needs(name: str, tree: Path | None) -> DeclaredNeeds:
    """`tree` is the folder with setup.py. Neither `build` nor `runtime` names torch."""
    known = package(name)
    build, runtime, torch, python = list(known.build), [], [], ""
    if tree is not None:
        pyproject, setup = _pyproject(tree), _setup(tree)
        build += _strings(_table(pyproject, "build-system").get("requires"))
        build += _keyword(setup, "setup_requires")
        imports = section("imports")
        build += [imports[module].text() for module in _imported(setup) if module in imports]
        runtime = (
            _recorded_requirements(tree)
            or _strings(_table(pyproject, "project").get("dependencies"))
            or _keyword(setup, "install_requires")
        )
        torch = [line for line in _parsed(runtime) if _limits_torch(line, tree)]
        python = _requires_python(tree, pyproject, setup)
    for_build = [
        _loosened(each) for each in _parsed(build) if name_of(each) not in _NEVER_FOR_BUILDS
    ]
    for_import = [str(each) for each in _parsed(runtime or known.runtime) if name_of(each) != TORCH]
    return DeclaredNeeds(
        tuple(dict.fromkeys(for_build)),
        tuple(dict.fromkeys(for_import)),
        tuple(map(str, torch)),
        python,
    )


def requirements_of(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        name = next(n for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n))
        headers = BytesHeaderParser().parsebytes(archive.read(name))
    return [str(line) for line in headers.get_all("Requires-Dist", [])]


def needs_of_wheel(wheel: Path, python: str, platform: Platform) -> tuple[str, ...]:
    """What it needs to be imported with this Python, less torch."""
    declared = _parsed(requirements_of(wheel))
    return tuple(
        str(each) for each in declared if applies(each, python, platform) and name_of(each) != TORCH
    )


def applies(requirement: Requirement, python: str, platform: Platform = AMD64) -> bool:
    """Whether its marker holds on the target, which has this whole version of Python."""
    version = {"python_version": python.rpartition(".")[0], "python_full_version": python}
    return requirement.marker is None or requirement.marker.evaluate(platform.markers | version)


def takes_python(specifier: str, python: str) -> bool:
    try:
        return SpecifierSet(specifier).contains(python, prereleases=True)
    except InvalidSpecifier:
        return True


def project_name(tree: Path) -> str | None:
    """The name that the source gives itself, if it can be read without running anything."""
    names = [
        metadata(tree / "PKG-INFO", "Name"),
        _strings([_table(_pyproject(tree), "project").get("name")]),
        _keyword(_setup(tree), "name"),
    ]
    name = next((each[0] for each in names if each), "")
    return canonicalize_name(name) if re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", name, re.A) else None


def name_of(requirement: Requirement | str) -> str:
    return canonicalize_name(Requirement(str(requirement)).name)


def _parsed(lines: Iterable[str]) -> Iterator[Requirement]:
    for line in lines:
        with suppress(InvalidRequirement):
            requirement = Requirement(line)
            if "extra" not in str(requirement.marker):
                yield requirement


def _limits_torch(requirement: Requirement, tree: Path) -> bool:
    """Some setup.py files pin whichever torch they run with, so the sdist names its maker's."""
    if name_of(requirement) != TORCH:
        return False
    pinned = [each.version for each in requirement.specifier if each.operator == "=="]
    names = ("setup.py", "setup.cfg", "pyproject.toml", "requirements*.txt")
    written = [path.read_text("utf-8", "replace") for name in names for path in tree.glob(name)]
    return all(any(version in text for text in written) for version in pinned)


def _requires_python(tree: Path, pyproject: dict[str, Any], setup: ast.Module) -> str:
    config = tree / "setup.cfg"
    text = config.read_text("utf-8", "replace") if config.is_file() else ""
    stated = [
        *_strings([_table(pyproject, "project").get("requires-python")]),
        *_keyword(setup, "python_requires"),
        *re.findall(r"^python_requires\s*=(.*)", text, re.M),
        *metadata(tree / "PKG-INFO", "Requires-Python"),
    ]
    return stated[0].strip() if stated else ""


def _loosened(requirement: Requirement) -> str:
    """The module must suit the NumPy that is installed, not one that a wheel for all would use."""
    if name_of(requirement) in ("numpy", "oldest-supported-numpy"):
        requirement.name, requirement.specifier = "numpy", SpecifierSet()
    return str(requirement)


def _pyproject(tree: Path) -> dict[str, Any]:
    with suppress(OSError, tomllib.TOMLDecodeError, RecursionError):
        return tomllib.loads((tree / "pyproject.toml").read_text("utf-8-sig", "replace"))
    return {}


def _table(document: dict[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := document.get(key), dict) else {}


def _strings(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def _setup(tree: Path) -> ast.Module:
    with suppress(OSError):
        return parse_python((tree / "setup.py").read_bytes())
    return parse_python("")


def parse_python(code: str | bytes) -> ast.Module:
    """Empty if it is not Python."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(code)
    return ast.Module([], [])


def _imported(setup: ast.Module) -> Iterator[str]:
    for node in setup.body:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield (node.module or "").partition(".")[0]


def _keyword(setup: ast.Module, name: str) -> list[str]:
    """The text or texts that setup() is given as `name`, directly or through one variable."""
    assigned = {
        ast.unparse(node.targets[0]): node.value
        for node in setup.body
        if isinstance(node, ast.Assign)
    }
    for call in ast.walk(setup):
        if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == "setup":
            for value in (each.value for each in call.keywords if each.arg == name):
                with suppress(ValueError, TypeError):
                    literal = ast.literal_eval(assigned.get(ast.unparse(value), value))
                    return _strings(
                        list(literal) if isinstance(literal, list | tuple) else [literal]
                    )
    return []


def is_call_of(pattern: str, node: ast.AST) -> bool:
    function = node.func if isinstance(node, ast.Call) else None
    name = getattr(function, "id", None) or getattr(function, "attr", "")
    return bool(re.fullmatch(pattern, name))


def metadata(path: Path, key: str) -> list[str]:
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    return [str(value) for value in HeaderParser().parsestr(text).get_all(key, [])]


def _recorded_requirements(tree: Path) -> list[str]:
    """What an sdist says of itself. Older ones say it only in their egg-info."""
    if listed := metadata(tree / "PKG-INFO", "Requires-Dist"):
        return listed
    for path in (*tree.glob("*.egg-info/requires.txt"), *tree.glob("*/*.egg-info/requires.txt")):
        return re.split(r"^\[", path.read_text("utf-8", "replace"), flags=re.M)[0].splitlines()
    return []
