"""Real Arm toolchains and images, under qemu."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.conftest import REPOSITORY
from tests.support import emulation
from tests.support import engine as rig
from tests.support.extensions import make_extension
from tests.support.shipping import KERNEL, slim_locks

pytestmark = pytest.mark.long

AARCH64 = (183).to_bytes(2, "little")
BOTH = "cuda: 13.2\ngcc: 13\ntorch: none\nnsys: none\nncu: none\ngpu: 9.0\nuser: ada\n"
BOTH += "platform: [linux/amd64, linux/arm64]\n"


@pytest.fixture(scope="module")
def inside(rig_folder):
    with emulation.emulating(rig_folder) as words:
        yield words


@pytest.fixture(scope="module")
def arm_base(rig_folder, inside):
    return emulation.arm_base(rig_folder, inside)


@pytest.fixture(scope="module")
def emulated(inside, arm_base, workspace):
    """Runs envbuild where Arm programs start."""
    libraries = emulation.arm_libraries(workspace / "arm-libraries", arm_base)

    def run(*arguments, cwd):
        env = os.environ | {"QEMU_LD_PREFIX": str(libraries), "PYTHONPATH": str(REPOSITORY)}
        env["QEMU_CPU"] = "neoverse-n1"  # a fifth quicker than one with every feature
        return rig.run(*inside, sys.executable, "-m", "builder", *arguments, cwd=cwd, env=env)

    return run


@pytest.fixture(scope="module")
def home(emulated, workspace):
    """A project for a GB10 and a GH200, with its toolchain."""
    folder = Path(tempfile.mkdtemp(dir=workspace))
    (folder / "envbuild.yaml").write_text("gpu: [GB10, GH200]\n")
    assert "Installed and proven" in emulated("install", "toolchain", cwd=folder).stdout
    return folder


def test_the_toolchain_is_arms_with_a_cuda_torch(emulated, home):
    assert json.loads((home / "envbuild.lock").read_text())["platform"] == "linux/arm64"
    nvcc = home / "toolchain/current/cuda/bin/nvcc"
    assert nvcc.read_bytes()[18:20] == AARCH64 and nvcc.stat().st_mode & 0o001
    code = "import platform, torch; print(platform.machine(), torch.version.cuda)"
    script = f"python -c '{code}' && compute-sanitizer --version"
    printed = emulated("run", "--prefix", "toolchain", "--", "sh", "-c", script, cwd=home).stdout
    assert printed.startswith("aarch64 13.") and "Compute Sanitizer" in printed


def test_an_extension_for_both_gpus_passes_the_audit_and_imports(emulated, home):
    emulated("ext", make_extension(home / "scale"), "--prefix", "toolchain", cwd=home)
    script = "cuobjdump --list-elf $(python -c 'import torch, scale_cuda as m; print(m.__file__)')"
    listed = emulated("run", "--prefix", "toolchain", "--", "sh", "-c", script, cwd=home).stdout
    assert "sm_90." in listed and "sm_121." in listed


def test_one_tag_holds_both_platforms(
    emulated, inside, arm_base, rig_folder, registry, tool, workspace, monkeypatch
):
    folder, base = Path(tempfile.mkdtemp(dir=workspace)), f"{registry}/base"
    buildx = tool("docker-buildx")
    with emulation.emulating_engine(folder / "docker", buildx, inside, registry) as env:
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        for name, archive in (("amd64", rig.base_archive(rig_folder)), ("arm64", arm_base)):
            (context := folder / name).mkdir()
            shutil.copy(archive, context / "root.tar")
            # A user namespace cannot make device files.
            rig.run("tar", "--delete", "--wildcards", "-f", context / "root.tar", "./dev/?*")
            (context / "Dockerfile").write_text("FROM scratch\nADD root.tar /\n")
            words = ["--platform", f"linux/{name}", "--tag", f"{base}:{name}", context]
            rig.run("docker", "build", *words)
            rig.run("docker", "push", f"{base}:{name}")
        both = ["--tag", f"{base}:both", f"{base}:amd64", f"{base}:arm64"]
        rig.run("docker", "buildx", "imagetools", "create", *both)

        (folder / "envbuild.yaml").write_text(f"{BOTH}base: {base}:both\n")
        emulated("publish", "--lock-only", cwd=folder)
        slim_locks(folder)
        words = ["--registry", f"{registry}/tools", "--locked", "--smoke-only", "versions"]
        stacks = json.loads(emulated("publish", *words, "--json", cwd=folder).stdout)["stacks"]
        assert [stack["status"] for stack in stacks] == ["pushed", "pushed"]

        image = f"{registry}/tools:{stacks[0]['name']}"
        listed = json.loads(
            rig.run("docker", "buildx", "imagetools", "inspect", "--raw", image).stdout
        )
        platforms = [each["platform"]["architecture"] for each in listed["manifests"]]
        assert sorted(platforms) == ["amd64", "arm64"]
        rig.run("docker", "system", "prune", "--all", "--force")
        rig.run("docker", "pull", "--platform", "linux/arm64", image)
        script = "cd && cat >a.cu && nvcc -arch=sm_121 a.cu && uname -m && cuobjdump -lelf a.out"
        run = ["docker", "run", "--pull=never", "-i", "--network=none", image, "sh", "-c", script]
        printed = rig.run(*run, input=KERNEL).stdout
        assert printed.startswith("aarch64\n") and "sm_121" in printed
