"""Building inside an image, and installing the result as a new layer on it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from builder.errors import EnvbuildError, InputError
from builder.lock.file import parse_lock
from builder.machine.container import ShellAccess
from builder.machine.gpus import detect_gpus
from builder.machine.python import Python, probe_python
from builder.matrix.stack import Stack
from builder.process import run_logged
from builder.source.dependencies import Needed
from builder.source.job import Choices, Job
from builder.source.local import python_choices, python_identity
from builder.source.packages import APEX, TORCH, Package
from builder.source.places import (
    LOCK_IN_TOOLCHAIN,
    TRIALS,
    toolchain_architectures,
    toolchain_choices,
    toolchain_identity,
)
from builder.source.recipe import Transcript
from builder.source.sizing import Architectures, asked_jobs
from builder.source.tree import copy_files
from builder.source.user_torch import require_cuda_torch
from builder.source.workbench import Workbench
from builder.targets.engine import Engine, RunOptions, check_reference, find_engine
from builder.targets.environment import IMAGE_ROOT
from builder.targets.logs import new_log
from builder.targets.recipes import UNPACK_AND_RUN, packed_payload, payload_texts
from builder.targets.steps import digest_of, write_texts
from builder.targets.templates import render

_PYTHON = f"{IMAGE_ROOT}/python/bin/python"
_CONTEXT = "/mnt/envbuild"
_CACHES = "/var/cache/envbuild"


@dataclass(frozen=True)
class Layer:
    bench: Workbench
    engine: Engine
    image: str
    tag: str  # the name of the result
    user: str
    stack: Stack
    python: Python
    python_facts: dict[str, object]
    architectures: Architectures

    @property
    def label(self) -> str:
        return f"the image {self.tag}"

    @property
    def cuda(self) -> str:
        return self.stack.cuda_minor

    @property
    def glibc(self) -> str:
        return self.stack.glibc

    def choices(self, package: Package) -> Choices:
        entries, reason, _ = self.architectures
        return {
            **python_choices(self.python, package),
            **toolchain_choices(self.stack, self.image),
            "architectures": (";".join(entries), reason),
        }

    def identity(self) -> dict[str, object]:
        return {
            **self.python_facts,
            "compilers": toolchain_identity(self.stack),
            "architectures": self.architectures.entries,
            "flags": {},
        }

    def build(self, job: Job, needed: Needed, out: Path, log: Path) -> None:
        jobs, transcript = asked_jobs(self.bench), Transcript(self.bench.reporter)
        # The engine keeps a cache mount when a build is interrupted, so PyTorch's goes on.
        own = digest_of([job.tree.label, job.arguments, self.identity(), *job.libraries])[:12]
        work = f"{_CACHES}/work" if job.package.name == TORCH else "/tmp/envbuild"
        command = [
            *("env", f"CCACHE_DIR={_CACHES}/ccache", *([f"MAX_JOBS={jobs}"] if jobs else [])),
            *self._recipe("build", f"{_CONTEXT}/source", "/wheels", "--work", work),
            *job.arguments[0],
        ]
        mounts = {"envbuild-ccache": f"{_CACHES}/ccache"}
        mounts |= {f"envbuild-torch-{own}": work} if job.package.name == TORCH else {}
        dockerfile = render(
            "extension-wheel.j2", image=self.image, context=_CONTEXT, caches=mounts, run=command
        )
        title = f"Building {job.package.name} in {self.image}"
        with self._context(dockerfile, needed) as context, self._draft() as draft:
            copy_files(job.tree.root, job.tree.files, context / "source")
            with (
                transcript.explaining(self.bench.invocation, jobs),
                self.bench.reporter.task(title),
            ):
                self.engine.build(context, draft, log, network="none", on_line=transcript)
            self._copy_out(draft, out, log)

    def prove(self, job: Job, wheel: Path, needed: Needed, log: Path, install: bool) -> Transcript:
        transcript = Transcript(self.bench.reporter)
        command = ["env", *self._recipe("install", f"{_CONTEXT}/wheels", *job.arguments[1])]
        command += self.architectures.proof_arguments
        dockerfile = render(
            "extension-layer.j2", image=self.image, user=self.user, context=_CONTEXT, run=command
        )
        with self._context(dockerfile, needed) as context, self._draft() as draft:
            _place(wheel, context / "wheels" / wheel.name)
            title = f"Proving {wheel.name} in a new layer on {self.image}"
            with transcript.explaining(self.bench.invocation), self.bench.reporter.task(title):
                self.engine.build(
                    context, draft, log, network="none", extra=["--no-cache"], on_line=transcript
                )
                if job.package.name == APEX and detect_gpus():
                    self._prove_on_gpu(draft, transcript, log)
            if install:
                self.engine.tag(draft, self.tag)
        return transcript

    def _recipe(self, *arguments: str) -> list[str]:
        architectures = f"TORCH_CUDA_ARCH_LIST={self.architectures.text}"
        requirements = ["--requirements", f"{_CONTEXT}/requirements"]
        program = [_PYTHON, "-B", f"{_CONTEXT}/payload", "source"]
        return [architectures, *program, *arguments, *requirements]

    def _prove_on_gpu(self, image: str, transcript: Transcript, log: Path) -> None:
        """A build sees no GPU, and a container may."""
        env = {"TORCH_CUDA_ARCH_LIST": self.architectures.text}
        entry = ("--entrypoint", _PYTHON)
        options = RunOptions(gpus=True, network="none", env=env, extra=entry)
        if self.engine.ask(*self.engine.run_command(image, ["-V"], options)[1:]).returncode == 0:
            words = ["-c", UNPACK_AND_RUN, "source", "prove", APEX, "--kind", APEX]
            command = self.engine.run_command(image, words, replace(options, stdin=True))
            payload = packed_payload("source")
            run_logged(command, log, what="the proof on the GPU", on_line=transcript, stdin=payload)

    def _copy_out(self, image: str, out: Path, log: Path) -> None:
        """Through a container that never runs, which works on remote engines too."""
        program, name = self.engine.program, image.replace(":", "-")
        try:
            run_logged([program, "create", "--name", name, image, "none"], log, what="exporting")
            run_logged([program, "cp", f"{name}:/wheels/.", out], log, what="exporting the wheel")
        finally:
            self.engine.ask("rm", "--force", name)

    @contextmanager
    def _context(self, dockerfile: str, needed: Needed) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.bench.store.folder("tmp")) as name:
            context = Path(name)
            (context / "Dockerfile").write_text(dockerfile, "utf-8")
            write_texts(payload_texts("source", "payload"), context)
            (context / "requirements").mkdir()
            for path, file in needed.layout().items():
                _place(file, context / "requirements" / path)
            yield context

    @contextmanager
    def _draft(self) -> Iterator[str]:
        tag = f"envbuild-draft:{os.urandom(6).hex()}"
        try:
            yield tag
        finally:
            self.engine.ask("rmi", tag)


def open_image(image: str, tag: str | None, bench: Workbench, with_torch: bool = True) -> Layer:
    result = check_reference(tag or image)
    if "@" in result or result.startswith("sha256:"):
        raise InputError(f"{result} cannot name a new image.", "Name the result with --tag NAME.")
    engine = find_engine()
    engine.require_builder()
    if engine.inspect(check_reference(image)) is None and "/" in image:
        engine.pull(image, new_log(bench.store, "pull"))
    if (info := engine.inspect(image)) is None:
        raise InputError(f"there is no image {image}.", f"Build it:  envbuild image --tag {image}")
    options = RunOptions(network="none", stdin=True, extra=("--entrypoint", "/bin/sh"))
    shell = ShellAccess(engine.run_command(image, [], options))
    try:
        if shell.failure:
            raise EnvbuildError(f"cannot look inside {image}: {shell.failure}")
        if not shell.exists(lock := f"{IMAGE_ROOT}/{LOCK_IN_TOOLCHAIN}"):
            raise InputError(
                f"{image} holds no envbuild toolchain.", f"Add one:  envbuild image --base {image}"
            )
        locked = parse_lock(shell.run(["cat", lock]).stdout, f"{image}:{lock}")
        python = probe_python(_PYTHON, import_torch=False, trials=TRIALS, access=shell)
        facts = python_identity(python, shell)
    finally:
        shell.close()
    torch = replace(require_cuda_torch(python, bench), path="") if with_torch else None
    architectures = toolchain_architectures(locked, torch, bench)
    stack = locked.stack
    return Layer(bench, engine, image, result, info.user, stack, python, facts, architectures)


def _place(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(file, copy)
