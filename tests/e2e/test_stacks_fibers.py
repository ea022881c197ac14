"""Fibers, goroutines, forks and moves between CPUs, against the depths that the fixture reports."""

import os

import pytest

from support.build import BUILD, FIXTURES, compile_fixture
from support.compare import of_type
from support.needs import needs_program
from support.process import run
from support.reports import FRAME_POINTERS, drop_stack_pointers, misplaced, reports, root_depth

FIBERS = {1: "first", 2: "second", 3: "third"}
WORKER = 4
every_switch = pytest.mark.parametrize("switch", ["-DUCONTEXT", "-DFCONTEXT", "-DSTACK_SWITCH"])


def step(ptflow, *command, start=("--from", "main"), **options):
    ptflow("record", "--engine=step", *start, *command, **options)
    events = ptflow.events("perf.data")
    assert not of_type(events, "gap")
    return events


def play_fibers(ptflow, scene, *flags):
    return step(ptflow, compile_fixture("fibers/fibers.c", "-pthread", *FRAME_POINTERS, *flags),
                scene)


def roots(found):
    threads = {report.stack for report in found} - set(FIBERS)
    return {**dict.fromkeys(FIBERS, 0), **{stack: root_depth(found, stack) for stack in threads}}


@every_switch
@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-static"]], ids="".join)
def test_each_fiber_keeps_its_stack(ptflow, switch, flags):
    events = play_fibers(ptflow, "distinct", switch, *flags)
    found = reports(events)
    assert misplaced(found, roots(found)) == []
    assert {(report.stack, report.path[0]) for report in found if report.stack} == set(
        FIBERS.items())
    assert {"fiber"} == {event["kind"] for event in of_type(events, "return")
                         if event["name"] in FIBERS.values()}
    assert not [report for report in found if report.uncertain and not report.stack]


@every_switch
def test_a_stripped_program_needs_no_names(ptflow, switch):
    program = compile_fixture("fibers/fibers.c", *FRAME_POINTERS, switch, "-O2", "-static", "-s")
    found = reports(step(ptflow, program, "distinct", start=(), env={}))
    assert {report.stack for report in found} == {0, *FIBERS}
    assert misplaced(found, roots(found)) == []


@every_switch
def test_a_fiber_may_resume_on_another_thread(ptflow, switch):
    found = reports(play_fibers(ptflow, "migrate", switch, "-O2"))
    assert misplaced(found, roots(found)) == []
    for fiber in FIBERS:
        assert len({report.tid for report in found if report.stack == fiber}) == 2
    assert all("worker" in report.path for report in found if report.stack == WORKER)


@every_switch
def test_fibers_that_run_the_same_code_are_right_or_marked_uncertain(ptflow, switch):
    found = reports(play_fibers(ptflow, "alike", switch, "-O2"))
    assert misplaced(found, roots(found)) == []
    assert not any(report.uncertain for report in found)

    drop_stack_pointers(ptflow.folder / "perf.data")
    found = reports(ptflow.events("perf.data"))
    assert any(report.uncertain for report in found)
    assert [report for report in misplaced(found, roots(found)) if not report.uncertain] == []
    assert not [report for report in found if report.uncertain and not report.stack]
    deepest = max(report.depth for report in found if report.stack)
    assert max(len(report.path) for report in found if report.stack) <= 2 * deepest


@needs_program("go")
def test_goroutines_keep_their_stacks_through_switches_and_growth(ptflow):
    program = ptflow.folder / "goroutines"
    run("go", "build", "-o", program, FIXTURES / "fibers/goroutines.go",
        env={**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"})
    events = step(ptflow, program, start=("--from", "main.main"),
                  env={"GOMAXPROCS": "1", "GODEBUG": "asyncpreemptoff=1"})
    found = reports(events)
    for report in found:
        del report.path[report.path.index("main.report"):]
    assert {report.stack for report in found} == {0, 1, 2}
    assert misplaced(found, {0: root_depth(found, 0), 1: 0, 2: 0}) == []
    assert any(event["name"] == "runtime.copystack" for event in of_type(events, "call"))
    assert max(event["depth"] for event in events) < 40


def play_lifetime(ptflow, scene, level="-O2", **options):
    program = compile_fixture("fibers/lifetimes.c", *FRAME_POINTERS, level, "-static")
    return step(ptflow, program, scene, **options)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("scene", ["fork", "vfork"])
def test_a_child_starts_with_its_parents_stack(ptflow, scene, level):
    found = reports(play_lifetime(ptflow, scene, level))
    assert misplaced(found, {0: root_depth(found, 0)}) == []
    child = next(report for report in found if report.tid != found[0].tid)
    assert child.path[root_depth(found, 0):][:7] == ["main", *["descend"] * 5, "act"]


def test_exec_clears_the_stack(ptflow):
    events = play_lifetime(ptflow, "exec", start=(), env={})
    found = reports(events)
    assert [report.depth for report in found].count(0) == 3
    assert misplaced(found, {0: root_depth(found, 0)}) == []
    assert of_type(events, "exec")[-1]["depth"] == 0


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_thread_keeps_its_stack_on_another_cpu(ptflow):
    found = reports(play_lifetime(ptflow, "cpus"))
    assert sum("change_cpus" in report.path for report in found) == 2
    assert misplaced(found, {0: root_depth(found, 0)}) == []
