"""The checks' own machinery, and every way for it to end, without a toolchain."""

import ast
import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builder.payload.smoke import catalog, formats
from builder.payload.smoke.bench import Bench
from builder.payload.smoke.checks import multi_gpu
from builder.payload.smoke.checks.versions import same_version
from builder.payload.smoke.outcome import Failed, Result
from builder.payload.smoke.runner import run_check
from builder.smoke.suite import with_cause
from builder.util.resources import HOOKS, PAYLOAD
from tests.support import smoke_faults
from tests.support.context import shipped_matrix

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def run_one(tmp_path, function, **options):
    return run_check(catalog.Check("one", "run", function), Bench(tmp_path, None, **options))


def python(code):
    return [sys.executable, "-c", code]


def test_every_check_has_a_fault_that_it_must_catch():
    faults = [*smoke_faults.WITHOUT_GPU, *smoke_faults.WITH_GPU, *smoke_faults.TRANSFERS]
    faults.append(smoke_faults.ACROSS_RANKS)
    assert {fault.check for fault in faults} == {check.name for check in catalog.CHECKS}


def test_the_docs_name_every_check():
    page = (PAYLOAD.parents[1] / "docs/smoke.md").read_text("utf-8")
    assert [check.name for check in catalog.CHECKS if f"| `{check.name}` |" not in page] == []


@pytest.mark.parametrize(
    "path", [*PAYLOAD.rglob("*.py"), *HOOKS.glob("*.py")], ids=lambda p: p.name
)
def test_what_ships_is_python_3_7_without_envbuild(path):
    tree = ast.parse(path.read_text("utf-8"), feature_version=(3, 7))
    imported = {
        name.partition(".")[0]
        for node in ast.walk(tree)
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level)
        for name in ([node.module] if hasattr(node, "module") else [a.name for a in node.names])
    }
    tested = {"torch", "apex", "nvtx", "setuptools"} if path.parent.name == "programs" else set()
    assert imported - sys.stdlib_module_names <= tested


def test_checks_are_chosen_by_name_and_group():
    chosen = catalog.select(["debug,Py_Spy"], ["sanitizer", "cuda-gdb-host"])
    assert [check.name for check in chosen] == ["py-spy", "sanitizer-starts", "cuda-gdb-kernel"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--only", "nsys"], "Did you mean nsys-nvtx,nsys-kernel?"),
        (["--only", ""], "no check or group"),
        (["--only", "run", "--skip", "run"], "leave no check"),
        (["--timeout", "nan"], "--timeout"),
        (["--junit", "."], "is a folder"),
        (["--out", "/"], "not an empty folder"),
        (["--prefix", "a", "--image", "b"], "Give one of them"),
        (["--prefix", "nowhere"], "nowhere"),
        (["--image", "Not An Image"], "not an image name"),
    ],
)
def test_a_wrong_call_exits_2(cli, arguments, says):
    result = cli("smoke", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert says in result.stderr


def test_no_gpu_is_a_skip_unless_one_is_required(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for flags, code, status in (([], 0, "skipped"), (["--require-gpu"], 1, "failed")):
        result = cli("smoke", "--only", "run,multi-gpu", "--json", "--junit", "out/j.xml", *flags)
        checks = json.loads(result.stdout)["checks"]
        assert (result.returncode, {check["status"] for check in checks}) == (code, {status})
        assert all(check["detail"].startswith("no GPU") for check in checks)
        suite = ElementTree.parse(tmp_path / "out/j.xml").find("testsuite")
        assert suite.get("failures" if code else "skipped") == suite.get("tests") == "12"


def test_the_checks_run_alone_from_a_folder_of_any_name(tmp_path):
    folder = tmp_path / "a copy"
    shutil.copytree(PAYLOAD, folder)
    command = [sys.executable, "-I", "-S", folder, "--only=driver", "--require-gpu"]
    done = subprocess.run(command, env=NO_GPU, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "0 passed, 1 failed, 0 skipped")


def test_a_toolchains_copy_tests_that_toolchain_without_being_activated(tmp_path):
    share = tmp_path / "share/envbuild"
    shutil.copytree(PAYLOAD, share / "smoke")
    (share / "envbuild.lock").write_text('{"stack": {}}')
    saved = {"values": {"ENVBUILD_ROOT": str(tmp_path)}, "search_paths": {"PATH": str(tmp_path)}}
    (share / "environment.json").write_text(json.dumps(saved))
    (tmp_path / "compute-sanitizer").write_text("#!/bin/sh\necho Version 1.2.3\n")
    (tmp_path / "compute-sanitizer").chmod(0o755)
    command = [sys.executable, share / "smoke", "--only=sanitizer-starts"]
    assert "version 1.2.3" in subprocess.run(command, capture_output=True, text=True).stdout


def test_a_part_that_the_lock_has_must_be_there(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ENVBUILD_ROOT", str(tmp_path))
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.delenv("CUDA_PATH", raising=False)
    lock = tmp_path / "envbuild.lock"
    (check,) = catalog.select(["ncu-starts"])
    for text, status in (
        ('{"stack": {"ncu": null}}', "skipped"),
        ('{"stack": {"ncu": "2024.1.1"}}', "failed"),
        ("{", "failed"),
    ):
        lock.write_text(text)
        assert run_check(check, Bench(tmp_path, lock)).status == status


def test_only_the_first_check_to_need_a_failed_build_fails(tmp_path):
    def build():
        raise Failed("nvcc said no")

    bench = Bench(tmp_path, None)
    first, second = (
        run_check(catalog.Check(name, "run", lambda bench: bench.once("a build", build)), bench)
        for name in ("first", "second")
    )
    assert (first.status, second.status) == ("failed", "skipped")
    assert second.detail == "needs a build; see first"


@pytest.mark.parametrize(
    ("code", "status", "cause", "says"),
    [
        (
            "import time; time.sleep(1); print('transfer starts'); print('ok: fine')",
            "passed",
            None,
            "fine",
        ),
        ("import time; print('transfer starts'); time.sleep(60)", "failed", "iommu-p2p", "hung"),
        ("print('transfer starts'); exit('wrong: changed')", "failed", "iommu-p2p", "changed"),
        ("raise MemoryError('no room')", "failed", None, "MemoryError: no room"),
        ("print('transfer starts')", "failed", None, "without reporting a result"),
    ],
)
def test_a_transfer_is_timed_from_its_start(tmp_path, code, status, cause, says):
    result = run_one(tmp_path, lambda b: multi_gpu.transfer(b, "it", python(code)), timeout=0.5)
    assert (result.status, result.cause) == (status, cause)
    assert says in result.detail
    assert result.fix == (("envbuild host iommu",) if cause else ())


def test_a_failure_gets_the_cause_that_explain_gives():
    said = "host_config.h:143:2: error: #error -- unsupported GNU version! gcc versions later than 13 are not supported!"  # noqa: E501
    failed = Result("compile-kernel", "compile", "failed", "nvcc exited", output=said)
    result = with_cause(failed, shipped_matrix())
    assert result.cause == "gcc-too-new"
    assert "cause: gcc-too-new" in formats.as_table([result])


@pytest.mark.parametrize(
    ("found", "locked", "same"),
    [
        ("11.4.0", "11", True),
        ("1.13.1+cu116", "1.13.1", True),
        ("3.1.4", "3.10", False),
        ("3.10.4", "3.1", False),
        ("9.5.0", "9.4.0", False),
    ],
)
def test_versions_are_equal_as_far_as_the_lock_goes(found, locked, same):
    assert same_version(found, locked) is same


@given(st.text(st.characters(exclude_categories=())))
def test_junit_is_well_formed_whatever_a_tool_prints(text):
    document = formats.as_junit([Result("a", "run", "failed", text, output=f"\x1b[31m{text}")])
    assert ElementTree.fromstring(document.encode()).find(".//failure") is not None
