"""Attaching to a process that has hung: where its threads are, for how long, and its children."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.device import Device
from support.needs import needs_program, needs_root, succeeds
from support.process import TIMEOUT_SECONDS, run
from support.targets import WITHOUT_BPF, recording, wait_until

SYSCALLS = pytest.param("syscalls", marks=needs_root)
NO_BPF = pytest.param("no-bpf", marks=[needs_root, needs_program("setpriv")])
STOPPING = ["ptrace", "step", "translate"]
each_engine = pytest.mark.parametrize("engine", [SYSCALLS, NO_BPF, "pt", *STOPPING])
each_engine_but_pt = pytest.mark.parametrize("engine", [SYSCALLS, NO_BPF, *STOPPING])
BRIEFLY = "--duration=300ms"
BOUND_NS = 100_000_000


def tasks(pid):
    return sorted(Path(f"/proc/{pid}/task").iterdir(), key=lambda task: task.name != str(pid))


def status(task, field):
    return re.search(rf"^{field}:\t(\S+)", (task / "status").read_text(), re.M)[1]


@contextlib.contextmanager
def hung(way, *flags, states="S"):
    program = compile_fixture("hung.c", "-pthread", *flags)
    with subprocess.Popen([program, way], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            wait_until(lambda: all(status(task, "State") in states for task in tasks(process.pid)))
            yield process
        finally:
            process.kill()


def setup_for(ptflow, engine):
    """The flag, the launcher and the environment."""
    if engine == "no-bpf":
        return "--engine=syscalls", WITHOUT_BPF, None
    return f"--engine={engine}", [], Device(ptflow.folder).environment if engine == "pt" else None


def attach(ptflow, engine, pid, *options, subcommand=("record",)):
    flag, launcher, environment = setup_for(ptflow, engine)
    return run(*launcher, *ptflow.command, *subcommand, flag, "-p", pid, BRIEFLY, *options,
               cwd=ptflow.folder, env=environment)


def places(events):
    """By thread: its first syscall or `found` event, with the open functions as `path`."""
    paths, first = {}, {}
    for event in events:
        path = paths.setdefault(event["tid"], [])
        if event["event"] == "call":
            path[event["depth"]:] = [event["name"]]
        elif event["event"] in ("syscall", "found"):
            first.setdefault(event["tid"], {**event, "path": path[:event["depth"]]})
    return first


def own_functions(place):
    return [name for name in place["path"] if name in (
        "main", "flusher", "take_both", "napper", "await_byte", "spin", "grow", "lend_memory")]


@each_engine
@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-fno-omit-frame-pointer"], ["-m32"]],
                         ids=" ".join)
def test_a_deadlock_shows_each_thread_in_its_syscall_under_its_callers(ptflow, engine, flags):
    with hung("deadlock", *flags) as target:
        if (engine, flags) == ("translate", ["-m32"]):
            assert "32-bit" in ptflow("record", "--engine=translate", "-p", target.pid,
                                      status=1).stderr
            return
        truth = {int(task.name): (task / "syscall").read_text().split()
                 for task in tasks(target.pid)}
        assert "idle" not in attach(ptflow, engine, target.pid).stderr
    found = places(ptflow.events("perf.data"))
    assert found.keys() == truth.keys()
    for tid, place in found.items():
        assert (place["name"], place["nr"]) == ("futex", int(truth[tid][0]))
        assert place["args"][:3] == [int(word, 16) for word in truth[tid][1:4]]
        assert own_functions(place) == ["main" if tid == target.pid else "flusher", "take_both"]
        assert place["began_earlier"] and place["duration_ns"] is None
        assert "stack_cut" not in place


@pytest.mark.parametrize("engine", [SYSCALLS, NO_BPF, pytest.param("pt", marks=needs_root),
                                    *STOPPING])
def test_calls_that_have_not_returned_are_lower_bounds(ptflow, engine):
    with hung("deadlock") as target:
        attach(ptflow, engine, target.pid)
    slow = places(ptflow.events("perf.data", "--slower=100ms"))
    assert len(slow) == 2
    assert all(place["min_duration_ns"] >= BOUND_NS for place in slow.values())
    assert not places(ptflow.events("perf.data", "--slower=1000s"))
    assert len(re.findall(r">[\d.]+ m?s .*futex\(.*<syscall, began earlier, unfinished>",
                          ptflow("show", "--slower=100ms").stdout)) == 2
    row, = map(json.loads,
               ptflow("report", "--table=syscalls", "--format=jsonl").stdout.splitlines())
    assert row["total_ns"] == sum(place["min_duration_ns"] for place in slow.values())
    assert (row["calls"], row["partial"]) == (2, True)
    assert re.search(r">=[\d.]+ m?s .*take_both", ptflow("report", "--top=all").stdout)


@each_engine_but_pt
def test_the_end_is_on_the_recording_s_clock(ptflow, engine):
    """A time namespace sets ptflow's CLOCK_MONOTONIC a day apart from the kernel's clocks."""
    shifted = ["unshare", "--time", "--monotonic=86400"]
    if not succeeds(*shifted, "true"):
        pytest.skip("needs a time namespace")
    with hung("deadlock") as target:
        flag, launcher, _ = setup_for(ptflow, engine)
        run(*shifted, *launcher, *ptflow.command, "record", flag, "-p", target.pid, BRIEFLY,
            cwd=ptflow.folder)
    lengths = [place["min_duration_ns"] for place in places(ptflow.events("perf.data")).values()]
    assert len(lengths) == 2 and all(BOUND_NS <= length < 3600e9 for length in lengths)


@each_engine_but_pt
def test_live_slower_shows_them_at_the_end(ptflow, engine):
    with hung("deadlock") as target:
        result = attach(ptflow, engine, target.pid, "--slower=100ms", subcommand=())
    text = result.stdout + result.stderr
    assert len(re.findall(r">[\d.]+ m?s .*futex\(.*unfinished>", text)) == 2
    assert "flusher" in text


@each_engine_but_pt
def test_live_output_does_not_wait_for_the_end(ptflow, engine):
    flag, launcher, _ = setup_for(ptflow, engine)
    output = ptflow.folder / "live.txt"
    with hung("deadlock") as target, subprocess.Popen(
            [*launcher, *ptflow.command, flag, "-o", output, "-p", str(target.pid)]) as tracer:
        try:
            wait_until(lambda: output.exists() and output.read_text().count("futex(") == 2)
        finally:
            tracer.terminate()
            tracer.wait(TIMEOUT_SECONDS)


@pytest.mark.parametrize("engine", [SYSCALLS, NO_BPF, "pt"])
def test_perf_engines_wake_no_thread(ptflow, engine):
    with hung("deadlock") as target:
        def switches():
            return [status(task, "voluntary_ctxt_switches") for task in tasks(target.pid)]
        before = switches()
        attach(ptflow, engine, target.pid)
        assert switches() == before


@each_engine_but_pt
def test_a_call_that_returns_is_shown_once_and_a_sleep_keeps_its_name(ptflow, engine):
    flag, launcher, _ = setup_for(ptflow, engine)
    with hung("waits") as target, recording(ptflow, flag, "-p", target.pid, launcher=launcher):
        wait_until(lambda: all(status(task, "State") == "S" for task in tasks(target.pid)))
        target.stdin.write(b"x")
        wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("34 ") and
                   status(tasks(target.pid)[0], "State") == "S")
    calls = {event["name"]: event for event in ptflow.events("perf.data")
             if event["event"] == "syscall"}
    assert sorted(calls) == ["clock_nanosleep", "pause", "read"]
    assert (calls["read"]["ret"], calls["read"]["began_earlier"]) == (1, True)
    assert calls["pause"]["min_duration_ns"] > 0 and "began_earlier" not in calls["pause"]
    text = ptflow("show").stdout
    assert text.count(" read(0") == 1


@each_engine
def test_a_selection_applies(ptflow, engine):
    with hung("waits") as target:
        attach(ptflow, engine, target.pid, "-e", "clock_nanosleep")
    place, = (place for place in places(ptflow.events("perf.data")).values() if place["name"])
    assert (place["name"], own_functions(place)) == ("clock_nanosleep", ["napper"])


@each_engine
def test_a_stopped_process_is_shown_and_stays_stopped(ptflow, engine):
    with hung("deadlock") as target:
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        attach(ptflow, engine, target.pid)
        wait_until(lambda: status(tasks(target.pid)[0], "State") == "T")
    found = places(ptflow.events("perf.data"))
    assert [place["state"] for place in found.values()] == ["stopped"] * 2
    assert own_functions(found[target.pid]) == ["main", "take_both"]
    # Its trace has begun, so it is shown as a tree.
    path = r"take_both\(\) {(.*\n)+" if engine == "translate" else r"main > take_both.*\n"
    assert re.search(path + ".*=== found stopped", ptflow("show").stdout)


@each_engine
def test_a_spinning_thread_is_running(ptflow, engine):
    def look():
        attach(ptflow, engine, target.pid)
        place, = places(ptflow.events("perf.data")).values()
        assert place["state"] == "running"
        return own_functions(place)

    with hung("spin", states="R") as target:
        # A sample needs the thread to get a processor; the simulated device has no trace of it.
        wait_until(lambda: look() == ([] if engine == "pt" else ["main", "spin"]))


@each_engine_but_pt
def test_an_uninterruptible_sleep_is_shown_and_its_end_too(ptflow, engine):
    flag, launcher, _ = setup_for(ptflow, engine)
    with hung("vfork", states="D") as target:
        with recording(ptflow, flag, "-p", target.pid, launcher=launcher):
            target.stdin.write(b"x")
            wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("34 "))
    place = places(ptflow.events("perf.data"))[target.pid]
    assert (place["name"], place["began_earlier"]) == ("vfork", True) and place["ret"] > 0


@needs_root
def test_callers_that_cannot_be_known_are_marked_as_cut(ptflow):
    with hung("alloca") as target:
        attach(ptflow, "syscalls", target.pid)
    place, = places(ptflow.events("perf.data")).values()
    assert place["stack_cut"] and own_functions(place) == ["grow"]


@each_engine
def test_children_are_named_and_taken_on_request(ptflow, engine):
    with hung("family") as target:
        said = attach(ptflow, engine, target.pid).stderr
        assert list(places(ptflow.events("perf.data"))) == [target.pid]
        child, grandchild = map(int, re.search(
            r"not traced: hung\[(\d+)\], hung\[(\d+)\]; --children", said).groups())
        assert status(tasks(grandchild)[0], "PPid") == str(child)
        assert "not traced" not in attach(ptflow, engine, target.pid, "--children").stderr
    assert places(ptflow.events("perf.data")).keys() == {target.pid, child, grandchild}


def test_ptflow_is_no_child_to_trace(ptflow):
    result = run("sh", "-c", '"$0" record --engine=ptrace -p $$ --duration=50ms; true', ptflow.path,
                 cwd=ptflow.folder)
    assert "not traced" not in result.stderr


def test_children_needs_a_process(ptflow):
    assert "--children goes with -p" in ptflow("--children", "true", status=2).stderr
