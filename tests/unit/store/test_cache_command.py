import json
import os
import subprocess
import sys
import time

import pytest

from builder.lock.file import dump_lock
from builder.lock.model import Source
from builder.store import git
from tests.support.locks import small_lock
from tests.support.repositories import commit

LONG_AGO = (time.time() - 40 * 86400,) * 2


@pytest.fixture
def files(store, mirror):
    for name in ("old", "new"):
        mirror.put(f"nvidia/{name}", name.encode() * 1000)
    old, new = store.add("nvidia", "old"), store.add("nvidia", "new")
    os.utime(store.path(old).parent, LONG_AGO)
    return old, new


def put(path, age=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("x")
    for each in (path, path.parent) if age else ():
        os.utime(each, age)
    return path


def test_an_absent_store_is_empty_and_is_not_made(cli, tmp_path):
    assert cli("cache", "dir").stdout == f"{tmp_path / 'cache'}\n"
    for command in ("dir", "list", "verify", "prune"):
        assert cli("cache", command).returncode == 0
        assert json.loads(cli("cache", command, "--json").stdout)
    assert not (tmp_path / "cache").exists()


def test_list(cli, store, files):
    os.link(put(store.folder("unpacked") / "a"), store.folder("unpacked") / "b")
    entries = json.loads(cli("cache", "list", "--json").stdout)["entries"]
    sizes = {(entry["area"], entry["name"]): entry["size"] for entry in entries}
    assert (sizes["files", "old"], sizes["unpacked", "unpacked"]) == (3000, 1)
    assert cli("cache", "list").stdout.splitlines()[1].split()[:4] == ["files", "2", "6", "kB"]
    assert " old\n" in cli("cache", "list", "--all").stdout


def test_verify_finds_and_removes_damage(cli, store, files, tmp_path):
    pinned = commit(tmp_path / "source", {"a": "a" * 99})
    git.fetch(str(tmp_path / "source"), pinned, store)
    assert cli("cache", "verify").stdout == "3 checked, 0 damaged.\n"
    for path in (store.path(files[0]), *store.folder("git").rglob("*.pack")):
        path.chmod(0o644)
        path.write_bytes(path.read_bytes()[:-25] + bytes(25))
    found = cli("cache", "verify", "--json")
    assert found.returncode == 1
    assert [entry["name"] for entry in json.loads(found.stdout)["damaged"]] == ["old", pinned]
    assert cli("cache", "verify", "--remove").returncode == 0
    assert store.missing(files) == [files[0]]
    assert cli("cache", "verify").returncode == 0


def test_prune_goes_by_last_use(cli, store, files):
    gone = [put(store.folder("wheels") / "old/a.whl", LONG_AGO), put(store.folder("tmp") / "a")]
    gone += [put(store.folder("unpacked") / "a")]
    kept = [put(store.folder("wheels") / "new/a.whl"), put(store.folder("ccache") / "a/b")]
    kept += [put(store.folder("ccache") / "old/b", LONG_AGO)]
    assert "Would remove" in cli("cache", "prune", "--dry-run").stdout
    assert all(path.exists() for path in gone + kept)
    assert cli("cache", "prune").returncode == 0
    assert store.missing(files) == [files[0]]
    assert [path for path in gone + kept if path.exists()] == kept


def test_a_build_counts_as_a_use(cli, store, files):
    store.fetch(files)
    cli("cache", "prune")
    assert store.missing(files) == []


def test_prune_keeps_a_lock_with_its_submodules(cli, store, files, tmp_path):
    inner = commit(tmp_path / "inner", {"a": "a"})
    outer = commit(tmp_path / "outer", {}, {"inner": ("../inner", inner)})
    source = Source("outer", "extension", git=str(tmp_path / "outer"), commit=outer)
    git.fetch(source.git, outer, store)
    (tmp_path / "a.lock").write_text(dump_lock(small_lock(files[:1], [source])))
    assert cli("cache", "prune", "--all", "--keep", "a.lock").returncode == 0
    assert store.missing(files) == [files[1]]
    assert {path.name for path in store.folder("git").iterdir()} == {inner, outer}


def test_prune_removes_only_what_envbuild_made(cli, store, tmp_path):
    cache = store.settings.cache
    mine = [put(cache / name) for name in ("tmp/a", "logs/a", "files/a/b", "git/a/b", "a")]
    for name in ("tmp", "logs", "git"):
        store.folder(name)
    mine.append(put(tmp_path / "prefix/a"))
    (store.folder("toolchains") / "link").symlink_to(tmp_path / "prefix")
    put(store.folder("toolchains") / "a/read-only/b").parent.chmod(0o555)
    assert cli("cache", "prune", "--all").returncode == 0
    assert all(path.exists() for path in mine)
    assert not list((cache / "toolchains").iterdir())


def test_prune_stays_out_of_a_running_build(cli, store, files):
    cli("cache", "prune", "--older-than", "99")
    script = (
        "from builder.store import settings, store\n"
        "store.Store(settings.load_settings()).folder('tmp'); input('\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as build:
        build.stdout.readline()
        refused = cli("cache", "prune", "--all")
        assert cli("cache", "verify").returncode == 0
        build.kill()
    assert (refused.returncode, "another envbuild" in refused.stderr) == (1, True)
    assert store.missing(files) == []
    assert cli("cache", "prune", "--all").returncode == 0
    assert store.missing(files) == list(files)


@pytest.mark.parametrize("flags", ["--older-than -1", "--all --older-than 3", "--keep absent"])
def test_bad_flags_remove_nothing(cli, store, files, flags):
    assert cli("cache", "prune", *flags.split()).returncode == 2
    assert store.missing(files) == []


def test_prune_counts_only_what_is_really_freed(cli, store, files, tmp_path):
    shared, twice = put(store.folder("unpacked") / "shared"), put(store.folder("unpacked") / "a")
    shared.write_bytes(bytes(5000))
    (tmp_path / "in-a-prefix").hardlink_to(shared)
    twice.with_name("b").hardlink_to(twice)
    report = json.loads(cli("cache", "prune", "--json").stdout)
    assert (report["size"], report["freed"]) == (8001, 3001)


def test_unpacked_packages_go_one_by_one_and_a_lock_keeps_its_own(cli, store, files, tmp_path):
    packages = store.folder("unpacked/packages")
    locked = put(packages / f"{files[1].sha256}-key-new/a", LONG_AGO)
    used = put(packages / f"{'1' * 64}-key-uv-0.9.conda/a")
    gone = [put(packages / f"{'2' * 64}-key-a/a", LONG_AGO), put(packages.parent / "conda-gcc/a")]
    store.drop(files[1])
    (tmp_path / "a.lock").write_text(dump_lock(small_lock(files[1:])))
    assert cli("cache", "prune", "--keep", "a.lock").returncode == 0
    assert [path for path in (locked, used, *gone) if path.exists()] == [locked, used]
    assert " uv-0.9.conda\n" in cli("cache", "list", "--all").stdout
