"""Jobs of several ranks, a site's MPI, and an image as a platform team ships it."""

import json
import os
import pwd
import sys
import tempfile
import time
from pathlib import Path

import pytest

from builder.project.file import DEFAULT_BASE
from builder.targets.modulefile import load_command, write_modulefile
from builder.util.files import write_texts
from tests.conftest import REPOSITORY
from tests.support import engine as rig
from tests.support.context import prefix_environment
from tests.support.extensions import make_extension
from tests.support.shipping import SMALL_PROJECT
from tests.support.slurm import slurm
from tests.support.stacks import lighten

pytestmark = pytest.mark.long

HELLO = """#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
  int one = 1, sum;
  MPI_Init(&argc, &argv);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("sum %d\\n", sum);
  return MPI_Finalize();
}
"""
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --mca btl self,vader -n 2"
MPI_SCRIPT = f"""set -e
mpicc hello.c -o ours && {MPIRUN} ./ours
OMPI_CC=/usr/bin/gcc mpicc hello.c -o theirs && {MPIRUN} ./theirs
{MPIRUN} python -c 'from mpi4py.MPI import *; print("sum %d\\n" % COMM_WORLD.allreduce(1), end="")'
"""
# This release has no wheel for Linux.
MPI4PY = "pip: [mpi4py==4.0.3]\n"
WORK = "import nvtx\nwith nvtx.annotate('step'): sum(range(10**6))\n"


def reports(folder):
    return sorted(path.name for path in folder.glob("*.nsys-rep"))


def test_a_slurm_job_loads_the_module_reduces_and_is_profiled(prefix, tool, workspace):
    home = Path(tempfile.mkdtemp(dir=workspace))
    envbuild = f"PYTHONPATH={REPOSITORY} {sys.executable} -m builder"
    job = f"""#!/bin/bash
        source {tool("lmod").parent.parent}/lmod/lmod/init/bash
        set -e
        {load_command(write_modulefile(prefix, home))}
        srun --output=smoke-%t.json --error=/dev/null envbuild-smoke --only cluster --json
        srun env {envbuild} profile nsys --ranks 1 --out one -- python work.py
        srun env {envbuild} profile nsys --out each -- python work.py
        {envbuild} profile nsys --ranks 0 --out outside -- srun python work.py
    """
    write_texts({"job.sh": job, "work.py": WORK}, home)
    with slurm(home / "slurm") as env:
        words = ["sbatch", "--wait", "--ntasks=2", "--time=10", "--output=job.log", "job.sh"]
        done = rig.run(*words, cwd=home, env=os.environ | env, check=False)
    assert done.returncode == 0, (home / "job.log").read_text()
    for rank in (0, 1):
        _, gloo, nccl = json.loads((home / f"smoke-{rank}.json").read_text())["checks"]
        assert (gloo["status"], nccl["status"]) == ("passed", "skipped")
        assert "2 ranks on 1 node, over TCP" in gloo["detail"]
    assert [reports(home / name) for name in ("one", "each", "outside")] == [
        ["report-rank1.nsys-rep"],
        ["report-rank0.nsys-rep", "report-rank1.nsys-rep"],
        ["report-rank0.nsys-rep"],
    ]


@pytest.mark.parametrize(
    "launcher", ["torchrun --standalone --nproc_per_node 3 --no-python", MPIRUN]
)
def test_the_all_reduce_under_other_launchers(prefix, launcher):
    rig.require("mpirun")
    words = [*launcher.split(), "envbuild-smoke", "--only", "gloo-all-reduce"]
    size = 3 if "torchrun" in launcher else 2
    printed = rig.run(*words, env=prefix_environment(prefix)).stdout
    assert printed.count(f"right across {size} ranks") == size


def test_a_rank_that_never_comes_fails_in_time(prefix):
    alone = {"RANK": "0", "WORLD_SIZE": "2", "LOCAL_RANK": "0", "MASTER_ADDR": "127.0.0.1"}
    words, started = ["envbuild-smoke", "--only=gloo-all-reduce", "--timeout=3"], time.monotonic()
    done = rig.run(*words, env=prefix_environment(prefix) | alone, check=False)
    assert (done.returncode, "a rank has not come" in done.stdout) == (1, True)
    assert time.monotonic() - started < 120


def test_mpi_and_a_modules_library_in_a_prefix(envbuild, workspace):
    rig.require("mpicc")
    home = Path(tempfile.mkdtemp(dir=workspace))
    module = "#include <site.h>\n#include <Python.h>\n"
    module += 'static PyModuleDef m = {PyModuleDef_HEAD_INIT, "uses"};\n'
    module += "PyMODINIT_FUNC PyInit_uses(void) { return site() ? PyModule_Create(&m) : 0; }\n"
    setup = "from setuptools import *\n"
    setup += "uses = Extension('uses', ['a.c'], libraries=['site'])\n"
    setup += "setup(name='uses', version='1', ext_modules=[uses])"
    files = {"uses-1/a.c": module, "uses-1/setup.py": setup, "hello.c": HELLO}
    files |= {"site/site.h": "int site(void);", "site/a.c": "int site(void) { return 1; }"}
    files["envbuild.yaml"] = SMALL_PROJECT + MPI4PY.replace("]", ", ./uses-1.tar.gz]")
    write_texts(files, home)
    rig.run("tar", "czf", "uses-1.tar.gz", "uses-1", cwd=home)
    rig.run("gcc", "-shared", "-fPIC", "a.c", "-o", "libsite.so", cwd=home / "site")
    loaded = dict.fromkeys(("CPATH", "LIBRARY_PATH", "LD_LIBRARY_PATH"), str(home / "site"))
    loaded["LOADEDMODULES"] = "site/1"
    envbuild("lock", cwd=home, check=True)
    lighten(home / "envbuild.lock")
    envbuild("install", cwd=home, env=loaded, check=True)
    script = MPI_SCRIPT + "python -c 'import uses'"
    done = envbuild("run", "--", "bash", "-c", script, cwd=home, env=loaded, check=True)
    assert done.stdout.count("sum 2") == 6


def test_an_image_with_mpi_torch_and_an_extension_is_shipped_both_ways(
    envbuild, engine, registry, tool, workspace
):
    base, home = f"{registry}/debian:bookworm-slim", Path(tempfile.mkdtemp(dir=workspace))
    rig.run("docker", "tag", DEFAULT_BASE, base)
    rig.run("docker", "push", base)
    source = make_extension(home / "scale", libraries=["yaml"])
    # It finds the header and the library of an apt package with no flag but -l.
    [kernel] = source.glob("*.cu")
    kernel.write_text(
        f"#include <yaml.h>\n{kernel.read_text()}auto *used = &yaml_get_version_string;\n"
    )
    project = f"cuda: 12.4\ngcc: 11\ngpu: A100\nbase: {base}\n{MPI4PY}extensions: [./scale]\n"
    project += "apt: [libopenmpi-dev, gcc, libyaml-dev]\nuser: ada\nlabels: {team: vision}\n"
    write_texts({"envbuild.yaml": project, "hello.c": HELLO}, home)
    words = ["--registry", f"{registry}/tools", "--json", "--smoke-only", "versions"]
    [stack] = json.loads(envbuild("publish", *words, cwd=home, check=True).stdout)["stacks"]
    rig.run("docker", "rmi", f"localhost/envbuild-publish:{stack['name']}")
    rig.run("docker", "pull", image := stack["image"])

    envbuild("smoke", "--image", image, cwd=home, check=True)
    [config] = (each["Config"] for each in json.loads(rig.run("docker", "inspect", image).stdout))
    assert (config["User"], config["Labels"]["team"]) == ("1000", "vision")
    script = f"cd && cat >hello.c && python -c 'import torch, scale_cuda'\n{MPI_SCRIPT}"
    run = ["docker", "run", "--rm", "-i", "--network=none", image, "bash", "-ec", script]
    assert rig.run(*run, input=HELLO).stdout.count("sum 2") == 6
    rig.run("docker", "rmi", image, base)
    rig.run("docker", "builder", "prune", "--all", "--force")

    envbuild("render", "--format", "apptainer", "--out", "context", cwd=home, check=True)
    env = os.environ | {"HOME": str(home), "PATH": f"{tool('apptainer').parent}:/usr/bin:/bin"}
    env |= {f"APPTAINER_{name}DIR": str(home) for name in ("TMP", "CACHE", "CONFIG")}
    del env["DOCKER_HOST"], env["DOCKER_CONFIG"]
    user = pwd.getpwnam("nobody")
    rig.run("chown", "-R", f"{user.pw_uid}:{user.pw_gid}", home)
    options = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "env": env}
    build = ["build", "--no-https", "--sandbox", home / "sandbox", "Apptainer.def"]
    rig.run(tool("apptainer"), *build, cwd=home / "context", **options)
    check = ["run", home / "sandbox", "python", "-c", "import torch, scale_cuda"]
    rig.run(tool("apptainer"), *check, cwd="/", **options)
