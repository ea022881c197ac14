"""The filters, each against what it should leave of the unfiltered events."""

import pytest

from support.build import PTFLOW, compile_fixture
from support.compare import of_type
from support.process import Ptflow, parse_jsonl
from support.scenarios import FOUR_THREADS
from support.synthetic import Fault, Thread, simulate, write_recording
from support.tail_calls import with_tail_callers


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    return write_recording(simulate(FOUR_THREADS), tmp_path_factory.mktemp("pt") / "perf.data")


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ptrace")
    Ptflow(PTFLOW, folder)("record", "--engine=ptrace", compile_fixture("files.c"))
    return folder / "perf.data"


def with_paths(events):
    """Each event with the names of the frames around it, its own included. Checks the nesting."""
    stacks = {}
    for event in events:
        stack = stacks.setdefault(event["tid"], [])
        if event["event"] == "call":
            stack.append(event["name"])
        yield event, list(stack)
        if event["event"] == "return":
            assert stack.pop() == event["name"]
    assert not any(stacks.values())


def names(events, kind):
    return [event["name"] for event, _ in with_paths(events) if event["event"] == kind]


def is_frame(event):
    return event["event"] in ("call", "return")


@pytest.mark.parametrize("flags, keeps", [
    (["--from=spin"], lambda event, path: "spin" in path),
    (["--from", "load_*, rec*"], lambda event, path: {"load_config", "recurse"} & set(path)),
    (["--hide=load_config"], lambda event, path: "load_config" not in path),
    (["--depth=2"], lambda event, path: not is_frame(event) or len(path) <= 2),
    (["--tid=101,200"], lambda event, path: event["tid"] in (101, 200)),
    (["--pid=100"], lambda event, path: event["pid"] == 100),
    (["--lib=libc"], lambda event, path: not is_frame(event)),
    (["--from=recurse", "--depth=1"],
     lambda event, path: "recurse" in path and (
         not is_frame(event) or path.index("recurse") == len(path) - 1)),
], ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_frames(ptflow, traced, flags, keeps):
    everything = ptflow.events(traced)
    expected = [event for event, around, _ in with_tail_callers(everything)
                if keeps(event, [call["name"] for call in around])]
    assert 0 < len(expected) < len(everything)
    assert ptflow.events(traced, *flags) == expected


def test_only_the_paths_to_a_syscall(ptflow, traced):
    def paths(events):
        return sorted((event["time_ns"], path) for event, path in with_paths(events)
                      if event.get("name") == "openat")
    shown = ptflow.events(traced, "-e", "openat")
    assert paths(shown) == paths(ptflow.events(traced)) != []
    assert set(names(shown, "syscall")) == {"openat"}
    assert set(names(shown, "call")) == {name for _, path in paths(shown) for name in path}


def durations(events):
    for event, _, ended in with_tail_callers(events):
        for call in ended:
            yield event["time_ns"] - call["time_ns"], call["tid"], call["time_ns"], call["name"]


def test_slower(ptflow, traced):
    everything = sorted(durations(ptflow.events(traced)))
    limit = everything[-len(everything) // 10][0]
    shown = sorted(durations(ptflow.events(traced, f"--slower={limit}ns")))
    assert shown == [frame for frame in everything if frame[0] >= limit] != everything


def are_measured(events):
    return [event for event in events if event.get("kind") != "inferred"]


@pytest.mark.parametrize("is_absolute", [False, True])
def test_time(ptflow, traced, is_absolute):
    everything = ptflow.events(traced)
    start, end = (everything[len(everything) * part // 3]["time_ns"] for part in (1, 2))
    origin = 0 if is_absolute else everything[0]["time_ns"]
    shown = ptflow.events(traced, f"--time={start - origin}ns,{end - origin}ns")
    assert are_measured(shown) == [event for event in are_measured(everything)
                                   if start <= event["time_ns"] <= end]
    assert all(start <= event["time_ns"] <= end for event in shown)
    assert "main" in names(shown, "call")


@pytest.mark.parametrize("count", [1, 100, 3000, 10**9])
def test_last(ptflow, traced, count):
    shown = ptflow.events(traced, f"--last={count}")
    assert are_measured(shown) == are_measured(ptflow.events(traced))[-count:]
    assert all(len(path) - is_frame(event) == event["depth"] for event, path in with_paths(shown))


@pytest.mark.parametrize("flag", ["--from=dispatch", "--hide=spin", "--depth=1", "--tid=7",
                                  "--lib=x", "-egetpid", "--failed", "--slower=1s",
                                  "--time=,1ns"])
def test_a_gap_stays_visible(ptflow, flag):
    run = simulate([Thread(100, 100, 60, [Fault("overflow", 45)])])
    shown = ptflow.events(write_recording(run, ptflow.folder / "perf.data"), flag)
    assert [gap["reason"] for gap in of_type(shown, "gap")] == ["overflow"]


def test_the_tree_indents_by_what_is_shown_and_keeps_its_times(ptflow, traced):
    def first(*flags):
        lines = ptflow("show", traced, *flags).stdout.splitlines()
        return next(line for line in lines if "load_config() {" in line)
    whole, cut = first(), first("--from=load_config")
    assert whole.split() == cut.split()
    assert whole.index("load_config") - cut.index("load_config") == 2


@pytest.mark.parametrize("flags, expected", [
    (["--path=/dev/zero"], ["openat", "read", "dup2", "close", "read", "dup2"]),
    (["--path=nul?"], ["openat", "read", "dup2", "read"]),
    (["--path=/dev/*", "-e", "read"], ["read"] * 4),
    (["--from=main", "--failed"], ["access", "close"]),
    (["--from=main", "--failed=enoent"], ["access"]),
    (["--failed=EBADF, EPERM"], ["close"]),
    (["--from=linger", "--slower=300ms"], ["clock_nanosleep"]),
])
def test_syscalls(ptflow, sampled, flags, expected):
    assert names(ptflow.events(sampled, *flags), "syscall") == expected


def test_no_library_internals(ptflow, sampled):
    shown = ptflow.events(sampled, "--no-libs", "-e", "clock_nanosleep")
    assert names(shown, "call")[-4:] == ["__libc_start_main", "main", "linger", "nanosleep"]


def test_one_library(ptflow, sampled):
    shown = ptflow.events(sampled, "--lib=files", "--failed=EBADF")
    assert names(shown, "call") == ["_start", "main", "fail_twice"]


@pytest.mark.parametrize("flags", [["--failed=EBADF"], ["--path=/no/such/*"],
                                   ["--slower=300ms", "--from=linger"], ["--last=2", "--depth=4"]])
def test_live_output_means_the_same(ptflow, sampled, flags):
    ptflow("--engine=ptrace", "--format=jsonl", "-o", "trace", *flags, compile_fixture("files.c"))
    live = parse_jsonl((ptflow.folder / "trace").read_text())
    recorded = ptflow.events(sampled, *flags)
    assert names(live, "call") == names(recorded, "call") != []
    assert names(live, "syscall") + names(live, "syscall_exit") == names(recorded, "syscall")


def test_an_empty_result_says_so(ptflow, sampled):
    result = ptflow("show", sampled, "--path=/elsewhere")
    assert (result.stdout, "nothing passed the filters" in result.stderr) == ("", True)


@pytest.mark.parametrize("flag, cause", [
    ("--time=2,1", "the later"), ("--time=3", "two times"), ("--depth=0", "not a number"),
    ("--failed=ENOENTT", "ENOENT"), ("--slower=soon", "not a time"), ("--hide=", "empty")])
def test_a_wrong_value(ptflow, flag, cause):
    assert cause in ptflow("show", flag, status=2).stderr


def test_a_filter_that_the_recording_cannot_serve(ptflow, traced):
    assert "has no strings" in ptflow("show", traced, "--path=*", status=1).stderr
