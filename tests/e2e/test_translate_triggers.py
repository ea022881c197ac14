"""Functions, lines and slow calls as triggers of the translate engine."""

import os

import pytest

from support.build import BUILD, ROOT, compile_fixture
from support.needs import needs_program
from support.paths import syscalls_with_paths
from support.process import run
from support.tracee import select
from support.translated import RECORD

SOURCE = "translated/requests.cpp"
REQUESTS = 10_000_000 if os.environ.get("PTFLOW_FULL_SIZE") else 1_000_000


def record(ptflow, triggers, *arguments, options=(), status=0):
    return ptflow(*RECORD, *(f"--trigger={trigger}" for trigger in triggers), *options,
                  ptflow.install(compile_fixture(SOURCE)), *arguments, status=status)


def causes(events):
    return [snapshot["cause"] for snapshot in select(events, "snapshot")]


def test_one_slow_request_in_a_million_is_caught_with_its_cause(user_ptflow):
    slow = REQUESTS * 9 // 10
    # No other request is held up for as long, even on a busy machine.
    result = record(user_ptflow, ["handle_request>1s"], REQUESTS, slow, 1100, options=["-m256K"])
    assert int(result.stdout) == sum(number % 7 + 1 for number in range(REQUESTS))
    events = user_ptflow.events("perf.data")
    assert causes(events) == ["handle_request>1s"]
    [cause] = [call for call in syscalls_with_paths(events) if call["name"] == "access"]
    assert cause["args"][0] == f"/table/{slow}"
    assert cause["path"][-5:] == ["main", "handle_request", "look_up", "reload_table", "access"]
    assert select(events, "return", "handle_request")[-1]["duration_ns"] >= 1_100_000_000
    assert len(select(events, "call", "handle_request")) < slow


@needs_program("go")
def test_a_goroutine_is_timed_though_its_stack_moves(ptflow):
    run("go", "build", "-o", "requests", ROOT / "fixtures/translated/requests.go",
        cwd=ptflow.folder,
        env={**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"})
    ptflow(*RECORD, "--trigger=main.handle>1s", "./requests")
    events = ptflow.events("perf.data")
    assert causes(events) == ["main.handle>1s"]
    assert select(events, "syscall", "newfstatat")[-1]["args"][1] == "/table/700"


def test_a_slow_call_that_throws_is_caught(user_ptflow):
    record(user_ptflow, ["handle_request>10ms"], 1, 0, 20, "throw")
    assert causes(user_ptflow.events("perf.data")) == ["handle_request>10ms"]


def test_the_shortest_time_counts_and_calls_may_nest(user_ptflow):
    triggers = ["handle_request>1h", "handle_*>10ms", "reload_table>10ms", "look_up>1h"]
    record(user_ptflow, triggers, 1, 0, 20, options=["--snapshots=5"])
    assert causes(user_ptflow.events("perf.data"))[:2] == ["reload_table>10ms", "handle_*>10ms"]


def test_quick_calls_fire_nothing(user_ptflow):
    assert "no trigger fired" in record(user_ptflow, ["look_up>1h"], 1000, -1, 0).stderr


def test_there_is_no_limit_on_addresses(user_ptflow):
    lines = (ROOT / "fixtures" / SOURCE).read_text().splitlines()
    [line] = [f"requests.cpp:{number}" for number, text in enumerate(lines, 1)
              if "the line of a trigger" in text]
    triggers = ["main", "handle_request", "look_up", "reload_table", "usleep", line]
    record(user_ptflow, triggers, 2, 0, 0, options=["--snapshots=9"])
    events = user_ptflow.events("perf.data")
    assert causes(events) == [*triggers, "handle_request", "look_up", line]
    assert [call["name"] for call in select(events, "call")].count("look_up") == 2


def test_a_glob_may_match_a_whole_library(user_ptflow):
    record(user_ptflow, ["*>1h", "reload_table"], 100, 50, 0)
    assert causes(user_ptflow.events("perf.data")) == ["reload_table"]


@pytest.mark.parametrize("trigger", ["look_pu", "look_pu>5ms"])
def test_a_misspelt_name_is_reported_at_once_and_is_an_error(user_ptflow, trigger):
    first, *_, last = [line for line in record(user_ptflow, [trigger], 1, -1, 0, status=1)
                       .stderr.splitlines() if "the nearest are: look_up" in line]
    assert "--trigger waits for a library" in first
    assert "--trigger: no function matches 'look_pu'" in last
