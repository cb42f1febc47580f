"""`envbuild image` and `envbuild render`, on a real engine."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from builder.project.file import DEFAULT_BASE
from tests.conftest import REPOSITORY
from tests.support import engine as rig
from tests.support.engine import run
from tests.support.mirror import Mirror
from tests.support.nvidia import add_to_index, fixture_wheel
from tests.support.stacks import REFERENCE_STACK, SMALL_STACK, lighten

REPORT = 'echo "$CUDA_HOME $CC $CXX $CUDAHOSTCXX $TORCH_CUDA_ARCH_LIST $(command -v nvcc)"'
HOSTILE = "a \"b\" 'c' $HOME $(touch /pwned) `id` \\ # \\"


def inside(image, *command, options=()):
    return run("docker", "run", "--rm", "--network", "none", *options, image, *command).stdout


def inspect(image, program="docker", **options):
    return json.loads(run(program, "image", "inspect", image, **options).stdout)[0]


@pytest.fixture
def tags(engine):
    """Names for a test's images, which are removed afterwards with their layers."""
    made = []

    def tag(name):
        made.append(name if "/" in name else f"envbuild-test:{name}")
        return made[-1]

    yield tag
    run("docker", "rmi", "--force", *made, check=False)
    if not os.environ.get("ENVBUILD_TEST_IMAGE"):
        run("docker", "builder", "prune", "--force", "--filter", "type=source.local", check=False)


@pytest.fixture
def light_lock(envbuild, tmp_path):
    envbuild("lock", *SMALL_STACK, cwd=tmp_path, check=True)
    lighten(tmp_path / "envbuild.lock")
    return tmp_path / "envbuild.lock"


def test_every_way_in_has_the_same_variables(image):
    expected = inside(image, "sh", "-c", REPORT)
    assert expected.split()[0] == "/opt/envbuild/cuda"
    assert expected.split()[-1] == "/opt/envbuild/cuda/bin/nvcc"
    assert len(expected.split()) == 6

    assert inside(image, "bash", "-lc", REPORT) == expected
    assert inside(image, "su", "-", "root", "-c", REPORT) == expected
    container = run(
        "docker", "run", "-d", "--network", "none", image, "sleep", "300"
    ).stdout.strip()
    try:
        assert run("docker", "exec", container, "sh", "-c", REPORT).stdout == expected
    finally:
        run("docker", "rm", "--force", container)


def test_the_image_names_its_stack_and_holds_its_lock_and_no_download(image):
    config = inspect(image)["Config"]
    labels = config["Labels"]
    lock = inside(image, "cat", labels["envbuild.lock"])

    assert (labels["envbuild.cuda"], labels["envbuild.torch"]) == ("12.4.1", "2.6.0")
    assert labels["envbuild.lock-sha256"] == hashlib.sha256(lock.encode()).hexdigest()
    assert json.loads(lock)["base"]["id"] == inspect(DEFAULT_BASE)["Id"]
    assert {"NVIDIA_VISIBLE_DEVICES=all", "NVIDIA_REQUIRE_CUDA=cuda>=12.0"} <= set(config["Env"])
    litter = (
        "find / -xdev -size +1M '(' -name '*.conda' -o -name '*.whl' ')' ! -path '*/ensurepip/*'"
    )
    assert inside(image, "sh", "-c", f"{litter}; ls -A /tmp") == ""


def test_tensorboard_starts_with_its_profiler_plugin(image):
    script = """
        tensorboard --logdir /tmp/none --port 6006 >/dev/null 2>&1 &
        for _ in $(seq 120); do
            python -c "import urllib.request as u
print(u.urlopen('http://localhost:6006/data/plugins_listing').read())" 2>/dev/null && exit
            sleep 1
        done
    """
    assert "pytorch_profiler" in inside(image, "bash", "-c", script)


def test_a_second_image_needs_no_store_and_no_network(image, envbuild, tmp_path):
    (tmp_path / "envbuild.lock").write_text(
        inside(image, "cat", "/opt/envbuild/share/envbuild/envbuild.lock")
    )
    empty = {"ENVBUILD_CACHE": str(tmp_path / "store"), "ENVBUILD_OFFLINE": "1"}
    arguments = ("image", *REFERENCE_STACK, "--tag", image, "--json")
    done = envbuild(*arguments, cwd=tmp_path, env=empty, check=True)

    assert json.loads(done.stdout)["changed"] is False


@pytest.mark.long
def test_another_torch_reuses_the_layers_below_it(image, envbuild, tags, tmp_path):
    (tmp_path / "envbuild.lock").write_text(
        inside(image, "cat", "/opt/envbuild/share/envbuild/envbuild.lock")
    )
    other = tags("torch")
    envbuild("image", *REFERENCE_STACK, "--torch", "2.5.1", "-t", other, cwd=tmp_path, check=True)

    def layers(name):
        history = run("docker", "history", "--no-trunc", "--format", "{{json .}}", name).stdout
        return [json.loads(line) for line in reversed(history.splitlines())]

    kept = [a["CreatedBy"] for a, b in zip(layers(image), layers(other), strict=True) if a == b]
    assert all(any(each in step for step in kept) for each in ("gcc.sh", "cuda.sh", "python.sh"))
    assert not any("wheels.sh torch" in step for step in kept)
    assert inspect(image)["RootFS"]["Layers"][:7] == inspect(other)["RootFS"]["Layers"][:7]


@pytest.mark.long
def test_an_edit_to_one_recipe_leaves_every_earlier_layer_cached(
    envbuild, tags, light_lock, tmp_path
):
    edited = tmp_path / "envbuild"
    for name in ("builder", "recipes", "dockerfiles"):
        shutil.copytree(REPOSITORY / name, edited / name)
    shutil.copy(REPOSITORY / "matrix.yaml", edited)
    for name in ("python.sh", "apt.sh"):
        with (edited / "recipes" / name).open("a") as recipe:
            recipe.write("# An edit.\n")
    before, after = tags("before"), tags("after")
    envbuild("image", *SMALL_STACK, "-t", before, cwd=tmp_path, check=True)
    env = {"PYTHONPATH": str(edited)}
    envbuild("image", *SMALL_STACK, "-t", after, cwd=tmp_path, env=env, check=True)

    logs = Path(os.environ["ENVBUILD_CACHE"], "logs").glob("*image*")
    log = max(logs, key=lambda path: path.stat().st_mtime).read_text()
    steps = dict(re.findall(r"^(#\d+) \[.*source=layers/([\w-]+),", log, re.M))
    cached = [name for number, name in steps.items() if f"\n{number} CACHED\n" in log]
    assert sorted(cached) == ["cuda-libraries", "debuggers", "gcc", "nvcc", "tools"]
    assert "python" in steps.values()


@pytest.mark.long
def test_a_companys_base_with_the_users_additions_on_a_remote_engine(
    envbuild, registry, tags, light_lock, tmp_path
):
    base = tags(f"{registry}/company/base:1")
    (tmp_path / "Dockerfile").write_text(
        f"FROM {DEFAULT_BASE}\n"
        "RUN useradd -m worker && mkdir -p /usr/local/cuda/bin"
        " && ln -s /bin/false /usr/local/cuda/bin/nvcc"
        " && echo 'export CUDA_HOME=/usr/local/cuda PATH=/usr/local/cuda/bin:$PATH'"
        " > /etc/profile.d/cuda.sh\n"
        "ENV CUDA_HOME=/usr/local/cuda PATH=/usr/local/cuda/bin:$PATH CC=clang\n"
        "ENV PYTHONHOME=/nowhere\n"
        'SHELL ["/bin/false"]\nUSER worker\nENTRYPOINT ["/bin/false"]\n'
    )
    run("docker", "build", "--network", "none", "--tag", base, tmp_path)
    run("docker", "push", base)
    run("docker", "rmi", base)
    project = {"base": base, "apt": ["tree"], "env": {"NOTE": HOSTILE, "PATH": "/team/bin:$PATH"}}
    project["steps"] = ['printf %s "$NOTE" > /note\nnvcc --version >> /versions']
    (tmp_path / "envbuild.yaml").write_text(json.dumps(project))
    image = tags(f"{registry}/company/toolchain:1")
    with rig.over_tcp(os.environ["DOCKER_HOST"]) as remote:
        arguments = ("image", *SMALL_STACK, "--tag", image, "--push")
        envbuild(*arguments, cwd=tmp_path, env={"DOCKER_HOST": remote}, check=True)

    assert json.loads((tmp_path / "envbuild.lock").read_text())["base"]["digest"]
    assert inspect(image)["RepoDigests"]
    envbuild("verify", "--image", image, check=True)
    for flags in ("-c", "-lc"):
        assert "/usr/local/cuda" not in inside(image, "bash", flags, REPORT)
        assert inside(image, "bash", flags, 'printf %s "$NOTE"') == HOSTILE
        assert ":/team/bin:" in inside(image, "bash", flags, "echo $PATH")
    script = (
        "whoami && cat /note && test ! -e /pwned && tree --version >&2 && python -c 'import os'"
    )
    assert inside(image, "sh", "-c", script) == f"worker\n{HOSTILE}"

    # Debian has a group of this name already.
    (tmp_path / "envbuild.yaml").write_text(json.dumps({**project, "user": "staff:1234"}))
    envbuild("image", *SMALL_STACK, "--tag", image, cwd=tmp_path, check=True)
    assert inside(image, "sh", "-c", "touch ~/file && id -u && whoami") == "1234\nstaff\n"


@pytest.mark.long
def test_a_rendered_context_builds_with_plain_docker_build(envbuild, tags, light_lock, tmp_path):
    envbuild("render", *SMALL_STACK, "--out", "context", cwd=tmp_path, check=True)
    image = tags("rendered")
    run("docker", "build", "--network", "host", "--tag", image, tmp_path / "context")

    assert "release 12.4" in inside(image, "nvcc", "--version")
    assert inside(image, "sh", "-c", "command -v curl; ls -d /downloads /kit 2>/dev/null; :") == ""


@pytest.mark.long
def test_a_mirrors_password_reaches_no_layer_history_lock_or_log(
    envbuild, cache, tags, light_lock, tmp_path
):
    image = tags("private")
    (tmp_path / "envbuild.yaml").write_text("pip: [inhouse]\n")
    with Mirror(tmp_path / "index", login="reader:hunter2-mirror") as mirror:
        add_to_index(mirror.root, fixture_wheel(mirror.root, "inhouse", "1.0"))
        env = {"PIP_EXTRA_INDEX_URL": mirror.url_with_login}
        envbuild("image", *SMALL_STACK, "--tag", image, cwd=tmp_path, env=env, check=True)

    inside(image, "python", "-c", "import inhouse")
    # The saved image holds every layer, the history and the labels.
    search = 'set -o pipefail; docker save "$0" | { grep -ac hunter2-mirror || true; }'
    assert run("bash", "-c", search, image).stdout == "0\n"
    for path in (light_lock, *cache.glob("logs/*.log")):
        assert "hunter2-mirror" not in path.read_text()


def descendants(marker):
    """Processes whose command line holds `marker`."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path.parent.name] if marker.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


@pytest.mark.long
def test_ctrl_c_leaves_no_process_container_or_tag(envbuild, cache, tags, light_lock, tmp_path):
    marker, image = f"986{os.getpid()}", tags(f"interrupted-{os.getpid()}")
    (tmp_path / "envbuild.yaml").write_text(f"steps: [sleep {marker}]\n")
    build = subprocess.Popen(
        [sys.executable, "-m", "builder", "image", *SMALL_STACK, "--tag", image],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(REPOSITORY)},
        stderr=subprocess.PIPE,
        text=True,
    )
    while not descendants(f"sleep\0{marker}"):
        assert build.poll() is None, build.stderr.read()
        time.sleep(0.5)
    build.send_signal(signal.SIGINT)
    complaint = build.communicate()[1]

    assert build.returncode == 130 and "Traceback" not in complaint
    deadline = time.monotonic() + 30
    while descendants(f"sleep\0{marker}") or descendants(image):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    assert run("docker", "image", "inspect", image, check=False).returncode
    assert not [path for path in cache.glob("tmp/context-*") if path.is_dir()]


def test_the_image_has_libibverbs_certificates_and_the_usual_path_of_cuda(image):
    script = """
        python -c 'import ctypes; ctypes.CDLL("libibverbs.so.1"); ctypes.CDLL("libmlx5.so.1")'
        /usr/local/cuda/bin/nvcc --version
        grep -c BEGIN /etc/ssl/certs/ca-certificates.crt
        du -sb /opt/envbuild/rdma/ && du -sb /opt/envbuild
    """
    printed = run("docker", "run", "--rm", "--network=none", image, "sh", "-ec", script).stdout
    added, whole = (int(line.split()[0]) for line in printed.splitlines()[-2:])
    assert added < whole / 100
