"""Which of a package's releases is taken when some have no wheel."""

from unittest.mock import Mock

import pytest

from builder.lock.sdists import solve_with_sdists
from builder.lock.uv import Solver
from builder.store.settings import Settings
from builder.store.store import Store
from tests.support.sdists import Index


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path / "index")


@pytest.fixture
def solve(tmp_path, index):
    def run(*requirements, preferred=()):
        solver = Solver(Store(Settings(tmp_path / "cache", index.url)), "3.11", "2.28")
        pins = solve_with_sdists(solver, requirements, preferred, (), run.reporter)
        return [pin.line for pin in pins.values()]

    run.reporter = Mock()
    return run


def test_a_newer_sdist_beats_an_older_wheel_unless_that_is_locked(index, solve):
    index.wheel("speed", "0.3")
    index.sdist("speed", "0.18")
    assert solve("speed") == ["speed==0.18"]
    assert solve("speed", preferred=["speed==0.3"]) == ["speed==0.3"]


def test_a_requirement_without_a_wheel_does_not_hold_its_user_back(index, solve):
    index.wheel("config", "0.11")
    index.wheel("config", "1.3", "parser==4.9.*")
    index.sdist("parser", "4.9.3")
    index.wheel("parser", "4.13")
    assert solve("config") == ["config==1.3", "parser==4.9.3"]


def test_a_release_with_wheels_only_for_other_systems_is_not_compiled_unasked(index, solve):
    index.wheel("science", "1.0", tag="cp311-cp311-manylinux_2_28_x86_64")
    index.wheel("science", "2.0", tag="cp311-cp311-manylinux_2_39_x86_64")
    index.sdist("science", "2.0")
    assert solve("science") == ["science==1.0"]
    assert solve("science==2.0") == ["science==2.0"]


def test_an_sdist_that_cannot_be_read_leaves_the_wheel_and_a_warning(index, solve):
    index.wheel("odd", "1.0")
    index.sdist("odd", "2.0", files={"PKG-INFO": "", "setup.py": "raise SystemExit(1)"})
    assert solve("odd") == ["odd==1.0"]
    assert "may be old" in solve.reporter.warn.call_args.args[0]
