"""Pins the apex and the extensions of a project: each to a commit, an sdist or a folder."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from builder.errors import EnvbuildError, InputError
from builder.lock.model import UNUSED_SUBMODULES, Lock, Source
from builder.lock.project import Project
from builder.lock.trees import source_tree
from builder.lock.wishes import Builds, Check
from builder.matrix.stack import Stack
from builder.progress import Reporter
from builder.secrets import redact, without_login
from builder.source.arguments import recipe_arguments, unused_submodules
from builder.source.needs import Needs, name_of, needs, project_name
from builder.source.options import BuildOptions, parse_apex, parse_extension
from builder.source.origin import (
    Checkout,
    Folder,
    Origin,
    Release,
    Repository,
    at_ref,
    parse_checkout,
    parse_origin,
)
from builder.source.packages import APEX, package, section
from builder.source.releases import Target, pin_release
from builder.source.tree import (
    Tree,
    download,
    obtain,
    unpack,
    version_in,
    version_variables,
)
from builder.store import git
from builder.store.artifact import Artifact
from builder.store.store import Store
from builder.yamlfile import Node


@dataclass(frozen=True)
class Wish:
    kind: str  # "apex" or "extension"
    text: str  # as it was written; empty for NVIDIA's apex
    origin: Origin | None
    options: BuildOptions
    ref: str = ""

    @property
    def identity(self) -> list[str]:
        """What chooses the commit or the file, masked as it is in a lock's inputs."""
        return [self.kind, redact(self.text), self.ref]

    @property
    def unused_submodules(self) -> tuple[str, ...]:
        return unused_submodules(self.options) if self.kind == APEX else ()

    def stored(self, options: BuildOptions) -> dict[str, tuple[str, ...]]:
        unused = self.unused_submodules
        return options.as_json() | ({UNUSED_SUBMODULES: unused} if unused else {})


@dataclass(frozen=True)
class SourceLocker:
    project: Project
    store: Store
    reporter: Reporter

    def wishes(self) -> tuple[object, ...]:
        """What was asked for, as plain data. A folder's requirements are part of it."""
        listed = []
        for wish in self._wishes:
            entry: dict[str, object] = {"source": wish.identity, **wish.options.as_json()}
            if isinstance(wish.origin, Folder):
                found = needs(wish.kind, wish.origin.path / wish.options.subdirectory)
                entry["needs"] = [*found.build, *found.runtime]
            listed.append(entry)
        return tuple(listed)

    def lock(self, stack: Stack, previous: Lock | None, check: Check) -> Builds:
        if stack.torch is None:
            raise InputError("extensions are built against torch.", "Leave 'torch: none' out.")
        earlier = _earlier_sources(previous, stack)
        own = {package(wish.origin.name).name for wish in self._wishes if wish.origin} | {APEX}

        def solve(lines: Sequence[str], instead: Mapping[str, str]) -> None:
            check([line for line in lines if name_of(line) not in own], instead)

        variant = str(stack.torch_cuda).replace(".", "")
        target = Target(f"{stack.python}.99", f"{stack.torch}+cu{variant}", solve)
        locked = [
            self._lock(wish, stack, target, earlier.get(tuple(wish.identity)))
            for wish in self._wishes
        ]
        names = [source.name for source, _ in locked]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"{twice} is listed twice under 'extensions'.", "Keep one of them.")
        runtime = [line for _, each in locked for line in each.runtime]
        return Builds(
            sources=tuple(source for source, _ in locked),
            build_requirements=tuple(dict.fromkeys(n for _, each in locked for n in each.build)),
            runtime_requirements=tuple(line for line in runtime if name_of(line) not in names),
            instead={a: b for name in names for a, b in package(name).instead.items()},
        )

    @cached_property
    def _wishes(self) -> list[Wish]:
        request = self.project.request
        found = [self._extension(node) for node in self.project.extensions]
        if request.apex or request.apex_ref or request.amp:
            node, text, origin, options = self.project.apex_options, None, None, BuildOptions()
            if node:
                _, text, _, options = parse_apex(node)
                with _at(node):
                    origin = parse_checkout(text, self.project.folder) if text else None
                    recipe_arguments(APEX, options)
            options = replace(options, amp=request.amp)
            found.insert(0, Wish(APEX, text or "", origin, options, request.apex_ref or ""))
        return found

    def _extension(self, node: Node) -> Wish:
        text, options = parse_extension(node)
        with _at(node):
            return Wish("extension", text, parse_origin(text, self.project.folder), options)

    def _lock(
        self, wish: Wish, stack: Stack, target: Target, earlier: Source | None
    ) -> tuple[Source, Needs]:
        source = Source(APEX if wish.kind == APEX else "", wish.kind)
        if wish.origin is None:  # what it needs is known, so nothing is cloned
            url = section(APEX)["url"].text()
            commit = earlier and earlier.commit
            commit = commit or git.resolve_ref(url, str(stack.apex), self.store.settings)
            source = replace(source, git=url, commit=commit, options=wish.stored(wish.options))
            return source, needs(APEX, None)
        source, tree = self._pin(source, wish, stack, target, earlier)
        name = source.name or package(project_name(tree.project) or wish.origin.name).name
        # Its other requirements are solved with the whole project's, before anything is compiled.
        replace(target, solve=lambda *_: None).require(name, tree)
        env = version_variables(tree)
        if earlier and earlier.commit and earlier.commit == source.commit:
            # The tag that gave the version is not looked up again.
            env |= {k: v for k, v in BuildOptions.from_json(earlier.options).env if k in env}
        env |= dict(wish.options.env)
        options = wish.stored(replace(wish.options, env=tuple(env.items()), subdirectory=""))
        source = replace(source, name=name, subdirectory=tree.subdirectory or None, options=options)
        return source, needs(name, tree.project)

    def _pin(
        self, source: Source, wish: Wish, stack: Stack, target: Target, earlier: Source | None
    ) -> tuple[Source, Tree]:
        assert wish.origin
        inside, store, file = wish.options.subdirectory, self.store, earlier and earlier.file
        origin: Checkout
        if isinstance(wish.origin, Release):
            pinned = self._release(wish.origin, target, earlier)
            if isinstance(pinned, Artifact):
                tree = replace(unpack(store.path(pinned), store), subdirectory=inside)
                return replace(source, file=pinned), tree
            origin, earlier = pinned, None
        else:
            origin = at_ref(wish.origin, wish.ref)
        if isinstance(origin, Repository):
            tree = self._checkout(origin, wish, stack, earlier)
            url = origin.url if origin.url.startswith("ssh:") else without_login(origin.url)
            return replace(source, git=url, commit=tree.digest), tree
        if isinstance(origin, Folder):
            tree = obtain(origin, inside, store, self.reporter)
            folder = os.path.relpath(tree.root, self.project.folder.resolve())
            return replace(source, folder=Path(folder).as_posix()), tree
        if not (file or origin.url):
            raise InputError(f"a lock cannot name the file {wish.text}.", "Unpack it, or serve it.")
        file = file or download(origin, store, self.reporter)
        store.fetch([file], self.reporter)
        tree = replace(unpack(store.path(file), store), subdirectory=inside or origin.subdirectory)
        return replace(source, file=file), tree

    def _release(
        self, release: Release, target: Target, earlier: Source | None
    ) -> Artifact | Repository:
        if earlier and earlier.git and earlier.commit:
            tree = source_tree(earlier, self.store, self.reporter)
            if not target.misfit(release.name, tree):
                return Repository(earlier.git, earlier.commit)
        return pin_release(
            release, target, self.store, self.reporter, earlier.file if earlier else None
        )

    def _checkout(
        self, origin: Repository, wish: Wish, stack: Stack, earlier: Source | None
    ) -> Tree:
        def at(ref: str) -> Tree:
            place = replace(origin, ref=ref, without=wish.unused_submodules)
            inside = wish.options.subdirectory
            tree = obtain(place, inside, self.store, self.reporter)
            return replace(tree, version=version_in(origin.ref))

        if earlier and earlier.commit:
            return at(earlier.commit)
        if wish.kind == APEX and not origin.ref:
            with suppress(EnvbuildError):  # a fork need not hold the commit that was picked
                return at(str(stack.apex))
        return at(origin.ref)


def _earlier_sources(previous: Lock | None, stack: Stack) -> dict[tuple[str, ...], Source]:
    """The sources of the previous lock by their wishes, so that a branch or a range stays put."""
    wishes = previous.inputs.get("extensions") if previous else None
    if previous is None or not isinstance(wishes, list):
        return {}
    sources = [source for source in previous.sources if source.kind != "package"]
    return {
        tuple(wish["source"]): source
        for wish, source in zip(wishes, sources, strict=False)
        if isinstance(wish, dict) and isinstance(wish.get("source"), list)
        if source.kind != APEX or previous.stack.apex == stack.apex
    }


@contextmanager
def _at(node: Node) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise node.error(error.message, error.hint) from error
