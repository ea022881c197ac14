"""A translated program does not notice, and its trace is whole. As an ordinary user."""

import re

import pytest

from support.build import compile_fixture
from support.tracee import select
from support.translated import BARE, RECORD, count_calls, install_scenes, record_unnoticed

# For each scene, how often it calls some of its functions.
PROCESS_SCENES = {
    "surroundings": {"main": 1},
    "inheritance": {"main": 2},
    "closes_all": {"leaf": 2},
    "children": {"leaf": 27, "main": 10},
    "thread_exec": {"leaf": 1, "main": 2},
    "exit_among_threads": {"leaf": 1, "spin": 2},
    "killed_among_threads": {"leaf": 1, "spin": 2},
    "leader_exits": {"leaf": 1},
    "many_threads": {"leaf": 300},
    "queued_signals": {"on_queued": 500},
    "pending_signals": {"on_any": 7},
    "own_stop_signal": {"take_ticks": 3, "on_any": 1},
    "alternate_stack": {"on_overflow": 3},
    "interruptions": {"on_interruption": 8},
    "cancellation": {"clean_up": 1},
    "fault_contexts": {"on_fault": 15},
    "bad_pointers": {"pass_bad_pointers": 2, "on_any": 0},
}
CODE_SCENES = {
    **dict.fromkeys(["rewritten", "rewritten_just_before", "rewritten_by_the_kernel",
                     "dual_mapping", "private_dual_mapping", "flips", "remapped", "patched_text",
                     "across_pages", "forked_code"], 5),
    "rewritten_under_threads": 1, "overflow": 1, "vsyscall": 1}


def play(ptflow, source, scene):
    record_unnoticed(ptflow, install_scenes(ptflow, source), scene)
    events = ptflow.events("perf.data")
    assert select(events, "gap") == []
    return events


@pytest.mark.parametrize("scene", PROCESS_SCENES)
def test_a_process_is_as_it_is_untraced(user_ptflow, scene):
    calls = count_calls(play(user_ptflow, "process", scene))
    assert {name: calls[name] for name in PROCESS_SCENES[scene]} == PROCESS_SCENES[scene]


@pytest.mark.parametrize("scene", CODE_SCENES)
def test_code_runs_as_it_is_now(user_ptflow, scene):
    assert count_calls(play(user_ptflow, "code", scene))["leaf"] == CODE_SCENES[scene]


def test_another_library_at_the_same_address(user_ptflow):
    for value, name in enumerate(["first", "second"]):
        library = compile_fixture("translated/plugin.c", "-shared", "-fPIC", f"-DNAME={name}",
                                  f"-DVALUE={value}")
        user_ptflow.install(library).rename(user_ptflow.folder / f"{name}.so")
    calls = [call for call in select(play(user_ptflow, "code", "libraries"), "call")
             if call["name"] in ("first", "second")]
    assert [call["name"] for call in calls] == ["first", "second"] * 2
    assert len({call["to"] for call in calls}) == 1


def test_threads_have_their_names(user_ptflow):
    syscalls = select(play(user_ptflow, "process", "names"), "syscall", "access")
    assert [call["comm"] for call in syscalls if call["args"][0] == "/named"] == [
        "by-another", "by-itself"]


@pytest.mark.parametrize("options", [[], ["-y"], ["-s", "4"], ["-s", "300", "-y"],
                                     ["-e", "%file"], ["-e", "read,write", "-y"]], ids=" ".join)
def test_syscalls_are_decoded_as_the_ptrace_engine_does(user_ptflow, options):
    script = "echo some text > listing; read line < listing; exec ls -ldn /usr /absent"

    def syscalls(engine):
        """As the tree has them, less addresses, ids and what the kernel makes up."""
        user_ptflow("record", f"--engine={engine}", *options, "sh", "-c", script, env=BARE,
                    status=2)
        (user_ptflow.folder / "listing").unlink()
        tree = user_ptflow("show", "--unfold").stdout
        return [call.partition("(")[0]
                if re.match("getp?pid|set_tid|getrandom", call)
                else re.sub(r"0x[0-9a-f]{9,}|pipe:\[\d+]", "_", call)
                for call in re.findall(r" (\w+\(.*\) = .*)$", tree, re.M)]

    expected = syscalls("ptrace")
    assert any("/usr" in call for call in expected)
    assert syscalls("translate") == expected


def test_fine_timing_gives_each_call_its_own_time(user_ptflow):
    program = install_scenes(user_ptflow, "code")

    def share_of_distinct_times(*options):
        user_ptflow(*RECORD, *options, program, "rewritten", env=BARE)
        events = user_ptflow.events("perf.data")
        assert select(events, "gap") == []
        assert count_calls(events)["leaf"] == 5
        times = [call["time_ns"] for call in select(events, "call") if "kind" not in call]
        assert times == sorted(times)
        return len(set(times)) / len(times)

    assert share_of_distinct_times() < 0.5
    assert share_of_distinct_times("--timing=fine") > 0.9


def test_calls_says_in_one_line_which_engine_it_took(user_ptflow):
    result = user_ptflow("--calls", "-o", "trace.txt", install_scenes(user_ptflow, "code"),
                         "rewritten")
    [line] = result.stderr.splitlines()
    assert "tracing every call by translation" in line
    assert "leaf()" in (user_ptflow.folder / "trace.txt").read_text()
