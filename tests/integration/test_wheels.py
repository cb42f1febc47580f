"""`wheels` with real toolchains, here and under a Slurm of two nodes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import pytest

from tests.conftest import REPOSITORY
from tests.support.engine import run
from tests.support.extensions import make_extension, venv_like
from tests.support.mirror import Mirror
from tests.support.slurm import slurm

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def home(workspace):
    folder = workspace / "wheels"
    make_extension(folder / "ops", "ops")
    # OpenMP's library is on this machine, and may not be on the wheel's.
    setup = (folder / "ops/setup.py").read_text()
    linked = '], extra_link_args=["-Wl,--no-as-needed", "-lgomp"])]'
    (folder / "ops/setup.py").write_text(setup.replace("])]", linked))
    stacks = "{axes: {torch: [2.6.0], python: [3.10, 3.11]}}"
    (folder / "envbuild.yaml").write_text(f"gpu: [8.6]\npublish: {stacks}\n")
    return folder


@pytest.fixture
def cluster(workspace):
    with slurm(folder := workspace / "two-nodes", 2) as env:
        yield env
    shutil.rmtree(folder)


def statuses(done):
    return [each["status"] for each in json.loads(done.stdout)["stacks"]]


def started(home, env, *words):
    command = [sys.executable, "-m", "builder", *words]
    env = {**os.environ, **env, "PYTHONPATH": str(REPOSITORY)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=home, env=env, text=True, **pipes)


def test_the_wheels_are_built_once_and_ext_finds_its_own(home, envbuild, prefix, workspace):
    assert statuses(envbuild("wheels", "./ops", "--json", cwd=home, check=True)) == ["built"] * 2
    wheel = next(home.glob("wheelhouse/*/*/*cp310*.whl"))
    bundled = [name for name in zipfile.ZipFile(wheel).namelist() if ".libs/lib" in name]
    assert [name.partition("-")[0] for name in bundled] == ["ops.libs/libgomp"]
    assert "manylinux_2_17" in wheel.name
    wheel.unlink()
    again = envbuild("wheels", "./ops", "--json", cwd=home, check=True)
    assert statuses(again) == ["built", "skipped"]
    venv = venv_like(workspace / "wheels-venv", prefix)
    with Mirror(home / "wheelhouse") as server:
        words = ["ext", "ops", "--wheels", server.url, "--interpreter", venv, "--gpu", "8.6"]
        assert json.loads(envbuild(*words, "--json", check=True).stdout)["prebuilt"]
    run(venv / "bin/python", "-c", "import ops; assert ops._C.run() == 1")


def test_a_kernel_is_compiled_once_for_all_pythons(home, envbuild, tmp_path):
    make_extension(home / "tensors", "tensors")
    with (home / "tensors/kernel.cu").open("a") as file:
        print(f"long unique = {time.time_ns()};", file=file)
    env = {"CCACHE_STATSLOG": str(tmp_path / "results")}
    done = envbuild("wheels", "./tensors", "--out", "shared", "--json", cwd=home, env=env)
    assert statuses(done) == ["built"] * 2
    assert (tmp_path / "results").read_text().split().count("preprocessed_cache_hit") == 1


def test_an_array_builds_the_same_and_ctrl_c_cancels_it(home, envbuild, cluster):
    env, words = cluster, ["wheels", "./ops", "--out", "array", "--slurm", "--json"]
    with started(home, env, *words, "--sbatch=--hold") as held:
        next(line for line in held.stderr if "Waiting in Slurm's queue" in line)
        held.send_signal(signal.SIGINT)
        assert held.wait() == 130
    assert not run("squeue", "--noheader", env=os.environ | env).stdout
    envbuild("wheels", "./ops", cwd=home, check=True)
    done = envbuild(*words, cwd=home, env=env, check=True)
    assert statuses(done) == ["built"] * 2 and "torch2.6.0-py3.10: Proving" in done.stderr
    here, there = (sorted(home.glob(f"{each}/*/*/*.whl")) for each in ("wheelhouse", "array"))
    assert [each.read_bytes() for each in here] == [each.read_bytes() for each in there] != []


def test_a_task_that_loses_its_node_fails_in_words(home, cluster):
    env = cluster
    words = ["wheels", "./ops", "--out", "lost", "--python", "3.11", "--slurm", "--json"]
    with started(home, env, *words, "--sbatch=--nodelist=node2") as job:
        next(line for line in job.stderr if "Build tools" in line)
        run(
            "scontrol",
            "update",
            "NodeName=node2",
            "State=DOWN",
            "Reason=test",
            env=os.environ | env,
        )
        said, told = job.stderr.read(), job.stdout.read()
    assert job.returncode == 1 and "ended as NODE_FAIL on node2" in said
    assert json.loads(told)["stacks"][0]["status"] == "failed"


def test_one_build_compiles_on_both_nodes_and_keeps_its_work_when_one_dies(
    home, prefix, workspace, cluster, cache
):
    env = cluster
    source, venv = make_extension(home / "spread", "ops"), venv_like(workspace / "spread", prefix)
    (source / "csrc/module.cpp").write_text(
        f"// {time.time()}\n{(source / 'csrc/module.cpp').read_text()}"
    )
    (source / "csrc/kernel.cu").write_text(
        f"#include <torch/types.h>\nint answer() {{ return 1; }}\nint t{time.time_ns()};"
    )
    build = [sys.executable, "-m", "builder", "ext", source, "--interpreter", venv, "--gpu", "8.6"]
    everything = {**os.environ, **env, "PYTHONPATH": str(REPOSITORY)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        ["salloc", "--nodes=2", "--no-kill", *build], env=everything, **pipes
    ) as job:
        next(line for line in job.stdout if "Compiling on node1, node2" in line)
        next(line for line in job.stdout if "[1/2] module.cpp" in line)
        steps = run("squeue", "--steps", "--noheader", "--format=%N", env=everything).stdout.split()
        run(
            "scontrol",
            "update",
            f"NodeName={steps[0]}",
            "State=DOWN",
            "Reason=test",
            env=everything,
        )
        said = job.stdout.read()
    assert job.returncode == 1 and "a node of this job was lost" in said
    log = max(cache.glob("logs/ops-*.log"), key=lambda each: each.stat().st_mtime).read_text()
    assert "On node1: " in log and "On node2: " in log

    def hits():
        stats = [prefix / "current/bin/ccache", "--dir", cache / "ccache", "--print-stats"]
        return int(
            dict(line.split("\t") for line in run(*stats).stdout.splitlines())["direct_cache_hit"]
        )

    before = hits()
    run(*build, env=everything)
    assert hits() > before
