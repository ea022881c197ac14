"""--snapshot and --snapshots with the engines that need no PT."""

import signal

import pytest

from support.build import compile_fixture
from support.paths import syscalls_with_paths
from support.process import run
from support.scenes import needs_bpf, needs_tracepoints
from support.tracee import select

FIRST_MARK = 1000
MANY = 3000


@pytest.fixture(params=[pytest.param("syscalls", marks=needs_tracepoints), "ptrace", "step",
                        "translate"])
def engine(request):
    return request.param


def record(ptflow, engine, case, count, *options, status=0):
    program = compile_fixture("snapshot_cases.c", "-pthread", "-static")
    # The rings of the syscalls engine have this size too, and must not overflow.
    size, scale = ("512K", 2) if engine == "syscalls" else ("16K", 1)
    count = count * scale if count == MANY else count
    ptflow("record", f"--engine={engine}", "-S", "-m", size, *options, program, case, count,
           status=status)
    return ptflow.events("perf.data"), count


def marks(events):
    return [call["args"][0] - FIRST_MARK for call in select(events, "syscall", "close")]


def causes(events):
    return [event["cause"] for event in select(events, "snapshot")]


# Without BPF, the syscalls engine sees no signals.
@pytest.mark.parametrize("engine", [pytest.param("syscalls", marks=needs_bpf), "ptrace", "step",
                                    "translate"])
def test_a_crash_keeps_the_last_events_and_the_open_frames(ptflow, engine):
    events, count = record(ptflow, engine, "crash", MANY, status=-signal.SIGSEGV)
    kept = marks(events)
    assert 0 < len(kept) < count
    assert kept == list(range(count - len(kept), count))
    assert [gap["reason"] for gap in select(events, "gap")] == ["snapshot"]
    assert causes(events)[0].endswith("died of SIGSEGV")
    frames = []
    for event in events[:events.index(select(events, "signal")[0])]:
        if event["event"] in ("call", "return"):
            frames[event["depth"]:] = [event["name"]] if event["event"] == "call" else []
    assert frames[0] == "_start"
    assert frames[-3:] == ["main", "crash", "fault"]


def test_a_crash_just_after_the_last_trigger_ends_the_run(ptflow, engine):
    events, _ = record(ptflow, engine, "crash", 5, "--trigger=fault", status=-signal.SIGSEGV)
    assert causes(events) == ["fault"]


def test_overlapping_snapshots_show_nothing_twice(ptflow, engine):
    events, _ = record(ptflow, engine, "ask", 5, "-m", "4M")
    assert marks(events) == list(range(10))
    assert causes(events) == ["SIGUSR2", "SIGUSR2", "recording ended"]
    assert not select(events, "gap")


def test_recording_ends_with_the_last_snapshot_allowed(ptflow, engine):
    events, _ = record(ptflow, engine, "ask", 5, "-m", "4M", "--snapshots", 1)
    assert marks(events) == list(range(5))
    assert causes(events) == ["SIGUSR2"]


def test_inherited_mappings_and_blocked_calls_outlast_the_backlog(ptflow, engine):
    events, _ = record(ptflow, engine, "orphan", MANY)
    assert marks(events)[0] > 0
    assert len(select(events, "syscall", "pause")) == 1
    assert {gap["reason"] for gap in select(events, "gap")} == {"snapshot"}
    last = [call for call in syscalls_with_paths(events) if call["name"] == "close"][-1]
    assert "orphan" in last["path"] and last["comm"].startswith("snapshot_cases")


def test_the_command_keeps_its_signal_mask(ptflow):
    command = ("grep", "^Sig[BI]", "/proc/self/status")
    assert ptflow("record", "--engine=ptrace", "-S", *command).stdout == run(*command).stdout
