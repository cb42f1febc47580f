"""envbuild works outside its checkout, installed from a wheel and from a git URL."""

import shutil
import sys

import pytest

from tests.conftest import REPOSITORY
from tests.support.engine import run
from tests.support.stacks import SMALL_STACK

UV = (sys.executable, "-m", "uv")


@pytest.fixture
def from_wheel(tmp_path):
    run(*UV, "build", "--out-dir", tmp_path / "dist", REPOSITORY)  # by way of the sdist
    return next(tmp_path.glob("dist/*.whl"))


@pytest.fixture
def from_git():
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{REPOSITORY.as_uri()}"


def installed(source, folder):
    run(*UV, "venv", "--python", sys.executable, folder / "venv")
    run(*UV, "pip", "install", "--python", folder / "venv", source)
    return folder / "venv/bin/envbuild"


@pytest.mark.parametrize("origin", ["from_wheel", "from_git"])
def test_an_installed_envbuild_has_its_data(origin, request, tmp_path):
    envbuild = installed(request.getfixturevalue(origin), tmp_path)
    shutil.copy(REPOSITORY / "tests/golden/format-1.lock", tmp_path / "envbuild.lock")

    assert "1.13.1" in run(envbuild, "check", "--cuda", "11.6", "--gcc", "9", cwd=tmp_path).stdout
    assert "verify" in run(envbuild, "--help").stdout
    run(envbuild, "render", "--out", "context", cwd=tmp_path)
    assert (tmp_path / "context/layers/proof/recipes/prove.cu").is_file()
    assert (tmp_path / "context/layers/records/root/share/envbuild/smoke/__main__.py").is_file()


@pytest.mark.long
@pytest.mark.parametrize("origin", ["from_wheel", "from_git"])
def test_an_installed_envbuild_builds_a_toolchain(origin, request, tmp_path):
    envbuild = installed(request.getfixturevalue(origin), tmp_path)
    done = run(envbuild, "install", "toolchain", *SMALL_STACK, cwd=tmp_path)

    assert "Installed and proven" in done.stdout
    shutil.rmtree(tmp_path / "toolchain")
