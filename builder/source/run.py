"""`envbuild run`: the variables, or the container, in which a command finds the right compilers."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from builder.errors import InputError
from builder.files import from_home
from builder.machine.access import Access
from builder.machine.python import probe_python
from builder.source.dependencies import Dependencies
from builder.source.job import Choices
from builder.source.packages import package
from builder.source.places import OwnPython, open_python, toolchain_choices
from builder.source.recipe import recipe_command
from builder.source.sizing import choose_architectures, choose_jobs
from builder.source.user_torch import Kernels, is_nightly, nearest_release, nightly_warning
from builder.source.workbench import Workbench
from builder.store.archives import extract
from builder.store.locks import exclusive

_ANY = "any"  # a package with nothing special about it


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    variables: dict[str, str]  # to add to this process's
    choices: Choices = field(default_factory=dict)


@dataclass(frozen=True)
class ContainerFlags:
    volumes: Sequence[str] = ()
    env: Sequence[str] = ()  # NAME=VALUE, or NAME to pass the host's value
    engine_arguments: Sequence[str] = ()


def in_python(
    interpreter: str | None, command: Sequence[str], bench: Workbench, dry_run: bool
) -> Launch:
    place = open_python(interpreter, bench)
    python, chosen = place.python, place.compilers
    provided: dict[str, str] = {}
    assert python.torch
    if is_nightly(python.torch):
        bench.reporter.warn(nightly_warning(python, python.torch, bench.matrix))
    if not dry_run:
        chosen, provided = place.working()
    shown = subprocess.check_output(
        recipe_command(python.executable, "variables", place.view(chosen)),
        env={**os.environ, "PATH": place.search_path(chosen)},
    )
    variables = provided | json.loads(shown.splitlines()[-1])
    variables |= place.common_variables(choose_jobs(bench, package(_ANY).memory)[0])
    if not dry_run and (folders := _older_setuptools(place, python.torch.version)):
        variables["PYTHONPATH"] = ":".join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
    return Launch(command, variables, place.choices(package(_ANY)))


def in_prefix(directory: Path, command: Sequence[str], bench: Workbench) -> Launch:
    from builder.lock.file import read_lock
    from builder.source.places import LOCK_IN_TOOLCHAIN, toolchain_architectures
    from builder.targets.environment import prefix_environment
    from builder.targets.prefix import open_prefix

    lock = read_lock(open_prefix(directory) / LOCK_IN_TOOLCHAIN)
    stack, entered = lock.stack, prefix_environment(directory)
    # `envbuild torch` may have put another torch in the place of the locked one.
    python = directory / "current/python/bin/python"
    torch = (
        probe_python(python, import_torch=False, access=Access(entered)).torch
        if bench.gpus
        else None
    )
    entries, reason, _ = toolchain_architectures(lock, torch, bench)
    jobs, why = choose_jobs(bench, package(_ANY).memory)
    entered |= {"TORCH_CUDA_ARCH_LIST": ";".join(entries), "MAX_JOBS": str(jobs)}
    choices = toolchain_choices(stack, str(directory))
    choices |= {"architectures": (";".join(entries), reason), "jobs": (str(jobs), why)}
    variables = {name: value for name, value in entered.items() if os.environ.get(name) != value}
    return Launch(command, variables, choices)


def in_image(image: str, command: Sequence[str], flags: ContainerFlags, bench: Workbench) -> Launch:
    from builder.smoke.child import at_terminal
    from builder.smoke.container import ContainerOptions, open_image
    from builder.smoke.place import Needs
    from builder.targets.engine import check_reference, find_engine

    variables = [f"MAX_JOBS={choose_jobs(bench, package(_ANY).memory)[0]}"]
    if bench.gpus and (info := find_engine().inspect(check_reference(image))):
        parts = ("cuda", "torch", "torch-cuda")
        cuda, torch, torch_cuda = (info.labels.get(f"envbuild.{part}") for part in parts)
        kernels = Kernels(torch, torch_cuda) if torch and torch_cuda else None
        cuda = cuda or bench.matrix.cudas[-1].minor
        chosen = choose_architectures(bench, cuda, torch, kernels=kernels)
        variables.append(f"TORCH_CUDA_ARCH_LIST={chosen.text}")
    options = ContainerOptions(tuple(map(_volume, flags.volumes)), (*variables, *flags.env))
    container = open_image(image, options, bench.reporter)
    words = container.command([], Needs(users_program=True, stdin=True, terminal=at_terminal()))
    # After envbuild's own arguments, so that the user's win.
    return Launch([*words[:-1], *flags.engine_arguments, words[-1], *command], {})


def _volume(typed: str) -> str:
    """A lone path is mounted at the same place. Engines take no relative path."""
    host, _, rest = typed.partition(":")
    if rest and "/" not in host and not host.startswith((".", "~")) and not Path(host).exists():
        return typed  # a named volume
    path = Path(os.path.realpath(from_home(host)))
    if not host or not path.exists():
        raise InputError(f"cannot mount {host!r}: it does not exist.", "Write HOST[:PATH][:ro].")
    return ":".join(filter(None, [str(path), "" if rest.startswith("/") else str(path), rest]))


def _older_setuptools(place: OwnPython, torch: str) -> list[str]:
    """torch's extension builder imports setuptools, and an old torch only an old one."""
    bench = place.bench
    dependencies = Dependencies(
        place.python, place.glibc, bench, nearest_release(bench.matrix, torch)
    )
    folders = []
    for wheel in dependencies.for_build(["setuptools"]).files:
        folder = bench.store.folder("views") / wheel.stem
        with exclusive(folder.with_name(f"{folder.name}.lock")):
            if not folder.exists():
                extract(wheel, folder)
        bench.reporter.note(f"For this torch's sake, {wheel.stem} is put on PYTHONPATH.")
        folders.append(str(folder))
    return folders
