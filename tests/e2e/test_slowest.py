"""Which call was slow, and was it running: --slowest, --slower in instructions, and switches."""

import json
import re

import pytest

from support.build import PTFLOW, compile_fixture
from support.compare import of_type
from support.process import Ptflow
from support.scenes import needs_bpf
from support.synthetic import Settings, Thread, machine, records, simulate, write_recording

SLEEP_NS = 300_000_000
PREEMPT = 1 << 14
SLOWEST = ("--from=handle", "--slowest=1")


def record(ptflow, *flags):
    return ptflow("record", *flags, compile_fixture("outliers.c", "-Wl,-z,now"))


@pytest.fixture(scope="module")
def stepped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("step")
    record(Ptflow(PTFLOW, folder), "--engine=step", "--from=handle")
    return folder / "perf.data"


def rows(ptflow, *flags):
    output = ptflow("report", "--format=jsonl", *flags).stdout
    return {row["name"]: row for row in map(json.loads, output.splitlines())}


def closed(events):
    return [call["args"][0] for call in of_type(events, "syscall") if call["name"] == "close"]


@pytest.mark.parametrize("engine", ["ptrace", "translate",
                                    pytest.param("syscalls", marks=needs_bpf)])
def test_the_sleep_is_named_and_only_its_call_is_shown(ptflow, engine):
    record(ptflow, f"--engine={engine}")
    slow, *events = ptflow.events("perf.data", *SLOWEST)
    assert (slow["event"], slow["name"], slow["rank"], slow["of"]) == ("slow_call", "handle", 1, 9)
    cause = slow["causes"][0]
    assert (cause["kind"], cause["path"][0], cause["path"][-1]) == (
        "syscall", "reload", "clock_nanosleep")
    assert slow["duration_ns"] >= cause["duration_ns"] >= SLEEP_NS
    assert cause["typical_calls"] == 0
    assert closed(events) == [103]
    # These have no switches, or made-up ones.
    assert not [e for e in events if e["event"] == "off_cpu" or "blocked_ns" in e]
    assert re.search(r"^# +\+\S+ m?s  reload > .*clock_nanosleep \(syscall\): .*not in the typical",
                     ptflow("show", *SLOWEST).stdout, re.M)
    assert "slowest" not in ptflow("show", "--format=flat", *SLOWEST).stdout


def test_more_calls_of_a_callee_are_the_cause(ptflow, stepped):
    slow, *events = ptflow.events(stepped, "--slowest=1")
    (cause, *_) = slow["causes"]
    assert (cause["path"], cause["calls"], cause["typical_calls"]) == (["parse"], 40, 1)
    assert cause["instructions"] == 40 * cause["typical_instructions"]
    counts = sorted(end["instructions"] for end in of_type(ptflow.events(stepped), "return")
                    if end["name"] == "handle")
    assert (slow["instructions"], slow["typical_instructions"]) == (counts[-1], counts[4])
    assert closed(events) == [106]


def test_what_a_filter_hides_is_its_callers_own(ptflow, stepped):
    slow = ptflow.events(stepped, *SLOWEST, "--hide=parse")[0]
    assert [(cause["kind"], cause["path"]) for cause in slow["causes"]] == [("self", [])]


def test_slower_takes_instructions(ptflow, stepped):
    def counts(*flags):
        return [end["instructions"] for end in of_type(ptflow.events(stepped, *flags), "return")
                if "instructions" in end]

    most = max(counts())
    assert counts(f"--slower={most}in") == [most]
    assert counts(f"--slower={most + 1}in") == []


def test_what_a_recording_cannot_answer_is_said(ptflow):
    assert "no context switches" in record(ptflow, "--engine=ptrace", "--switch-events").stderr
    assert "--from" in ptflow("show", "--slowest=1", status=1).stderr
    assert "counts no instructions" in ptflow("show", "--slower=5in", status=1).stderr


def test_calls_between_two_ticks_are_not_ranked(ptflow):
    write_recording(simulate([Thread(100, 100)], Settings(timing="tsc")),
                    ptflow.folder / "perf.data")
    flags = ("--from=recurse", "--slowest=1000")
    ranked = of_type(ptflow.events("perf.data", *flags), "slow_call")
    assert ranked and len(ranked) < ranked[0]["of"]
    assert all(call["duration_ns"] for call in ranked)
    assert "--timing=fine" in ptflow("show", *flags).stderr


@needs_bpf
def test_a_sleep_is_blocked(ptflow):
    record(ptflow, "--engine=syscalls", "--switch-events")
    (sleep,) = of_type(ptflow.events("perf.data", "-e", "clock_nanosleep"), "syscall")
    assert 0 < sleep["blocked_ns"] <= sleep["duration_ns"] - sleep.get("preempted_ns", 0)
    assert re.search(r"clock_nanosleep\(.*<blocked \S+ m?s", ptflow("show").stdout)
    assert rows(ptflow)["reload"]["blocked_ns"] == sleep["blocked_ns"]
    assert rows(ptflow, "--table=syscalls")["clock_nanosleep"]["blocked_ns"] == sleep["blocked_ns"]


def test_a_trace_accounts_for_every_switch(ptflow, monkeypatch):
    """Every other stretch is a pre-emption, and each is long enough to get a line."""
    times = []

    def switch(context, out):
        times.append(records.nanoseconds(context.tsc))
        misc = records.MISC_SWITCH_OUT | (PREEMPT if len(times) % 4 == 2 else 0)
        return context._record(records.SWITCH, b"", misc if out else 0)

    monkeypatch.setattr(records.Context, "switch", switch)
    monkeypatch.setattr(machine, "SWITCH_CYCLES", 1_000_000)
    write_recording(simulate([Thread(100, 100)], Settings()), ptflow.folder / "perf.data")
    stretches = [back - out for out, back in zip(times[1::2], times[2::2])]
    wanted = {"preempted": sum(stretches[::2]), "blocked": sum(stretches[1::2])}

    events = ptflow.events("perf.data")
    (process,) = rows(ptflow, "--table=processes").values()
    for state, total in wanted.items():
        inside = sum(call.get(f"{state}_ns", 0) for call in of_type(events, "syscall"))
        outside = sum(e["duration_ns"] for e in of_type(events, "off_cpu") if e["state"] == state)
        assert inside and outside
        assert inside + outside == process[f"{state}_ns"] == total
    assert "~~~ pre-empted" in ptflow("show").stdout
    assert "~~~" not in ptflow("show", "--no-time").stdout
