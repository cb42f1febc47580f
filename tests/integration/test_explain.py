"""`explain` on what real tools print when they really fail."""

import json
import os
import sys

import pytest

from builder.context import Context
from builder.matrix.load import load_matrix
from builder.matrix.resolve import require_stack
from builder.matrix.stack import NONE, Request
from builder.targets.tools import cached_toolchain
from tests.support.context import prefix_environment
from tests.support.engine import conda_program, run

KERNEL = "#include <functional>\n__global__ void twice(float *x) { x[threadIdx.x] *= 2; }\n"
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="twice",
    ext_modules=[CUDAExtension("twice", ["twice.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
"""
BUILD = ("python", "setup.py", "build_ext")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "twice.cu").write_text(KERNEL)
    (tmp_path / "setup.py").write_text(SETUP)
    return tmp_path


@pytest.fixture
def explained(folder, prefix, envbuild):
    """Runs a command in the toolchain, and gives the findings for all that it printed."""

    def findings(*command, fails=True, **variables):
        env = {**os.environ, **prefix_environment(prefix), **variables}
        env = {name: str(value) for name, value in env.items() if value is not None}
        done = run(*command, check=False, cwd=folder, env=env)
        log = done.stdout + done.stderr
        assert bool(done.returncode) == fails, log
        found = json.loads(envbuild("explain", "--json", "-", input=log).stdout)["findings"]
        assert bool(found) == fails, log
        return found[0] if found else None

    return findings


@pytest.fixture(scope="module")
def newer():
    """A GCC that the prefix's nvcc refuses, and an nvcc that its torch refuses."""
    matrix = load_matrix()
    stack = require_stack(Request(cuda="13.0", gcc="14", torch=NONE), matrix)
    return cached_toolchain(stack, ("gcc", "nvcc"), Context())


@pytest.mark.long
def test_a_healthy_build(explained):
    assert explained(*BUILD, fails=False, TORCH_CUDA_ARCH_LIST="8.0") is None


@pytest.mark.parametrize("flags", [(), ("-allow-unsupported-compiler",)])
def test_gcc_too_new_for_nvcc(explained, newer, flags):
    finding = explained("nvcc", "-ccbin", newer / "bin" / "g++", *flags, "-c", "twice.cu")
    assert finding["cause"] == "gcc-too-new"


def test_nvcc_against_the_wrong_torch(explained, newer):
    finding = explained(*BUILD, CUDA_HOME=newer / "cuda")
    assert finding["cause"] == "cuda-torch-mismatch"
    assert "built with CUDA 12.4 and this nvcc is 13.0" in finding["message"]
    assert finding["fix"][0] == "envbuild ext ."


@pytest.mark.long
def test_cuda_home_without_a_toolkit(explained, folder):
    assert explained(*BUILD, CUDA_HOME=folder)["cause"] == "cuda-home-missing"


def test_cuda_home_unset(explained, image, folder):
    # In a container with /usr/local hidden, since torch would fall back on /usr/local/cuda.
    finding = explained(
        *("docker", "run", "--rm", "--network=none", f"--volume={folder}:/src", "--workdir=/src"),
        *("--tmpfs=/usr/local", "--entrypoint=env", image, "-i", "PATH=/opt/envbuild/python/bin"),
        *BUILD,
    )
    assert finding["cause"] == "cuda-home-missing"
    assert "CUDA_HOME environment variable is not set" in finding["quote"]


@pytest.mark.parametrize(
    "installer",
    [
        ("python", "-m", "pip", "wheel", "--use-pep517", "--no-deps", "."),
        (sys.executable, "-m", "uv", "build", "--wheel", "--python", sys.executable),
    ],
    ids=["pip", "uv"],
)
def test_build_isolation(explained, installer):
    assert explained(*installer)["cause"] == "build-isolation"


@pytest.mark.long
def test_no_architecture_to_build_for(explained):
    finding = explained(*BUILD, TORCH_CUDA_ARCH_LIST=None, CUDA_VISIBLE_DEVICES="")
    assert finding["cause"] == "arch-list-empty"


@pytest.mark.parametrize("architecture", ["sm_35", "sm_120"])
def test_an_architecture_that_nvcc_lacks(explained, architecture):
    finding = explained("nvcc", f"-arch={architecture}", "-c", "twice.cu")
    assert finding["cause"] == "arch-unsupported-by-nvcc"


def test_a_compiler_that_is_killed(explained, folder):
    (folder / "cc1plus").write_text("#!/bin/sh\nkill -KILL $$\n")
    (folder / "cc1plus").chmod(0o755)
    finding = explained("g++", f"-B{folder}", "-x", "c++", "-c", "twice.cu")
    assert finding["cause"] == "compiler-killed"


@pytest.mark.long
@pytest.mark.parametrize("use", ["torch.ones(1).cuda()", "torch.cuda.set_device(0)"])
def test_cpu_only_torch(explained, rig_folder, use):
    python = conda_program("pytorch-cpu", rig_folder) / "python"
    finding = explained(python, "-c", f"import torch; {use}", LD_LIBRARY_PATH=None)
    assert finding["cause"] == "torch-cpu-only"
