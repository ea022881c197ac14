"""--trigger, live, with each engine that works without PT."""

import re
import subprocess
from pathlib import Path

import pytest

from support.build import FIXTURES, compile_fixture
from support.replay import replay, short_run
from support.scenes import needs_bpf
from support.targets import recording, wait_until
from support.tracee import status_field

UNWINDING = [pytest.param("syscalls", marks=needs_bpf), "ptrace"]
ENGINES = [*UNWINDING, "step"]
LINE = 1 + next(number for number, text in
                enumerate((FIXTURES / "triggered.c").read_text().split("\n")) if "the line" in text)


def program() -> Path:
    return compile_fixture("triggered.c", "-pthread")


def record(ptflow, engine, *arguments, **options):
    """Stepping through the loader would take seconds."""
    start = ["--from=main"] if engine == "step" else []
    return ptflow("record", f"--engine={engine}", *start, *arguments, **options)


def fired(ptflow, cause):
    """The events that tell of a snapshot with this cause."""
    return [event for event in ptflow.events("perf.data")
            if event["event"] == "snapshot" and cause in event.values()]


def before_snapshot(ptflow):
    events = ptflow.events("perf.data")
    return events[:[event["event"] for event in events].index("snapshot")]


def syscalls(events):
    """A trace also shows the syscalls that -e left out, without a name."""
    return [event["name"] for event in events if event["event"] == "syscall" and event["name"]]


def calls(events):
    return [event["name"] for event in events if event["event"] == "call"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("trigger, inner", [("slow_request", "slow_request"),
                                            (f"triggered.c:{LINE}", "serve")])
def test_code_trigger_is_shown_in_place(ptflow, engine, trigger, inner):
    record(ptflow, engine, "--trigger", trigger, program())
    assert len(fired(ptflow, trigger)) == 1
    events = before_snapshot(ptflow)
    assert syscalls(events)[-1] == "getppid"
    assert inner in calls(events)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("trigger, last", [("syscall:getppid", "getppid"),
                                           ("syscall:openat=enoent", "openat")])
def test_syscall_trigger_that_e_leaves_out(ptflow, engine, trigger, last):
    static = compile_fixture("triggered.c", "-static", "-Wl,--no-warnings")
    record(ptflow, engine, "-e", "close", "--trigger", trigger, static)
    assert len(fired(ptflow, trigger)) == 1
    assert syscalls(before_snapshot(ptflow)) in (["openat", "close", last], [last])
    assert ("close" in syscalls(before_snapshot(ptflow))) == (last == "openat")


@pytest.mark.parametrize("engine", ENGINES)
def test_late_worker_of_an_attached_process(ptflow, engine):
    with subprocess.Popen([program(), "workers"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as process:
        process.stdout.readline()
        with recording(ptflow, f"--engine={engine}", "--trigger=slow_request", "-p", process.pid):
            process.stdin.write(b"x")
            worker = int(process.stdout.readline())
    assert process.returncode == 0
    assert [event["tid"] for event in fired(ptflow, "slow_request")] == [worker]


@pytest.mark.parametrize("engine", ENGINES)
def test_first_call_in_a_loaded_library(ptflow, engine):
    plugin = compile_fixture("triggered.c", "-DPLUGIN", "-shared", "-fPIC")
    record(ptflow, engine, "--trigger=plugin_start", program(), "plugin", plugin)
    assert len(fired(ptflow, "plugin_start")) == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_hot_function_neither_hangs_nor_floods(ptflow, engine):
    count = 500 if engine == "step" else 50_000_000
    result = record(ptflow, engine, "--trigger=slow_request", "--snapshots=3", program(), "hot",
                    count)
    assert result.stdout == f"{count}\n"
    assert len(fired(ptflow, "slow_request")) == 3


@pytest.mark.parametrize("engine", UNWINDING)
@pytest.mark.parametrize("name", ["shop::Cart::total", "strspn"])
def test_demangled_name_and_ifunc_in_a_child(ptflow, engine, name):
    record(ptflow, engine, "--trigger", name, "env", "timeout", "60",
           compile_fixture("triggered_method.cpp"))
    assert len(fired(ptflow, name)) == 1


@pytest.mark.parametrize("attempt", range(20))
def test_function_trigger_with_the_simulated_device(ptflow, attempt):
    """The program exits as ptflow detaches. Left attached, it would keep its parent waiting."""
    replay(ptflow, short_run(), "--engine=pt", "--trigger=slow_request", command=[program()],
           children=1)
    assert len(fired(ptflow, "slow_request")) == 1


@pytest.mark.parametrize("engine", UNWINDING)
def test_program_outlives_a_killed_ptflow(ptflow, engine):
    with subprocess.Popen([program(), "workers"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as process:
        process.stdout.readline()
        command = [*ptflow.command, "record", f"--engine={engine}", "--trigger=main",
                   "--trigger=slow_requests", "--trigger=serve", "-p", str(process.pid)]
        with subprocess.Popen(command, cwd=ptflow.folder, stderr=subprocess.PIPE) as recorder:
            assert any(b"nearest are: slow_request" in line for line in recorder.stderr)
            recorder.kill()
        wait_until(lambda: status_field(process.pid, "TracerPid") == "0")
        assert int(process.communicate(b"x", timeout=60)[0]) > 0
    assert process.returncode == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_miss_lists_near_names(ptflow, engine):
    result = record(ptflow, engine, "--trigger=slow_requst", program(), status=None)
    assert result.returncode
    assert re.search("--trigger: no function matches .* nearest are: slow_request", result.stderr)


def test_too_many_addresses_are_an_error(ptflow):
    names = [f"--trigger={name}" for name in ("main", "serve", "worker", "slow_request")]
    result = record(ptflow, "ptrace", *names, program(), status=None)
    assert result.returncode and "three addresses is the most" in result.stderr


@pytest.mark.parametrize("trigger, hint", [("syscall:opnat", "openat"), ("syscall:", "name a"),
                                           ("syscall:read=enoet", "ENOENT"), ("", "name a"),
                                           ("a.c:0", "main.c:42")])
def test_bad_trigger_is_refused_before_the_command_runs(ptflow, trigger, hint):
    result = ptflow("record", "--trigger", trigger, "echo", "ran", status=2)
    assert hint in result.stderr and not result.stdout
