"""A recording cut at any byte shows all that it holds, with a warning.

Set PTFLOW_TEST_EVERY_CUT to try every byte rather than a sample.
"""

import os
import random
import struct
from collections import Counter
from itertools import takewhile

import pytest

from support.build import compile_fixture
from support.crafted import END
from support.needs import needs_root
from support.synthetic import Settings, Thread, simulate, write_recording

SAMPLE, AUXTRACE, HEADER_SIZE = 9, 71, 104
CUTS_OF_EACH_SORT = 25


def records_of(data, start, end):
    """Yields the type, start and end of each, with the trace that follows it."""
    while start < end:
        kind, size = struct.unpack_from("<I2xH", data, start)
        size += struct.unpack_from("<Q", data, start + 8)[0] if kind == AUXTRACE else 0
        yield kind, start, start + size
        start += size


def choose_cuts(data, records):
    if os.environ.get("PTFLOW_TEST_EVERY_CUT"):
        return range(1, len(data))
    dice = random.Random(1)
    start, end = records[0][1], records[-1][2]
    attrs, = struct.unpack_from("<Q", data, 24)
    edges = [8, 16, HEADER_SIZE, attrs, start, start + 8, end, end + 16]
    cuts = {1, len(data) - 1, *range(24, HEADER_SIZE, 8)}
    cuts |= {edge + step for edge in edges for step in (-1, 0, 1)}
    cuts |= {dice.choice(records)[1] + dice.choice([0, 0, 8]) for _ in range(CUTS_OF_EACH_SORT)}
    cuts |= {dice.randrange(*dice.choice(records)[1:]) for _ in range(CUTS_OF_EACH_SORT)}
    return sorted(cuts | {dice.randrange(1, len(data)) for _ in range(CUTS_OF_EACH_SORT)})


def is_entry(data, record):
    """Only an entry has six arguments, which make its raw part 68 bytes long."""
    kind, start, end = record
    return kind == SAMPLE and any(data[at:at + 4] == b"\x44\0\0\0" and at + 72 <= end
                                  for at in range(start + 8, end, 8))


def steps_of(events, tid):
    return [(event["from"], event["to"]) for event in events
            if event["tid"] == tid and event["event"] == "call" and event.get("from")]


def syscalls_of(events):
    return Counter((event["tid"], event["nr"]) for event in events
                   if event["event"] == "syscall" and event.get("nr") is not None)


def check_cuts(ptflow, data, has_trace, has_formats_first):
    whole = ptflow("show", "--format=jsonl", "-", input=data)
    assert "cut short" not in whole.stderr
    start, size = struct.unpack_from("<QQ", data, 40)
    records = list(records_of(data, start, start + size))
    entry_ends = [record[2] for record in records if is_entry(data, record)]
    true_syscalls = syscalls_of(whole.events)
    assert len(entry_ends) == sum(true_syscalls.values()) > 0
    tids, most_steps = {event["tid"] for event in whole.events}, 0

    for cut in choose_cuts(data, records):
        result = ptflow("show", "-j1", "--format=jsonl", "-", input=data[:cut], status=None)
        story, events = f"cut at {cut}: {result.stderr}", result.events
        assert result.returncode == (not events) and "cut short" in result.stderr, story
        if has_formats_first:
            held = sum(end <= cut for end in entry_ends)
            assert sum(syscalls_of(events).values()) == held, story
        assert not syscalls_of(events) - true_syscalls, story
        if has_trace:
            steps = {tid: steps_of(events, tid) for tid in tids}
            for tid in tids:
                assert steps[tid] == steps_of(whole.events, tid)[:len(steps[tid])], story
            count = sum(map(len, steps.values()))
            assert count >= most_steps, story
            most_steps = count
    if has_trace:
        assert most_steps == sum(len(steps_of(whole.events, tid)) for tid in tids) > 0


@pytest.mark.parametrize("engine", ["step", "ptrace", pytest.param("syscalls", marks=needs_root)])
def test_each_engine(ptflow, tmp_path, engine):
    program = compile_fixture("brief.c", "-O1", "-static", "-nostdlib")
    ptflow("record", f"--engine={engine}", program)
    check_cuts(ptflow, (tmp_path / "perf.data").read_bytes(), engine == "step", True)


def test_a_trace_that_perf_recorded(ptflow, tmp_path):
    run = simulate([Thread(100, 100, rounds=6)], Settings(cpus=1))
    check_cuts(ptflow, write_recording(run, tmp_path / "perf.data").read_bytes(), True, False)


def test_trace_missing_from_one_processor_is_a_gap(ptflow, tmp_path):
    """A cut can take a thread's stretch on one processor and spare its next on another."""
    run = simulate([Thread(100, 100, rounds=40)], Settings(cpus=2))
    data = write_recording(run, tmp_path / "perf.data").read_bytes()
    true_steps = steps_of(ptflow.events("perf.data"), 100)
    start, size = struct.unpack_from("<QQ", data, 40)
    cuts = [end for kind, _, end in records_of(data, start, start + size) if kind == AUXTRACE]
    resumed = 0
    for cut in cuts[1:25]:
        events = ptflow("show", "--format=jsonl", "-", input=data[:cut]).events
        steps = steps_of(takewhile(lambda event: event.get("reason") != "cut", events), 100)
        assert steps == true_steps[:len(steps)], cut
        resumed += len(steps_of(events, 100)) > len(steps)
    assert resumed


@pytest.mark.parametrize("command", ["show", "report", "export --format=folded", "info"])
@pytest.mark.parametrize("piped", [False, True])
def test_every_subcommand_warns(ptflow, tmp_path, command, piped):
    path = write_recording(simulate([Thread(100, 100, rounds=6)]), tmp_path / "perf.data", piped)

    def is_warned():
        result = ptflow(*command.split())
        return "cut short" in (result.stdout if command == "info" else result.stderr)

    assert not is_warned()
    os.truncate(path, path.read_bytes().rindex(END))
    assert is_warned()
