"""The repository that a pipeline runs in, and where the pipeline installs envbuild from."""

import json
import os
import re
from importlib import metadata
from pathlib import Path

from builder.util.errors import InputError
from builder.util.process import capture
from builder.util.secrets import redact

_URL = re.compile(r"(git\+(https|ssh)|https)://[\w.~:/@+%=#-]+", re.ASCII)
_ARCHIVE = re.compile(r".*\.(whl|tar\.gz|zip)(#.*)?")
_EXAMPLE = "git+https://git.example.org/tools/envbuild.git@COMMIT"


def repository_root(folder: Path) -> Path:
    """The top of the git checkout around `folder`, or `folder` itself if there is none."""
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def inside(root: Path, path: Path) -> str:
    """`path` as a job sees it."""
    if not path.resolve().is_relative_to(root):
        raise InputError(
            f"{path} is outside the repository {root}, so no CI job would have it.",
            "Move it into the repository.",
        )
    return path.resolve().relative_to(root).as_posix()


def source_url(folder: Path) -> str:
    """The repository's page, if a CI job names it or it is on GitHub. Else empty."""
    if (server := os.environ.get("GITHUB_SERVER_URL")) and "GITHUB_REPOSITORY" in os.environ:
        return f"{server}/{os.environ['GITHUB_REPOSITORY']}"
    remote = capture(["git", "-C", str(folder), "config", "remote.origin.url"]).stdout.strip()
    found = re.search(r"[/@]github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", remote)
    return os.environ.get("CI_PROJECT_URL") or (f"https://github.com/{found[1]}" if found else "")


def install_source(given: str | None, root: Path) -> str | None:
    """An argument for pip. Never the bare name, which on an index may be someone else's."""
    if given is None:
        return "." if (root / "builder/publish/ci/pins.yaml").is_file() else _installed_from()
    if "://" not in given and given.strip() and Path(given).exists():
        return f"./{inside(root, Path(given))}".removesuffix("/.")
    if _holds_login(given):
        raise InputError(
            "--install-from holds a login, which everyone who reads the pipeline would see.",
            "Leave the flag out, and put the URL in a CI secret named ENVBUILD_SOURCE.",
        )
    if not _URL.fullmatch(given):
        raise InputError(
            f"{given!r:.200} is neither a URL nor a path that exists.",
            f"Write it like {_EXAMPLE}, or as the path of a wheel or a folder in the repository.",
        )
    return given if given.startswith("git+") or _ARCHIVE.fullmatch(given) else f"git+{given}"


def _holds_login(url: str) -> bool:
    url = url.replace("ssh://git@", "ssh://")
    return redact(url) != url


def _installed_from() -> str | None:
    """The git URL and commit that pip recorded for this copy, if a runner could reach it."""
    try:
        record = json.loads(metadata.distribution("envbuild").read_text("direct_url.json") or "")
        url = f"git+{record['url']}@{record['vcs_info']['commit_id']}"
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return None
    return (
        url
        if url.startswith("git+https:") and _URL.fullmatch(url) and not _holds_login(url)
        else None
    )
