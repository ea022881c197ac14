"""The step engine, as an ordinary user. Fixtures are static, since every instruction is slow."""

import contextlib
import fcntl
import os
import pty
import re
import select as io
import signal
import subprocess
import termios
from collections import Counter

import pytest

from support.build import compile_fixture
from support.device import Device
from support.needs import needs_perf
from support.perf import perf_branches
from support.process import TIMEOUT_SECONDS, run
from support.replay import steps_shown
from support.tracee import as_user, select, status_field, wait_until

RECORD = ("record", "--engine=step")
# A small environment, since the C library's start-up reads all of it.
BARE = {name: value for name, value in os.environ.items() if re.fullmatch("PATH|.*SAN_.*", name)}

# For each scene, how often it calls some of its functions.
CALLS = {
    "threads": {"work": 3, "leaf": 60},
    "forks": {"leaf": 2, "main": 2},
    "vforks": {"leaf": 2, "main": 2},
    "thread_exec": {"leaf": 1, "main": 2},
    "timer": {"on_signal": 40, "leaf": 40},
    "faults": {"on_write_fault": 2, "on_fatal_fault": 2, "leaf": 1},
    "crash": {"leaf": 1},
    "restart": {"on_alarm_write": 1, "on_signal": 1, "leaf": 1},
    "suspend": {"on_signal": 3, "leaf": 1},
    "traps": {"on_signal": 3, "leaf": 1},
    "ignored_traps": {"leaf": 1},
    "flags": {"on_signal": 1, "leaf": 1},
    "vdso": {"leaf": 1},
    "large_copy": {"leaf": 1},
    "generated": {"leaf": 6},
    "stops": {"leaf": 1},
}


def install(ptflow, *flags):
    return ptflow.install(compile_fixture("stepped.c", "-static", "-pthread", "-w", *flags))


def play(ptflow, scene, *flags):
    """Records a scene, which must do what it does untraced, and returns its events."""
    program = install(ptflow, *flags)
    plain = run(*as_user(ptflow, program, scene), status=None, env=BARE, cwd=ptflow.folder)
    traced = ptflow(*RECORD, program, scene, status=None, env=BARE)
    assert (traced.returncode, traced.stdout) == (plain.returncode, plain.stdout), traced.stderr
    events = ptflow.events("perf.data")
    assert select(events, "gap") == []
    calls = Counter(event["name"] for event in select(events, "call")
                    if event.get("kind") != "inferred")
    assert {name: calls[name] for name in CALLS[scene]} == CALLS[scene]
    return events


def assert_perf_agrees(recording, events):
    ours = [(e["tid"], e["event"], int(e["from"], 16), int(e["to"], 16))
            for e in events if e["event"] in ("call", "return") and "kind" not in e]
    theirs = [tuple(branch) for branch in perf_branches(recording)
              if branch.flags in ("call", "return")]
    assert ours
    assert sorted(ours, key=lambda step: step[0]) == sorted(theirs, key=lambda step: step[0])


@pytest.mark.parametrize("scene", CALLS)
def test_a_scene_runs_as_it_does_untraced(user_ptflow, scene):
    play(user_ptflow, scene)


@pytest.mark.parametrize("scene", ["threads", "forks", "timer", "restart", "vdso", "generated"])
def test_a_32_bit_scene_does_too(user_ptflow, scene):
    play(user_ptflow, scene, "-m32")


@pytest.mark.parametrize("width", ["-m64", "-m32"])
def test_a_thread_too_slow_for_the_clock_gets_its_answer(ptflow, width):
    assert ptflow(*RECORD, install(ptflow, width), "slow_clock", env=BARE).stdout == "clock 1\n"
    events = ptflow.events("perf.data")
    assert len(select(events, "call", "leaf")) == 1
    assert [gap["reason"] for gap in select(events, "gap")] in ([], ["unstepped"])


def test_instructions_that_cannot_be_stepped_are_a_gap(ptflow):
    ptflow(*RECORD, install(ptflow), "stack_segment", env=BARE)
    events = ptflow.events("perf.data")
    assert [gap["reason"] for gap in select(events, "gap")] == ["unstepped"]
    assert len(select(events, "call", "leaf")) == 1


@needs_perf
@pytest.mark.parametrize("scene", ["threads", "forks", "vforks", "thread_exec", "timer", "faults",
                                   "traps", "vdso"])
def test_perf_decodes_the_same_calls_and_returns(ptflow, scene):
    assert_perf_agrees(ptflow.folder / "perf.data", play(ptflow, scene))


@pytest.mark.parametrize("width", ["-m64", "-m32"])
def test_instruction_counts_are_exact(ptflow, width):
    counts = {"leaf": 2, "loop": 22, "copy": 5, "ask": 3, "outer": 37}
    ptflow(*RECORD, compile_fixture("counted.S", "-nostdlib", "-static", width), status=7)
    returns = select(ptflow.events("perf.data"), "return")
    assert {e["name"]: e["instructions"] for e in returns if "kind" not in e} == counts
    tree = ptflow("show").stdout
    for name, count in counts.items():
        assert re.search(rf" {count} in +(}} {name}|{name}\(\);)", tree), tree
    assert re.search(r"\d [nmu]s +getpid\(\)", tree), tree


def test_the_pt_engine_records_a_replay_of_real_threads(ptflow):
    source = play(ptflow, "threads")
    recording = (ptflow.folder / "perf.data").rename(ptflow.folder / "source.data")
    device = Device(ptflow.folder, recording, cpus=4)
    ptflow("record", "--engine=pt", "--", *device.command(), env=device.environment)
    events = ptflow.events("perf.data")
    assert select(events, "gap") == []

    def threads(events):
        return sorted([step for step in steps_shown(events, tid) if step[0] != "syscall"]
                      for tid in {event["tid"] for event in select(events, "call")})

    assert len(threads(source)) == 4
    assert threads(events) == threads(source)

    tree = ptflow("--engine=pt", "--", *device.command(), env=device.environment).stderr
    assert len(re.findall(r" work\(\) \{", tree)) == 3, tree
    has_tracepoints = "without syscall names" not in tree
    assert re.search(r" write\(1, .*\) = \d" if has_tracepoints else r"<syscall|\) = ", tree), tree


@pytest.fixture
def start(ptflow):
    """Starts a command in a session that is killed after the test."""
    started = []

    def start(*command, **options):
        options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        started.append(subprocess.Popen(
            [str(word) for word in command], cwd=ptflow.folder, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, bufsize=0, start_new_session=True, env=BARE, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def await_ready(process):
    return int(process.stdout.readline().split()[1])


def assert_ends_unharmed(process):
    assert process.communicate(timeout=TIMEOUT_SECONDS)[0].split(b"\n") == [
        b"read 0", b"blocked 3", b"blocked 3", b""]
    assert process.returncode == 0


def leaves_so_far(ptflow):
    return len(select(ptflow.events("perf.data", status=None), "call", "leaf"))


may_attach = pytest.mark.skipif(
    os.geteuid() != 0 and os.path.exists("/proc/sys/kernel/yama/ptrace_scope"),
    reason="needs root, or a kernel without Yama")


@may_attach
def test_a_process_runs_on_after_each_attachment(ptflow, start):
    process = start(install(ptflow), "busy")
    pid = await_ready(process)
    for _ in range(5):
        ptflow(*RECORD, "-p", pid, "--duration", "0.2")
        events = ptflow.events("perf.data")
        assert select(events, "gap") == []
        assert select(events, "call", "leaf")
    assert_ends_unharmed(process)


@may_attach
@pytest.mark.parametrize("is_stopped", [False, True])
def test_ctrl_c_detaches(ptflow, start, is_stopped):
    process = start(install(ptflow), "busy")
    pid = await_ready(process)
    tracer = start(ptflow.path, *RECORD, "-p", pid)
    wait_until(lambda: leaves_so_far(ptflow))
    if is_stopped:
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: select(ptflow.events("perf.data", status=None), "signal"))
    tracer.send_signal(signal.SIGINT)
    tracer.wait(TIMEOUT_SECONDS)
    assert status_field(pid, "TracerPid") == "0"
    if is_stopped:
        wait_until(lambda: status_field(pid, "State") == "T")
        os.kill(pid, signal.SIGCONT)
    assert select(ptflow.events("perf.data"), "gap") == []
    assert_ends_unharmed(process)


def test_stopping_and_continuing_busy_threads_loses_nothing(ptflow, start):
    process = start(ptflow.path, *RECORD, install(ptflow), "busy")
    pid = await_ready(process)
    for _ in range(5):
        os.kill(pid, signal.SIGSTOP)
        before = leaves_so_far(ptflow)
        os.kill(pid, signal.SIGCONT)
        wait_until(lambda: leaves_so_far(ptflow) > before)
    assert_ends_unharmed(process)
    assert select(ptflow.events("perf.data"), "gap") == []


def test_progress_shows_on_a_terminal_and_is_erased(ptflow, start):
    master, terminal = pty.openpty()
    process = start(ptflow.path, *RECORD, install(ptflow), "busy", stderr=terminal,
                    preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0))
    os.close(terminal)
    await_ready(process)
    with open(master, "rb", buffering=0) as screen:
        shown = b""
        while not re.search(rb"\d+k instructions", shown):
            assert io.select([screen], [], [], TIMEOUT_SECONDS)[0], shown
            shown += screen.read(4096)
        assert_ends_unharmed(process)
        with contextlib.suppress(OSError):
            while piece := screen.read(4096):
                shown += piece
    assert shown.rpartition(b"k instructions")[2].count(b"\033[K") == 2
