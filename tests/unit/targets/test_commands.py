"""lock, render, image and install, as far as they go with no network and no engine."""

import json
import shutil
from types import SimpleNamespace

import pytest

from builder.machine.gpus import Gpu
from tests.conftest import REPOSITORY
from tests.support.stacks import REFERENCE_STACK


@pytest.fixture(autouse=True)
def offline_with_a_lock(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVBUILD_OFFLINE", "1")
    monkeypatch.delenv("ENVBUILD_ENGINE", raising=False)
    shutil.copy(REPOSITORY / "tests/golden/format-1.lock", tmp_path / "envbuild.lock")


@pytest.fixture
def docker_client(tmp_path, monkeypatch):
    """Puts a `docker` with this script, or nothing at all, alone on PATH."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def install(script):
        (tmp_path / "bin/docker").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin/docker").chmod(0o755)

    return install


def test_a_conflict_comes_before_the_engine_and_the_network(cli, docker_client):
    done = cli("image", "--cuda", "11.6", "--gcc", "12")

    assert done.returncode == 1
    assert "envbuild image --cuda 11.6 --gcc 11" in done.stderr


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        (None, "neither docker nor podman is installed"),
        ("echo 'permission denied while trying to connect' >&2; exit 1", "usermod -aG docker"),
        ("echo 'Cannot connect to the Docker daemon' >&2; exit 1", "DOCKER_HOST"),
        ('echo "Docker version 28.2.2"; [ "$1" != buildx ]', "docker-buildx"),
    ],
)
def test_without_a_usable_engine_image_says_what_to_do(cli, docker_client, script, advice):
    if script:
        docker_client(script)
    done = cli("image", *REFERENCE_STACK)

    assert done.returncode == 1
    assert advice in done.stderr
    assert "envbuild install ./toolchain --cuda 12.4 --gcc 11" in done.stderr


@pytest.mark.parametrize("flag", ["--tag", "--base"])
@pytest.mark.parametrize("name", ["a\nRUN x", "$(id)", 'a"b', "--privileged", "Upper:1", "a b"])
def test_a_hostile_image_name_is_refused(cli, docker_client, flag, name):
    done = cli("image", f"{flag}={name}")
    assert (done.returncode, "is not an image name" in done.stderr) == (2, True)


def test_locked_passes_on_the_same_request_however_it_is_spelt(cli, tmp_path):
    (tmp_path / "envbuild.yaml").write_text("# reordered\ngcc: gcc-11\ncuda: cu124\n")
    assert cli("lock", "--locked").returncode == 0


@pytest.mark.parametrize(
    ("more", "named"),
    [("torch: 2.5", "the versions"), ("pip: [einops]", "pip"), ("apt: [vim]", "apt, env")],
)
def test_locked_fails_on_drift_and_writes_nothing(cli, tmp_path, more, named):
    before = (tmp_path / "envbuild.lock").read_text()
    (tmp_path / "envbuild.yaml").write_text(f"cuda: 12.4\ngcc: 11\n{more}\n")
    done = cli("install", "prefix", "--locked")

    assert (done.returncode, named in done.stderr) == (1, True)
    assert (tmp_path / "envbuild.lock").read_text() == before
    assert not (tmp_path / "prefix").exists()


def test_a_new_base_changes_no_file_of_the_lock(cli, tmp_path):
    before = json.loads((tmp_path / "envbuild.lock").read_text())
    assert cli("lock", *REFERENCE_STACK, "--base", "example.org/os:9").returncode == 0
    after = json.loads((tmp_path / "envbuild.lock").read_text())

    assert after["base"] == {"image": "example.org/os:9"}
    assert after["layers"] == before["layers"]


@pytest.mark.parametrize("command", [("install",), ("render", "--out")])
def test_a_directory_that_envbuild_did_not_make_is_left_alone(cli, tmp_path, command):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/chapter.tex").write_text("mine")
    done = cli(*command, "thesis")

    assert (done.returncode, "did not make it" in done.stderr) == (2, True)
    assert [path.name for path in (tmp_path / "thesis").iterdir()] == ["chapter.tex"]


@pytest.mark.parametrize("name", ["my tools", "a:b", "it's", "$(id)", "x" * 200])
def test_a_path_that_nvcc_cannot_live_in_is_refused_at_once(cli, tmp_path, name):
    done = cli("install", name)
    assert (done.returncode, (tmp_path / name).exists()) == (2, False)


def test_on_macos_install_offers_an_image_and_render_works(cli, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    monkeypatch.setattr("builder.machine.host.sys", SimpleNamespace(platform="darwin"))
    done = cli("install", "prefix")

    assert (done.returncode, "envbuild image" in done.stderr) == (1, True)
    assert cli("render", "--out", "context").returncode == 0


def test_a_failed_first_install_leaves_no_directory(cli, tmp_path):
    done = cli("install", "prefix")
    assert (done.returncode, (tmp_path / "prefix").exists()) == (1, False)
    assert "offline" in done.stderr


def test_the_machines_gpu_binds_install_and_only_warns_for_a_teams_lock(cli, tmp_path, monkeypatch):
    blackwell = Gpu(name="NVIDIA GeForce RTX 5090", capability="12.0", driver="580.95.05")
    monkeypatch.setattr("builder.machine.gpus.detect_gpus", lambda: (blackwell,))
    assert "--gpu auto" in cli("install", "prefix", *REFERENCE_STACK).stderr

    (tmp_path / "envbuild.lock").unlink()
    done = cli("install", "prefix", *REFERENCE_STACK)
    assert done.returncode == 1
    assert "--cuda 12.8" in done.stderr


def test_a_lock_for_a_newer_glibc_is_refused_on_an_old_server(cli, monkeypatch):
    monkeypatch.setattr("builder.targets.hardware.host_glibc", lambda: "2.17")
    done = cli("install", "prefix")
    assert (done.returncode, "envbuild lock --glibc 2.17" in done.stderr) == (1, True)


def test_rendering_again_gives_the_same_bytes_and_keeps_the_users_file(cli, tmp_path):
    def contents(name):
        files = [path for path in (tmp_path / name).rglob("*") if path.is_file()]
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in files}

    assert cli("render", "--out", "one").returncode == 0
    (tmp_path / "one/notes.txt").write_text("mine")
    assert cli("render", "--out", "one").returncode == cli("render", "--out", "two").returncode == 0

    assert (tmp_path / "one/notes.txt").read_text() == "mine"
    (tmp_path / "one/notes.txt").unlink()
    assert contents("one") == contents("two")


def test_the_home_of_an_unknown_user_is_a_short_error(cli):
    done = cli("install", "~nobody-has-this-name/cuda")
    assert done.returncode == 2 and "'~'" in done.stderr


def test_a_mistyped_lock_is_pointed_out(cli):
    assert "typo.lock does not exist" in cli("render", "--out", "x", "--lock", "typo.lock").stderr
