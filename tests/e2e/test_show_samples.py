"""How recordings of syscalls and their stacks are shown."""

import re
import subprocess

import pytest

from support.build import compile_fixture
from support.process import parse_jsonl


@pytest.fixture
def demo(ptflow):
    ptflow("record", "--engine=ptrace", compile_fixture("demo.c"))
    return "perf.data"


def paths_of_syscalls(events):
    stack = []
    for event in events:
        if event["event"] == "call":
            assert event["depth"] == len(stack) and event["kind"] == "inferred"
            stack.append(event["name"])
        elif event["event"] == "return":
            assert stack.pop() == event["name"] and event["depth"] == len(stack)
        elif event["event"] == "syscall":
            assert event["depth"] == len(stack)
            yield event, list(stack)
    assert not stack


def test_each_syscall_stands_under_its_call_path(ptflow, demo):
    [path] = [path for event, path in paths_of_syscalls(ptflow.events(demo))
              if event.get("errno") == "ENOENT" and "/etc/ptflow-demo.conf" in event["args"]]
    assert path[0] == "_start"
    assert path[path.index("main"):][:3] == ["main", "load_config", "read_file"]


def test_only_frames_that_changed_are_shown(ptflow, demo):
    calls = [event["name"] for event in ptflow.events(demo) if event["event"] == "call"]
    # read_file is called from two places, and makes several syscalls the second time.
    assert [calls.count(name) for name in ("main", "load_config", "read_file")] == [1, 1, 2]


def test_the_tree_says_what_is_not_seen_and_marks_inferred_frames(ptflow, demo):
    lines = ptflow("show", "--unfold", demo).stdout.splitlines()
    assert "functions that make no syscall are not seen" in lines[0]
    frames = [line for line in lines if line.endswith("() {")]
    assert frames and all(re.match(r" +[0-9.]+ +\? ", line) for line in frames)
    assert sum(line.count("}") for line in lines if ") = " not in line) == len(frames)


def test_callindent_has_the_inferred_frames_between_the_tracepoints(ptflow, demo):
    text = ptflow("show", "--format=callindent", demo).stdout
    assert re.search(r" call +load_config .*\n.* call +read_file .*\n.* call +open.*\n"
                     r".*raw_syscalls:sys_enter: +NR 257 .*\n.*raw_syscalls:sys_exit: +NR 257 = -2",
                     text)


def test_a_fatal_signal_and_the_exit_are_shown(ptflow):
    result = ptflow("--engine=ptrace", "--format=jsonl", "-o", "-", "sh", "-c", "kill -TERM $$",
                    status=-15)
    *_, signal, end = [event for event in result.events if event["event"] in ("signal", "exit")]
    assert (signal["name"], signal["from_pid"]) == ("SIGTERM", signal["pid"])
    assert (end["status"], end["signal"]) == (None, "SIGTERM")


def test_long_live_output_is_whole_and_in_order(ptflow):
    """Enough is recorded for the part already printed to be punched out of the file."""
    count = 40000
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={count}", "status=none"]
    with subprocess.Popen([*ptflow.command, "--format=jsonl", "-o", "-", *command],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        events = parse_jsonl(process.stdout.read().decode())
    assert process.returncode == 0
    assert [e["name"] for e in events if e["event"] == "syscall"].count("write") == count
    assert [event["time_ns"] for event in events] == sorted(event["time_ns"] for event in events)


def test_selecting_by_cgroup_needs_their_names(ptflow, demo):
    assert "--all-cgroups" in ptflow("show", "-G", "a", demo, status=1).stderr
