"""Compiles the pruned text of a file, and the file as written if anything goes wrong with that."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from subprocess import CalledProcessError

from .overlap import Spare, overlapped, side_by_side
from .steps import Steps, joined, steps_of

AS_WRITTEN = "envbuild compiles this file with its whole headers."

_LIBRARY = re.compile(r"(?:-I|-isystem=?)?(/.*/(?:torch/include|include/python3[.\w]*))/?")
# These write or read more files, keep what nothing uses, or change what counts as an error.
_UNFIT = re.compile(
    r"(^|[ ,=])(@|-x|-M(?![DFT]$)|-Werror(?!=format-security|=implicit-function)|-pedantic-errors"
    r"|--?(save-temps|keep|coverage|specs|optf|options-file|gsplit)"
    r"|-f(profile|auto-profile|test-coverage|plugin|dump|keep|stack-usage|permissive))"
)
# With these, an object also depends on the machine, or on the paths and lines of its headers.
_NOT_SHARED = re.compile(r"=native|line-?info|--device-c|\s-g\w*(?<!-g0)\s(?!.*-g0)")
# A compiler only warns of these, and they may come from a definition that was cut.
_SUSPECT = re.compile(rb"never defined|but not defined|incomplete (type|class)")


def _key(steps: Steps) -> str | None:
    """Of the object, whatever folder it is built in."""
    if any(map(_NOT_SHARED.search, steps.rest)):
        return None
    parts = [Path(f"{file}.essence").read_text() for file in steps.preprocess]
    for step in steps.rest:
        program, *words = shlex.split(re.sub(r"tmpxft_\w+", "", step.replace(steps.folder, "")))
        for before, word in zip(["", *words], words):
            is_path = before in ("-o", "-I", "-isystem") or before.startswith("--orig_src")
            if not is_path and not word.startswith(("-I", "-isystem", "-D", "-U")):
                parts.append(word)
    # The last step is GCC's, and nvcc tells the preprocessor its own version.
    parts += [os.fsdecode(steps.run([joined(program, "--version")]))]
    parts += re.findall(r"__CUDACC_VER_\S*", str(steps.preprocess))
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _compile(steps: Steps, libraries: list[str]) -> bytes:
    """Return what the compilers said."""
    spare = Spare(steps.env.get("ENVBUILD_SLOTS", "").split(":"))
    pruner = joined(sys.executable, "-ISB", str(Path(__file__).parent), "--file")
    passes = [
        f"{run}\n{pruner} {joined(file, *libraries)}" for file, run in steps.preprocess.items()
    ]
    if passes[1:] and spare.take():
        passes = side_by_side(passes[::2], passes[1::2], steps.folder)
    said = steps.run(passes)
    steps.write_rules()
    rest = overlapped(steps) if steps.rest[1:] and spare.take() else steps.rest
    ccache = steps.env.get("ENVBUILD_CCACHE", "")
    key = ccache and _key(steps)
    if not key:
        return said + steps.run(rest)
    # ccache stores the object under this file's text, and runs its prefix to make a missing one.
    named, prefix = Path(steps.folder, "key.ii"), Path(steps.folder, "rest")
    named.write_text(key)
    prefix.write_bytes(os.fsencode("\n".join(["#!/bin/sh -e", *rest])))
    prefix.chmod(0o700)
    steps.env.pop("CCACHE_DISABLE", None)
    steps.env.update(CCACHE_PREFIX=str(prefix), CCACHE_COMPILERCHECK="none", CCACHE_NODIRECT="1")
    return said + steps.run([joined(ccache, "sh", "-c", str(named), "-o", steps.out)])


def main(compiler: str, *arguments: str) -> None:
    libraries = [f"{found[1]}/" for found in map(_LIBRARY.fullmatch, arguments) if found]
    if not any(map(_UNFIT.search, arguments)):
        with suppress(
            OSError, ValueError, CalledProcessError
        ), tempfile.TemporaryDirectory() as folder:
            steps = steps_of(compiler, list(arguments), folder)
            said = steps and _compile(steps, libraries)
            if isinstance(said, bytes) and not _SUSPECT.search(said):
                sys.stderr.buffer.write(said)
                return
        print(AS_WRITTEN, file=sys.stderr, flush=True)
    os.execvp(compiler, [compiler, *arguments])
