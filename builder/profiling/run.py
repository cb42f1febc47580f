"""One `profile` run: check, plan, run, and collect."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, replace

from builder.places.foreground import at_terminal, run_child
from builder.places.inventory import inventory_for_program
from builder.places.permissions import require_permission
from builder.places.place import Place
from builder.profiling import folder as folders
from builder.profiling.folder import Report, ReportFolder
from builder.profiling.options import ProfileOptions
from builder.profiling.plan import Plan, chosen_ranks, make_plan, own_rank
from builder.profiling.summary import Summary, summarise

_NO_REPORT = {
    "nsys": "With --delay, the program must run for longer than the delay.",
    "ncu": "No kernel was profiled: check --kernel and --launch-skip.",
    "torch": "The schedule counts the steps of a torch optimizer. Use --whole-run for a program "
    "that makes none, or a smaller --wait and --warmup for one that makes few.",
    "py-spy": "The command must start a Python that runs for long enough to be sampled.",
}


@dataclass(frozen=True)
class Profile:
    """`status` is the program's, or 1 if it succeeded and `problem` says why no report came."""

    status: int
    reports: list[Report]
    summary: Summary
    problem: str = ""


def _folder(options: ProfileOptions, claim: bool) -> ReportFolder:
    path = options.out.resolve() if options.out else folders.next_free(options.tool, claim)
    return ReportFolder(path, options.tool, own_rank(options))


def dry_run(options: ProfileOptions, place: Place) -> tuple[str, str]:
    """The command for a shell, and what each chosen rank restarts itself under, if anything."""
    inventory, needs = inventory_for_program(place, options.command)
    folder = _folder(options, claim=False).path
    plan = make_plan(options, folder, place, inventory, needs)
    line = f"mkdir -p {shlex.quote(str(folder))} && {place.spell(plan.words, plan.needs)}"
    return line, shlex.join(plan.each_rank)


def run_profile(options: ProfileOptions, place: Place, keep_stdout_free: bool = False) -> Profile:
    _folder(options, claim=False).require_free(options.force)
    inventory, needs = inventory_for_program(place, options.command)
    require_permission(options.tool, inventory, place.is_container)
    folder = _folder(options, claim=True)
    try:
        plan = make_plan(options, folder.path, place, inventory, needs)
        folder.path.mkdir(parents=True, exist_ok=True)
        folder.clear()
        needs = replace(plan.needs, stdin=True, terminal=at_terminal())
        command = place.command(plan.words, needs)
        status = run_child(command, place.env, keep_stdout_free=keep_stdout_free).status or 0
        return _collect(options, plan, folder, status, place)
    finally:
        with suppress(OSError):
            if not options.out:
                folder.path.rmdir()
                folder.path.parent.rmdir()


def _collect(
    options: ProfileOptions,
    plan: Plan,
    folder: ReportFolder,
    status: int,
    place: Place,
) -> Profile:
    written = [report for report in folder.reports() if report.path.stat().st_size]
    reports = [report for report in written if report.path.suffix != folders.UNFINISHED]
    ranks, nothing = chosen_ranks(options), Summary({}, [])
    if not reports and ranks and folder.own_rank not in (None, *ranks):
        return Profile(status, [], nothing)
    if not reports:
        return Profile(status or 1, [], nothing, _why_no_report(options, plan, written, status))
    seen = {report.rank for report in reports}
    if options.ranks and folder.own_rank is None and (missing := sorted(set(ranks or ()) - seen)):
        place.context.reporter.warn(
            f"no report came from rank {', '.join(map(str, missing[:20]))}."
        )
    with place.context.reporter.task("Reading the reports"):
        return Profile(status, reports, summarise(options.tool, reports, plan.tool, place))


def _why_no_report(options: ProfileOptions, plan: Plan, written: list[Report], status: int) -> str:
    if written:
        return (
            f"this nsys recorded {written[0].path}, but lacks the QdstrmImporter that makes a "
            "report of it. Take it off PATH, and envbuild supplies a whole one."
        )
    if status:
        return f"the command ended with status {status}, and there is no report."
    ranks = " Only the Python processes of torchrun, srun or mpirun count as ranks."
    ranks += " For another program, put envbuild after the launcher."
    return f"{options.tool} wrote no report. {_NO_REPORT[options.tool]}" + (
        ranks if plan.each_rank else ""
    )
