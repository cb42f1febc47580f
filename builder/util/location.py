"""Where the store and the machine's config file are. Cheap to import."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from builder.util import yamlfile
from builder.util.errors import InputError
from builder.util.secrets import fill
from builder.util.yamlfile import Node

FORMAT = 1
# Names the folders that envbuild made. The store may share its place with a user's own `tmp`.
OWN_FOLDERS = ".own-folders"
_CONFIG_KEYS = (
    "format",
    "cache",
    "mirrors",
    "wheel_cache",
    "proxy",
    "no_proxy",
    "ca_bundle",
    "offline",
    "timeout",
    "retries",
    "keep_days",
    "keep_downloads",
    "import_seconds",
)


def config_path() -> Path:
    if given := os.environ.get("ENVBUILD_CONFIG", "").strip():
        return _absolute(given, Path())
    from platformdirs import user_config_path

    return user_config_path("envbuild") / "config.yaml"


def read_config() -> "dict[str, Node]":
    """The keys of the machine's config file, which need not exist."""
    path = config_path()
    if not os.access(path, os.F_OK):
        return {}
    root = yamlfile.load(path)
    if (node := root.mapping().get("format")) and node.text().strip() != str(FORMAT):
        raise node.error(f"this envbuild reads format {FORMAT} only.", "Upgrade envbuild.")
    return root.mapping(_CONFIG_KEYS)


def expanded(node: "Node", is_url: bool = False) -> str:
    """A value with its ${VARIABLES} filled in, which keeps passwords out of the file."""

    def value_of(variable: "re.Match[str]") -> str:
        if variable[1] not in os.environ:
            raise node.error(f"the variable {variable[1]} is not set.", "Export it first.")
        value = os.environ[variable[1]]
        return fill(f"${{{variable[1]}}}") if is_url and value else value

    return re.sub(r"\$\{?(\w+)\}?", value_of, node.text().strip())


def configured_path(node: "Node") -> Path:
    """A path in the config file. A relative one starts at that file's folder."""
    return _absolute(expanded(node), Path(node.file).parent)


def cache_dir() -> Path:
    """The store. In one that a group shares, each user but the first has a folder of their own."""
    root = _store_root()
    with suppress(OSError):
        is_shared = root.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        if is_shared and os.getuid() not in (0, (root / OWN_FOLDERS).stat().st_uid):
            return root / f"user-{os.getuid()}"
    return root


def other_stores(cache: Path) -> list[Path]:
    """Those of the other users, where a group shares the store."""
    root = cache.parent if cache.name == f"user-{os.getuid()}" else cache
    return [folder for folder in (root, *root.glob("user-*")) if folder != cache]


def _store_root() -> Path:
    if given := os.environ.get("ENVBUILD_CACHE", "").strip():
        return _absolute(given, Path())
    if node := read_config().get("cache"):
        return configured_path(node)
    from platformdirs import user_cache_path

    return user_cache_path("envbuild")


def _absolute(path: str, start: Path) -> Path:
    # Path.expanduser raises for an unknown user; os.path leaves such a name alone.
    return Path(os.path.abspath(start / os.path.expanduser(path)))  # noqa: PTH100, PTH111


def memo_dir() -> Path | None:
    """A folder for small results that save start-up time, if the store has room for one.

    What is read from it is trusted, and a store can be shared, so each user has their own.
    """
    folder = cache_dir() / f"memo-{os.getuid()}"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        is_own = folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK)
    except OSError:
        return None
    return folder if is_own else None


def number_setting(
    key: str, config: "dict[str, Node]", least: float, default: float, pip: str = ""
) -> float:
    """From ENVBUILD_KEY, or else the config file, or else pip's value of the same."""
    variable, node = f"ENVBUILD_{key.upper()}", config.get(key)
    own = os.environ.get(variable, "").strip()
    text = own or (node.text().strip() if node else pip)
    if re.fullmatch(r"[0-9]{1,5}(\.[0-9]+)?", text) and float(text) >= least:
        return float(text)
    message = f"expected a number from {least} to 99999, not {text!r}."
    if own:
        raise InputError(f"{variable}: {message}")
    if node:
        raise node.error(message)
    return default
