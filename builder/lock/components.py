"""components.yaml: the names of a toolchain's parts at each origin."""

from functools import cache
from pathlib import Path

from builder import yamlfile
from builder.yamlfile import Node


@cache
def _root() -> Node:
    return yamlfile.load(Path(__file__).with_suffix(".yaml"))


def as_data(node: Node | None = None) -> object:
    """What the file says, without its comments."""
    node = node or _root()
    if isinstance(node.value, dict):
        return {key: as_data(child) for key, child in node.mapping().items()}
    return list(map(as_data, node.items())) if isinstance(node.value, list) else node.value


def section(*keys: str) -> Node:
    """The value under `keys`, or an empty one."""
    node = _root()
    for key in keys:
        node = node.mapping().get(key, Node(None, node.file, node.line, key))
    return node


def names(*keys: str) -> tuple[str, ...]:
    return section(*keys).texts()


def records(key: str) -> list[dict[str, str]]:
    return [
        {name: value.text() for name, value in item.mapping().items()}
        for item in section(key).items()
    ]
