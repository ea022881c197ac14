"""--from and --count with the translate engine, as an ordinary user."""

import subprocess
from contextlib import contextmanager

import pytest

from support.build import compile_fixture
from support.paths import syscalls_with_paths
from support.process import parse_jsonl
from support.tracee import as_user, select
from support.translated import RECORD


def install(ptflow, *flags):
    return ptflow.install(compile_fixture("from_cases.c", "-pthread", "-ldl", *flags))


def trace(ptflow, function, case, *options, flags=(), status=0):
    ptflow(*RECORD, "--from", function, *options, install(ptflow, *flags), case, status=status)
    events = ptflow.events("perf.data")
    assert not select(events, "gap")
    return events


def marks(events):
    return [call["args"][0] for call in select(events, "syscall", "access")]


def recorded_marks(ptflow):
    """All that the file holds, whatever its own --from would hide."""
    return marks(parse_jsonl(ptflow("show", "--format=jsonl", "--from=*", "perf.data").stdout))


def paths(events):
    return [call["path"] for call in syscalls_with_paths(events) if call["name"] == "access"]


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=str)
def test_each_call_is_traced_under_its_callers(user_ptflow, flags):
    events = trace(user_ptflow, "wanted", "thrice", flags=flags)
    assert marks(events) == ["/1", "/2", "/3"]
    for path in paths(events):
        assert path[0] == "_start"
        assert path[path.index("main"):][:4] == ["main", "thrice", "wanted", "mark"]
    assert len(select(events, "return", "wanted")) == 3


@pytest.mark.parametrize("function, case, expected", [
    ("want*", "several", ["/a", "/b", "/c", "/1", "/2", "/3"]),
    ("wanted", "forks", ["/1", "/2", "/3", "/4"]),
    ("forks", "forks", ["/1", "/outside", "/2", "/outside", "/3", "/outside", "/4"]),
    ("leap", "jump", ["/1"]),
    ("interrupted", "handler", ["/2", "/1"]),
    ("wanted", "handler", ["/2", "/1"]),
    ("descend", "recursion", ["/0", "/1", "/2", "/0"])])
def test_nothing_else_is_recorded(user_ptflow, function, case, expected):
    assert marks(trace(user_ptflow, function, case)) == expected
    assert recorded_marks(user_ptflow) == expected


def test_after_the_count_the_command_runs_on_untraced(user_ptflow):
    assert marks(trace(user_ptflow, "wanted", "outlast", "--count=2", status=7)) == ["/1", "/2"]


def test_recursive_calls_belong_to_the_outermost(user_ptflow):
    events = trace(user_ptflow, "descend", "recursion", "--count=1")
    assert [path.count("descend") for path in paths(events)] == [3, 2, 1]


def test_any_thread_may_enter(user_ptflow):
    events = trace(user_ptflow, "wanted", "threads")
    assert sorted(marks(events)) == sorted(recorded_marks(user_ptflow)) == ["/1", "/2", "/3"]
    assert all(path[-4:-1] == ["work", "wanted", "mark"] for path in paths(events))


def test_threads_started_during_a_call_are_traced(user_ptflow):
    assert sorted(marks(trace(user_ptflow, "threads", "threads"))) == [
        "/1", "/2", "/3", *["/outside"] * 3]


def test_a_library_may_be_loaded_later_and_again(user_ptflow):
    user_ptflow.install(compile_fixture("from_plugin.c", "-shared", "-fPIC"))
    assert marks(trace(user_ptflow, "plugin_work", "plugin")) == ["/plugin"] * 2


@pytest.mark.parametrize("flag", ["-Wl,-z,lazy", "-Wl,-z,now", "-static"])
def test_an_ifunc_is_traced_in_the_function_that_it_chose(user_ptflow, flag):
    calls = select(trace(user_ptflow, "strlen", "measure", flags=[flag]), "call")
    [name] = [callee["name"] for caller, callee in zip(calls, calls[1:])
              if caller["name"] == "measure"]
    assert name.startswith("__strlen_")


@pytest.mark.parametrize("name, complaint", [
    ("wnated", "no function matches 'wnated'; the nearest are: wanted"),
    ("descend", "descend was found, but never entered")])
def test_no_call_is_an_error(user_ptflow, name, complaint):
    result = user_ptflow(*RECORD, "--from", name, install(user_ptflow), "thrice", status=1)
    assert f"--from: {complaint}" in result.stderr


def test_a_misspelt_name_is_reported_before_the_program_does_anything(user_ptflow):
    result = user_ptflow(*RECORD, "--from=wnated", install(user_ptflow), "serve", status=1,
                         stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    assert result.stdout.partition("\n.")[0].endswith("the nearest are: wanted")


def test_an_exception_ends_a_call(user_ptflow):
    program = user_ptflow.install(compile_fixture("translated/requests.cpp"))
    user_ptflow(*RECORD, "--from=handle_request", program, 3, 2, 0, "throw")
    events = user_ptflow.events("perf.data")
    assert marks(events) == recorded_marks(user_ptflow) == ["/table/2"]
    assert len(select(events, "return", "handle_request")) == 3


def test_a_call_may_go_on_in_another_thread(user_ptflow):
    program = user_ptflow.install(compile_fixture("translated/yielding.c", "-pthread"))
    user_ptflow(*RECORD, "--from=task", program)
    calls = select(user_ptflow.events("perf.data"), "syscall", "access")
    assert marks(calls) == ["/1", "/2"]
    assert calls[0]["tid"] != calls[1]["tid"]


def test_signals_neither_add_nor_lose_a_call(user_ptflow):
    program = user_ptflow.install(compile_fixture("translated/yielding.c", "-pthread"))
    made = int(user_ptflow(*RECORD, "--from=tick", program, "storm").stdout)
    events = user_ptflow.events("perf.data")
    assert not select(events, "gap")
    assert len(select(events, "call", "tick")) == made


def test_an_untranslated_program_is_searched_in_its_call_paths(user_ptflow):
    program = install(user_ptflow, "-m32")
    user_ptflow(*RECORD, "--from=wanted", program, "thrice")
    assert marks(user_ptflow.events("perf.data")) == ["/1", "/2", "/3"]
    result = user_ptflow("--engine=translate", "--from=wnated", program, "thrice", status=1)
    assert "the nearest are: wanted" in result.stderr


@contextmanager
def serving(ptflow):
    with subprocess.Popen(as_user(ptflow, install(ptflow), "serve"), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as server:
        assert server.stdout.read(1) == b"."
        yield server


@pytest.mark.parametrize("name, complaint", [
    ("wnated", "--from waits for a library"), ("wanted", "wanted was found, but never entered")])
def test_an_idle_process_is_searched(ptflow, name, complaint):
    with serving(ptflow) as server:
        result = ptflow(*RECORD, "--from", name, "--duration=0.2", "-p", server.pid, status=1)
    assert complaint in result.stderr


def test_a_call_ends_with_a_time_stamp_of_its_own(user_ptflow):
    events = trace(user_ptflow, "wanted", "thrice")
    syscall_ends = [call["time_ns"] + call["duration_ns"]
                    for call in select(events, "syscall", "access")]
    returns = [event["time_ns"] for event in select(events, "return", "wanted")]
    assert [late > early + 1 for early, late in zip(syscall_ends, returns)] == [True] * 3
