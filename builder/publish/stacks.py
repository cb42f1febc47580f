"""The stacks to publish: expanded, resolved, filtered, and each with a lock of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from builder.matrix import versions
from builder.matrix.problem import Problem
from builder.matrix.request import as_words, overlay
from builder.matrix.resolve import resolve
from builder.matrix.stack import NONE, Request, Stack
from builder.matrix.table import Matrix
from builder.project.file import Project
from builder.publish.names import name_of
from builder.publish.section import OwnStack, Section
from builder.util.errors import InputError

_VERSIONS = ("cuda", "gcc", "torch", "torch_cuda", "python", "nsys", "ncu")


@dataclass(frozen=True)
class ListedStack:
    name: str
    project: Project  # with this stack's request
    lock_path: Path
    stack: Stack | None
    problems: tuple[Problem, ...] = ()

    @property
    def why_not(self) -> str:
        return " ".join(problem.message for problem in self.problems)


def expand(project: Project, section: Section, matrix: Matrix, flags: Request) -> list[ListedStack]:
    """Of `flags`, only those that describe the target machine change a stack."""
    target = Request(gpu=flags.gpu, driver=flags.driver, glibc=flags.glibc)
    default = [Request()] if project.file else matrix.publish
    entries: dict[str, ListedStack] = {}
    for listed in section.stacks or map(OwnStack, default):
        own = replace(listed, request=overlay(listed.request, target))
        whole = own.over(project)
        name = name_of(whole.request, own.request)
        if own.name:
            name = own.name if target == Request() else f"{own.name}-{name_of(target, target)}"
        if name in entries and entries[name].project != whole:
            raise InputError(
                f"two different stacks are both named {name}.", "Give one of them a 'name'."
            )
        lock = project.lock_path
        if own != OwnStack():
            lock = lock.with_suffix(".locks") / f"{name}.lock"
        found = resolve(whole.request, matrix)
        entries[name] = ListedStack(name, whole, lock, found.stack, found.problems)
    return list(entries.values())


def select(
    entries: Sequence[ListedStack], flags: Request, patterns: Sequence[str]
) -> list[ListedStack]:
    """The entries with the versions in `flags`, and with a name that fits one of `patterns`."""
    names = "The stacks are:\n" + "\n".join(f"  {entry.name}" for entry in entries)
    for pattern in patterns:
        if not any(fnmatchcase(entry.name, pattern) for entry in entries):
            raise InputError(f"no stack is named {pattern!r}.", names)
    chosen = [
        entry
        for entry in entries
        if _has_versions(entry, flags)
        and any(fnmatchcase(entry.name, pattern) for pattern in patterns or ["*"])
    ]
    if not chosen:
        raise InputError(
            f"no listed stack has {' '.join(as_words(flags))}.",
            f"{names}\nThese flags only filter. List your own under 'publish' in envbuild.yaml.",
        )
    return chosen


def _has_versions(entry: ListedStack, flags: Request) -> bool:
    request = entry.project.request

    def has(part: str, wanted: str) -> bool:
        own = (getattr(entry.stack, part) or NONE) if entry.stack else getattr(request, part)
        return own == wanted if {own, wanted} & {NONE, None} else versions.matches(own, wanted)

    return all(
        has(part, getattr(flags, part)) for part in _VERSIONS if getattr(flags, part)
    ) and all(
        getattr(flags, part) in (None, False, getattr(request, part))
        for part in ("apex", "amp", "apex_ref")
    )
