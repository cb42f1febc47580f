"""Two builds of one lock are the same, whatever the day, folder, store or engine."""

import json
import os
import shutil
import tarfile

import pytest

from builder.lock.file import read_lock
from builder.project.file import DEFAULT_BASE
from tests.conftest import REPOSITORY
from tests.support import engine as rig
from tests.support.engine import run
from tests.support.stacks import REFERENCE_STACK

CLOCK = "/usr/lib/shifted_clock.so"
MANIFEST = ("cat", "/opt/envbuild/share/envbuild/manifest")


def shifted_clock(days, folder):
    source, library = REPOSITORY / "tests/support/shifted_clock.c", folder / f"clock{days}.so"
    run("gcc", "-shared", "-fPIC", f"-DDAYS={days}", source, "-o", library)
    return library


def base_with_a_settable_clock(archive, folder):
    """Every program in it takes the time from CLOCK."""
    (folder / "ld.so.preload").write_text(f"{CLOCK}\n")
    with tarfile.open(shutil.copy(archive, folder), "a") as base:
        base.add(shifted_clock(0, folder), f".{CLOCK}")
        base.add(folder / "ld.so.preload", "./etc/ld.so.preload")
    return folder / archive.name


@pytest.fixture
def podman(tool, rig_folder, workspace, tmp_path):
    """The variables of a podman whose default base has a settable clock."""
    rig.require("gcc")
    env = rig.podman_environment(workspace / "podman", tool("podman").parent)
    base = base_with_a_settable_clock(rig.base_archive(rig_folder), tmp_path)
    run("podman", "import", base, DEFAULT_BASE, env=os.environ | env)
    yield env
    run("podman", "system", "reset", "--force", env=os.environ | env, check=False)
    shutil.rmtree(tmp_path / "store", ignore_errors=True)


@pytest.mark.long
def test_podman_gives_one_image_digest_twice_and_docker_the_same_files(
    envbuild, podman, image, project, cache, tmp_path
):
    def ask(*arguments):
        return run("podman", *arguments, env=os.environ | podman).stdout

    def in_image(*words):
        return ask("run", "--rm", "--network", "none", *words)

    first, second = tmp_path / "first", tmp_path / "elsewhere" / "second"
    first.mkdir()
    shutil.copy(project / "envbuild.lock", first)
    envbuild("lock", "--upgrade", "base", cwd=first, env=podman, check=True)
    # Both builds get a mount, since one below /usr changes the layers that write there.
    today = f"--engine-arg=--volume={shifted_clock(0, tmp_path)}:{CLOCK}:ro"
    arguments = ("image", *REFERENCE_STACK, "-t", "one", "--no-cache", today)
    envbuild(*arguments, cwd=first, env=podman, check=True)
    [one] = json.loads(ask("image", "inspect", "one"))
    by_podman, year = in_image("one", *MANIFEST), in_image("one", "date", "+%Y")
    ask("rmi", "one")

    # Over a year later, for envbuild and for the recipes, from another folder, store and umask.
    shutil.copytree(first, second)
    clock = shifted_clock(400, tmp_path)
    later = f"--volume={clock}:{CLOCK}:ro"
    other = podman | {"ENVBUILD_CACHE": str(tmp_path / "store"), "LD_PRELOAD": str(clock)}
    # Downloaded today: by then, the mirrors' certificates will have expired.
    for sha256 in {file.sha256 for file in read_lock(second / "envbuild.lock").artifacts}:
        shutil.copytree(cache / "files" / sha256, tmp_path / "store/files" / sha256)
    arguments = ("image", "--locked", "-t", "two", "--no-cache", f"--engine-arg={later}")
    envbuild(*arguments, cwd=second, env=other, umask=0o077, check=True)
    [two] = json.loads(ask("image", "inspect", "two"))

    assert in_image(later, "two", "date", "+%Y") > year
    assert (one["Id"], one["Digest"]) == (two["Id"], two["Digest"])
    by_docker = run("docker", "run", "--rm", "--network", "none", image, *MANIFEST).stdout
    differing = set(by_podman.splitlines()) ^ set(by_docker.splitlines())
    # Each engine has a base of its own, which the lock records.
    assert {line.split()[-1] for line in differing} <= {"share/envbuild/envbuild.lock"}
