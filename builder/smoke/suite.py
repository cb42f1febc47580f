"""Runs the smoke checks in a place, and gives each failure `explain`'s cause."""

import json
import re
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from builder.diagnose.explain import explain_text
from builder.errors import EnvbuildError, InputError
from builder.machine.python import find_python
from builder.payload.smoke import catalog, formats
from builder.payload.smoke.bench import DEFAULT_TIMEOUT
from builder.payload.smoke.outcome import FAILED, Result
from builder.progress import SILENT, Reporter
from builder.resources import PAYLOAD
from builder.secrets import redact
from builder.smoke.choice import open_place
from builder.smoke.permissions import granted
from builder.smoke.place import Needs, Place, with_variables
from builder.smoke.supply import find_or_supply
from builder.smoke.survey import Survey, take_survey
from builder.targets.recipes import UNPACK_AND_RUN, packed_payload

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
        if self.out and self.out.exists() and (self.out.is_file() or any(self.out.iterdir())):
            raise InputError(f"{self.out} is not an empty folder.", "Give --out a new folder.")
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


def smoke_image(
    tag: str,
    *,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    require_gpu: bool = False,
    reporter: Reporter = SILENT,
) -> SmokeReport:
    options = SmokeOptions(only, skip, require_gpu)
    return run_smoke(open_place(None, tag, reporter), options, reporter)


def run_smoke(place: Place, options: SmokeOptions, reporter: Reporter = SILENT) -> SmokeReport:
    names = [check.name for check in options.checks()]
    survey = take_survey(place)
    arguments = ["--json", f"--only={','.join(names)}", f"--timeout={options.timeout}"]
    arguments += ["--require-gpu"] if options.require_gpu else []
    needs = Needs(stdin=True)
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        arguments.append(f"--out={options.out.resolve()}")
        needs = replace(needs, writable=(options.out.resolve(),))
    python = _python(place, survey)
    path, needs = _equip(place, survey, names, needs, reporter)
    start = ["-c", UNPACK_AND_RUN] if place.is_container else [str(PAYLOAD)]
    words = with_variables({"PATH": path}, [python, *start, *arguments])
    results = _collect(place, place.command(words, needs), reporter)
    return SmokeReport(tuple(map(with_cause, results)))


def _python(place: Place, survey: Survey) -> str:
    if not place.is_container and not place.prefix:
        return find_python()
    if survey.python is None:
        raise EnvbuildError(
            f"{place.label} has no Python, and the checks need one.",
            "Add Python 3.7 or later, or build on it: envbuild image --base IMAGE",
        )
    return survey.python


def _equip(
    place: Place, survey: Survey, names: Sequence[str], needs: Needs, reporter: Reporter
) -> tuple[str, Needs]:
    """The PATH and the rights for the tools of the checks that can run."""
    wanted = [_TOOL_OF[name] for name in names if name in _TOOL_OF]
    folders = [survey.variables["PATH"]]
    # A toolchain is tested as it was built. A debugger is of no use to fetch without a GPU.
    may_supply = not survey.is_toolchain
    for name in dict.fromkeys(tool for tool, gpu in wanted if survey.has_gpu or not gpu):
        useful = survey.has_gpu or name != "cuda-gdb"
        if name in survey.programs or (may_supply and useful):
            try:
                tool = find_or_supply(name, place, survey, needs, reporter)
            except EnvbuildError as error:
                reporter.warn(f"could not supply {name}: {error.message}")
                continue
            folders.append(str(Path(tool.path).parent))
            needs = granted(tool.needs, name, survey)
    return ":".join(dict.fromkeys(folders)), needs


def _collect(place: Place, command: Sequence[str], reporter: Reporter) -> list[Result]:
    complaints = []
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout:
        stdin.write(packed_payload("smoke") if place.is_container else b"")
        stdin.seek(0)
        with subprocess.Popen(
            command,
            env=place.env,
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        ) as child:
            try:
                for line in child.stderr or ():
                    if _PROGRESS.match(line):
                        reporter.note(line.rstrip())
                    else:
                        complaints.append(line.strip())
            except BaseException:
                child.send_signal(signal.SIGTERM)
                child.communicate()
                raise
        stdout.seek(0)
        text = stdout.read().decode(errors="replace")
    try:
        # A sitecustomize of the user's may print first.
        checks = json.JSONDecoder().raw_decode(text[text.index('{\n  "format"') :])[0]["checks"]
    except ValueError as error:
        why = " ".join(complaints[-2:]) or f"they ended with status {child.returncode}"
        raise EnvbuildError(
            f"the checks did not run in {place.label}: {why}", "Run `envbuild doctor`."
        ) from error
    return [Result(**{**check, "fix": tuple(check["fix"])}) for check in checks]


def with_cause(result: Result) -> Result:
    if result.status != FAILED:
        return result
    result = replace(result, detail=redact(result.detail), output=redact(result.output))
    findings = [] if result.fix else explain_text(result.output)
    if not findings:
        return result
    first = findings[0]
    advice = f"{first.message} {first.advice}".strip()
    return replace(result, cause=first.cause, fix=first.fix, advice=advice)
