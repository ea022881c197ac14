"""`ptflow report`, against synthetic truth, strace, and sums made from `show`."""

from collections import Counter

import pytest

from support.build import compile_fixture
from support.compare import of_type
from support.needs import needs_strace
from support.process import run
from support.scenarios import FOUR_THREADS, ONE_THREAD
from support.synthetic import Settings, simulate, write_recording
from support.tail_calls import with_tail_callers


def rows(ptflow, *arguments):
    return ptflow("report", "--format=jsonl", *arguments).events


def column(table, key):
    return Counter({row["name"]: row[key] for row in table if row[key]})


@pytest.fixture
def truth(tmp_path):
    """Of four threads, recorded in perf.data."""
    simulated = simulate(FOUR_THREADS, Settings(cpus=2))
    write_recording(simulated, tmp_path / "perf.data")
    return simulated.truth


def test_counts_equal_the_truth(ptflow, truth):
    steps = [step for thread in truth.values() for step in thread]
    calls = Counter(step.name for step in steps if step.event == "call")
    calls.update(event["name"] for event in of_type(ptflow.events("perf.data"), "call")
                 if event.get("kind") in ("tail", "signal"))
    assert column(rows(ptflow), "calls") == calls
    assert column(rows(ptflow, "--table=syscalls"), "calls") == Counter(
        step.name for step in steps if step.event == "syscall")


def test_times_count_recursion_once(ptflow, truth):
    totals, nested = Counter(), 0
    for event, around, ended in with_tail_callers(ptflow.events("perf.data")):
        for call in ended:
            around.pop()
            if any(outer["name"] == call["name"] for outer in around):
                nested += 1
            else:
                totals[call["name"]] += event["time_ns"] - call["time_ns"]
    assert nested
    functions = rows(ptflow)
    assert column(functions, "total_ns") == +totals
    threads = rows(ptflow, "--by=thread")
    assert len(threads) == len(truth)
    assert sum(row["self_ns"] for row in functions) == sum(
        row["total_ns"] - row["syscall_ns"] for row in threads)
    assert sum(column(rows(ptflow, "--by=library"), "calls").values()) == sum(
        row["calls"] for row in functions)


def test_diff_subtracts_the_other_run(ptflow, truth, tmp_path):
    write_recording(simulate(ONE_THREAD, Settings()), tmp_path / "old.data")
    change = column(rows(ptflow, "old.data"), "calls")
    change.subtract(column(rows(ptflow), "calls"))
    assert column(rows(ptflow, "old.data", "--diff=perf.data"), "calls") == {
        name: count for name, count in change.items() if count}
    assert rows(ptflow, "--diff=perf.data") == []


def test_sorting_and_the_overview(ptflow, truth):
    calls = [row["calls"] for row in rows(ptflow, "--sort=calls")]
    assert calls == sorted(calls, reverse=True)
    assert len(ptflow("report").stdout.splitlines()) < 40
    assert "--top=all" in ptflow("report", "--top=1").stdout
    assert "--all-cgroups" in ptflow("report", "--by=cgroup", status=1).stderr
    assert "overwrite" in ptflow("report", "x", "--diff=perf.data", "-o", "perf.data",
                                 status=2).stderr


@needs_strace
def test_syscalls_equal_strace(ptflow, tmp_path):
    command = ["cat", "/dev/null", "/missing"]
    ptflow("record", "--engine=ptrace", *command, status=1)
    run("strace", "-c", "-U", "name,calls,errors", "-o", tmp_path / "counts", *command, status=1)
    lines = [line.split() + ["0"] for line in (tmp_path / "counts").read_text().splitlines()[2:-2]]
    expected = {line[0]: (int(line[1]), int(line[2])) for line in lines}
    found = {row["name"]: (row["calls"], row["errors"]) for row in rows(ptflow, "--table=syscalls")}
    assert found.pop("exit_group") == (1, 0)
    for counts in (expected, found):
        counts.pop("execve", None)
    assert found == expected


def test_a_sampled_recording_has_paths_and_processes_but_no_calls(ptflow):
    ptflow("record", "--engine=ptrace", "sh", "-c", "cat /missing; exit 3", status=3)
    assert {(row["calls"], row["total_ns"], row["self_ns"]) for row in rows(ptflow)} == {
        (None, None, None)}
    assert "cannot sort by self" in ptflow("report", "--sort=self", status=1).stderr
    shell, cat = rows(ptflow, "--table=processes")
    assert (shell["end"], cat["name"], cat["parent_pid"]) == ("exited with 3", "cat", shell["pid"])
    path, = rows(ptflow, "--table=paths", "--path=/missing")
    assert (path["name"], path["calls"], path["errors"]) == ("openat", 1, 1)
    assert "open" in path["path"][-1]


@pytest.mark.parametrize("scope", [[], ["--from=main"]])
def test_a_stepped_recording_has_instructions_and_no_time(ptflow, scope):
    ptflow("record", "--engine=step", *scope, compile_fixture("demo.c", "-O1", "-static"))
    main, = (row for row in rows(ptflow) if row["name"] == "main")
    shown, = (event for event in of_type(ptflow.events("perf.data"), "return")
              if event["name"] == "main")
    assert (main["calls"], main["total_ns"], main["self_ns"]) == (1, None, None)
    assert 0 < main["self_instructions"] < main["total_instructions"] == shown["instructions"]
