"""The checks on a real toolchain, on a machine with no GPU."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from builder.machine.gpus import detect_gpus
from builder.payload.smoke.catalog import CHECKS
from tests.support.context import prefix_environment
from tests.support.smoke_faults import PAYLOAD, WITHOUT_GPU, assert_caught

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
CAN_RUN = {fault.check for fault in WITHOUT_GPU} - {"rdma"}
SLOW_FAULTS = {"compile-extension", "tensorboard", "tensorboard-trace", "cuda-gdb-host"}


def assert_all_that_can_run_passed(done):
    checks = json.loads(done.stdout)["checks"]
    expected = {check.name: "passed" if check.name in CAN_RUN else "skipped" for check in CHECKS}
    assert {check["name"]: check["status"] for check in checks} == expected, done.stdout
    reasons = ("no GPU: ", "there is no InfiniBand")
    assert all(c["detail"].startswith(reasons) for c in checks if c["status"] == "skipped")
    assert done.returncode == 0
    return {check["name"]: check["detail"] for check in checks}


def test_an_image_passes_with_no_network(envbuild, image):
    details = assert_all_that_can_run_passed(
        envbuild("smoke", "--image", image, "--json", env=NO_GPU)
    )
    assert "nvcc 12.4." in details["versions"]
    assert "gcc 11." in details["versions"]
    assert "from nvtx.annotate" in details["nsys-nvtx"]
    assert "calls cuBLAS 12" in details["compile-extension"]


@pytest.mark.long
def test_a_prefix_passes(envbuild, prefix, tmp_path):
    flags = ["--json", "--junit", "junit.xml", "--out", "kept"]
    assert_all_that_can_run_passed(
        envbuild("smoke", "--prefix", prefix, *flags, env=NO_GPU, cwd=tmp_path)
    )
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == (str(len(CHECKS)), "0")
    assert {"py-spy.svg", "nsys-nvtx.nsys-rep"} < {
        path.name for path in (tmp_path / "kept").iterdir()
    }


def test_the_checks_run_inside_without_envbuild(image, prefix):
    for start in (
        ["docker", "run", "--rm", "--network", "none", image, "envbuild-smoke"],
        ["bash", "-c", 'source "$0/activate" && envbuild-smoke "$@"', prefix],
    ):
        done = subprocess.run([*start, "--only", "ncu-starts"], capture_output=True, text=True)
        assert done.stdout.endswith("1 passed, 0 failed, 0 skipped\n"), done.stderr


def test_the_checks_run_on_the_oldest_python(tool, prefix):
    done = subprocess.run(
        [tool("python", "python=3.7"), PAYLOAD, "--only=driver,ncu-starts,py-spy"],
        env=prefix_environment(prefix) | NO_GPU,
        capture_output=True,
        text=True,
    )
    assert done.stdout.endswith("2 passed, 0 failed, 1 skipped\n"), done.stdout + done.stderr


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(fault, marks=[pytest.mark.long] if fault.check in SLOW_FAULTS else [])
        for fault in WITHOUT_GPU
    ],
    ids=str,
)
def test_a_planted_fault_fails_its_check(fault, prefix, tmp_path):
    timeout = 20 if fault.check == "tensorboard-trace" else 120
    assert_caught(fault, tmp_path, prefix_environment(prefix) | NO_GPU, timeout)


def test_a_compiler_that_nvcc_refuses_gets_its_cause(envbuild, prefix):
    env = {"NVCC_APPEND_FLAGS": "-U__GNUC__ -D__GNUC__=99"}
    done = envbuild("smoke", "--prefix", prefix, "--only", "compile-kernel", "--json", env=env)
    (check,) = json.loads(done.stdout)["checks"]
    assert (done.returncode, check["status"], check["cause"]) == (1, "failed", "gcc-too-new")


@pytest.mark.parametrize(
    "source",
    [
        PAYLOAD / "smoke/programs/peer.cu",
        PAYLOAD.parents[1] / "examples/overrun.cu",
        PAYLOAD.parents[1] / "tests/gpu/named_kernels.cu",
    ],
    ids=lambda path: path.name,
)
def test_the_programs_that_only_a_gpu_runs_compile(source, prefix, tmp_path):
    subprocess.run(["nvcc", source], env=prefix_environment(prefix), cwd=tmp_path, check=True)
    assert (tmp_path / "a.out").exists()


@pytest.mark.long
@pytest.mark.parametrize(
    "words",
    [
        "torch_checks.py cublas cpu",
        "torch_checks.py cudnn cpu",
        "torch_checks.py autograd cpu",
        "torch_transfers.py all_reduce cpu cpu",
    ],
)
def test_the_torch_programs_agree_with_themselves_on_the_cpu(words, prefix):
    done = subprocess.run(
        ["python", "-B", *words.split()],
        env=prefix_environment(prefix),
        cwd=PAYLOAD / "smoke/programs",
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines()[-1].startswith("ok: "), done.stderr


@pytest.mark.long
@pytest.mark.parametrize(("optimizer", "says"), [("Adam", "ok: "), ("SGD", "wrong: FusedAdam")])
def test_the_apex_program_judges_a_stand_in_made_of_plain_torch(optimizer, says, prefix, tmp_path):
    (tmp_path / "apex").mkdir()
    for name, text in {
        "amp_C": "",
        "fused_layer_norm_cuda": "",
        "apex/normalization": "from torch.nn import LayerNorm as FusedLayerNorm",
        "apex/optimizers": f"from torch.optim import {optimizer} as FusedAdam",
    }.items():
        (tmp_path / f"{name}.py").write_text(text)
    done = subprocess.run(
        ["python", PAYLOAD / "smoke/programs/torch_checks.py", "apex", "cpu"],
        env=prefix_environment(prefix) | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert says in done.stdout + done.stderr


@pytest.mark.long
@pytest.mark.skipif(bool(detect_gpus()), reason="needs a machine with no GPU")
def test_require_gpu_fails_in_an_image_that_gets_none(envbuild, image):
    done = envbuild("smoke", "--image", image, "--only", "driver", "--require-gpu")
    assert (done.returncode, "no GPU" in done.stdout) == (1, True)
