"""A function that ends in a tail call stays open around its callee, in every view for people."""

import json
import re

import pytest

from support.build import PTFLOW, compile_fixture
from support.compare import of_type
from support.process import Ptflow
from support.tail_calls import with_tail_callers


def record(folder, *arguments):
    Ptflow(PTFLOW, folder)("record", "--calls", compile_fixture("tail_calls.c", "-O2"), *arguments)
    return folder / "perf.data"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("tails"))


def paths(ptflow, *arguments):
    """The call path of every slice in the exported timeline, in order."""
    stacks, found = {}, []
    for event in json.loads(ptflow("export", "--format=chrome", *arguments).stdout)["traceEvents"]:
        stack = stacks.setdefault(event.get("tid"), [])
        if event["ph"] == "B":
            stack.append(event["name"])
            found.append(" ".join(stack))
        elif event["ph"] == "E":
            stack.pop()
    assert not any(stacks.values())
    return found


def report(ptflow, *arguments):
    return {row["name"]: row for row in ptflow("report", "--format=jsonl", *arguments).events}


def test_the_tree_nests(ptflow, recording):
    tree = ptflow("show", "--from=slow_api", "--depth=2", "--no-syscalls", recording).stdout
    opening, work, closing = [line for line in tree.splitlines() if not line.startswith("#")]
    assert "work();  <tail call>" in work
    assert work.index("work") == opening.index("slow_api() {") + 2
    took = r"[\d.]+ m?s"
    assert re.findall(took, closing.partition("} slow_api")[0]) == re.findall(took, work) != []


def test_a_wrapper_totals_its_callee(ptflow, recording):
    rows = report(ptflow, recording, "--from=slow_api")
    wrapper, work = rows["slow_api"], rows["work"]
    assert wrapper["total_ns"] == wrapper["self_ns"] + work["total_ns"] > 1_000_000
    assert (wrapper["calls"], wrapper["syscalls"]) == (1, 1)
    assert report(ptflow, recording)["slow_api"]["total_ns"] == wrapper["total_ns"]


def test_brief_calls_change_no_figure(ptflow, recording):
    assert report(ptflow, recording) == report(ptflow, recording, "--time=,100000s")


def test_instructions_add_up(ptflow):
    ptflow("record", "--engine=step", "--from=outer_api",
           compile_fixture("tail_calls.c", "-O2", "-Wl,-z,now"))
    rows = report(ptflow)
    wrapper, work = rows["outer_api"], rows["work"]
    assert wrapper["self_instructions"] > 0 and work["total_instructions"] > 0
    assert wrapper["total_instructions"] == (
        wrapper["self_instructions"] + work["total_instructions"])


def test_the_flame_graph_nests(ptflow, recording):
    assert ";main;slow_api;work " in ptflow("export", "--format=folded", recording).stdout


@pytest.mark.parametrize("flags, expected", [
    ("--from=slow_api --depth=2", ["slow_api", "slow_api work"]),
    ("--from=slow_api --slower=1ms --depth=2", ["slow_api", "slow_api work"]),
    ("--from=slow_api --hide=work", ["slow_api"]),
    ("--from=fopen --no-libs", ["fopen"]),
    ("--from=inlined_api --inline --depth=2", ["inlined_api", "inlined_api work"]),
    ("--from=ping --hide=work", ["ping", *["ping pong", "ping ping"] * 3, "ping ping fast_api"]),
])
def test_filters(ptflow, recording, flags, expected):
    assert paths(ptflow, recording, "--no-syscalls", *flags.split()) == expected


def test_hiding_a_wrapper_hides_its_work(ptflow, recording):
    assert report(ptflow, recording)["work"]["calls"] == 6
    assert report(ptflow, recording, "--hide=slow_api,outer_api")["work"]["calls"] == 4


@pytest.mark.parametrize("wrapper, callee", [("fiber_api", "take_turns"), ("spawn_api", "spawn")])
def test_a_wrapper_survives_a_fiber_switch_and_a_fork(ptflow, recording, wrapper, callee):
    shown = paths(ptflow, recording, f"--from={wrapper}")
    assert any(path.endswith(f"{wrapper} {callee} work") for path in shown)
    calls = of_type(ptflow.events(recording, f"--from={wrapper}"), "call")
    names = [call["name"] for call in calls]
    assert [names.count(name) for name in (wrapper, callee, "work")] == [1, 2, 1]


@pytest.mark.parametrize("flags", [[], ["-e", "getppid"]], ids=["shown", "held back"])
def test_jsonl_still_replaces_the_caller(ptflow, recording, flags):
    events = ptflow.events(recording, "--from=slow_api", "--lib=tail_calls", *flags)
    frames = of_type(events, "call", "return")
    assert [(event["event"], event["name"], event.get("kind")) for event in frames] == [
        ("call", "slow_api", None), ("return", "slow_api", "tail"),
        ("call", "work", "tail"), ("return", "work", None)]
    assert len({event["depth"] for event in frames}) == 1
    assert len(list(with_tail_callers(events))) == 5


@pytest.mark.parametrize("view", ["jsonl", "callindent"])
def test_a_filter_that_drops_nothing_changes_nothing(ptflow, recording, view):
    show = ("show", f"--format={view}", recording)
    assert ptflow(*show, "--depth=1000").stdout == ptflow(*show).stdout


def test_a_million_mutual_tail_calls_take_two_levels(ptflow):
    record(ptflow.folder, 500_000)
    rows = report(ptflow, "--from=ping", "--depth=2")
    assert (rows["ping"]["calls"], rows["pong"]["calls"]) == (500_001, 500_000)
    assert len(ptflow("show", "--from=ping", "--no-time").stdout.splitlines()) < 40
