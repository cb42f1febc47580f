"""One compile as shell commands, so that the preprocessor's output can be changed between them."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

_SOURCE = re.compile(r"[^-].*\.(cu|cpp|cc|cxx|c\+\+)")
_WITH_VALUE = ("-o", "-MF", "-MT")
_PREPROCESSING = re.compile(r'.* -E .* -o "(.*\.ii)" *')


@dataclass
class Steps:
    folder: str  # for the files between them
    out: str
    rules: str  # where the build wants the files that were read, if anywhere
    preprocess: dict[str, str] = field(default_factory=dict)  # by the file that each writes
    rest: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    def run(self, lines: list[str]) -> bytes:
        script = os.fsencode("\n".join(lines))
        return subprocess.check_output(
            ["/bin/sh", "-e"], input=script, env=self.env, stderr=subprocess.STDOUT
        )

    def write_rules(self) -> None:
        """One rule for make, with the files that any preprocessor read."""
        first, *others = (Path(f"{file}.d").read_bytes().rstrip() for file in self.preprocess)
        if self.rules:
            more = (rule.partition(b": ")[2] for rule in others)
            Path(self.rules).write_bytes(b" \\\n ".join([first, *more]) + b"\n")


def steps_of(compiler: str, arguments: list[str], folder: str) -> Steps | None:
    """They write only the object outside `folder`. None unless it is one C++ or CUDA file."""
    pairs = list(zip(["", *arguments], arguments))
    named = {before: word for before, word in pairs if before in _WITH_VALUE}
    plain = [
        w for before, w in pairs if before not in _WITH_VALUE and w not in (*_WITH_VALUE, "-MD")
    ]
    sources = list(filter(_SOURCE.fullmatch, plain))
    if len(sources) != 1 or "-o" not in named or ("-MD" in arguments) != ("-MF" in named):
        return None
    out = named["-o"]
    steps = Steps(folder, out, named.get("-MF", ""), env={**os.environ, "TMPDIR": folder})
    if Path(compiler).name == "nvcc":
        _ask_nvcc(steps, [compiler, *plain, "-o", out])
    else:
        text = f"{folder}/unit.ii"
        flags = [word for word in plain if word not in (*sources, "-c")]
        steps.preprocess[text] = joined(compiler, *flags, "-E", *sources, "-o", text)
        steps.rest.append(joined(compiler, *flags, "-c", text, "-o", out))
    target = ("-MT", named["-MT"]) if "-MT" in named else ("-MQ", out)
    for file in steps.preprocess:
        steps.preprocess[file] += " " + joined("-MD", "-MF", f"{file}.d", *target)
    return steps if steps.preprocess else None


def joined(*words: str) -> str:
    return " ".join(map(shlex.quote, words))


def _ask_nvcc(steps: Steps, command: list[str]) -> None:
    listing = subprocess.run([*command, "--dryrun"], env=steps.env, capture_output=True, check=True)
    for line in os.fsdecode(listing.stderr).splitlines():
        step = line[3:]
        variable, writes = re.fullmatch(r"(\w+)=(.*)", step), _PREPROCESSING.fullmatch(step)
        if not line.startswith("#$ "):  # a warning of nvcc's own
            steps.rest.append(f"echo {shlex.quote(line)} >&2")
        elif variable:
            steps.env[variable[1]] = variable[2]
        elif writes:
            steps.preprocess[writes[1]] = step
        elif not step.startswith("rm "):
            steps.rest.append(step)
