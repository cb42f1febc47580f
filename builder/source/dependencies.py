"""The wheels that a Python lacks for a build, or for what was built. Its torch never changes."""

import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from itertools import filterfalse
from pathlib import Path

from packaging.markers import default_environment
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from builder.errors import EnvbuildError
from builder.lock.distributions import distribution
from builder.lock.uv import EVERY_PACKAGE, NoSolutionError, Solver
from builder.machine.python import Python
from builder.matrix import versions
from builder.matrix.table import Matrix
from builder.source.needs import name_of
from builder.source.packages import TORCH
from builder.source.workbench import Workbench
from builder.store.artifact import Artifact

_COMES_WITH_TORCH = re.compile(r"torch|(pytorch-)?triton|nvidia-.*|cuda-.*")
_BUILD_PINS = ("setuptools", "numpy")
_SETUPTOOLS_WITH_WHEEL = "70.1"


@dataclass(frozen=True)
class Dependencies:
    python: Python
    glibc: str
    bench: Workbench
    torch: str | None  # the release whose pins hold

    def unmet(self, requirements: Iterable[str]) -> list[str]:
        here = {
            **{key: str(value) for key, value in default_environment().items()},
            **{"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"},
            **{"python_version": self.python.minor, "python_full_version": self.python.version},
            "extra": "",
        }
        found = []
        for requirement in map(Requirement, requirements):
            installed = self.python.distributions.get(canonicalize_name(requirement.name))
            applies = requirement.marker is None or requirement.marker.evaluate(here)
            if applies and not (installed and requirement.specifier.contains(installed, True)):
                requirement.marker = None
                found.append(str(requirement))
        return found

    def for_build(self, requirements: Sequence[str], imports_wheel: bool = True) -> list[Path]:
        """What to put in front of the environment's own packages while building."""
        names, pins = set(map(name_of, requirements)), build_pins(self.bench.matrix, self.torch)
        wanted = [*requirements, *(pin for pin in pins if name_of(pin) in names)]
        lacking = set(map(name_of, self.unmet(wanted)))
        setuptools = self.python.distributions.get("setuptools", "0")
        if not imports_wheel and lacking == {"wheel"}:
            lacking = lacking if versions.older(setuptools, _SETUPTOOLS_WITH_WHEEL) else set()
        return self._wheels([line for line in wanted if name_of(line) in lacking])

    def for_import(self, wheel: Path) -> list[Path]:
        declared = requirements_of(wheel)
        for line in filterfalse(_is_valid, declared):
            self.bench.reporter.warn(
                f"{wheel.name} needs {line!r}, which is no valid requirement. Install it yourself."
            )
        lacking = self.unmet(filter(_is_valid, declared))
        for line in lacking:
            if name_of(line) == TORCH and self.python.torch:
                raise EnvbuildError(
                    f"{wheel.name} needs {line}, and this is torch {self.python.torch.version}.",
                    "Build a release of it that suits this torch, as in NAME==VERSION.",
                )
        return self._wheels(lacking)

    def _wheels(self, requirements: Sequence[str]) -> list[Path]:
        if not requirements:
            return []
        installed, store = self.python.distributions, self.bench.store
        own = [f"{TORCH}=={self.torch}"] if self.torch and self.python.torch else []
        constraints = [*build_pins(self.bench.matrix, self.torch), *own]
        solver = Solver(store, self.python.version, self.glibc, constraints=constraints)
        # A distribution's own packages have versions such as 0.23ubuntu1, which uv refuses.
        preferred = list(filter(_is_valid, map("==".join, installed.items())))
        try:
            pins = solver.solve(requirements, preferred, EVERY_PACKAGE)
        except NoSolutionError as error:
            raise EnvbuildError(
                error.message, "Install what it names with pip, and run this command again."
            ) from error
        asked = set(map(name_of, requirements))
        lines = [
            pin.line
            for name, pin in pins.items()
            if not _is_installed(pin.line, installed)
            if name in asked or not (own and _belongs_to_torch(name, pin.needed_by))
        ]
        found = [distribution(each, solver) for each in solver.files(lines)] if lines else []
        files = [each for each in found if isinstance(each, Artifact)]
        store.fetch(files, self.bench.reporter)
        return [store.path(file) for file in files]


def build_pins(matrix: Matrix, torch: str | None) -> list[str]:
    """The limits that this torch puts on the packages that a build imports."""
    held = (pin.requirement for pin in matrix.pins_for(torch) if pin.torch)
    return [line for line in held if name_of(line) in _BUILD_PINS]


def requirements_of(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        name = next(n for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n))
        headers = BytesHeaderParser().parsebytes(archive.read(name))
    return [str(line) for line in headers.get_all("Requires-Dist", [])]


def _is_valid(line: str) -> bool:
    try:
        Requirement(line)
    except InvalidRequirement:
        return False
    return True


def _is_installed(pin: str, installed: Mapping[str, str]) -> bool:
    version = installed.get(name_of(pin))
    return version is not None and Requirement(pin).specifier.contains(version, True)


def _belongs_to_torch(name: str, needed_by: frozenset[str]) -> bool:
    """The index's torch may be another build than the user's, with other CUDA libraries."""
    return name == TORCH or all(map(_COMES_WITH_TORCH.fullmatch, (name, *needed_by)))
