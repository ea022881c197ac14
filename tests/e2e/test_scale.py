"""Many threads, many processes and reused ids, judged by what fixtures/throng.c says of itself.

PTFLOW_FULL_SIZE=1 gives the slow cases their full sizes too.
"""

import contextlib
import json
import os
import re
import subprocess
from collections import Counter, defaultdict
from typing import NamedTuple

import pytest

from support.build import compile_fixture
from support.needs import needs_program, needs_root, succeeds
from support.paths import syscalls_with_paths
from support.process import TIMEOUT_SECONDS, run
from support.replay import branches, replay, steps_shown, steps_true
from support.synthetic import Settings, Thread, simulate, write_recording
from support.targets import WITHOUT_BPF, mark_of, recording, scratch_cgroup

IS_FULL = bool(os.environ.get("PTFLOW_FULL_SIZE"))
OWN_PIDS = ["unshare", *(["--map-root-user"] if os.geteuid() else []),
            "--pid", "--fork", "--kill-child", "--mount-proc"]
SHARED_ID = 500
FIRST_STAND_IN = 10_000_000

# Without BPF a sample takes 32 KiB, so only marks fit in the ring when a thousand threads wake.
ENGINES = {
    "syscalls": ([], ["--engine=syscalls"]),
    "no-bpf": (WITHOUT_BPF, ["--engine=syscalls", "-e", "close", "-m", "64M"]),
    "ptrace": ([], ["--engine=ptrace"]),
    "step": ([], ["--engine=step", "--from=act"]),
}
needs_own_pids = pytest.mark.skipif(
    not succeeds(*OWN_PIDS, "test", "-w", "/proc/sys/kernel/ns_last_pid"),
    reason="needs a pid namespace with ns_last_pid")
each_engine = pytest.mark.parametrize("engine", [
    pytest.param("syscalls", marks=needs_root),
    pytest.param("no-bpf", marks=[needs_root, needs_program("setpriv")]), "ptrace", "step"])


class Task(NamedTuple):
    number: int
    pid: int
    tid: int
    function: str


@pytest.fixture
def throng():
    return compile_fixture("throng.c", "-pthread", "-Wl,-z,now")


def tasks_in(output):
    return [Task(int(number), int(pid), int(tid), function)
            for number, pid, tid, function in map(str.split, output.splitlines())]


def record(ptflow, engine, *command, outer=()):
    launcher, options = ENGINES[engine]
    return tasks_in(run(*outer, *launcher, *ptflow.command, "record", *options, *command,
                        cwd=ptflow.folder, timeout=TIMEOUT_SECONDS * (10 if IS_FULL else 1)).stdout)


def report(ptflow, *options):
    return ptflow("report", "--format=jsonl", *options).events


def assert_events_match(ptflow, tasks):
    events = ptflow.events("perf.data")
    assert not [event for event in events if event["event"] == "gap" and event["reason"] == "lost"]
    marks = [call for call in syscalls_with_paths(events) if mark_of(call)]
    assert sorted((mark_of(call), call["pid"], call["tid"], call["path"][-4:])
                  for call in marks) == [
        (task.number, task.pid, task.tid,
         ["live_as_process" if task.pid == task.tid else "live_as_thread", "act", task.function,
          "close"]) for task in tasks]


def assert_tree_matches(ptflow, tasks):
    found, heading = [], None
    for line in ptflow("show", "--by-thread").stdout.splitlines():
        if line.startswith("#") and (match := re.search(r"(\S+)\[(?:\d+/)?(\d+)(#\d+)?\]", line)):
            heading = match[1], int(match[2])
        elif (match := re.search(r"close\((\d{4,})\)", line)):
            found.append((int(match[1]) - 1000, *heading))
    assert sorted(found) == [(task.number, f"task{task.number}", task.tid) for task in tasks]


def assert_reports_match(ptflow, engine, tasks):
    rows = report(ptflow, "--by=thread", "-e", "close", "--failed")
    assert {row["name"].split("[")[0]: row["syscalls"] for row in rows if row["syscalls"]} == {
        f"task{task.number}": 1 for task in tasks}
    if engine in ("syscalls", "ptrace"):
        ends = {row["name"]: (row["pid"], row["end"])
                for row in report(ptflow, "--table=processes") if row["name"].startswith("task")}
        children = [task for task in tasks if task.pid == task.tid]
        assert len(ends) == len(children)
        for task in children:
            pid, end = ends[f"task{task.number}"]
            assert pid == task.pid
            assert end in (f"exited with {task.number % 100}", "killed by SIGKILL")


def assert_exports_match(ptflow, engine, tasks):
    """A viewer knows a track by its ids, and keeps the last name that it was given."""
    names, marks = {}, defaultdict(list)
    for event in json.loads(ptflow("export", "--format=chrome").stdout)["traceEvents"]:
        if event["name"] == "thread_name":
            names[event["tid"]] = event["args"]["name"]
        elif (event.get("cat"), event["name"]) == ("syscall", "close"):
            if (number := int(event["args"]["arguments"]) - 1000) > 0:
                marks[event["tid"]].append(number)
    by_number = {task.number: task for task in tasks}
    assert len(marks) == len(tasks)
    for tid, (number,) in marks.items():
        if tid < FIRST_STAND_IN:
            assert (names[tid], tid) == (f"task{number}", by_number[number].tid)
        else:
            assert re.fullmatch(rf"task{number}\[(\d+/)?{by_number[number].tid}#\d+\]", names[tid])
    folded = ptflow("export", "--format=folded").stdout
    assert set(re.findall(r"^task(\d+);.*act;(\w+);close\b", folded, re.M)) == {
        (str(task.number), task.function) for task in tasks}


def assert_all_views_match(ptflow, engine, tasks):
    assert_events_match(ptflow, tasks)
    assert_tree_matches(ptflow, tasks)
    assert_reports_match(ptflow, engine, tasks)
    assert_exports_match(ptflow, engine, tasks)


def thread_count(engine):
    return 1000 if IS_FULL or engine == "syscalls" else 50


@each_engine
def test_many_threads(ptflow, throng, engine):
    tasks = record(ptflow, engine, throng, "threads", thread_count(engine))
    assert len({task.tid for task in tasks}) == thread_count(engine)
    assert_all_views_match(ptflow, engine, tasks)


@contextlib.contextmanager
def waiting(throng, count):
    with subprocess.Popen([throng, "waiting", str(count)], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        try:
            assert target.stdout.readline() == "ready\n"
            yield target
        finally:
            target.kill()


@each_engine
def test_attaching_to_many_threads(ptflow, throng, engine):
    launcher, options = ENGINES[engine]
    with waiting(throng, thread_count(engine)) as target:
        with recording(ptflow, *options, "-p", target.pid, launcher=launcher, stop=None):
            tasks = tasks_in(target.communicate("\n")[0])
    assert len(tasks) == thread_count(engine)
    assert_all_views_match(ptflow, engine, tasks)


@each_engine
def test_many_processes(ptflow, throng, engine):
    count = 10_000 if IS_FULL else 100 if engine == "syscalls" else 30
    tasks = record(ptflow, engine, throng, "processes", count)
    assert len(tasks) == count
    assert_all_views_match(ptflow, engine, tasks)


@each_engine
@needs_own_pids
def test_lives_of_one_id_are_kept_apart(ptflow, throng, engine):
    tasks = record(ptflow, engine, throng, "heirs", 1000 if IS_FULL else 17, outer=OWN_PIDS)
    # A thread of ptflow's may take an id in between.
    heir = next(task for earlier, task in zip(tasks, tasks[1:]) if task.tid == earlier.tid)
    assert_all_views_match(ptflow, engine, tasks)
    rows = [row["name"] for row in report(ptflow, "--by=thread", "-e", "close", "--failed")]
    assert f"task{heir.number}[{heir.tid}#2]" in rows


@needs_root
@needs_own_pids
def test_lives_that_enter_a_cgroup_without_a_fork(ptflow, throng):
    with scratch_cgroup() as cgroup:
        script = f"""for n in 1 2 3; do
            echo {SHARED_ID - 1} >/proc/sys/kernel/ns_last_pid
            sh -c 'echo $$; echo 0 >{cgroup.directory}/cgroup.procs; exec {throng} child '$n
        done; true"""
        pids = run(*OWN_PIDS, *ptflow.command, "record", "--engine=syscalls", "-G", cgroup.name,
                   "sh", "-c", script, cwd=ptflow.folder).stdout.split()
    assert pids.count(str(SHARED_ID)) > 1
    assert sorted((row["name"], row["pid"], row["end"])
                  for row in report(ptflow, "--table=processes")) == [
        (f"task{n}", int(pid), f"exited with {n}") for n, pid in enumerate(pids, 1)]


def with_file_limit(limit):
    return [*([] if os.geteuid() else ["setpriv", "--bounding-set=-sys_resource"]),
            "prlimit", f"--nofile={limit}"]


@each_engine
@needs_program("prlimit")
def test_a_command_needs_no_descriptors_for_its_threads(ptflow, throng, engine):
    tasks = record(ptflow, engine, throng, "threads", 100,
                   outer=with_file_limit(90 + 4 * os.cpu_count()))
    assert len(tasks) == 100
    assert_events_match(ptflow, tasks)


@needs_program("prlimit")
def test_a_low_soft_limit_is_raised_for_ptflow_alone(ptflow):
    result = run("prlimit", "--nofile=16:1000", *ptflow.command, "record", "sh", "-c",
                 "ulimit -Sn; ulimit -Hn", cwd=ptflow.folder)
    assert result.stdout == "16\n1000\n"


@needs_program("prlimit")
def test_a_hard_limit_too_low_for_any_recording_is_explained(ptflow):
    result = run(*with_file_limit(20), *ptflow.command, "echo", "ran", status=1)
    assert "too few files may be opened for a recording; raise ulimit -n" in result.stderr
    assert not result.stdout


@needs_root
@needs_program("prlimit")
def test_the_lowest_limit_at_which_attaching_works_loses_no_names(ptflow, throng):
    def attach(limit):
        with waiting(throng, 20) as target:
            result = run(*with_file_limit(limit), *ptflow.command, "record", "--engine=syscalls",
                         "-p", target.pid, "sh", "-c", "echo; cat >truth", cwd=ptflow.folder,
                         stdin=target.stdout, stdout=target.stdin, status=None)
        assert not result.returncode or "ulimit -n" in result.stderr
        return not result.returncode

    low, high = 20, 200 + 100 * os.cpu_count()
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if attach(middle) else (middle, high)
    assert attach(high)
    assert_events_match(ptflow, tasks_in((ptflow.folder / "truth").read_text()))


@pytest.mark.skipif(not succeeds("sh", "-c", "test $(nice -n -40 nice) = -20") or os.nice(0) < 0,
                    reason="needs the right to raise a priority")
@needs_root
def test_the_recorder_takes_priority_only_over_a_crowd(ptflow, throng):
    """On a busy machine, its weight would keep a lone command waiting for a processor."""
    show = "sleep 0.3; cut -d' ' -f19 /proc/$PPID/stat"
    crowd = f"{{ {show} >&3; echo; }} 3>&4 | {throng} waiting {3 * os.cpu_count() + 9} >/dev/null"
    assert [int(ptflow("record", "--engine=syscalls", "sh", "-c", script).stdout)
            for script in (show, f"exec 4>&1; {crowd}")] == [os.nice(0), -20]


def assert_trace_matches(events, truth):
    by_thread = defaultdict(list)
    for event in events:
        assert event["event"] != "gap"
        by_thread[event["tid"]].append(event)
    for tid, steps in truth.items():
        assert steps_shown(by_thread[tid], tid) == steps_true(steps)


def heirs():
    """Processes and threads of a long-lived one, in turn."""
    return [Thread(100, 100, rounds=60),
            *(Thread(pid, 200, rounds=2 + life) for life, pid in enumerate([200, 200, 100, 200]))]


SYNTHETIC = {
    "threads": lambda: [Thread(100, 100 + n, rounds=1) for n in range(1000 if IS_FULL else 100)],
    "processes": lambda: [Thread(n, n, rounds=1) for n in range(100, 10_100 if IS_FULL else 200)],
    "heirs": heirs,
}


@pytest.mark.parametrize("timing", ["mtc", "tsc"])
@pytest.mark.parametrize("scene", SYNTHETIC)
def test_synthetic_pt(ptflow, scene, timing):
    threads = SYNTHETIC[scene]()
    simulated = simulate(threads, Settings(timing=timing))
    write_recording(simulated, ptflow.folder / "perf.data")
    assert_trace_matches(ptflow.events("perf.data"), simulated.truth)

    made = Counter(step.name for steps in simulated.truth.values() for step in steps
                   if step.event == "syscall")
    assert {row["name"]: row["calls"] for row in report(ptflow, "--table=syscalls")} == made
    assert len([row for row in report(ptflow, "--by=thread") if row["calls"]]) == len(threads)
    slices = json.loads(ptflow("export", "--format=chrome").stdout)["traceEvents"]
    exits = [(event["pid"], event["tid"]) for event in slices
             if (event.get("cat"), event["name"]) == ("syscall", "exit")]
    assert len({tid for _, tid in exits}) == len(threads)
    assert len({pid for pid, _ in exits}) == sum(thread.pid == thread.tid for thread in threads)


@pytest.mark.parametrize("scene", SYNTHETIC)
def test_the_pt_engine_on_the_simulated_device(ptflow, scene):
    done = replay(ptflow, simulate(SYNTHETIC[scene]()), "--engine=pt")
    by_thread = defaultdict(list)
    for event in done.events():
        by_thread[event["tid"]].append(event)
    for original, truth in done.run.truth.items():
        tid = done.tid(original)
        assert branches(steps_shown(by_thread[tid], tid)) == branches(steps_true(truth))


@needs_root
def test_each_thread_of_a_crowd_is_whole_or_shows_its_loss(ptflow):
    calls = 10
    result = ptflow("record", "--engine=syscalls", "-e", "getppid", "-m", "16K",
                    compile_fixture("crowd.c", "-pthread"), 1000, calls)
    assert "lost to a full ring" in result.stderr
    events = ptflow.events("perf.data")
    threads = {event["tid"] for event in events if event["event"] == "fork"}
    shown = Counter(event["tid"] for event in events if event["event"] == "syscall")
    with_gaps = {event["tid"] for event in events if event["event"] == "gap"}
    assert len(threads) == 1000
    assert {tid for tid in threads if shown[tid] != calls} <= with_gaps
