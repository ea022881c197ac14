"""Snapshots of translated threads, which run ahead of ptflow and are cut at checkpoints."""

import os
from collections import defaultdict

import pytest

from support.build import compile_fixture
from support.needs import needs_perf
from support.paths import syscalls_with_paths
from support.perf import perf_branches
from support.sanitizers import needs_plain_allocator
from support.tracee import select

FIRST_MARK = 1000
SCALE = 20 if os.environ.get("PTFLOW_FULL_SIZE") else 1


def record(ptflow, scene, rounds, *options, shown=("--hide=fibonacci",)):
    program = compile_fixture("translated/flight.c", "-pthread", "-static")
    result = ptflow("record", "--engine=translate", "-S", "-m", "256K", *options, program, scene,
                    rounds)
    return result, ptflow.events("perf.data", *shown)


def marks(events):
    """Each with its round."""
    return [(call["args"][0] - FIRST_MARK, call) for call in syscalls_with_paths(events)
            if call["name"] == "close" and call["args"][0] >= FIRST_MARK]


def assert_paths_are_true(events):
    """A mark from before its thread's first checkpoint has no path, but none has a wrong one."""
    found = [(number, call["path"]) for number, call in marks(events) if call["path"]]
    assert len(found) > 5
    for number, path in found:
        assert path.count("descend") == number % 7 + 1, (number, path)
        assert path[path.index("descend") - 1] == "work"
        assert "main" in path or "start_thread" in path


@pytest.mark.parametrize("options", [[], ["--timing=fine", "-z"]])
def test_each_snapshot_begins_with_true_frames(ptflow, options):
    _, events = record(ptflow, "threads", 4000, "--trigger=syscall:getsid", "--snapshots=4",
                       *options)
    assert len(select(events, "snapshot")) == 4
    assert {gap["reason"] for gap in select(events, "gap")} == {"snapshot"}
    assert_paths_are_true(events)
    leader = [number for number, call in marks(events) if call["tid"] == call["pid"]]
    assert {999, 1999, 2999, 3999} <= set(leader) and len(leader) < 4000


def test_snapshots_that_touch_lose_nothing(ptflow):
    _, events = record(ptflow, "threads", 40, "--trigger=syscall:getsid",
                       "--trigger=syscall:exit_group", "--snapshots=5", "-m", "16M", shown=())
    assert not select(events, "gap")
    assert_paths_are_true(events)
    by_thread = defaultdict(list)
    for number, call in marks(events):
        by_thread[call["tid"]].append(number)
    assert list(by_thread.values()) == [list(range(40))] * 3
    calls_for_a_level = 2 * 67
    assert len(select(events, "call", "fibonacci")) == 3 * calls_for_a_level * sum(
        number % 7 + 1 for number in range(40))


@needs_perf
def test_perf_decodes_across_the_gaps(ptflow):
    _, events = record(ptflow, "threads", 1200, "--trigger=syscall:getsid", "--snapshots=2")
    assert select(events, "gap")
    ends = [branch for branch in perf_branches(ptflow.folder / "perf.data")
            if "syscall" in branch.flags]
    assert len(ends) >= len([call for _, call in marks(events) if call["path"]]) - 6 > 0


def test_with_from(ptflow):
    """The return of each call is stamped before its packet, where the trace must not be cut."""
    _, events = record(ptflow, "threads", 2000, "--from=fibonacci", "--trigger=getsid",
                       "--snapshots=4", shown=("--depth=1",))
    assert len(select(events, "snapshot")) == 4
    assert {gap["reason"] for gap in select(events, "gap")} == {"snapshot"}
    assert not select(events, "syscall", "close")


def test_a_thread_that_was_blocked_throughout_has_its_frames(ptflow):
    _, events = record(ptflow, "threads", 4000)
    [pause] = [call for call in syscalls_with_paths(events) if call["name"] == "pause"]
    assert "stay_blocked" in pause["path"]


@needs_plain_allocator
@pytest.mark.parametrize("scene, rounds", [("short-threads", 3000), ("short-processes", 400),
                                           ("rewritten-code", 3000), ("moving-code", 3000)])
def test_memory_is_fixed(ptflow, scene, rounds):
    rounds *= SCALE
    result, events = record(ptflow, scene, rounds)
    early, late = map(int, result.stdout.split())
    assert late - early < 1024
    assert (ptflow.folder / "perf.data").stat().st_size < 1 << 20
    assert {gap["reason"] for gap in select(events, "gap")} == {"snapshot"}
    number, last = marks(events)[-1]
    assert number == rounds - 1 and last["path"][-3:-1] == ["mark", "descend"]
