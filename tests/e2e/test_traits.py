"""A recording is read by the traits that it carries, whatever its engine is called."""

import struct

import pytest

from support.build import PTFLOW, compile_fixture
from support.process import Ptflow

MANIFEST, TRAITS, UNKNOWN = (struct.pack("<4sI", b"PTFL", kind) for kind in (1, 21, 9999))
# From the magic number to the payload.
HEADER_SIZE = 32
VIEWS = ["show", "show --unfold", "show --format=callindent", "show --format=jsonl",
         "show --slower=1ns", "show --last=5", "show --inline --lines", "report",
         "report --format=jsonl", "export --format=chrome -o -", "export --format=perfetto -o -",
         "export --format=folded", "export --format=flamegraph -o -", "info"]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traits")
    program = compile_fixture("from_cases.c", "-pthread", "-ldl")
    Ptflow(PTFLOW, folder)("record", "--engine=step", "--from", "wanted", program, "thrice")
    return (folder / "perf.data").read_bytes()


def renamed(data):
    at = data.index(MANIFEST) + HEADER_SIZE
    assert data[at:at + 4] == b"step"
    return data[:at] + b"walk" + data[at + 4:]


def without_traits(data):
    assert data.count(TRAITS) == 1
    return data.replace(TRAITS, UNKNOWN)


def printed(ptflow, view, data):
    (ptflow.folder / "perf.data").write_bytes(data)
    result = ptflow(*view.split())
    return result.stdout_bytes.replace(b"engine     walk", b"engine     step"), result.stderr


@pytest.mark.parametrize("view", VIEWS)
def test_the_name_of_the_engine_changes_nothing(ptflow, recording, view):
    assert printed(ptflow, view, renamed(recording)) == printed(ptflow, view, recording)


@pytest.mark.parametrize("view", VIEWS)
def test_a_file_without_traits_gets_them_by_the_name(ptflow, recording, view):
    assert printed(ptflow, view, without_traits(recording)) == printed(ptflow, view, recording)


def test_with_neither_it_is_read_as_a_processors_trace(ptflow, recording):
    for data, is_stepped in (recording, True), (without_traits(renamed(recording)), False):
        tree, _ = printed(ptflow, "show", data)
        assert (b"measured in instructions" in tree) == is_stepped
        assert (b"thrice" in tree) == is_stepped
