"""Handlers and fibers that only the stack pointer tells apart, and --from across their switches."""

import os

import pytest

from support.build import BUILD, FIXTURES, compile_fixture
from support.compare import of_type
from support.needs import needs_program
from support.process import run
from support.reports import FRAME_POINTERS, drop_stack_pointers, misplaced, reports, root_depth

SWITCHES = ["-DUCONTEXT", "-DFCONTEXT", "-DSTACK_SWITCH"]
AFTER_THE_SCENE = 8
both_engines = pytest.mark.parametrize("engine", ["step", "translate"])


def build(switch="-DUCONTEXT", source="fibers/resumptions.c"):
    return compile_fixture(source, "-pthread", *FRAME_POINTERS, switch, "-O2")


def record(ptflow, engine, function, *command, **options):
    start = ["--from", function] if engine == "step" else []
    ptflow("record", f"--engine={engine}", *start, *command, **options)
    events = ptflow.events("perf.data")
    assert not of_type(events, "gap")
    return events


def play(ptflow, engine, scene):
    found = reports(record(ptflow, engine, "play", build(), scene))
    return [report for report in found if report.stack != AFTER_THE_SCENE]


@pytest.mark.parametrize("switch, function", [*[(switch, "visit") for switch in SWITCHES],
                                              ("-DUCONTEXT", "visit_by_setcontext")])
def test_from_lasts_through_a_switch_to_a_higher_stack(ptflow, switch, function):
    found = reports(record(ptflow, "step", function, build(switch), function))
    assert [report.stack for report in found] == [0, 1, 0]


def test_from_tells_of_a_call_that_never_resumed(ptflow):
    result = ptflow("record", "--engine=step", "--from", "desert", build(), "desert")
    assert "1 of the calls of desert switched stacks and did not resume" in result.stderr


@both_engines
@pytest.mark.parametrize("scene", ["raise", "inline_raise", "setjmp"])
def test_a_handler_runs_in_the_call_that_set_it(ptflow, engine, scene):
    found = play(ptflow, engine, scene)
    assert [report.depth for report in found] == [0, 4, 0]
    assert misplaced(found, {0: root_depth(found, 0)}) == []
    assert not any(report.uncertain for report in found)


@pytest.mark.parametrize("scene, marks", [("raise", [False, True]), ("setjmp", [False, True]),
                                          ("handover", [False, False])])
def test_without_stack_pointers_a_frame_is_right_or_uncertain(ptflow, scene, marks):
    play(ptflow, "step", scene)
    drop_stack_pointers(ptflow.folder / "perf.data")
    found = reports(ptflow.events("perf.data"))
    assert [report.uncertain for report in found[:2]] == marks
    assert all(report.uncertain for report in misplaced(found, {0: root_depth(found, 0)}))


@both_engines
def test_what_a_guessed_handler_calls_is_uncertain(ptflow, engine):
    found = play(ptflow, engine, "builtin")
    assert [report.uncertain for report in found] == [False, True, False]


@both_engines
def test_a_task_keeps_its_frames_when_its_last_thread_is_still_idle(ptflow, engine):
    found = play(ptflow, engine, "handover")
    assert [report.depth for report in found] == [0, 3, 2, 1]
    assert found[0].tid != found[1].tid
    assert found[1].path == [*found[0].path, *["wait_deep"] * 3]
    assert not any(report.uncertain for report in found)


@pytest.mark.parametrize("switch", SWITCHES)
def test_translate_tells_fibers_apart_that_run_the_same_code(ptflow, switch):
    found = reports(record(ptflow, "translate", None, build(switch, "fibers/fibers.c"), "alike"))
    assert {report.stack for report in found} == {0, 1, 2, 3}
    assert misplaced(found, {0: root_depth(found, 0), 1: 0, 2: 0, 3: 0}) == []
    assert not any(report.uncertain for report in found)


@needs_program("go")
def test_from_follows_a_goroutine_through_switches_and_growth(ptflow):
    program = ptflow.folder / "goroutines"
    run("go", "build", "-o", program, FIXTURES / "fibers/goroutines.go",
        env={**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"})
    found = reports(record(ptflow, "step", "main.grow", "--count", "1", program, "1",
                           env={"GOMAXPROCS": "1", "GODEBUG": "asyncpreemptoff=1"}))
    own = [report.depth for report in found if report.stack == found[-1].stack]
    assert own == [*range(1, 12), *range(11, 0, -1)]
