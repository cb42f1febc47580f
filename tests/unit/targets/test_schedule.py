import itertools
import threading

import pytest

from builder.lock.file import read_lock
from builder.store.artifact import Artifact
from builder.targets.plan import layer_steps, plan
from builder.targets.schedule import download_order, run_steps
from builder.targets.steps import Step
from tests.conftest import REPOSITORY

PATIENCE = 30
WITHOUT_TOOLS = {"tools", "python", "conda", "links"}
LOCK = read_lock(REPOSITORY / "tests/golden/format-1.lock")
# The layers that write into one folder, in the order that an image has them.
SHARING_A_FOLDER = (
    ("nvcc", "cuda-libraries", "links"),
    ("python", "torch", "python-tools", "conda", "pip"),
    ("torch", "links", "conda", "pip"),
)


def step(name, after):
    return Step(name, name, (), after=after)


def waited_for(steps):
    found = {}
    for each in steps:
        direct = [name for name in (found if each.after is None else each.after) if name in found]
        found[each.name] = {*direct, *(name for other in direct for name in found[other])}
    return found


def test_steps_overlap_unless_one_needs_another():
    both_running, ended = threading.Barrier(2, timeout=PATIENCE), []

    def run(each):
        if each.name in "ab":
            both_running.wait()
        ended.append(each.name)

    steps = [step("a", ()), step("b", ("absent",)), step("c", ("a", "b")), step("d", None)]
    run_steps(steps, run, cancel=pytest.fail)

    assert (sorted(ended[:2]), ended[2:]) == (["a", "b"], ["c", "d"])


def test_a_failure_cancels_what_runs_and_starts_nothing_that_needed_it():
    cancelled, seen = threading.Event(), []

    def run(each):
        if each.name == "broken":
            raise OSError("the cause")
        seen.append((each.name, cancelled.wait(PATIENCE)))
        raise InterruptedError

    steps = [step("slow", ()), step("broken", ()), step("next", ("broken",)), step("last", None)]
    with pytest.raises(OSError, match="the cause"):
        run_steps(steps, run, cancelled.set)

    assert seen == [("slow", True)]


def test_whichever_layers_a_stack_has_no_two_write_into_one_folder_at_once():
    optional = ("nvcc", "cuda-libraries", "torch", "python-tools", "conda", "pip")
    for chosen in itertools.product([(), LOCK.layers["tools"]], repeat=len(optional)):
        waits = waited_for(
            layer_steps({**LOCK.layers, **dict(zip(optional, chosen, strict=True))}, LOCK.stack)
        )
        for names in SHARING_A_FOLDER:
            for earlier, later in itertools.combinations([n for n in names if n in waits], 2):
                assert earlier in waits[later], (earlier, later, list(waits))
        assert all("tools" in waits[name] for name in waits.keys() - WITHOUT_TOOLS)


def test_the_last_step_waits_for_all_but_the_bytecode():
    waits = waited_for(plan(LOCK, "/root"))

    assert waits.keys() - waits["records"] == {"records", "bytecode"}
    assert {"torch", "links", "python-tools"} <= waits["bytecode"]


def test_what_holds_up_other_steps_is_downloaded_first():
    small, large, aside = (Artifact("pypi", f"{n}.whl", n, f"{n}" * 64) for n in (1, 2, 3))
    steps = [
        Step("gcc", "", (), {"gcc": (aside,)}, aside=True),
        Step("torch", "", (), {"torch": (small, large)}),
    ]

    assert download_order(steps) == [large, small, aside]
