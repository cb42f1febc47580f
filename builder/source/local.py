"""Building for a Python on this machine: the user's own, or a prefix's."""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from builder.errors import EnvbuildError
from builder.machine.access import LOCAL, Access
from builder.machine.python import Python
from builder.process import run_logged
from builder.source.dependencies import Needed
from builder.source.job import Choices, Job
from builder.source.packages import TORCH, Package
from builder.source.recipe import Transcript, recipe_command
from builder.source.sizing import Architectures, choose_jobs
from builder.source.workbench import Workbench
from builder.store.space import MOVE_THE_STORE, require_space
from builder.targets.steps import digest_of

_FLAG_VARIABLES = (
    *("CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("CUDAFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "TORCH_NVCC_FLAGS", "CMAKE_ARGS"),
)
_CCACHE_SIZE = "20G"
_SPACE_FOR_EXTENSION = 10**9


@dataclass(frozen=True)
class Local:
    """Subclasses say where the compilers come from."""

    bench: Workbench
    python: Python
    label: str
    cuda: str
    glibc: str
    architectures: Architectures
    plain: Mapping[str, str]  # the variables with which the user runs this Python

    def compiler_choices(self) -> Choices:
        raise NotImplementedError

    def compiler_identity(self) -> object:
        raise NotImplementedError

    def compiler_variables(self) -> dict[str, str]:
        raise NotImplementedError

    def cuda_home(self) -> str:
        return self.plain["CUDA_HOME"]

    def choices(self, package: Package) -> Choices:
        entries, reason, _ = self.architectures
        jobs, why = choose_jobs(self.bench, package.memory)
        return {
            **python_choices(self.python, package),
            **self.compiler_choices(),
            **({"architectures": (";".join(entries), reason)} if entries else {}),
            "jobs": (str(jobs), why),
        }

    def identity(self) -> dict[str, object]:
        return {
            **python_identity(self.python, LOCAL),
            "compilers": self.compiler_identity(),
            "architectures": self.architectures.entries,
            "flags": {name: self.plain[name] for name in _FLAG_VARIABLES if self.plain.get(name)},
        }

    def recipe_variables(self) -> dict[str, str]:
        """A build imports torch several times, which is slow where uv installed no bytecode."""
        torch = self.python.torch
        if torch is None or Path(torch.path, "__pycache__").exists():
            return dict(self.plain)
        return {"PYTHONPYCACHEPREFIX": str(self.bench.store.folder("bytecode")), **self.plain}

    def common_variables(self, jobs: int) -> dict[str, str]:
        env = {"TORCH_CUDA_ARCH_LIST": self.architectures.text, "MAX_JOBS": str(jobs)}
        if "CCACHE_DIR" not in self.plain:
            env["CCACHE_DIR"] = str(self.bench.store.folder("ccache"))
            env["CCACHE_MAXSIZE"] = _CCACHE_SIZE
        return env

    def work_folder(self, job: Job) -> Path:
        """Always the same for one build, since ccache and ninja remember paths."""
        place: list[object] = [self.python.executable, self.compiler_identity()]
        if job.package.name == TORCH:
            place += [job.tree.label, job.arguments, self.identity(), *job.libraries]
            place += [self.plain.get(name) for name in ("CUDA_HOME", "CXX")]  # CMake keeps these
        elif job.options.debug:  # the debugger will read the sources there
            place += [job.tree.digest, "debug"]
        return self.bench.store.folder("builds") / f"{job.package.name}-{digest_of(place)[:12]}"

    def build(self, job: Job, needed: Needed, out: Path, log: Path) -> None:
        bench, work = self.bench, self.work_folder(job)
        require_space(work, _SPACE_FOR_EXTENSION, "the build", MOVE_THE_STORE)
        jobs = choose_jobs(bench, job.package.memory)[0]
        env = {
            **self.recipe_variables(),
            **self.compiler_variables(),
            **self.common_variables(jobs),
        }
        transcript = Transcript(bench.reporter)
        with self._held(work) as lock, linked(needed, bench) as requirements:
            (work / "files.json").write_text(json.dumps(job.tree.files))
            command = recipe_command(
                self.python.executable,
                *("build", job.tree.root, out, *job.arguments[0]),
                *("--work", work, "--files", work / "files.json", "--requirements", requirements),
                *("--uv", find_uv_bin(), "--borrowed", bench.store.settings.cache),
            )
            title = f"Building {job.package.name}"
            with transcript.explaining(bench.invocation, jobs), bench.reporter.task(title):
                run_logged(
                    command, log, what=title.lower(), env=env, on_line=transcript, pass_fds=[lock]
                )
            if job.options.debug:
                bench.reporter.note(f"The debugger will read the sources in {work / 'source'}")
            else:
                shutil.rmtree(work, ignore_errors=True)

    def prove(self, job: Job, wheel: Path, needed: Needed, log: Path, install: bool) -> Transcript:
        bench, transcript = self.bench, Transcript(self.bench.reporter)
        env = {
            **self.recipe_variables(),
            "TORCH_CUDA_ARCH_LIST": self.architectures.text,
            "CUDA_HOME": self.cuda_home(),
            # /tmp may be small, or mounted so that nothing can be loaded from it.
            "TMPDIR": str(bench.store.folder("tmp")),
        }
        with linked(needed, bench) as requirements, transcript.explaining(bench.invocation):
            command = recipe_command(
                self.python.executable,
                *("install", wheel.parent, *job.arguments[1]),
                *self.architectures.proof_arguments,
                *("--requirements", requirements, "--uv", find_uv_bin()),
                *([] if install else ["--prove-only"]),
            )
            with bench.reporter.task(f"Proving{' and installing' * install} {wheel.name}"):
                run_logged(command, log, what="installing", env=env, on_line=transcript)
        return transcript

    @contextmanager
    def _held(self, work: Path) -> Iterator[int]:
        """The compilers inherit this lock, so a rerun waits for those that outlived a kill."""
        with work.with_name(f"{work.name}.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.bench.reporter.note(f"Waiting for another build in {work}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            except OSError:  # a file system without locks
                pass
            work.mkdir(exist_ok=True)
            yield lock.fileno()


def require_writable(python: Python, bench: Workbench) -> None:
    site = Path(python.site_packages)
    if python.torch and python.kind == "system":
        site = Path(python.torch.path).parent
    if site.exists() and not os.access(site, os.W_OK):
        again = bench.invocation.again("--interpreter", "./env", without=["--prefix"])
        raise EnvbuildError(
            f"cannot install into {site}: this user may not write there.",
            "Make an environment of your own on top of it:  "
            f"{python.executable} -m venv --system-site-packages ./env && {again}",
        )


def python_choices(python: Python, package: Package) -> Choices:
    choices = {"python": (python.version, python.executable)}
    if python.torch and package.name != TORCH:
        choices["torch"] = (python.torch.version, f"built for CUDA {python.torch.cuda}")
    return choices


def python_identity(python: Python, access: Access) -> dict[str, object]:
    runtimes = [Path(path).name for path in python.libraries if "libstdc++" in path]
    identity: dict[str, object] = {"python": [python.soabi, python.kind, runtimes]}
    if torch := python.torch:
        # Run paths are relative to the module if torch is beside it, and else absolute.
        beside = Path(torch.path).parent == Path(python.site_packages)
        build = digest_of(access.read(f"{torch.path}/version.py"))
        identity["torch"] = [torch.version, build, beside or torch.path]
    return identity


@contextmanager
def linked(needed: Needed, bench: Workbench) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=bench.store.folder("tmp")) as folder:
        for name, file in needed.layout().items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).symlink_to(file)
        yield Path(folder)
