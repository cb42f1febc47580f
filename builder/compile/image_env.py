"""Building inside an image, and installing the result as a new layer on it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from builder.compile.build_env import BuildEnv
from builder.compile.dependencies import BuildInputs
from builder.compile.job import Job
from builder.compile.transcript import Transcript
from builder.machine.engine import Engine
from builder.payload.source.jobs import asked_jobs
from builder.places.image import Image
from builder.places.place import PlaceOptions, RunOptions, with_variables
from builder.sources.packages import APEX, TORCH
from builder.sources.tree import copy_files
from builder.targets.recipes import UNPACK_AND_RUN, packed_payload, payload_texts
from builder.util.files import write_texts
from builder.util.hashing import digest_of
from builder.util.process import run_logged
from builder.util.templates import render

_CONTEXT = "/mnt/envbuild"
_CACHES = "/var/cache/envbuild"


@dataclass(frozen=True)
class ImageEnv(BuildEnv):
    place: Image
    tag: str  # the name of the result

    @property
    def engine(self) -> Engine:
        return self.place.engine

    def build(self, job: Job, needed: BuildInputs, out: Path, log: Path) -> None:
        jobs, transcript = self.context.jobs or asked_jobs(), Transcript(self.context.reporter)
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
            "extension-wheel.j2",
            image=self.place.name,
            context=_CONTEXT,
            caches=mounts,
            run=command,
        )
        title = f"Building {job.package.name} in {self.place.name}"
        with self._context(dockerfile, needed) as folder, self.engine.draft() as draft:
            copy_files(job.tree.root, job.tree.files, folder / "source")
            with (
                transcript.explaining(self.context.invocation, jobs),
                self.context.reporter.task(title),
            ):
                self._build_offline(folder, draft, log, transcript)
            self.engine.copy_out(draft, "/wheels/.", out, log)

    def prove(
        self, job: Job, wheel: Path, needed: BuildInputs, log: Path, install: bool
    ) -> Transcript:
        transcript = Transcript(self.context.reporter)
        command = ["env", *self._recipe("install", f"{_CONTEXT}/wheels", *job.arguments[1])]
        command += self.architectures.proof_arguments
        dockerfile = render(
            "extension-layer.j2",
            image=self.place.name,
            user=self.place.info.user,
            context=_CONTEXT,
            run=command,
        )
        with self._context(dockerfile, needed) as folder, self.engine.draft() as draft:
            _place(wheel, folder / "wheels" / wheel.name)
            title = f"Proving {wheel.name} in a new layer on {self.place.name}"
            with transcript.explaining(self.context.invocation), self.context.reporter.task(title):
                self._build_offline(folder, draft, log, transcript, "--no-cache")
                if job.package.name == APEX and self.context.hardware.gpu:
                    self._prove_on_gpu(draft, transcript, log)
            if install:
                self.engine.tag(draft, self.tag)
        return transcript

    def _build_offline(
        self, folder: Path, tag: str, log: Path, transcript: Transcript, *extra: str
    ) -> None:
        platform = self.stack.platform
        self.engine.build(
            folder, tag, log, platform=platform, network="none", extra=extra, on_line=transcript
        )

    def _recipe(self, *arguments: str) -> list[str]:
        architectures = f"TORCH_CUDA_ARCH_LIST={self.architectures.text}"
        requirements = ["--requirements", f"{_CONTEXT}/requirements"]
        program = [self.python.executable, "-B", f"{_CONTEXT}/payload", "source"]
        return [architectures, *program, *arguments, *requirements]

    def _prove_on_gpu(self, image: str, transcript: Transcript, log: Path) -> None:
        """A build sees no GPU, and a container may."""
        place = Image(PlaceOptions(image=image), self.context)
        if not place.gpu_error:
            words = [
                self.python.executable,
                "-c",
                UNPACK_AND_RUN,
                "source",
                "prove",
                APEX,
                "--kind",
                APEX,
            ]
            words = with_variables({"TORCH_CUDA_ARCH_LIST": self.architectures.text}, words)
            command = place.command(words, RunOptions(gpus=True, stdin=True))
            payload = packed_payload("source")
            run_logged(command, log, what="the proof on the GPU", on_line=transcript, stdin=payload)

    @contextmanager
    def _context(self, dockerfile: str, needed: BuildInputs) -> Iterator[Path]:
        with self.context.store.scratch() as name:
            folder = Path(name)
            (folder / "Dockerfile").write_text(dockerfile, "utf-8")
            write_texts(payload_texts("source", "payload"), folder)
            (folder / "requirements").mkdir()
            for path, file in needed.layout().items():
                _place(file, folder / "requirements" / path)
            yield folder


def _place(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(file, copy)
