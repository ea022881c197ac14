"""Call stacks in traces that start in mid-run, have gaps, or go to extremes."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.compare import of_type
from support.reports import FRAME_POINTERS, misplaced, reports, root_depth
from support.scenarios import MODES
from support.synthetic import Fault, Program, Settings, Thread, simulate, write_recording
from support.targets import recording, wait_until

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


def show(ptflow, run):
    events = ptflow.events(write_recording(run, ptflow.folder / "perf.data"))
    reports(events)
    return events


def shown_depths(events):
    return [(event["name"], event["depth"]) for event in of_type(events, "call")
            if "kind" not in event]


def true_depths(truth):
    return [(step.name, step.depth) for step in truth if step.event == "call" and not step.hidden]


@pytest.mark.parametrize("mode", ["per-cpu-mtc", "per-thread-untimed"])
@pytest.mark.parametrize("head_start", [10, 55, 150, 330, 400])
def test_frames_from_before_the_trace_are_opened_at_its_start(ptflow, head_start, mode):
    run = simulate([Thread(100, 100, rounds=16, head_start=head_start)], MODES[mode])
    events, truth = show(ptflow, run), run.truth[100]
    # Nothing tells that _start was never called, so here it is a frame too.
    assert shown_depths(events) == [(name, depth + 1) for name, depth in true_depths(truth)]
    unseen = of_type(events, "call", "return")[:truth[0].depth + 1]
    assert {(event["event"], event["kind"]) for event in unseen} == {("call", "inferred")}
    assert [event["name"] for event in unseen[:2]] == ["_start", "main"]


@pytest.mark.skipif(YAMA.exists() and int(YAMA.read_text()), reason="Yama forbids attaching")
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_attaching_deep_in_a_program(ptflow, level):
    program = compile_fixture("fibers/lifetimes.c", *FRAME_POINTERS, level, "-static")
    with subprocess.Popen([program, "attach"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as process:
        assert process.stdout.read(1) == b"."
        wait_until(lambda: Path(f"/proc/{process.pid}/syscall").read_text().startswith("0 0x0 "))
        with recording(ptflow, "--engine=step", "-p", process.pid, stop=None):
            process.stdin.write(b".")
    found = reports(ptflow.events("perf.data"))
    assert misplaced(found, {0: root_depth(found, 0)}) == []
    assert found[0].path[-7:] == ["main", *["descend"] * 5, "act"]


@pytest.mark.parametrize("mode", ["one-cpu", "noretcomp", "per-thread-untimed"])
@pytest.mark.parametrize("kind", ["overflow", "truncated"])
def test_calls_after_a_gap_have_their_true_depth(ptflow, kind, mode):
    """The gaps end at every fourth instruction of a round, some deeper than they began."""
    faults = [Fault(kind, round=3 * index + 2, length=4 * index + 1) for index in range(30)]
    run = simulate([Thread(100, 100, 95, faults)], MODES[mode])
    events = show(ptflow, run)
    assert len(of_type(events, "gap")) == len(faults)
    assert shown_depths(events) == true_depths(run.truth[100])
    assert [event["name"] for event in of_type(events, "call")].count("main") == 1


@pytest.mark.parametrize("kind", ["mismatch", "no-code"])
def test_a_decode_error_keeps_the_frames_that_returns_confirm(ptflow, kind):
    faults = [Fault(kind, 30)] if kind == "mismatch" else []
    settings = replace(MODES["noretcomp"], psb_period=128, interrupt_period=10**6,
                       anonymous_plugin=not faults)
    run = simulate([Thread(100, 100, 40, faults)], settings)
    events, truth = show(ptflow, run), run.truth[100]
    rest = true_depths(truth[[step.event for step in truth].index("gap"):])
    assert of_type(events, "gap") and len(rest) > 100
    assert shown_depths(events)[-len(rest):] == rest
    assert [event["name"] for event in of_type(events, "call")].count("main") == 1


def extreme_tree(ptflow, count, *flags):
    program = Program(compile_fixture("extremes.S", "-nostdlib", "-static-pie", "-Wl,--build-id",
                                      *flags))
    run = simulate([Thread(100, 100, count, program=program)],
                   Settings(psb_period=4096, interrupt_period=10**5))
    tree = ptflow("show", write_recording(run, ptflow.folder / "perf.data")).stdout
    return tree, max(map(len, tree.splitlines()))


def column_of(tree, text):
    position = tree.index(text)
    return position - tree.rfind("\n", 0, position)


def test_recursion_100000_deep_stays_readable(ptflow):
    tree, width = extreme_tree(ptflow, 100_000)
    assert width < 160
    assert [int(depth) for depth in re.findall(r"\[(\d+)\] +recurse\(\)", tree)] == list(
        range(48, 100_000))
    assert tree.count("} recurse") == 99_999
    assert column_of(tree, "leaf()") == column_of(tree, "recurse()")


def test_a_million_tail_calls_stay_at_one_depth(ptflow):
    tree, width = extreme_tree(ptflow, 125_001, "-DTAIL_CALLS")
    assert tree.count("();  <tail call>") + tree.count("() {  <tail call>") == 1_000_000
    assert tree.count("() {  <tail call>") == 6  # the first turn; the others add no depth
    assert width < 100
    assert column_of(tree, "leaf()") == column_of(tree, "ping()")
