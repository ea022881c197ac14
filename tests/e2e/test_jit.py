"""Generated code: names from perf maps, and bytes and names from jitdumps."""

import os
import re
import resource
import struct
import sys
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.needs import needs_program, needs_root, succeeds
from support.tracee import select

MAPPED = "JS:*mapped a.js:1"
NAMES = {"map": [MAPPED, MAPPED, "other"], "dump": ["first", "second", "second"],
         "both": ["first", "second", "second"]}
MAGIC = b"PTFL"
IMAGE = 3


def record(ptflow, engine, *command):
    """Records into perf.data, and then deletes what the program wrote."""
    result = ptflow("record", f"--engine={engine}", *command, env={"PATH": os.environ["PATH"]})
    pid = select(ptflow.events("perf.data"), "syscall")[-1]["pid"]
    for path in [Path(f"/tmp/perf-{pid}.map"), *ptflow.folder.glob("jit-*.dump")]:
        path.unlink(missing_ok=True)
    return result


def play(ptflow, engine, mode):
    return record(ptflow, engine, compile_fixture("jit.c", "-static", "-w"), mode)


def generated_calls(events):
    """What was called between each call of `run` and that of `leaf`."""
    names = [event["name"] for event in select(events, "call")]
    return [before for before, name in zip(names, names[1:]) if name == "leaf"]


def forget_pages(recording):
    """Leaves of a stepped recording what PT would have: no copies of generated code."""
    data = recording.read_bytes()
    assert b"[generated-" in data
    start = 0
    data = bytearray(data)
    while (start := data.find(MAGIC + struct.pack("<I", IMAGE), start + 1)) > 0:
        if data[start + 32:].startswith(b"[generated-"):
            data[start + 4] = 255
    recording.write_bytes(re.sub(rb"\[generated-\d+]",
                                 lambda name: b"//anon".ljust(len(name[0]), b"\0"), data))


@pytest.mark.parametrize("mode", NAMES)
@pytest.mark.parametrize("engine", ["ptrace", "step", pytest.param("syscalls", marks=needs_root)])
def test_names_travel_in_the_recording(ptflow, engine, mode):
    play(ptflow, engine, mode)
    result = ptflow("show", "--format=jsonl", "perf.data")
    called = [event["name"] for event in select(result.events, "call")]
    wanted = NAMES[mode]
    if engine == "step":
        assert generated_calls(result.events) == wanted
    assert {name for name in called if name in wanted} == set(wanted)
    assert select(result.events, "gap") == []
    assert ("skipped 1 of its lines" in result.stderr) == (mode != "dump")


@needs_root
def test_a_dump_from_a_time_namespace_is_not_taken_to_share_our_clock(ptflow):
    shifted = ["unshare", "--time", "--monotonic=86400"]
    if not succeeds(*shifted, "true"):
        pytest.skip("needs a time namespace")
    record(ptflow, "syscalls", *shifted, compile_fixture("jit.c", "-static", "-w"), "dump")
    assert "has another clock than the recording" in ptflow("show").stderr


def test_a_dump_gives_the_bytes_of_replaced_and_moved_code(ptflow):
    play(ptflow, "step", "dump")
    with_pages = ptflow.events("perf.data")
    forget_pages(ptflow.folder / "perf.data")
    assert ptflow.events("perf.data") == with_pages


@pytest.mark.parametrize("mode", ["nothing", "map"])
def test_code_without_bytes_is_one_gap_and_the_trace_resumes(ptflow, mode):
    play(ptflow, "step", mode)
    forget_pages(ptflow.folder / "perf.data")
    events = ptflow.events("perf.data")
    story = [event["reason"] if event["event"] == "gap" else event["name"] for event in events
             if event["event"] == "gap" or
             event["event"] == "syscall" and event["name"] in ("getppid", "exit_group")]
    # The code is entered by a call, and again by the return from `leaf`.
    assert story == ["no-code", "getppid", "no-code"] * 3 + ["exit_group"]
    assert generated_calls(events) == NAMES.get(mode, [None] * 3)


def test_a_damaged_dump_is_reported(ptflow):
    play(ptflow, "ptrace", "dump")
    path = ptflow.folder / "perf.data"
    data = bytearray(path.read_bytes())
    struct.pack_into("<Q", data, data.rindex(b"second\0") - 16, 1 << 62)
    path.write_bytes(data)
    assert "is damaged; using the 1 functions" in ptflow("show", path).stderr


def test_info_does_not_take_a_dump_for_a_binary(ptflow):
    play(ptflow, "ptrace", "both")
    summary = ptflow("info").stdout
    assert "1 perf map and 1 jitdump saved" in summary and "missing" not in summary


def test_a_linked_map_is_refused(ptflow):
    assert "is left out: it is a symbolic link" in play(ptflow, "ptrace", "link").stderr


def test_generated_pages_do_not_use_up_descriptors(ptflow):
    play(ptflow, "step", "pages")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        events = ptflow.events("perf.data")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert select(events, "gap") == []
    assert len(generated_calls(events)) == 400


@needs_program("node")
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(ptflow, flag):
    script = "function greet() { require('fs').writeSync(1, 'hi') } greet()"
    record(ptflow, "ptrace", "node", flag, "--interpreted-frames-native-stack", "-e", script)
    calls = select(ptflow.events("perf.data"), "call")
    assert any("greet" in (event["name"] or "") for event in calls)
    assert "for the name" not in ptflow("show").stderr


@pytest.mark.parametrize("command, flag", [
    pytest.param(["node", "-e", "console.log(1)"], "--perf-basic-prof",
                 marks=needs_program("node")),
    pytest.param(["java", "-XX:-UsePerfData", "-version"], "-XX:+DumpPerfMapAtExit",
                 marks=needs_program("java")),
    ([sys.executable, "-c", "print(1)"], "-X perf"),
], ids=["node", "java", "python"])
def test_one_line_names_the_flag_that_gives_names(ptflow, command, flag):
    ptflow("record", "--engine=ptrace", "-e", "write", *command)
    hint, = [line for line in ptflow("show").stderr.splitlines() if "for the name" in line]
    assert flag in hint
    assert "for the name" not in ptflow("show", "--depth=1").stderr
