"""The durations of calls leave out the overhead that a recording declares."""

import json
import re
import struct
from collections import Counter, defaultdict

import pytest

from support.synthetic import Settings, Thread, simulate, write_recording
from support.synthetic.machine import FIRST_TSC
from support.synthetic.records import record

EXTENSION, EVENT, OVERHEAD = 65, 5, 13
DELAYED, PROMPT = 100, 101
# Every timestamp that the stacks meet is then that of an event.
UNBROKEN = Settings(pinned=True, interrupt_period=10**9, psb_period=10**9)


def write(path, delays):
    """`delays` are the times and amounts of one thread's overhead."""
    run = simulate([Thread(DELAYED, tid, rounds=90) for tid in (DELAYED, PROMPT)], UNBROKEN)
    for time, amount in delays:
        payload = struct.pack("<QiiiiQQ", time, DELAYED, DELAYED, -1, 0, amount, 0)
        header = struct.pack("<4sIIIQQ", b"PTFL", EVENT, OVERHEAD, len(payload), 0, len(payload))
        run.rings[0].records.append((FIRST_TSC, record(EXTENSION, header + payload)))
    return write_recording(run, path, passes=1)


def calls_of(events):
    """Each call that was seen whole, with its return."""
    stacks = defaultdict(list)
    for event in events:
        if event["event"] == "call":
            stacks[event["tid"]].append(event)
        elif event["event"] == "return":
            call = stacks[event["tid"]].pop()
            if "inferred" not in (call.get("kind"), event.get("kind")):
                yield call, event


def nested_calls_of(events):
    """The same, with a function that ends in a tail call open until its callee returns."""
    waiting = defaultdict(list)
    for call, end in calls_of(events):
        chain = waiting[call["tid"], call["depth"]]
        chain.append(call)
        if end.get("kind") != "tail":
            yield from ((caller, end) for caller in chain)
            chain.clear()


def by_thread(events):
    """Threads may change places where their times are equal."""
    return sorted(events, key=lambda event: event["tid"])


class Case:
    """Half of each step of one thread's clock is overhead, unless a syscall comes before it."""

    def __init__(self, ptflow):
        self.plain = write(ptflow.folder / "plain.data", [])
        self.events = ptflow.events(self.plain)
        own = [event for event in self.events if event["tid"] == DELAYED]
        self.delays = [(b["time_ns"] - 1, (b["time_ns"] - a["time_ns"]) // 2)
                       for a, b in zip(own, own[1:])
                       if a["event"] in ("call", "return") and b["event"] in ("call", "return") and
                       b["time_ns"] - a["time_ns"] > 10]
        assert len(self.delays) > 50
        self.total = sum(amount for _, amount in self.delays)
        self.delayed = write(ptflow.folder / "delayed.data", self.delays)

    def overhead(self, call, end):
        return sum(amount for time, amount in self.delays
                   if call["tid"] == DELAYED and call["time_ns"] <= time < end["time_ns"])

    def duration(self, call, end):
        return end["time_ns"] - call["time_ns"] - self.overhead(call, end)


@pytest.fixture
def case(ptflow):
    return Case(ptflow)


def test_jsonl_keeps_real_times_and_adds_a_duration_where_it_differs(ptflow, case):
    for call, end in calls_of(case.events):
        if case.overhead(call, end):
            end["duration_ns"] = case.duration(call, end)
    assert by_thread(ptflow.events(case.delayed)) == by_thread(case.events)


def test_the_tree_shows_the_same_durations(ptflow, case):
    tree = ptflow("show", "--unfold", f"--tid={DELAYED}", case.delayed).stdout
    shown = re.findall(r"^ +[\d.]+ +~?(\d+) ns +(?:\} \w+|\w+\(\);)", tree, re.M)
    durations = [case.duration(*pair) for pair in calls_of(case.events)
                 if pair[0]["tid"] == DELAYED]
    assert len(shown) > 20
    assert not Counter(map(int, shown)) - Counter(durations)


def test_slower_goes_by_them(ptflow, case):
    def slow_calls(events, measure):
        return [call for call, end in calls_of(events) if measure(call, end) >= 700]

    wanted = slow_calls(case.events, case.duration)
    assert len(wanted) < len(slow_calls(case.events, lambda a, b: b["time_ns"] - a["time_ns"]))
    assert slow_calls(ptflow.events(case.delayed, "--slower=700ns"), lambda *_: 700) == wanted


def function_rows(ptflow, recording, *flags):
    rows = ptflow("report", "--format=jsonl", *flags, recording).events
    return {row["name"]: row for row in rows if "self_ns" in row}


def self_overhead(case):
    """By the function that ran."""
    amounts, stack, delays = Counter(), [], {time + 1: amount for time, amount in case.delays}
    for event in (event for event in case.events if event["tid"] == DELAYED):
        amount = delays.pop(event["time_ns"], 0)
        if stack:
            amounts[stack[-1]] += amount
        if event["event"] == "call":
            stack.append(event["name"])
        elif event["event"] == "return":
            stack.pop()
    return +amounts


def test_report_takes_it_from_self_and_total(ptflow, case):
    plain, delayed = (function_rows(ptflow, path) for path in (case.plain, case.delayed))
    assert +Counter({name: row["self_ns"] - delayed[name]["self_ns"]
                     for name, row in plain.items()}) == self_overhead(case)
    outermost = Counter()
    for call, end in calls_of(case.events):
        if not call["depth"]:
            outermost[call["name"]] += case.overhead(call, end)
    name, amount = outermost.most_common(1)[0]
    assert plain[name]["total_ns"] - delayed[name]["total_ns"] == amount > 0


def test_folded_stacks_lose_as_much(ptflow, case):
    def weights(recording):
        found = Counter()
        for line in ptflow("export", "--format=folded", recording).stdout.splitlines():
            path, weight = line.rsplit(" ", 1)
            found[path.split(";")[-1]] += int(weight)
        return found

    assert weights(case.plain) - weights(case.delayed) == self_overhead(case)


def test_slices_keep_their_place(ptflow, case):
    def slices(recording):
        text = ptflow("export", "--format=chrome", "-o", "-", recording).stdout
        return by_thread(edge for edge in json.loads(text)["traceEvents"] if edge["ph"] in "BE")

    plain, delayed = slices(case.plain), slices(case.delayed)
    assert [edge["ts"] for edge in plain] == [edge["ts"] for edge in delayed]
    assert sorted(b["args"]["duration_ns"] for a, b in zip(plain, delayed) if a != b) == sorted(
        case.duration(*pair) for pair in nested_calls_of(case.events) if case.overhead(*pair))


def test_too_much_overhead_makes_no_duration_negative(ptflow, case):
    recording = write(ptflow.folder / "much.data", [(time, 2**63) for time, _ in case.delays])
    for call, end in calls_of(ptflow.events(recording)):
        assert 0 <= end.get("duration_ns", 0) <= end["time_ns"] - call["time_ns"]
    plain = function_rows(ptflow, case.plain)
    for name, row in function_rows(ptflow, recording).items():
        assert 0 <= row["self_ns"] <= row["total_ns"] <= plain[name]["total_ns"]


def test_info_gives_the_total(ptflow, case):
    assert "overhead" not in re.findall(r"^\w+", ptflow("info", case.plain).stdout, re.M)
    assert f"overhead   {case.total / 1e9:.6f} s" in ptflow("info", case.delayed).stdout
