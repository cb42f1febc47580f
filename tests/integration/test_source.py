"""`run`, `ext` and `apex`, with a real nvcc and a real torch, on small projects."""

import json
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from builder.payload.source.prune.compile import AS_WRITTEN
from builder.targets.recent import Recent, remember
from builder.util.files import write_texts
from tests.support.context import prefix_environment
from tests.support.extensions import (
    APEX_GENERATIONS,
    in_fresh_shell,
    make_apex,
    make_extension,
    make_venv,
    venv_like,
)
from tests.support.repositories import git

USE_SCALE = "import torch, scale_cuda; print(scale_cuda.run())"


@pytest.fixture(scope="module")
def venv(workspace, prefix):
    return venv_like(workspace / "source-venv", prefix)


@pytest.fixture
def build(envbuild, venv):
    def run(*words, into=venv, gpu="8.6", **options):
        done = envbuild(*words, "--interpreter", into, "--gpu", gpu, "--json", **options)
        done.outcome = json.loads(done.stdout) if done.returncode == 0 else None
        return done

    return run


@pytest.fixture
def inspect(prefix):
    def run(program, *arguments):
        env = prefix_environment(prefix)
        return subprocess.check_output([program, *map(str, arguments)], env=env, text=True)

    return run


def module(venv, name):
    (path,) = venv.glob(f"lib/python*/site-packages/{name}.*.so")
    return path


def listing(venv):
    return {path: path.lstat().st_mtime_ns for path in venv.glob("lib/python*/site-packages/*")}


def test_an_extension_is_built_once_and_stands_alone(
    build, venv, prefix, cache, inspect, tmp_path, workspace
):
    source = make_extension(tmp_path / "scale")
    (source / "unique.txt").write_text(str(time.time()))
    first = build("ext", source, check=True).outcome
    assert not first["from_cache"] and first["choices"]["cuda"].startswith("12.4")
    assert first["checks"] == [
        {"name": f"{check} scale_cuda", "status": "passed", "detail": ""}
        for check in ("load", "audit")
    ]
    assert in_fresh_shell(venv, USE_SCALE) == "cusolver 11 abi 0"
    run_paths = inspect("patchelf", "--print-rpath", module(venv, "scale_cuda")).strip()
    assert all(entry.startswith("$ORIGIN/") for entry in run_paths.split(":"))
    assert sorted(path.name for path in source.iterdir()) == [
        *("glue.h", "scale.cu", "setup.py", "unique.txt")
    ]

    twin = venv_like(workspace / "source-twin", prefix)
    second = build("ext", source, "--wheel-dir", tmp_path / "kept", into=twin, check=True).outcome
    assert second["from_cache"] and "nvcc" not in Path(second["log"]).read_text()
    assert Path(second["wheel"]).parent == tmp_path / "kept"
    assert in_fresh_shell(twin, USE_SCALE) == "cusolver 11 abi 0"

    other = build("ext", source, "--debug", into=twin, gpu="A100", check=True).outcome
    assert not other["from_cache"]
    assert inspect("cuobjdump", "--list-elf", module(twin, "scale_cuda")).count("sm_80") == 1
    assert ".debug_info" in inspect("cuobjdump", "--dump-elf", module(twin, "scale_cuda"))
    assert ".debug_info" in inspect("readelf", "--sections", module(twin, "scale_cuda"))


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        ("this is not C++", "this is not C++"),
        ("int missing(); int value = missing();", "undefined symbol"),
    ],
)
def test_a_failed_build_or_proof_changes_nothing(build, venv, tmp_path, added, cause):
    source = make_extension(tmp_path / "scale")
    with (source / "scale.cu").open("a") as file:
        file.write(added)
    before = listing(venv)
    done = build("ext", source)
    assert done.returncode == 1 and "Full log:" in done.stderr
    assert cause in done.stderr + Path(done.stderr.split()[-1]).read_text()
    assert listing(venv) == before


def test_pruned_headers_give_the_same_module(build, venv, inspect, tmp_path):
    source = make_extension(tmp_path / "tensors", "tensors")
    use = "import torch, tensors as t; x = torch.ones(1); print(t.doubled(x), t.facts(x))"
    made = []
    for way in ([], ["--env", "ENVBUILD_PRUNE=0"]):
        outcome = build("ext", source, *way, check=True).outcome
        assert AS_WRITTEN not in Path(outcome["log"]).read_text()
        assert in_fresh_shell(venv, use) == "tensor([2.]) ((1,), device(type='cpu'), 0.5)"
        code = inspect("cuobjdump", "--dump-sass", module(venv, "tensors"))
        # Which inline functions get a weak copy depends on what GCC inlines.
        exported = inspect("nm", "-DjW", "--defined-only", module(venv, "tensors"))
        made.append((code, exported))
    assert made[0] == made[1] and "magnitude" in made[0][0]


def gencode(*numbers):
    return [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]


def test_hard_coded_architectures_and_an_old_standard(build, venv, inspect, tmp_path):
    source = make_extension(tmp_path / "scale", nvcc=[*gencode(75, 80, 87, 90), "-std=c++14"])
    with (source / "scale.cu").open("a") as file:
        file.write('static_assert(__cplusplus >= 201703L, "torch 2.6 demands C++17");')
    build("ext", source, gpu="RTX 4090", check=True)
    assert re.findall(r"sm_\w+", inspect("cuobjdump", "-lelf", module(venv, "scale_cuda"))) == [
        "sm_80"
    ]


def test_a_module_with_no_code_for_the_gpu_is_not_installed(build, venv, tmp_path):
    before = listing(venv)
    done = build("ext", make_extension(tmp_path / "scale", nvcc=gencode(90)), gpu="A100")
    assert done.returncode == 1 and "no code that runs on sm_80; it has sm_90" in done.stderr
    assert listing(venv) == before


@pytest.mark.long
def test_a_module_that_needs_the_driver_is_loaded_against_the_stub(build, tmp_path):
    source = make_extension(tmp_path / "scale", libraries=["cuda"])
    with (source / "scale.cu").open("a") as file:
        file.write("#include <cuda.h>\nint start() { return cuInit(0); }\n")
    words = ["--no-install", "--wheel-dir", tmp_path / "wheels"]
    checks = build("ext", source, *words, check=True).outcome["checks"]
    assert {check["status"] for check in checks} == {"passed"}
    with (source / "scale.cu").open("a") as file:
        file.write("int missing(); int use() { return missing(); }")
    done = build("ext", source)
    assert done.returncode == 1
    assert re.search(r"load scale_cuda: .*undefined symbol: _Z7missingv", done.stderr)


def test_xformers_gets_its_target_and_a_requirement_without_a_wheel_is_built(
    build, prefix, workspace, inspect, tmp_path
):
    env = venv_like(workspace / "source-sdist", prefix)
    source = make_extension(
        tmp_path / "scale", project="xformers", requires=["docopt"], without_sources=["hopper"]
    )
    done = build("ext", source, into=env, gpu="H100", check=True)
    assert "warning: hopper is left out" in done.stderr
    assert "sm_90a" in inspect("cuobjdump", "--list-elf", module(env, "scale_cuda"))
    assert in_fresh_shell(env, "import docopt; print(docopt.__version__)") == "0.6.2"


def test_a_compiler_that_is_killed_is_named(build, tmp_path):
    source = make_extension(tmp_path / "scale")
    # GCC starts its cc1plus through this, and reports the signal as it would the kernel's.
    (killer := tmp_path / "killer").write_text("#!/bin/sh\nkill -KILL $$\n")
    killer.chmod(0o755)
    flags = f"NVCC_APPEND_FLAGS=-Xcompiler=-wrapper,{killer}"
    done = build("ext", source, "--env", flags, "--jobs", "2")
    assert done.returncode == 1 and "memory ran out" in done.stderr and "--jobs 1" in done.stderr


def test_run_compiles_with_the_matching_nvcc_and_passes_on_the_status(
    envbuild, venv, cache, inspect, tmp_path
):
    source = make_extension(tmp_path / "scale")
    script = """
        nvcc --version
        nvcc -shared -Xcompiler -fPIC -I "$(python -c "$1")" -DTORCH_EXTENSION_NAME=scale_cuda \\
            -cudart shared -lcusolver scale.cu -o scale_cuda.so
        exit 7
    """
    include = "import sysconfig; print(sysconfig.get_path('include'))"
    words = ["run", "--interpreter", venv, "--", "sh", "-ec", script, "sh", include]
    done = envbuild(*words, cwd=source)
    assert done.returncode == 7 and "release 12.4" in done.stdout, done.stderr
    assert str(cache) not in inspect("patchelf", "--print-rpath", source / "scale_cuda.so")
    use = f"import sys; sys.path.append({str(source)!r}); {USE_SCALE}"
    assert in_fresh_shell(venv, use).startswith("cusolver 11")
    assert envbuild("run", "--interpreter", venv, "--", "no-such-program").returncode == 127


def test_run_in_a_prefix_and_in_an_image(envbuild, prefix, image, tmp_path):
    show = ["--env", "NOTE=a b", "--gpu", "A100", "--", "sh", "-c"]
    script = 'nvcc -V; echo "$NOTE $TORCH_CUDA_ARCH_LIST $PWD"; exit 3'
    done = envbuild("run", "--prefix", prefix, *show, script, cwd=tmp_path)
    assert done.returncode == 3 and "release 12.4" in done.stdout
    assert f"a b 8.0 {tmp_path}" in done.stdout

    (tmp_path / "data").mkdir()
    script = f"hostname; touch made /data/no; df -k --output=size /dev/shm; {script}"
    more = ["--volume", "data:/data:ro", "--engine-arg=--hostname=box", "--engine-arg=--uts="]
    done = envbuild("run", "--image", image, *more, *show, script, cwd=tmp_path)
    assert done.returncode == 3 and "release 12.4" in done.stdout, done.stderr
    host, _, shared_kilobytes, *_ = done.stdout.split()
    assert host == "box" and int(shared_kilobytes) > 1 << 20
    assert f"a b 8.0 {tmp_path}" in done.stdout
    assert (tmp_path / "made").exists() and not (tmp_path / "data/no").exists()


@pytest.mark.parametrize("generation", APEX_GENERATIONS)
def test_each_generation_of_apex(build, venv, inspect, tmp_path, generation):
    source = make_apex(tmp_path / "apex", generation)
    asked = ["--only", "FusedLayerNorm"] if generation == "pyproject" else []
    done = build("apex", "--source", source, "--contrib", "xentropy", *asked, check=True)
    checks = {check["name"]: check["status"] for check in done.outcome["checks"]}
    loaded = {name.removeprefix("load ") for name in checks if name.startswith("load ")}
    wanted = {"fused_layer_norm_cuda", "xentropy_cuda", *([] if asked else ["amp_C", "apex_C"])}
    assert loaded == wanted and checks["import apex"] == "passed"
    assert checks["FusedLayerNorm"] == ("passed" if Path("/dev/nvidiactl").exists() else "skipped")
    kernels = inspect("cuobjdump", "--list-elf", module(venv, "fused_layer_norm_cuda"))
    assert kernels.count("sm_") == 1 and "sm_8" in kernels
    assert git(source, "status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(
    ("generation", "flags", "cause"),
    [
        ("ignores-flags", [], "Python-only apex"),
        ("flags", ["--only", "apex_C", "--contrib", "cudnn_gbn"], "did not build the extension"),
    ],
)
def test_an_apex_without_its_extensions_is_a_failure(
    build, venv, tmp_path, generation, flags, cause
):
    before = listing(venv)
    done = build("apex", "--source", make_apex(tmp_path / "apex", generation), *flags)
    assert done.returncode == 1 and cause in done.stderr
    assert listing(venv) == before


def test_the_command_that_apex_suggests_gives_an_image_with_it(envbuild, image, tmp_path):
    tag, source = f"envbuild:apex-{os.getpid()}", make_apex(tmp_path / "apex", "flags")
    subprocess.run(["docker", "tag", image, tag], check=True)
    env = {"ENVBUILD_CACHE": str(tmp_path / "cache")}
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ENVBUILD_CACHE", env["ENVBUILD_CACHE"])
            remember(Recent("image", tag))
        words = [
            "apex",
            "--source",
            source,
            "--gpu",
            "8.6",
            "--interpreter",
            make_venv(tmp_path / "v"),
        ]
        refusal = envbuild(*words, env=env)
        assert refusal.returncode == 1
        envbuild(*shlex.split(refusal.stderr.splitlines()[-1])[1:], env=env, check=True)
        use = "import torch, apex, amp_C, fused_layer_norm_cuda"
        subprocess.run(
            ["docker", "run", "--rm", "--network=none", tag, "python", "-c", use], check=True
        )
    finally:
        subprocess.run(["docker", "rmi", tag], capture_output=True)


WITHOUT_NINJA = """from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
modules = [
    CUDAExtension(name, ["shared.cpp", "kernel.cu"], define_macros=[("NAME", name)])
    for name in ("left", "right")
]
build_ext = BuildExtension.with_options(use_ninja=False)
setup(name="pair", version="1", ext_modules=modules, cmdclass={"build_ext": build_ext})
"""
SHARED_FILE = """#include <Python.h>
#define JOIN(a, b) a##b
#define INIT(name) JOIN(PyInit_, name)
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "pair"};
PyMODINIT_FUNC INIT(NAME)() { return PyModule_Create(&module); }
"""


@pytest.mark.long
def test_modules_that_share_a_file_are_built_side_by_side_without_ninja(build, venv, tmp_path):
    files = {"setup.py": WITHOUT_NINJA, "shared.cpp": SHARED_FILE}
    write_texts(files | {"kernel.cu": "__global__ void idle() {}"}, tmp_path / "pair")
    done = build("ext", tmp_path / "pair", "--jobs", "4")
    assert done.returncode == 0, done.stderr
    assert in_fresh_shell(venv, "import torch, left, right; print('both')") == "both"
