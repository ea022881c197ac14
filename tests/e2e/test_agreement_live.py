"""Live output: it comes while the program runs, in time order, and says what a recording says."""

import json
import os
import signal
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from support.build import compile_fixture
from support.perf import needs_perf_tracepoints
from support.process import TIMEOUT_SECONDS, parse_jsonl


@pytest.fixture(params=[pytest.param("syscalls", marks=needs_perf_tracepoints), "ptrace"])
def engine(request):
    return request.param


@pytest.fixture
def tracer(request, engine):
    return request.getfixturevalue("ptflow" if engine == "syscalls" else "user_ptflow")


@contextmanager
def following(tracer, *arguments):
    """Gives the command's standard input, and the events as they are printed."""
    with subprocess.Popen([*tracer.command, "--format=jsonl", *arguments], cwd=tracer.folder,
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          start_new_session=True) as process:
        watchdog = threading.Timer(TIMEOUT_SECONDS, os.killpg, (process.pid, signal.SIGKILL))
        watchdog.start()
        try:
            yield process.stdin, (json.loads(line) for line in process.stderr
                                  if not line.startswith(b"ptflow: "))
        finally:
            process.stdin.close()
            process.stderr.read()
            watchdog.cancel()
    assert process.returncode == 0


def assert_time_order(events):
    times = [event["time_ns"] for event in events]
    assert times == sorted(times)


def test_a_blocked_read_appears_while_it_is_blocked(tracer, engine):
    with following(tracer, f"--engine={engine}", "head", "-c5") as (stdin, events):
        before = []
        for event in events:  # Nothing has been written, so the read cannot have returned.
            before.append(event)
            if event["event"] == "syscall" and event["name"] == "read" and event["args"][0] == 0:
                break
        else:
            pytest.fail("the read was never printed")
        stdin.write(b"hello")
        stdin.close()
        after = list(events)

    read = before[-1]
    assert (read["ret"], read["duration_ns"]) == (None, None)
    end = after[0]
    assert (end["event"], end["name"], end["tid"], end["ret"]) == (
        "syscall_exit", "read", read["tid"], 5)
    assert end["duration_ns"] == end["time_ns"] - read["time_ns"]
    assert_time_order(before + after)


def test_threads_are_printed_whole_and_in_time_order(tracer, engine):
    program = tracer.install(compile_fixture("crowd.c", "-pthread"))
    tracer(f"--engine={engine}", "--format=jsonl", "-o", "live.jsonl", program, 8, 500)
    events = parse_jsonl((tracer.folder / "live.jsonl").read_text())
    assert_time_order(events)
    calls = [event for event in events if event.get("name") == "getppid"]
    entries = Counter(call["tid"] for call in calls if call["event"] == "syscall")
    results = Counter(call["tid"] for call in calls if call.get("ret") is not None)
    assert list(entries.values()) == [500] * 8
    assert results == entries
