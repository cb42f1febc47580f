"""Building for a Python on this machine: the user's own, or a prefix's."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from uv import find_uv_bin

from builder.compile.build_env import BuildEnv, Choices
from builder.compile.dependencies import BuildInputs
from builder.compile.freshness import reads_hold
from builder.context import Context
from builder.machine.python import Python
from builder.payload.source.jobs import choose_jobs
from builder.payload.source.plan import Plan
from builder.places.prefix import Prefix, build_holding, is_replaced
from builder.sources.packages import TORCH, Package
from builder.store.space import MOVE_THE_STORE, require_space
from builder.targets.transcript import ProofCheck, Transcript, payload_command
from builder.targets.wheel_build import WheelBuild
from builder.util.errors import EnvbuildError
from builder.util.files import private_folder, replacing, write_texts
from builder.util.hashing import digest_of
from builder.util.mutex import exclusive
from builder.util.process import run_logged
from builder.util.secrets import secrets_in_shell

_CCACHE_SIZE = "20G"
_SPACE_FOR_EXTENSION = 10**9


@dataclass(frozen=True)
class HostEnv(BuildEnv):
    """A prefix, whose own variables name its compilers. PythonEnv finds them instead."""

    @property
    def plain(self) -> Mapping[str, str]:
        """The variables with which the user runs this Python."""
        return self.place.env

    def choices(self, package: Package) -> Choices:
        jobs, why = choose_jobs(package.memory, self.context.jobs)
        return super().choices(package) | {"jobs": (str(jobs), why)}

    def compiler_variables(self) -> dict[str, str]:
        return {}

    def cuda_home(self) -> str:
        return self.plain["CUDA_HOME"]

    def recipe_variables(self) -> dict[str, str]:
        """The variables of the payload. They add bytecode, where uv installed none of torch's."""
        torch = self.python.torch
        if torch is None or Path(torch.path, "__pycache__").exists():
            return dict(self.plain)
        return {"PYTHONPYCACHEPREFIX": str(self.context.store.folder("bytecode")), **self.plain}

    def common_variables(self, jobs: int) -> dict[str, str]:
        env = {"TORCH_CUDA_ARCH_LIST": self.architectures.text, "MAX_JOBS": str(jobs)}
        if "CCACHE_DIR" not in self.plain:
            env["CCACHE_DIR"] = str(self.context.store.folder("ccache"))
            env["CCACHE_MAXSIZE"] = _CCACHE_SIZE
        return env

    def work_folder(self, build: WheelBuild) -> Path:
        """Where it is built. That is always the same, since ccache and ninja remember paths."""
        own: list[object] = [self.python.executable, build.toolchain.identity]
        if isinstance(self.place, Prefix):
            own[0] = str(self.place.root.parent)
        if build.plan.kind == TORCH:
            own += [build.tree.label, build.plan.decisive, *build.libraries]
            own += [self.plain.get(name) for name in ("CUDA_HOME", "CXX")]  # CMake keeps these
        elif build.options.debug:  # the debugger will read the sources there
            own += ["debug", build.options.editable or build.tree.digest]
        builds = private_folder(self.context.store.folder("builds"))
        return builds / f"{build.plan.name}-{digest_of(own)[:12]}"

    def is_current(self, reads: Path, offered: Sequence[str]) -> bool:
        python, store = self.python.executable, self.context.store
        return bool(reads_hold(reads, offered, python, self.plain, store))

    def build(self, build: WheelBuild, needed: BuildInputs, out: Path, log: Path) -> None:
        context, work, options = self.context, self.work_folder(build), build.options
        require_space(work, _SPACE_FOR_EXTENSION, "the build", MOVE_THE_STORE)
        jobs = choose_jobs(build.plan.memory, context.jobs)[0]
        env = {
            **secrets_in_shell(build.plan.credentials),
            **self.recipe_variables(),
            **self.compiler_variables(),
            **self.common_variables(jobs),
        }
        transcript, title = Transcript(context.reporter), f"Building {build.plan.name}"
        waiting = partial(context.reporter.note, f"Waiting for another build in {work}")
        # The compilers inherit the mutex, so a rerun waits for those that outlived a kill.
        with (
            exclusive(work.with_name(f"{work.name}.lock"), on_wait=waiting) as held,
            laid_out(build.plan, needed, context) as (plan, requirements),
        ):
            work.mkdir(exist_ok=True)
            spelt = self._lasting_paths(work)
            words = ["build", plan, build.tree.root, out, "--work", work]
            words += ["--requirements", requirements, "--uv", find_uv_bin()]
            words += ["--borrowed", context.store.settings.cache]
            words += ["--shown", (build.tree.listing or build.tree).root]
            if options.editable or build.plan.kind == TORCH:
                words.append("--incremental")
            with transcript.explaining(context.invocation, jobs), context.reporter.task(title):
                run_logged(
                    payload_command(spelt(self.python.executable), *words),
                    log,
                    what=title.lower(),
                    env={name: spelt(value) for name, value in env.items()},
                    on_line=transcript,
                    pass_fds=[held],
                )
            if options.debug:
                context.reporter.note(f"The debugger will read the sources in {work / 'source'}")
            elif not options.editable:
                shutil.rmtree(work, ignore_errors=True)

    def prove(
        self, plan: Plan, wheel: Path, needed: BuildInputs, log: Path, install: bool
    ) -> list[ProofCheck]:
        context, transcript = self.context, Transcript(self.context.reporter)
        env = {
            **self.recipe_variables(),
            "CUDA_HOME": self.cuda_home(),
            # /tmp may be small, or mounted so that nothing can be loaded from it.
            "TMPDIR": str(context.store.folder("tmp")),
        }
        title, words = f"Proving and installing {wheel.name}", []
        if not install:
            title, words = f"Proving {wheel.name}", ["--prove-only"]
        # Every other file of a prefix is readable by all, whatever the user's own umask.
        umask = 0o022 if isinstance(self.place, Prefix) else -1
        with laid_out(plan, needed, context) as (file, requirements):
            words += ["--requirements", str(requirements), "--uv", find_uv_bin()]
            command = payload_command(self.python.executable, "install", file, wheel.parent, *words)
            with transcript.explaining(context.invocation), context.reporter.task(title):
                run_logged(
                    command, log, what="installing", env=env, on_line=transcript, umask=umask
                )
        return transcript.checks

    def _lasting_paths(self, work: Path) -> Callable[[str], str]:
        """What spells a prefix's paths by a link in `work`, so that they outlast each install."""
        if not isinstance(self.place, Prefix):
            return str
        link, root = work / "toolchain", self.place.root
        with replacing(link) as draft:
            draft.symlink_to(root)
        return lambda text: text.replace(f"{root}/", f"{link}/")


def require_writable(python: Python, context: Context) -> None:
    site = Path(python.site_packages)
    if (build := build_holding(site)) and is_replaced(build):
        again = context.invocation.again(
            "--prefix", str(build.parent.parent), without=["--interpreter"]
        )
        raise EnvbuildError(f"{build} has been replaced.", f"Install into the new build:  {again}")
    if python.torch and python.kind == "system":
        site = Path(python.torch.path).parent
    if site.exists() and not os.access(site, os.W_OK):
        again = context.invocation.again("--interpreter", "./env", without=["--prefix"])
        raise EnvbuildError(
            f"cannot install into {site}: this user may not write there.",
            "Make an environment of your own on top of it:  "
            f"{python.executable} -m venv --system-site-packages ./env && {again}",
        )


@contextmanager
def laid_out(plan: Plan, needed: BuildInputs, context: Context) -> Iterator[tuple[Path, Path]]:
    """The file of a plan, and a folder of links to what it needs."""
    with context.store.scratch() as scratch:
        write_texts({"plan.json": plan.as_text()}, Path(scratch))
        (folder := Path(scratch, "requirements")).mkdir()
        for name, file in needed.layout().items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(file)
        yield Path(scratch, "plan.json"), folder
