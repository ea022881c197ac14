"""The translate engine takes over a running process, and leaves it as it found it."""

import contextlib
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.process import TIMEOUT_SECONDS
from support.tracee import as_user, select, status_field, wait_until
from support.translated import (BARE, RECORD, ROUNDS, assert_left_alone, attached, count_calls,
                                has_runtime, install_scenes)


@contextlib.contextmanager
def running(ptflow, scene, *flags):
    """Yields the program's pid, and then checks that the program is content."""
    command = as_user(ptflow, install_scenes(ptflow, "attached", *flags), scene)
    with subprocess.Popen(command, env=BARE, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as program:
        try:
            assert program.stdout.readline() == b"ready\n"
            yield program.pid
            assert program.communicate(timeout=TIMEOUT_SECONDS)[0] == b"ok\n"
        finally:
            program.kill()
            if not program.stdout.closed:
                print(program.stdout.read())


def test_every_thread_is_shown_under_its_open_frames(user_ptflow):
    with running(user_ptflow, "steady") as pid:
        result = user_ptflow("record", "--calls", "--duration=0.1", "-p", pid)
        assert_left_alone(pid)
    assert "by translation" in result.stderr or "Intel PT" in result.stderr
    stacks = user_ptflow("export", "--format=folded", "-o", "-").stdout
    for path in ("start_thread;compute", "main;run_threads;await_end;", "await_events;epoll_wait",
                 "sleep_in_full;", "stay_in_handler;usleep"):
        assert path in stacks, stacks
    assert any("handle;" in line and "stay_in_handler" in line for line in stacks.splitlines())
    assert "gap" not in user_ptflow("report").stderr


def test_rounds_under_signals_leave_it_right_and_no_larger(user_ptflow):
    def size():
        """Of all but the stacks and heaps of the threads that come and go."""
        return [line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if "x" in line.split()[1] or "s" in line.split()[1]], os.listdir(f"/proc/{pid}/fd")

    with running(user_ptflow, "stormy") as pid:
        wait_until(lambda: len(size()[1]) > 3)
        before = size()
        for number in range(ROUNDS):
            user_ptflow(*RECORD, f"--duration={1 + number % 4 * 3}ms", "-p", pid)
            assert_left_alone(pid)
            assert size() == before
        assert int(status_field(pid, "VmRSS")) < 8 << 10
        user_ptflow(*RECORD, "--duration=0.1", "-p", pid)
    report = user_ptflow("report", "--format=jsonl", "--table=functions")
    assert {"count_signal", "mix"} <= {row["name"] for row in report.events}
    assert "gap" not in report.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_ptflow_releases_the_process(user_ptflow, ending):
    with running(user_ptflow, "stormy") as pid:
        with attached(user_ptflow, pid) as recorder:
            recorder.send_signal(ending)
        wait_until(lambda: status_field(pid, "TracerPid") == "0")
        assert not has_runtime(pid)


def test_count_releases_the_process_and_no_other_thread_is_recorded(user_ptflow):
    with running(user_ptflow, "steady") as pid:
        user_ptflow(*RECORD, "--from=sum", "--count=2", "-p", pid)
        assert_left_alone(pid)
    events = user_ptflow.events("perf.data")
    assert count_calls(events)["mix"] == 2 * 1999
    assert {"compute", "sum", "mix"} <= {call["name"] for call in select(events, "call")}
    assert len({event["tid"] for event in events if event["event"] in ("call", "found")}) == 1


def test_a_stopped_process_stays_stopped(user_ptflow):
    with running(user_ptflow, "idle") as pid:
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: status_field(pid, "State") == "T")
        user_ptflow(*RECORD, "--duration=10ms", "-p", pid, status=None)
        assert_left_alone(pid)
        wait_until(lambda: status_field(pid, "State") == "T")
        os.kill(pid, signal.SIGCONT)


def test_a_signal_still_ends_the_call_that_it_was_blocked_in(user_ptflow):
    with running(user_ptflow, "pausing") as pid:
        wait_until(lambda: status_field(pid, "State") == "S")
        with attached(user_ptflow, pid):
            os.kill(pid, signal.SIGUSR1)
    assert count_calls(user_ptflow.events("perf.data"))["do_nothing"] == 1


@pytest.mark.parametrize("scene, flags, cause, engine", [
    ("gs", (), "it uses %gs", "step"),
    ("seccomp", (), "it filters its syscalls", "step"),
    ("addresses", (), "it has memory at 0x71000000", "step"),
    ("limit", (), "ulimit -v", "step"),
    pytest.param("locked", (), "it locks all its memory", "step", marks=pytest.mark.skipif(
        0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] < 4 << 20, reason="needs ulimit -l")),
    ("idle", ("-DRSEQ_SECTION",), "it uses restartable sequences, in /", "ptrace"),
])
def test_what_is_unsafe_is_refused_with_an_engine_that_works(user_ptflow, scene, flags, cause,
                                                             engine):
    with running(user_ptflow, scene, *flags) as pid:
        refusal = user_ptflow(*RECORD, "-p", pid, status=1).stderr
        assert cause in refusal and f"--engine={engine}" in refusal
        assert_left_alone(pid)
        user_ptflow("record", f"--engine={engine}", "--duration=10ms", "-p", pid)


def test_a_second_ptflow_is_told_of_the_first(user_ptflow):
    with running(user_ptflow, "idle") as pid, attached(user_ptflow, pid) as recorder:
        refusal = user_ptflow(*RECORD, "-o", "second.data", "-p", pid, status=1).stderr
        recorder.terminate()
    assert "already traced" in refusal


def test_one_thread_alone_is_refused(user_ptflow):
    with running(user_ptflow, "idle") as pid:
        assert "use -p" in user_ptflow(*RECORD, "-t", pid, status=1).stderr


def test_a_failure_to_load_is_a_gap_and_leaves_nothing(user_ptflow):
    with running(user_ptflow, "descriptors") as pid:
        user_ptflow(*RECORD, "--duration=10ms", "-p", pid)
        assert_left_alone(pid)
    gaps = select(user_ptflow.events("perf.data"), "gap")
    assert any("Too many open files" in gap["text"] for gap in gaps)
