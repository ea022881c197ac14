"""The pt engine on a real processor. What fixtures/branches.S does is known from its model."""

import functools
from pathlib import Path

import pytest

from support.needs import needs_perf, needs_pt, needs_root
from support.perf import perf_branches
from support.replay import branches, steps_shown, steps_true, syscalls
from support.synthetic import Thread, branches_program, simulate

pytestmark = needs_pt

ROUNDS = 300
CAPS = Path("/sys/bus/event_source/devices/intel_pt/caps")
RECORD = ["record", "--engine=pt"]


def command(program=None):
    return ["--", program or branches_program().path, *["round"] * (ROUNDS - 1)]


def in_file(steps):
    """Makes addresses relative to the first call, since the program may be loaded anywhere."""
    base = branches(steps)[0][2]
    return [(event, name, source - base, target - base)
            for event, name, source, target in branches(steps)]


@functools.lru_cache(maxsize=None)
def truth():
    return steps_true(simulate([Thread(100, 100, rounds=ROUNDS)]).truth[100])


def recorded_threads(ptflow, *options):
    """The steps of each run of the fixture, from its call of main."""
    events = ptflow.events("perf.data", *options)
    reasons = {event["reason"] for event in events if event["event"] == "gap"}
    if reasons == {"overflow"}:
        pytest.skip("the processor's own buffer overflowed, so the trace is not whole")
    assert not reasons
    tids = {event["tid"] for event in events if event.get("name") == "close_nothing"}
    runs = []
    for tid in tids:
        own = [event for event in events if event["tid"] == tid]
        last_exec = max(i for i, event in enumerate(own) if i == 0 or event["event"] == "exec")
        steps = steps_shown(own[last_exec:], tid)
        runs.append(steps[[step[:2] for step in steps].index(("call", "main")):])
    return runs


@pytest.mark.parametrize("decoder", ["fast", "libipt"])
@pytest.mark.parametrize("terms", ["", "noretcomp", "cyc"])
def test_every_call_and_return_is_recorded(ptflow, terms, decoder):
    if terms == "cyc" and (CAPS / "psb_cyc").read_text().strip() == "0":
        pytest.skip("this processor has no CYC packets")
    ptflow(*RECORD, "-e", f"intel_pt/{terms}/u", *command())
    [steps] = recorded_threads(ptflow, f"--decoder={decoder}")
    assert in_file(steps) == in_file(truth())


@needs_root
def test_syscalls_are_in_place(ptflow):
    ptflow(*RECORD, *command())
    [steps] = recorded_threads(ptflow)
    assert [step[:2] for step in steps] == [step[:2] for step in truth()]
    assert ([step for step in syscalls(steps) if step[1] != "getpid"] ==
            [step for step in syscalls(truth()) if step[1] != "getpid"])


def test_children_are_followed(ptflow):
    ptflow(*RECORD, "sh", "-c", '"$@" & "$@" & "$@"; wait', "sh", *command()[1:])
    assert [in_file(steps) for steps in recorded_threads(ptflow)] == [in_file(truth())] * 3


def test_an_ordinary_user_can_record(user_ptflow):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("perf_event_paranoid is above 2")
    user_ptflow(*RECORD, *command(user_ptflow.install(branches_program().path)))
    [steps] = recorded_threads(user_ptflow)
    assert in_file(steps) == in_file(truth())


def test_a_snapshot_of_a_short_run_is_whole(ptflow):
    ptflow(*RECORD, "--snapshot", *command())
    [steps] = recorded_threads(ptflow)
    assert in_file(steps) == in_file(truth())


def test_a_wrapped_snapshot_holds_the_last_calls(ptflow):
    ptflow(*RECORD, "--snapshot", "-m", ",16K", *command(), *["round"] * 10 * ROUNDS)
    events = ptflow.events("perf.data")
    reasons = [event["reason"] for event in events if event["event"] == "gap"]
    assert "snapshot" in reasons and set(reasons) <= {"snapshot", "overflow"}
    last = branches(steps_shown(events, events[-1]["tid"]))[-20:]
    assert [step[:2] for step in last] == [step[:2] for step in branches(truth())[-20:]]


@needs_perf
def test_perf_decodes_the_recording(ptflow):
    ptflow(*RECORD, *command())
    [steps] = recorded_threads(ptflow)
    assert [(branch.flags, branch.source, branch.target)
            for branch in perf_branches(ptflow.folder / "perf.data")
            if branch.flags in ("call", "return")] == [
        (event, source, target) for event, _, source, target in branches(steps)]
