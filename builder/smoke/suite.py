"""Runs the smoke checks in a place, and gives each failure `explain`'s cause."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from builder.diagnose.explain import explain_text
from builder.machine.python import find_python
from builder.matrix.table import Matrix
from builder.payload.smoke import catalog, formats
from builder.payload.smoke.bench import DEFAULT_TIMEOUT
from builder.payload.smoke.checks.cluster import own_folder
from builder.payload.smoke.outcome import FAILED, Result
from builder.places.inventory import Inventory, take_inventory
from builder.places.permissions import granted
from builder.places.place import Place, RunOptions, with_variables
from builder.targets.recipes import UNPACK_AND_RUN, packed_payload
from builder.targets.supply import find_or_supply
from builder.util.errors import EnvbuildError, InputError
from builder.util.process import stream
from builder.util.resources import PAYLOAD
from builder.util.secrets import redact

# The tool that each check is about, and whether it takes a GPU.
_TOOL_OF = {
    "nsys-nvtx": ("nsys", False),
    "nsys-kernel": ("nsys", True),
    "ncu-counters": ("ncu", True),
    "py-spy": ("py-spy", False),
    "sanitizer": ("compute-sanitizer", True),
    "cuda-gdb-host": ("cuda-gdb", False),
    "cuda-gdb-kernel": ("cuda-gdb", True),
}
_PROGRESS = re.compile(r"\[\d+/\d+\] ")


@dataclass(frozen=True)
class SmokeOptions:
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    require_gpu: bool = False
    timeout: float = DEFAULT_TIMEOUT
    out: Path | None = None

    def checks(self) -> list[catalog.Check]:
        """Also refuses bad options, before any place is opened."""
        if not 0 < self.timeout < float("inf"):
            raise InputError("--timeout must be above 0.", "Give it a number of seconds.")
        out = self.out and own_folder(self.out)
        if out and out.exists() and (out.is_file() or any(out.iterdir())):
            raise InputError(f"{out} is not an empty folder.", "Give --out a new folder.")
        try:
            return catalog.select(self.only, self.skip)
        except ValueError as error:
            raise InputError(str(error), "`envbuild smoke --list` names them all.") from error


@dataclass(frozen=True)
class SmokeReport:
    results: tuple[Result, ...]

    @property
    def failed(self) -> tuple[Result, ...]:
        return tuple(result for result in self.results if result.status == FAILED)

    @property
    def ok(self) -> bool:
        return not self.failed

    def as_json(self) -> dict[str, object]:
        return formats.as_json(self.results)


def run_smoke(place: Place, options: SmokeOptions) -> SmokeReport:
    names = [check.name for check in options.checks()]
    needs = RunOptions(gpus=True)
    inventory = take_inventory(place, needs)
    arguments = ["--json", f"--only={','.join(names)}", f"--timeout={options.timeout}"]
    arguments += ["--require-gpu"] if options.require_gpu else []
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        arguments.append(f"--out={options.out.resolve()}")
        needs = replace(needs, writable=(options.out.resolve(),))
    python = _python(place, inventory)
    path, needs = _equip(place, inventory, names, needs)
    start = ["-c", UNPACK_AND_RUN] if place.is_container else [str(PAYLOAD)]
    words = with_variables({"PATH": path}, [python, *start, *arguments])
    results = _collect(place, place.command(words, replace(needs, stdin=True)))
    return SmokeReport(tuple(with_cause(result, place.context.matrix) for result in results))


def _python(place: Place, inventory: Inventory) -> str:
    if not (place.is_container or place.options.prefix):
        return find_python(place.options.interpreter)
    if inventory.python is None:
        raise EnvbuildError(
            f"{place.label} has no Python, and the checks need one.",
            "Add Python 3.7 or later, or build on it: envbuild image --base IMAGE",
        )
    return inventory.python


def _equip(
    place: Place, inventory: Inventory, names: Sequence[str], needs: RunOptions
) -> tuple[str, RunOptions]:
    """The PATH and the rights for the tools of the checks that can run."""
    wanted = [_TOOL_OF[name] for name in names if name in _TOOL_OF]
    folders = [inventory.env.get("PATH", "")]
    # A toolchain is tested as it was built. A debugger is of no use to fetch without a GPU.
    may_supply = not inventory.env.get("ENVBUILD_ROOT")
    for name in dict.fromkeys(tool for tool, gpu in wanted if inventory.has_gpu or not gpu):
        useful = inventory.has_gpu or name != "cuda-gdb"
        if name in inventory.programs or (may_supply and useful):
            try:
                tool = find_or_supply(name, place, inventory, needs)
            except EnvbuildError as error:
                place.context.reporter.warn(f"could not supply {name}: {error.message}")
                continue
            folders.append(str(Path(tool.path).parent))
            needs = granted(tool.needs, name, inventory)
    return ":".join(dict.fromkeys(folders)), needs


def _collect(place: Place, command: Sequence[str]) -> list[Result]:
    lines = []

    def read(line: str) -> None:
        if _PROGRESS.match(line):
            place.context.reporter.note(line)
        else:
            lines.append(line)

    stdin = packed_payload("smoke") if place.is_container else b""
    status, text = stream(command, read, stdin=stdin, env=place.env), "\n".join(lines)
    try:
        # A sitecustomize of the user's may print first.
        checks = json.JSONDecoder().raw_decode(text[text.index('{\n  "format"') :])[0]["checks"]
    except ValueError as error:
        why = " ".join(lines[-2:]) or f"they ended with status {status}"
        raise EnvbuildError(
            f"the checks did not run in {place.label}: {why}", "Run `envbuild doctor`."
        ) from error
    return [Result(**{**check, "fix": tuple(check["fix"])}) for check in checks]


def with_cause(result: Result, matrix: Matrix) -> Result:
    if result.status != FAILED:
        return result
    result = replace(result, detail=redact(result.detail), output=redact(result.output))
    findings = [] if result.fix else explain_text(result.output, matrix)
    if not findings:
        return result
    first = findings[0]
    advice = f"{first.message} {first.advice}".strip()
    return replace(result, cause=first.cause, fix=first.fix, advice=advice)
