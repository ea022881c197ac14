"""`ptflow show` on what the real `perf record` writes for raw_syscalls."""

import re

import pytest

from support.build import compile_fixture
from support.compare import of_type, shown_steps, true_steps
from support.needs import needs_strace
from support.perf import needs_perf_tracepoints, perf
from support.process import run
from support.synthetic import Thread, branches_program, simulate

pytestmark = needs_perf_tracepoints


def record(output, *command, options=()):
    return perf("record", "-N", "-e", "raw_syscalls:*", *options, "-o", output, "--", *command)


def without_execve(events):
    """perf starts recording in the middle of the first execve."""
    return [event for event in of_type(events, "syscall") if event["name"] != "execve"]


@pytest.mark.parametrize("options", ["", "-z", "-g", "--per-thread", "--user-regs=ip,sp",
                                     "--call-graph=dwarf,512"])
@pytest.mark.parametrize("piped", [False, True])
def test_a_known_program(ptflow, tmp_path, options, piped):
    command = [branches_program().path, *range(49)]
    if piped:
        data = record("-", *command, options=options.split()).stdout_bytes
        events = ptflow.events("-", input=data)
    else:
        record(tmp_path / "perf.data", *command, options=options.split())
        events = ptflow.events("perf.data")
    pid = events[-1]["pid"]
    truth = simulate([Thread(pid, pid, rounds=50)]).truth[pid]
    assert of_type(events, "gap") == []
    assert shown_steps(without_execve(events), pid) == true_steps(
        step for step in truth if step.event == "syscall")


@needs_strace
def test_names_and_errors_are_those_of_strace(ptflow, tmp_path):
    demo = compile_fixture("demo.c")
    record(tmp_path / "perf.data", demo)
    log = run("strace", "-e", "trace=!execve", demo).stderr
    assert [event["name"] for event in without_execve(ptflow.events("perf.data"))] == re.findall(
        r"^(\w+)\(", log, re.M)
    errors = re.compile(r"= -1 (E[A-Z]+)")
    assert errors.findall(ptflow("show").stdout) == errors.findall(log) != []


def test_children_have_the_entries_and_times_that_perf_script_prints(ptflow, tmp_path):
    recording = tmp_path / "perf.data"
    record(recording, "sh", "-c", "ls / | sort | wc -l")
    script = perf("script", "-i", recording, "--ns", "-F", "tid,time,trace").stdout
    entries = {(int(tid), int(seconds + fraction), int(number)) for tid, seconds, fraction, number
               in re.findall(r"(\d+) +(\d+)\.(\d+): +NR (\d+) \(", script)}
    assert len({tid for tid, _, _ in entries}) >= 3
    assert {(event["tid"], event["time_ns"], event["nr"])
            for event in of_type(ptflow.events(recording), "syscall")
            if event["args"] is not None} == entries


def test_a_profile_is_refused(ptflow, tmp_path):
    perf("record", "-N", "-e", "cpu-clock", "-o", tmp_path / "perf.data", "--", "true")
    result = ptflow("show", status=1)
    assert result.stdout == ""
    assert re.search("branches.*syscalls", result.stderr)
