"""The `publish` section of envbuild.yaml: axes, exclusions, single stacks and the registry."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from builder.machine.engine import check_reference
from builder.matrix import versions
from builder.matrix.request import AUTO, REQUEST_KEYS, from_nodes, overlay
from builder.matrix.stack import NONE, Request
from builder.project.file import Project
from builder.publish.names import check_name, repository_of
from builder.util.errors import InputError
from builder.util.yamlfile import Node

# GitHub's limit on the jobs of one matrix.
MAX_STACKS = 256

_KEYS = ("registry", "axes", "exclude", "include")
_OWN_KEYS = ("name", "base", "pip", "conda", "extensions")
_MAX_COMBINATIONS = 4 * MAX_STACKS


@dataclass(frozen=True)
class OwnStack:
    """What one stack sets in place of the project's. None leaves the project's."""

    request: Request = field(default_factory=Request)
    name: str | None = None
    base: str | None = None
    pip: tuple[str, ...] | None = None
    conda: tuple[str, ...] | None = None
    extensions: tuple[Node, ...] | None = None

    def over(self, project: Project) -> Project:
        return replace(
            project,
            request=overlay(project.request, self.request),
            image=replace(project.image, base=self.base or project.image.base),
            pip=project.pip if self.pip is None else self.pip,
            conda=project.conda if self.conda is None else self.conda,
            extensions=project.extensions if self.extensions is None else self.extensions,
        )


@dataclass(frozen=True)
class Section:
    """No stack at all means the project's own alone."""

    stacks: tuple[OwnStack, ...] = ()
    repository: str | None = None


def parse_section(node: Node | None, project: Request) -> Section:
    if node is None:
        return Section()
    keys = {"include": node} if isinstance(node.value, list) else node.mapping(_KEYS)
    combinations = _combinations(keys["axes"]) if "axes" in keys else []
    unwanted = [_request(each) for each in _entries(keys, "exclude")]
    whole = {each: overlay(project, each) for each in combinations}
    kept = [each for each in whole if not any(_covers(one, whole[each]) for one in unwanted)]
    stacks = (*map(OwnStack, kept), *map(_own_stack, _entries(keys, "include")))
    if unwanted and not stacks:
        raise keys["exclude"].error("this leaves no stack.", "It removes combinations of 'axes'.")
    _check_count(node, len(stacks), MAX_STACKS)
    return Section(
        stacks, _checked(keys["registry"], repository_of) if "registry" in keys else None
    )


def _entries(keys: Mapping[str, Node], key: str) -> list[Node]:
    if key not in keys:
        return []
    entries = [keys[key]] if isinstance(keys[key].value, dict) else keys[key].items()
    _check_count(keys[key], len(entries), MAX_STACKS)
    return entries


def _combinations(node: Node) -> list[Request]:
    axes = {name: values.items() for name, values in node.mapping(REQUEST_KEYS).items()}
    if empty := [name for name, values in axes.items() if not values]:
        raise node.error(f"the axis {empty[0]} has no value.", "Give it one, or remove it.")
    _check_count(node, math.prod(map(len, axes.values())), _MAX_COMBINATIONS)
    rows = product(*axes.values()) if axes else ()
    return [_named(dict(zip(axes, row, strict=True))) for row in rows]


def _keys(node: Node, allowed: Sequence[str]) -> dict[str, Node]:
    if not (keys := node.mapping(allowed)):
        raise node.error("this entry is empty.", "Write it like {cuda: 12.4, gcc: 11}.")
    return keys


def _request(node: Node) -> Request:
    return _named(_keys(node, REQUEST_KEYS))


def _own_stack(node: Node) -> OwnStack:
    keys = _keys(node, (*REQUEST_KEYS, *_OWN_KEYS))

    def texts(key: str) -> tuple[str, ...] | None:
        return tuple(text.strip() for text in keys[key].texts()) if key in keys else None

    return OwnStack(
        _named(keys),
        name=_checked(keys["name"], check_name) if "name" in keys else None,
        base=_checked(keys["base"], check_reference) if "base" in keys else None,
        pip=texts("pip"),
        conda=texts("conda"),
        extensions=tuple(keys["extensions"].items()) if "extensions" in keys else None,
    )


def _named(keys: Mapping[str, Node]) -> Request:
    request = from_nodes(keys)
    if AUTO in request.gpu:
        raise keys["gpu"].error("a published stack cannot depend on who builds it.", "Name a GPU.")
    return request


def _covers(unwanted: Request, request: Request) -> bool:
    """Whether `request` has all that `unwanted` names. 12 covers 12.4, and 12.4 covers 12.4.1."""

    def has(name: str, value: object) -> bool:
        own = getattr(request, name)
        if isinstance(value, tuple):
            return set(value) <= set(own)
        if isinstance(value, str) and own and name != "apex_ref" and NONE not in (own, value):
            return versions.matches(own, value)
        return bool(own == value)

    return all(has(name, value) for name, value in vars(unwanted).items() if value)


def _check_count(node: Node, count: int, limit: int) -> None:
    if count > limit:
        raise node.error(
            f"{count:,} entries, and the limit is {MAX_STACKS} stacks.", "Shorten the lists."
        )


def _checked(node: Node, check: Callable[[str], str]) -> str:
    try:
        return check(node.text().strip())
    except InputError as error:
        raise node.error(error.message, error.hint) from error
