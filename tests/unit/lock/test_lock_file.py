import contextlib
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builder.lock.file import dump_lock, parse_lock, read_lock
from builder.lock.model import Base, Source
from builder.project.file import ImageSettings
from builder.targets.dockerfile import plan_image
from builder.util.errors import InputError
from tests.conftest import REPOSITORY

# A real lock, cut down to one file a layer. It must open in every later release.
FORMAT_1 = REPOSITORY / "tests" / "golden" / "format-1.lock"


def test_format_1_opens_whole():
    lock = read_lock(FORMAT_1)

    assert (lock.stack.cuda, lock.stack.torch) == ("12.4.1", "2.6.0")
    assert lock.layers["torch"][0].filename == "torch-2.6.0-cp311-cp311-manylinux1_x86_64.whl"
    assert dump_lock(lock) == FORMAT_1.read_text()


def test_sources_and_a_pinned_base_survive_saving():
    lock = read_lock(FORMAT_1)
    sources = (
        Source("a", "apex", git="https://example.org/a", commit="1" * 40, options={"only": ("x",)}),
        Source("b", "package", file=lock.layers["torch"][0]),
        Source("c", "extension", folder="my ops", subdirectory="_ext/my ops..2"),
    )
    lock = replace(lock, sources=sources, base=Base("a/b:1", "sha256:" + "2" * 64, user="ada"))

    assert parse_lock(dump_lock(lock), "f") == lock


@pytest.mark.parametrize("inside", ["../a", "a/../..", "/etc", "a\nRUN x"])
def test_a_subdirectory_that_is_not_inside_its_source_is_refused(inside):
    source = Source("c", "extension", folder="ops", subdirectory=inside)
    with pytest.raises(InputError, match="cannot be right"):
        parse_lock(dump_lock(replace(read_lock(FORMAT_1), sources=(source,))), "f")


def test_a_lock_that_git_checked_out_on_windows(tmp_path):
    (tmp_path / "l").write_bytes(FORMAT_1.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_lock(tmp_path / "l") == read_lock(FORMAT_1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "format 2"),
        ('  "platform"', '<<<<<<< HEAD\n  "platform"', "merge conflict"),
        ('"stack"', '"heap"', "it lacks 'stack'"),
        ('"12.4.1"', '"12.4\\nRUN x"', "cannot be right"),
        ('"linux-64/ninja', '"../../ninja', "not a valid name"),
    ],
)
def test_a_damaged_lock_is_refused_with_the_reason(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_lock(FORMAT_1.read_text().replace(old, new), "f")


def places(value, path=()):
    yield path
    children = value.items() if isinstance(value, dict) else ()
    for key, child in enumerate(value[:1]) if isinstance(value, list) else children:
        yield from places(child, (*path, key))


@given(
    st.sampled_from(list(places(json.loads(FORMAT_1.read_text())))[1:]),
    st.sampled_from([None, 1, True, "", "1", "x\nRUN evil", "$(evil)", [], ["x"], {}, {"a": 1}]),
)
def test_no_value_in_a_lock_crashes_or_reaches_the_dockerfile(path, value):
    data = holder = json.loads(FORMAT_1.read_text())
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    with contextlib.suppress(InputError):
        plan = plan_image(parse_lock(json.dumps(data), "f"), ImageSettings())
        assert "evil" not in plan.dockerfile(fetching=True)
