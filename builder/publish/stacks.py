"""The stacks to publish: expanded, resolved, filtered, and each with a lock of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from builder.lock.update import as_locked_in
from builder.matrix import versions
from builder.matrix.arm import platform_of
from builder.matrix.platform import AMD64
from builder.matrix.problem import Problem
from builder.matrix.request import as_words, overlay
from builder.matrix.resolve import resolve
from builder.matrix.stack import NONE, Request, Stack
from builder.matrix.table import Matrix
from builder.project.file import Project
from builder.publish.names import name_of
from builder.publish.section import OwnStack, Section
from builder.targets.dockerfile import for_platform
from builder.util.errors import InputError

_VERSIONS = ("cuda", "gcc", "torch", "torch_cuda", "python", "nsys", "ncu")


@dataclass(frozen=True)
class ListedStack:
    name: str  # with the platform, unless that is x86
    project: Project  # with this stack's request
    lock_path: Path
    stack: Stack | None
    problems: tuple[Problem, ...] = ()
    platform: str = AMD64.container

    @property
    def shared_name(self) -> str:
        """The tag that it shares with the same stack on another platform."""
        return self.name.removesuffix(for_platform("", self.platform))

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
        name = name_of(own.over(project).request, own.request)
        if own.name:
            name = own.name if target == Request() else f"{own.name}-{name_of(target, target)}"
        for entry in _on_each_platform(own, name, project, matrix, flags.platform):
            if entries.setdefault(entry.name, entry).project != entry.project:
                raise InputError(
                    f"two different stacks are both named {name}.", "Give one of them a 'name'."
                )
    if not entries:
        raise InputError(f"no listed stack is for {flags.platform[0]}.", "Drop --platform.")
    return list(entries.values())


def _on_each_platform(
    own: OwnStack, name: str, project: Project, matrix: Matrix, wanted: Sequence[str]
) -> Iterator[ListedStack]:
    """`wanted` chooses among the platforms that a stack names, or else names them."""

    def lock_of(stack: OwnStack, platform: str) -> Path:
        folder = project.lock_path.with_suffix(".locks")
        is_projects = stack == OwnStack()
        return project.lock_path if is_projects else folder / f"{for_platform(name, platform)}.lock"

    request = own.over(project).request
    matrix = as_locked_in(lock_of(own, AMD64.container), matrix, request)
    first = platform_of(request, matrix)
    named = request.platform or (wanted if wanted and first == AMD64.container else [first])
    for platform in (each for each in named if each in (wanted or named)):
        stack = own
        if platform != first:
            stack = replace(own, request=replace(own.request, platform=(platform,)))
        whole = stack.over(project)
        found = resolve(whole.request, matrix)
        key, lock = for_platform(name, platform), lock_of(stack, platform)
        yield ListedStack(key, whole, lock, found.stack, found.problems, platform)


def select(
    entries: Sequence[ListedStack], flags: Request, patterns: Sequence[str]
) -> list[ListedStack]:
    """The entries with the versions in `flags`, and with a name that fits one of `patterns`."""
    names = "The stacks are:\n" + "\n".join(f"  {entry.name}" for entry in entries)
    for pattern in patterns:
        if not any(_is_named(entry, pattern) for entry in entries):
            raise InputError(f"no stack is named {pattern!r}.", names)
    chosen = [
        entry
        for entry in entries
        if _has_versions(entry, flags)
        and any(_is_named(entry, pattern) for pattern in patterns or ["*"])
    ]
    if not chosen:
        raise InputError(
            f"no listed stack has {' '.join(as_words(flags))}.",
            f"{names}\nThese flags only filter. List your own under 'publish' in envbuild.yaml.",
        )
    return chosen


def _is_named(entry: ListedStack, pattern: str) -> bool:
    return fnmatchcase(entry.name, pattern) or fnmatchcase(entry.shared_name, pattern)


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
