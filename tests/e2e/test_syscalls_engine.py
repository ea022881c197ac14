"""What the syscalls engine records through its BPF program."""

import os
import subprocess
from collections import Counter

import pytest

from support.process import Ptflow
from support.scenes import NO_BPF_NOTE, named, needs_bpf, of_kind, path_to, record, scene

pytestmark = needs_bpf

RECORD = ("record", "--engine=syscalls")
ERESTARTSYS = 512


def test_the_command_starts_with_its_one_execve(ptflow):
    environment = {**os.environ, "PATH": "/no/such/folder:/bin"}
    result = ptflow(*RECORD, "true", "two words", "", env=environment)
    assert NO_BPF_NOTE not in result.stderr
    events = ptflow.events("perf.data")
    first = of_kind(events, "syscall")[0]
    assert named(events, "execve") == [first]
    assert (first["args"][0], first["ret"]) == ("/bin/true", 0)
    assert not first.get("stack_cut")
    assert 'execve("/bin/true", ["true", "two words", ""], 0x' in ptflow("show").stdout


def test_the_environment_is_not_in_the_file(ptflow):
    secret = "correct-horse-battery"
    events = record(ptflow, "-s", "4096", "sh", "-c", "/bin/true; /bin/true",
                    env={**os.environ, "SECRET": secret})
    assert len(named(events, "execve")) == 3
    assert secret.encode() not in (ptflow.folder / "perf.data").read_bytes()


@pytest.mark.parametrize("limit, shown", [(0, '""...'), (5, '"01234"...'), (10, '"0123456789"')])
def test_data_is_cut_at_the_limit_and_paths_are_not(ptflow, limit, shown):
    (ptflow.folder / "a-long-enough-name").write_text("0123456789")
    ptflow(*RECORD, "-s", limit, "dd", "if=a-long-enough-name", "bs=64")
    tree = ptflow("show").stdout
    assert '"a-long-enough-name", O_RDONLY' in tree
    assert f"read(0, {shown}, 64) = 10" in tree and f"write(1, {shown}, 10) = 10" in tree


def test_memory_that_was_not_yet_touched_is_read_at_the_exit(ptflow):
    ptflow(*RECORD, *scene("cold"))
    tree = ptflow("show").stdout
    assert 'access("/no/cold/file", F_OK) = -1 ENOENT' in tree
    assert 'execve("/bin/true", ["true", "cold argument"], 0x' in tree


def test_descriptors_are_spelled_as_in_proc(ptflow):
    expected = ptflow(*RECORD, "-y", *scene("descriptors")).stdout.splitlines()
    tree = ptflow("show").stdout
    assert len(expected) == 8
    assert [line for line in expected if f"fsync({line})" not in tree] == []
    assert f'openat(AT_FDCWD<{ptflow.folder}>, "kept"' in tree
    assert f"0600) = {expected[0]}" in tree
    assert f"O_RDONLY) = {expected[2]}" in tree


def test_a_selection_holds_in_a_grandchild(ptflow):
    events = record(ptflow, "-e", "openat", "sh", "-c", "sh -c 'cat /dev/null; :'; :")
    assert {event["name"] for event in of_kind(events, "syscall")} == {"openat"}
    assert [event["comm"] for event in named(events, "openat")
            if event["args"][1] == "/dev/null"] == ["cat"]


def test_a_selection_that_matches_nothing_is_no_error(ptflow):
    assert "nothing was recorded" not in ptflow(*RECORD, "-e", "reboot", "true").stderr


def test_int_0x80_has_the_i386_numbers(ptflow):
    events = record(ptflow, "-e", "getpid,access", *scene("legacy"))
    access, getpid = of_kind(events, "syscall")[-2:]
    assert (access["nr"], access["args"][0]) == (33, "/no/legacy/file")
    assert (getpid["name"], getpid["nr"], getpid["ret"]) == ("getpid", 20, getpid["pid"])
    assert not named(events, "writev")


def test_a_32_bit_program_has_strings_and_stacks(ptflow):
    events = record(ptflow, *scene("cold", "-m32"))
    access = named(events, "access")[-2]
    assert (access["nr"], access["args"][0]) == (33, "/no/cold/file")
    assert {"main", "cold_pages"} <= set(path_to(events, access))
    assert [event["ret"] for event in named(events, "execve")] == [0, 0]
    assert '["true", "cold argument"]' in ptflow("show").stdout


@pytest.mark.parametrize("name, frames", [("altstack", ["main", "alternate_stack", "handler"]),
                                          ("hollow", ["main", "hollow_frame"])])
def test_awkward_stacks_are_whole(ptflow, name, frames):
    events = record(ptflow, *scene(name))
    [call] = named(events, "getppid")
    assert not call.get("stack_cut")
    assert [frame for frame in path_to(events, call) if frame in frames] == frames


def test_a_restart_and_its_sigreturn_pair_up(ptflow):
    events = record(ptflow, "-e", "read,rt_sigreturn", *scene("restart"))
    [signal] = [event for event in of_kind(events, "signal") if event["name"] == "SIGUSR1"]
    child = [event for event in events if event["tid"] == signal["tid"]]
    assert [(event["name"], event["ret"]) for event in of_kind(child, "syscall")] == [
        ("read", -ERESTARTSYS), ("rt_sigreturn", 0), ("read", 1)]
    assert signal["from_pid"] == events[0]["pid"]


def test_a_fault_and_exit_statuses_are_shown(ptflow):
    events = record(ptflow, *scene("fault"), status=7)
    assert [event["name"] for event in of_kind(events, "signal")] == ["SIGSEGV"]
    assert [event.get("signal") or event["status"] for event in of_kind(events, "exit")] == [
        "SIGSEGV", 7]
    assert "0x1234" in ptflow("show").stdout


def test_vfork_returns_after_its_child_has_called_execve(ptflow):
    events = record(ptflow, *scene("vfork"))
    [vfork] = named(events, "vfork")
    execve = named(events, "execve")[-1]
    assert (vfork["ret"], execve["ret"]) == (execve["pid"], 0)
    assert vfork["time_ns"] < execve["time_ns"] < vfork["time_ns"] + vfork["duration_ns"]


def test_a_thread_that_execs_takes_over_the_pid(ptflow):
    events = record(ptflow, *scene("thread-exec"))
    execve = named(events, "execve")[-1]
    assert execve["ret"] == 0 and execve["tid"] != execve["pid"]
    assert [event["tid"] for event in named(events, "exit_group")] == [execve["pid"]]


def test_each_thread_s_loss_is_exact(ptflow):
    """Each of five threads has 3000 entries, 3000 exits and an exit status."""
    result = ptflow(*RECORD, "-m", "16K", "-e", "getpgrp", *scene("flood"))
    kept, lost = Counter(), Counter()
    for event in ptflow.events("perf.data"):
        if event["event"] == "syscall":
            kept[event["tid"]] += (event["args"] is not None) + (event["ret"] is not None)
        elif event["event"] == "exit":
            kept[event["tid"]] += event.get("status") is not None
        elif event["event"] == "gap":
            lost[event["tid"]] += event["records"]
    assert list((kept + lost).values()) == [6001] * 5
    assert sum(lost.values()) > 20000
    assert f"{sum(lost.values())} records were lost" in result.stderr


def routes(events):
    """For each close() of the maze: the route in its argument, and the one in its call path."""
    frames = {}
    for event in events:
        if event["event"] == "call":
            frames.setdefault(event["tid"], [])[event["depth"]:] = [event["name"]]
        elif event["event"] == "syscall" and event["args"]:
            path = frames[event["tid"]][:event["depth"]]
            assert "wander" in path and not event.get("stack_cut")
            bits = "".join({"left": "0", "right": "1"}.get(name, "") for name in path)
            yield f"{-1 - event['args'][0]:06b}", bits


def test_deep_stacks_take_little_of_a_ring(ptflow):
    """Whole copies of the first 2000, made while the recorder is stopped, would be 100 MB."""
    events = record(ptflow, "-m", "16M", "-e", "close", *scene("maze", "-static"))
    assert not of_kind(events, "gap")
    said, shown = zip(*routes(events))
    assert len(said) == 6000 and shown == said


@pytest.mark.parametrize("size", ["64K", "1M"])
def test_call_paths_are_right_after_a_loss(ptflow, size):
    events = record(ptflow, "-m", size, "-e", "close", *scene("maze", "-static"))
    assert of_kind(events, "gap")
    said, shown = zip(*routes(events))
    assert shown == said


def test_pids_are_those_of_the_recorder_s_namespace(ptflow):
    inside = Ptflow(ptflow.path, ptflow.folder, ["unshare", "--pid", "--fork", "--mount-proc"])
    events = record(inside, "sh", "-c", "sh -c :; :")
    calls = named(events, "getpid")
    assert len({call["pid"] for call in calls}) == 2
    assert all(call["ret"] == call["pid"] < 100 and not call.get("stack_cut") for call in calls)


def test_a_bystander_is_not_recorded(ptflow):
    with subprocess.Popen(["sh", "-c", "while :; do /bin/true; done"]) as bystander:
        try:
            events = record(ptflow, "sleep", "0.2")
        finally:
            bystander.kill()
    assert len({event["pid"] for event in events}) == 1
