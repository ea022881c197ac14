"""-p, -t and --duration, and the flags that choose what to record."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.needs import needs_perf, needs_program, needs_root
from support.perf import perf
from support.process import run
from support.targets import (Attachee, marks, path_to_mark, recording, wait_until,
                             with_and_without_bpf)

each_engine = pytest.mark.parametrize(
    "engine", [pytest.param("--engine=syscalls", marks=needs_root), "--engine=ptrace"])


@each_engine
def test_a_process_is_traced_with_old_and_late_threads_and_children(ptflow, engine):
    with Attachee(ptflow, workers=1) as target, Attachee(ptflow) as bystander:
        worker, = set(target.threads()) - {target.pid}
        target.ask("m")
        with recording(ptflow, engine, "-p", target.pid) as messages:
            target.ask("m")
            bystander.ask("m")
            target.ask("w")
            late, child = target.ask("t"), target.ask("f")
        assert target.ask("m") == 0
    assert f"ptflow: recording process {target.pid}; Ctrl-C stops\n" in messages
    events = ptflow.events("perf.data")
    assert marks(events) == [(target.pid, 1), (worker, 2), (late, 3), (child, 4)]
    assert path_to_mark(events, 1)[-4:] == ["main", "obey", "mark", "close"]
    assert path_to_mark(events, 3)[-3:] == ["arrive_late", "mark", "close"]
    assert f"attachee[{target.pid}]" in ptflow("show").stdout


@each_engine
def test_a_thread_is_traced_with_those_it_starts_and_no_other(ptflow, engine):
    with Attachee(ptflow, workers=2) as target:
        chosen = max(set(target.threads()) - {target.pid})
        with recording(ptflow, engine, "-t", f"{target.pid},{chosen}"):
            target.ask("w")
            late = target.ask("t")
    assert marks(ptflow.events("perf.data")) == [(chosen, 2), (late, 3)]


@each_engine
def test_lists_may_repeat_and_have_spaces(ptflow, engine):
    with Attachee(ptflow) as one, Attachee(ptflow) as two, Attachee(ptflow) as three:
        with recording(ptflow, engine, "-p", f"{one.pid} {two.pid}",
                       f"--pid={three.pid}, {one.pid}", "-t", two.pid):
            for target in one, two, three:
                target.ask("m")
    assert marks(ptflow.events("perf.data")) == [(one.pid, 1), (two.pid, 1), (three.pid, 1)]


@each_engine
def test_recording_ends_with_the_target(ptflow, engine):
    with Attachee(ptflow) as target, recording(ptflow, engine, "-p", target.pid, stop=None):
        target.ask("m")
        target.process.kill()
    assert ptflow.events("perf.data")[-1]["event"] in ("exit", "return")


@each_engine
def test_a_process_whose_main_thread_has_ended(ptflow, engine):
    with Attachee(ptflow) as target:
        heir = target.ask("x")
        wait_until(lambda: "zombie" in Path(f"/proc/{target.pid}/status").read_text())
        with recording(ptflow, engine, "-p", target.pid, stop=signal.SIGTERM):
            target.ask("m")
    events = ptflow.events("perf.data")
    assert marks(events) == [(heir, 1)]
    assert "obey" in path_to_mark(events, 1)


@needs_root
@with_and_without_bpf
@pytest.mark.parametrize("attempt", range(5))
def test_threads_that_start_and_end_while_attaching_are_each_seen_once(ptflow, launcher, attempt):
    with Attachee(ptflow, workers=50) as target:
        target.ask("r")
        with recording(ptflow, "--engine=syscalls", "-e", "close", "-m", "128M", "-p", target.pid,
                       launcher=launcher) as messages:
            count = target.ask("w")
    assert bool(launcher) == any("pointers are shown" in line for line in messages)
    events = ptflow.events("perf.data")
    seen = marks(events)
    assert len(seen) == len(set(seen)) == count
    exits = [event["tid"] for event in events if event["event"] == "exit"]
    assert len(exits) == len(set(exits)) >= count
    assert {tid for tid, _ in seen} <= set(exits)


@needs_root
@with_and_without_bpf
def test_attaching_says_so_if_a_thread_stays_in_clone(ptflow, launcher):
    def is_warned():
        with recording(ptflow, "--engine=syscalls", "-p", target.pid, launcher=launcher) as said:
            return any("threads that started while ptflow attached" in line for line in said)

    with Attachee(ptflow) as target:
        assert not is_warned()
        target.ask("v")
        wait_until(lambda: any("disk sleep" in Path(f"/proc/{tid}/status").read_text()
                               for tid in target.threads()))
        assert is_warned()


@needs_root
@needs_program("prlimit")
def test_the_limit_on_descriptors_is_raised_for_a_thousand_threads(ptflow):
    with Attachee(ptflow, workers=1000) as target:
        with recording(ptflow, "--engine=syscalls", "-e", "close", "-p", target.pid,
                       launcher=["prlimit", "--nofile=256:"]):
            target.ask("w")
    assert len(set(marks(ptflow.events("perf.data")))) == 1000


@needs_root
@needs_program("prlimit")
@needs_program("setpriv")
def test_a_limit_that_cannot_be_raised_is_explained(ptflow):
    with Attachee(ptflow, workers=300) as target:
        result = run("prlimit", "--nofile=256", "setpriv", "--bounding-set=-sys_resource",
                     *ptflow.command, "--engine=syscalls", "-p", target.pid, status=1)
    assert re.search(r"301 threads on \d+ CPUs need up to \d+ open files.*ulimit -n", result.stderr)


@needs_root
@needs_perf
def test_perf_names_the_code_of_an_attached_process(ptflow):
    with Attachee(ptflow) as target, recording(ptflow, "--engine=syscalls", "-p", target.pid):
        target.ask("m")
    script = perf("script", "-i", ptflow.folder / "perf.data").stdout
    assert re.search(rf"attachee +{target.pid} .*NR 3 \(3e9,.*\n.*\n.* mark\+.*\n.* obey\+", script)


@each_engine
def test_a_command_sets_how_long_and_is_not_traced(ptflow, engine):
    with Attachee(ptflow) as target:
        ptflow("record", engine, "-p", target.pid, "sh", "-c",
               "echo m; head -c2 >/dev/null; exit 3", status=3,
               stdin=target.process.stdout, stdout=target.process.stdin)
    events = ptflow.events("perf.data")
    assert marks(events) == [(target.pid, 1)]
    assert {event["pid"] for event in events} == {target.pid}


@each_engine
@pytest.mark.parametrize("text, seconds", [
    ("0.05", "0.05"), (".05s", "0.05"), ("20ms", "0.02"), ("500us", "0.0005"),
    ("500µs", "0.0005"), ("0.001m", "0.06")])
def test_a_duration_ends_the_recording_and_not_the_target(ptflow, engine, text, seconds):
    with Attachee(ptflow) as target:
        result = ptflow(engine, "-p", target.pid, "--duration", text)
        assert target.ask("m") == 0
    assert f"recording process {target.pid} for {seconds} s\n" in result.stderr


@each_engine
def test_a_duration_ends_a_command(ptflow, engine):
    result = ptflow("record", engine, "--duration=50ms", "sleep", "1000")
    assert "sleep is sent SIGTERM" in result.stderr
    assert not Path("/proc", re.findall(r"pid (\d+)", result.stderr)[0]).exists()


@each_engine
def test_a_command_that_beats_the_duration_keeps_its_status(ptflow, engine):
    ptflow("record", engine, "--duration=10m", "sh", "-c", "exit 3", status=3)


@pytest.mark.parametrize("options, complaint", [
    (["-p", "x"], "'x' is not a number"), (["-p", "0"], "'0' is not a number"),
    (["-t", " , "], "empty"), (["-G", ""], "empty"), (["-C", "3-1"], "not a list of CPUs"),
    (["-s", "-1"], "not a size"), (["-e", "opnat"], "openat"),
    *((["--duration", text], "not a time")
      for text in ["0", "-1", "", "s", "1.2.3", "1e3", "5 kg"]),
])
def test_a_bad_value_is_a_usage_error(ptflow, options, complaint):
    for subcommand in [], ["record"]:
        assert complaint in ptflow(*subcommand, *options, "touch", "ran", status=2).stderr
    assert not list(ptflow.folder.iterdir())


def test_tasks_and_a_cgroup_contradict_each_other(ptflow):
    with Attachee(ptflow) as target:
        result = ptflow("-p", target.pid, "-G", "ptflow-no-such-cgroup", status=2)
    assert "-p and -G cannot be combined" in result.stderr


def test_a_missing_or_ended_task_is_named(ptflow):
    assert "no such process: 99999999" in ptflow("record", "-p", 99999999, status=1).stderr
    assert "no such thread: 99999999" in ptflow("record", "-t", 99999999, status=1).stderr
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        assert "has already ended" in ptflow("record", "-p", zombie.pid, status=1).stderr
    assert not list(ptflow.folder.iterdir())


def test_ptflow_refuses_to_trace_itself(ptflow):
    assert "does not trace itself" in run("sh", "-c", 'exec "$0" -p $$', ptflow.path,
                                          status=2).stderr


@needs_root
def test_another_users_process_is_refused(ptflow, user_ptflow):
    with Attachee(ptflow) as target:
        result = user_ptflow("-p", target.pid, status=1)
    assert re.search(f"no permission to trace process {target.pid}.*root", result.stderr)


def test_an_ordinary_user_attaches_to_a_process_of_their_own(user_ptflow):
    with Attachee(user_ptflow) as target, recording(user_ptflow, "-p", target.pid):
        late = target.ask("t")
    assert marks(user_ptflow.events("perf.data")) == [(late, 3)]
