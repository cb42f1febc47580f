"""The command line of the checks where they run without envbuild."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from . import catalog, formats
from .bench import DEFAULT_TIMEOUT, Bench
from .checks import cluster
from .outcome import FAILED, Result
from .runner import run_check

_INTERRUPTED = 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="envbuild-smoke", description="Prove this toolchain by running real programs."
    )
    add = parser.add_argument
    add("--only", action="append", default=[], metavar="NAME", help="run this check or group")
    add("--skip", action="append", default=[], metavar="NAME", help="leave out a check or group")
    add("--list", action="store_true", help="list the checks, and run none")
    add("--require-gpu", action="store_true", help="fail, not skip, where there is no GPU")
    add("--json", action="store_true", help="print the result as JSON")
    add("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add("--out", type=Path, metavar="DIR", help="keep logs and reports in this new folder")
    add(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="when a GPU transfer, nsys or tensorboard counts as hung (default: %(default)g)",
    )
    return parser


def _enter_own_toolchain() -> None:
    """Started by its path, a toolchain's copy would otherwise test whatever is on PATH."""
    saved = Path(__file__).resolve().parents[2] / "environment.json"
    if saved.exists():
        environment = json.loads(saved.read_bytes())
        if os.environ.get("ENVBUILD_ROOT") != environment["values"]["ENVBUILD_ROOT"]:
            os.environ.update(environment["values"])
            for name, front in environment["search_paths"].items():
                os.environ[name] = ":".join(filter(None, [front, os.environ.get(name)]))


def _lock() -> Path | None:
    root = os.environ.get("ENVBUILD_ROOT")
    return Path(root, "share/envbuild/envbuild.lock") if root else None


def _run(checks: Sequence[catalog.Check], options: argparse.Namespace) -> list[Result]:
    _enter_own_toolchain()
    with ExitStack() as stack:
        folder = options.out or stack.enter_context(tempfile.TemporaryDirectory(prefix="smoke-"))
        bench = Bench(Path(folder).resolve(), _lock(), options.timeout)
        bench.folder.mkdir(parents=True, exist_ok=True)
        results = {}
        # The ranks of a job meet first, before compiling has put minutes between them.
        together = cluster.GROUP if cluster.rank_among_several() else None
        for number, check in enumerate(sorted(checks, key=lambda c: c.group != together), 1):
            print(f"[{number}/{len(checks)}] {check.name}", file=sys.stderr, flush=True)
            results[check] = run_check(check, bench, options.require_gpu)
        return [results[check] for check in checks]


def _chosen_checks(options: argparse.Namespace) -> list[catalog.Check]:
    if not 0 < options.timeout < float("inf"):
        raise ValueError("--timeout must be a number of seconds above 0.")
    if options.out and options.out.exists() and any(options.out.iterdir()):
        raise ValueError(f"{options.out} is not empty. Give --out a new folder.")
    if options.junit and options.junit.is_dir():
        raise ValueError(f"{options.junit} is a folder. Give --junit the name of a file.")
    return catalog.select(options.only, options.skip)


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.out:
        options.out = cluster.own_folder(options.out)
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, signal.default_int_handler)
    try:
        checks = _chosen_checks(options)
        if options.list:
            print(catalog.describe(checks))
            return 0
        results = _run(checks, options)
        as_json = json.dumps(formats.as_json(results), indent=2)
        text = as_json if options.json else formats.as_table(results)
        sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
        if options.junit:
            options.junit.parent.mkdir(parents=True, exist_ok=True)
            options.junit.write_text(formats.as_junit(results), encoding="utf-8")
    except (ValueError, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 1 if formats.count(results, FAILED) else 0
