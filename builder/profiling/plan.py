"""The real command behind a `profile` call."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from builder.payload.hooks import envbuild_ranks
from builder.payload.hooks.envbuild_ranks import TORCH_LAUNCHERS, launches
from builder.places.inventory import Inventory
from builder.places.permissions import granted
from builder.places.place import Place, RunOptions, with_variables
from builder.profiling import flags
from builder.profiling.options import ProfileOptions, parse_ranks
from builder.targets.supply import Tool, find_or_supply
from builder.util.errors import EnvbuildError

_NSYS_TRIAL = 'd=$(mktemp -d); "$0" profile --trace=cublas -o "$d/r" sleep 0 2>&1; rm -r "$d"'
_NO_PYTHON = {"--no-python", "--no_python"}


@dataclass(frozen=True)
class Plan:
    words: tuple[str, ...]
    needs: RunOptions
    tool: Tool | None  # None for torch, whose profiler is part of the program
    each_rank: tuple[str, ...] = ()  # what a chosen rank restarts itself under


def own_rank(options: ProfileOptions) -> int | None:
    """The rank of this process, if a launcher started envbuild itself."""
    own, command = envbuild_ranks.own_rank(), options.command
    if own is None or own.launcher == "torchrun":
        return own.number if own else None
    # Slurm's one task on each node often starts the real ranks, perhaps from a script.
    starts_others = launches(command) or any(word.endswith(".sh") for word in command[:2])
    return own.number if not starts_others and (own.size > 1 or options.ranks) else None


def chosen_ranks(options: ProfileOptions) -> list[int] | None:
    """ncu replays each kernel many times, and so stalls the ranks that wait for it."""
    return parse_ranks(options.ranks or ("0" if options.tool == "ncu" else "all"))


def starts_ranks(command: Sequence[str]) -> bool:
    """Whether a launcher in `command` starts one Python process for each rank."""
    under_srun = launches(command, ["srun"]) and any("python" in word for word in command)
    return (under_srun or launches(command, TORCH_LAUNCHERS)) and not _NO_PYTHON & set(command)


def make_plan(
    options: ProfileOptions,
    folder: Path,
    place: Place,
    inventory: Inventory,
    needs: RunOptions,
) -> Plan:
    if not folder.is_relative_to(Path.cwd()):
        needs = replace(needs, writable=(folder,))
    orders: dict[str, object] = {"ranks": chosen_ranks(options), "folder": str(folder)}
    rank, outer = own_rank(options), envbuild_ranks.own_rank()
    if outer and rank is None and not launches(options.command, ["srun", "mpirun", "mpiexec"]):
        orders["outer"] = outer.launcher
    if options.tool == "torch":
        orders["torch"] = flags.torch_settings(options)
        return Plan(_hooked(options.command, orders, place, inventory), needs, None)

    tool = find_or_supply(options.tool, place, inventory, replace(needs, writable=()))
    needs = granted(replace(needs, readable=tool.needs.readable), options.tool, inventory)
    if rank is None and (options.ranks is not None or starts_ranks(options.command)):
        wrap = _profiler(options, tool, place, folder, "report-rank%q{RANK}")
        return Plan(
            _hooked(options.command, orders | {"wrap": wrap}, place, inventory), needs, tool, wrap
        )
    if rank is not None and rank not in (chosen_ranks(options) or [rank]):
        return Plan(options.command, needs, tool)
    stem = "report" if rank is None else f"report-rank{rank}"
    return Plan((*_profiler(options, tool, place, folder, stem), *options.command), needs, tool)


def _profiler(
    options: ProfileOptions, tool: Tool, place: Place, folder: Path, stem: str
) -> tuple[str, ...]:
    """The words that go in front of the program."""
    answer = place.ask([tool.path, *flags.HELP_ARGUMENTS[options.tool]], tool.needs)
    help_text = answer.stdout + answer.stderr
    if not answer.ok and "--help" not in help_text:
        raise EnvbuildError(
            f"{tool.path} does not start: {answer.complaint}",
            f"Take it off PATH, and envbuild supplies a {options.tool} of its own.",
        )
    if options.set:
        flags.require_section_set(
            options.set, place.ask([tool.path, "--list-sets"], tool.needs).stdout
        )
    if options.tool == "py-spy":
        arguments = flags.py_spy_arguments(options, help_text, f"{folder}/{stem}")
        return ("sh", f"{place.hooks}/keep-status.sh", tool.path, *arguments)
    # Nsight's tools expand % in the name of a report.
    report = f"{str(folder).replace('%', '%%')}/{stem}"
    if options.tool == "ncu":
        return (tool.path, *flags.ncu_arguments(options, help_text, report))
    libraries = not _library_tracing_is_fatal(tool, place, help_text)
    if not libraries:
        place.context.reporter.warn(
            "this nsys is too old for this glibc to trace cuDNN and cuBLAS calls."
        )
    front = ("sh", f"{place.hooks}/timed-stop.sh") if options.duration else ()
    return (*front, tool.path, *flags.nsys_arguments(options, help_text, report, libraries))


def _library_tracing_is_fatal(nsys: Tool, place: Place, help_text: str) -> bool:
    """An old nsys hooks libraries through a private symbol that glibc 2.34 removed.

    The traced program then dies as it starts. Releases that know CUDA graphs are spared the trial.
    """
    if "--cuda-graph-trace" in help_text:
        return False
    return "GLIBC_PRIVATE" in place.ask(["sh", "-c", _NSYS_TRIAL, nsys.path], nsys.needs).stdout


def _hooked(
    command: Sequence[str], orders: dict[str, object], place: Place, inventory: Inventory
) -> tuple[str, ...]:
    search_path = ":".join(filter(None, [place.hooks, inventory.env.get("PYTHONPATH", "")]))
    variables = {"PYTHONPATH": search_path, "ENVBUILD_PROFILE": json.dumps(orders)}
    return tuple(with_variables(variables, command))
