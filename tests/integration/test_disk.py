"""A store that keeps no downloads, with a real toolchain."""

import shutil

import pytest

from tests.support.engine import run
from tests.support.stacks import SMALL_STACK, lighten

pytestmark = pytest.mark.long

OFFLINE = {"ENVBUILD_OFFLINE": "1"}


def megabytes(*folders, links=None):
    files = [path for each in folders for path in each.rglob("*") if not path.is_symlink()]
    found = {(s := path.stat()).st_ino: s for path in files if path.is_file()}
    return sum(s.st_size for s in found.values() if links in (None, s.st_nlink)) / 1e6


def test_it_serves_a_second_prefix_offline_is_moved_and_mends_an_edit(envbuild, workspace):
    home = workspace / "lean"
    home.mkdir()
    store = home / "a store"

    def install(name, *flags, **env):
        env["ENVBUILD_CACHE"] = str(store)
        return envbuild("install", name, *flags, cwd=home, env=env, check=True)

    envbuild("lock", *SMALL_STACK, cwd=home, check=True)
    lighten(home / "envbuild.lock")
    install("first", "--no-keep-downloads")
    assert megabytes(store / "files") < 30
    # What is left is the files in which each prefix has its own path.
    assert megabytes(store / "unpacked/packages", links=1) < 120

    store, before = store.rename(home / "moved"), megabytes(store.with_name("moved"))
    second = "p" * (170 - len(str(home)))
    install(second, **OFFLINE)
    assert megabytes(store) < before + 10
    assert second in run(home / second / "current/python/bin/pip", "--version").stdout

    edited = next(home.glob("first/current/python/lib/*/site-packages/numpy/version.py"))
    edited.write_text("broken")
    assert "Downloading 1 file" in install("third").stderr
    run(home / "third/bin/python", "-c", "import numpy")
    shutil.rmtree(home)
