"""`ptflow report`, against synthetic truth, strace, and sums made from `show`."""

import math
from collections import Counter, defaultdict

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
    assert main["p50_instructions"] == main["max_instructions"] == shown["instructions"]
    called = rows(ptflow, "--callers=main")[0]
    assert (called["calls"], called["total_instructions"]) == (1, shown["instructions"])


def paths_of(table):
    """The rows of a tree by their names from the root."""
    paths = {None: ()}
    for row in table:
        paths[row["id"]] = paths[row.get("parent_id")] + (row["name"],)
    return {paths[row["id"]]: row for row in table}


def test_the_tree_and_the_callers_equal_the_calls_shown(ptflow, truth):
    expected = Counter()
    for event, around, _ in with_tail_callers(ptflow.events("perf.data")):
        if event["event"] == "call" and event.get("kind") in (None, "tail", "signal"):
            expected[(*(call["name"] for call in around if call is not event), event["name"])] += 1
    tree = paths_of(rows(ptflow, "--table=tree"))
    assert {path: row["calls"] for path, row in tree.items()
            if row["kind"] == "function" and row["calls"]} == expected
    totals = Counter()
    for path, row in tree.items():
        if row["kind"] == "function" and path[-1] not in path[:-1]:
            totals[path[-1]] += row["total_ns"]
    assert +totals == column(rows(ptflow), "total_ns")

    recursive = next(path[-1] for path in expected if path[-1] in path[:-1])
    upwards = Counter()
    for path, count in expected.items():
        for length in range(len(path) if path[-1] == recursive else 0):
            upwards[path[::-1][:length + 1]] += count
    callers = paths_of(rows(ptflow, "--callers", recursive))
    assert {path: row["calls"] for path, row in callers.items()} == upwards
    assert callers[recursive, ]["total_ns"] == totals[recursive] == sum(
        row["total_ns"] for row in callers.values() if row["depth"] == 1)

    folded = ptflow("export", "--format=folded", "--weight=calls").stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == sum(
        row["calls"] for row in tree.values())
    for order in ("total", "calls", "name"):
        top = paths_of(rows(ptflow, "--table=tree", "--top=7", "--sort", order))
        assert len(top) == 7 and set(top) <= set(tree)


def test_trees_refuse_what_they_cannot_answer(ptflow, truth):
    assert "matches 'nothing'" in ptflow("report", "--callers=nothing", status=1).stderr
    assert "cannot sort" in ptflow("report", "--table=tree", "--sort=p99", status=1).stderr
    for wrong in (["--table=callers"], ["--table=tree", "--by=library"],
                  ["--callers=main", "--diff=perf.data"]):
        ptflow("report", *wrong, status=2)
    ptflow("export", "--format=chrome", "--weight=calls", status=2)


def test_percentiles_equal_those_of_the_calls_shown(ptflow, truth):
    taken = defaultdict(list)
    for event, _, ended in with_tail_callers(ptflow.events("perf.data")):
        for call in ended:
            if "inferred" not in (call.get("kind"), event.get("kind")):
                taken[call["name"]].append((event["time_ns"] - call["time_ns"], call))
    whole = [row for row in rows(ptflow) if 0 < row["calls"] == len(taken[row["name"]])]
    assert any(row["p50_ns"] < row["p99_ns"] < row["max_ns"] for row in whole)
    for row in whole:
        times = sorted(time for time, _ in taken[row["name"]])
        for percent in (50, 99):
            exact = times[math.ceil(len(times) * percent / 100) - 1]
            assert row[f"p{percent}_ns"] == pytest.approx(exact, rel=1 / 32)
        assert row["max_ns"] == times[-1]
        assert not times[-1] or (times[-1], row["max_time_ns"], row["max_tid"]) in [
            (time, call["time_ns"], call["tid"]) for time, call in taken[row["name"]]]


def test_a_full_trace_leads_with_self_time(ptflow, truth):
    busiest = max(rows(ptflow), key=lambda row: row["self_ns"])
    assert busiest["name"] in ptflow("report").stdout.splitlines()[1].split()


def test_a_sampled_recording_leads_with_syscalls_and_counts_them_for_callers(ptflow):
    ptflow("record", "--engine=ptrace", "cat", "/dev/null", "/missing", status=1)
    assert "  syscall (10 of" in ptflow("report").stdout.splitlines()[0]
    shown = [event for event in of_type(ptflow.events("perf.data"), "syscall")
             if event["name"] == "exit_group"]
    syscalls = {row["name"]: row for row in rows(ptflow, "--table=syscalls")}
    assert syscalls["exit_group"]["p50_ns"] is None
    assert 0 < syscalls["openat"]["p50_ns"] <= syscalls["openat"]["max_ns"]
    first, *callers = rows(ptflow, "--callers=exit_group")
    assert (first["kind"], first["syscalls"], first["calls"]) == ("syscall", len(shown), None)
    assert "exit" in callers[0]["name"]
    assert sum(row["syscalls"] for row in rows(ptflow, "--table=tree") if not row["depth"]) == sum(
        row["calls"] for row in syscalls.values())
