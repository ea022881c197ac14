"""Signals, job control, attaching and detaching under the ptrace engine, as an ordinary user."""

import contextlib
import os
import select as io
import signal
import subprocess
from pathlib import Path

import pytest

from support.needs import needs_program, needs_root
from support.process import TIMEOUT_SECONDS
from support.shell import Shell, heed_signals
from support.tracee import (RECORD, as_user, install_tracee, markers, record, select, status_field,
                            wait_until)

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


def so_far(ptflow):
    """The events of a recording that is under way, and may have none yet."""
    return ptflow.events("perf.data", status=None)


@pytest.fixture
def tracee(user_ptflow):
    return install_tracee(user_ptflow)


@pytest.fixture
def start(user_ptflow):
    """Starts a command as the user, in a session that is killed after the test."""
    started = []

    def start(*command):
        started.append(subprocess.Popen(
            as_user(user_ptflow, *command), cwd=user_ptflow.folder, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, bufsize=0, start_new_session=True, preexec_fn=heed_signals))
        return started[-1]

    yield start
    for process in started:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


class Server:
    """The fixture's `server` case, which exits if it ever sees EINTR."""

    def __init__(self, process):
        self.process = process
        self.pid, self.tid = map(int, process.stdout.readline().split())
        self.settle()

    def settle(self):
        wait_until(lambda: status_field(self.tid, "State") == "S")

    def ask(self):
        self.process.stdin.write(b"?")
        assert self.process.stdout.readline() == b"served\n"

    def tracer(self):
        return int(status_field(self.tid, "TracerPid"))

    def attach(self, start, ptflow, *flags):
        if YAMA.exists() and int(YAMA.read_text()) > 1:
            pytest.skip("Yama forbids attaching")
        tracer = start(ptflow.path, *RECORD, *flags)
        wait_until(lambda: (ptflow.folder / "perf.data").exists() or tracer.poll() is not None)
        return tracer


def test_exit_statuses(user_ptflow):
    assert select(record(user_ptflow, "sh", "-c", "exit 42", status=42), "exit")[0]["status"] == 42
    events = record(user_ptflow, "sh", "-c", "kill -9 $$", status=-signal.SIGKILL)
    assert [e["signal"] for e in select(events, "exit")] == ["SIGKILL"]
    assert "command not found" in user_ptflow(*RECORD, "no-such-command", status=127,
                                              env={"PATH": os.defpath}).stderr


def test_descendants_are_followed_after_the_command_ends(user_ptflow, tracee):
    assert markers(record(user_ptflow, "sh", "-c", f"(sleep 0.1; {tracee} family) & exit 3",
                          status=3))


def test_stop_and_continue(user_ptflow, tracee, start):
    server = Server(start(user_ptflow.path, *RECORD, "sh", "-c",
                          "echo $$ $$; read word; echo $word"))
    os.kill(server.pid, signal.SIGSTOP)
    wait_until(lambda: select(so_far(user_ptflow), "signal", "SIGSTOP"))
    server.process.stdin.write(b"awake\n")
    assert not io.select([server.process.stdout], [], [], 0.2)[0]
    os.kill(server.pid, signal.SIGCONT)
    assert server.process.stdout.readline() == b"awake\n"
    assert server.process.wait(TIMEOUT_SECONDS) == 0
    reads = select(user_ptflow.events("perf.data"), "syscall", "read")
    assert [e.get("errno") for e in reads[-7:-5]] == ["ERESTARTSYS", None]


def test_an_ignored_signal_interrupts_no_wait(user_ptflow, tracee, start):
    server = Server(start(user_ptflow.path, *RECORD, tracee, "server-without-leader"))
    wait_until(lambda: status_field(server.pid, "State") == "Z")
    os.kill(server.pid, signal.SIGWINCH)
    wait_until(lambda: select(so_far(user_ptflow), "signal", "SIGWINCH"))
    server.ask()
    server.process.stdin.close()
    assert server.process.wait(TIMEOUT_SECONDS) == 0


def test_the_command_outlives_a_killed_ptflow(user_ptflow, tracee, start):
    server = Server(start(user_ptflow.path, *RECORD, tracee, "server"))
    assert server.tracer() == server.process.pid
    server.process.kill()
    server.process.wait()
    server.ask()
    assert server.tracer() == 0
    for field in ("Seccomp", "NoNewPrivs"):
        assert status_field(server.pid, field) == status_field(os.getpid(), field)


@pytest.mark.parametrize("case", ["server", "server-without-leader"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_attach_follows_later_threads_and_leaves_no_harm(user_ptflow, tracee, start, case, ending):
    server = Server(start(tracee, case))
    tracer = server.attach(start, user_ptflow, "-p", server.pid)
    server.ask()
    wait_until(lambda: markers(so_far(user_ptflow)))
    server.settle()
    tracer.send_signal(ending)
    tracer.wait(TIMEOUT_SECONDS)
    assert server.tracer() == 0
    server.ask()
    events = user_ptflow.events("perf.data")
    marker, = markers(events)
    assert marker["tid"] not in (server.pid, server.tid) and marker["comm"] == "tracee"
    assert select(events, "call", "serve") and select(events, "call", "mark")


def test_one_thread_until_the_process_ends(user_ptflow, tracee, start):
    server = Server(start(tracee, "server"))
    tracer = server.attach(start, user_ptflow, "-t", server.tid)
    assert (server.tracer(), status_field(server.pid, "TracerPid")) == (tracer.pid, "0")
    server.ask()
    server.process.stdin.close()
    assert (tracer.wait(TIMEOUT_SECONDS), server.process.wait(TIMEOUT_SECONDS)) == (0, 0)
    events = user_ptflow.events("perf.data")
    assert markers(events) and server.pid not in {e["tid"] for e in events}


@pytest.mark.parametrize("limit", [("--duration", "200ms"), ("sleep", "0.2")])
def test_attach_for_a_while(user_ptflow, tracee, start, limit):
    server = Server(start(tracee, "server"))
    assert server.attach(start, user_ptflow, "-p", server.pid, *limit).wait(TIMEOUT_SECONDS) == 0
    assert server.tracer() == 0
    server.ask()
    assert {e["pid"] for e in user_ptflow.events("perf.data")} == {server.pid}


def test_a_stopped_process_stays_stopped(user_ptflow, start):
    sleeper = start("sh", "-c", "echo; read word")
    sleeper.stdout.readline()
    sleeper.send_signal(signal.SIGSTOP)
    wait_until(lambda: status_field(sleeper.pid, "State") == "T")
    result = user_ptflow(*RECORD, "-p", sleeper.pid, "--duration", "100ms", status=None)
    if YAMA.exists() and int(YAMA.read_text()):
        pytest.skip("Yama forbids attaching")
    assert result.returncode == 0
    wait_until(lambda: status_field(sleeper.pid, "State") == "T")


@needs_root
def test_a_process_of_another_user_is_refused(user_ptflow):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        said = user_ptflow(*RECORD, "-p", process.pid, status=1).stderr
    assert "another user" in said and "as root" in said


@needs_program("bash")
@pytest.mark.parametrize("mode", [
    "record --engine=ptrace", "-o trace.txt --engine=ptrace", "record --engine=step --from=main",
    "record --engine=translate", "record --engine=ptrace -e read --seccomp-bpf",
    "record --engine=ptrace -e read --seccomp-bpf --trigger=syscall:write",
    "record --engine=ptrace --trigger=main --snapshots=2"])
def test_job_control_in_a_shell(user_ptflow, tracee, mode):
    command = f"./ptflow {mode} ./tracee editor\n"
    with contextlib.closing(Shell(user_ptflow)) as shell:
        shell.type("PS1=prom'pt>'\n", "prompt>")
        shell.type(command, "ready")
        shell.type("\x1a", "tidied", "Stopped", "editor")
        shell.type("fg; echo status=$?\n", "editor")
        shell.type("z\n", "Stopped", "status=147")
        shell.type("fg; echo status=$?\n", "editor")
        shell.type("q\n", "status=7")
        shell.type(command, "ready")
        shell.type("\x03", "^C", "prompt>")
        shell.type("echo status=$?\n", "status=130")


@needs_program("bash")
def test_ctrl_z_works_once_the_recording_has_ended(user_ptflow, tracee):
    with contextlib.closing(Shell(user_ptflow)) as shell:
        shell.type("./ptflow record --engine=ptrace --trigger=main ./tracee editor\n", "ready")
        shell.type("\x1a", "Stopped", "editor")
        shell.type("fg; echo status=$?\n", "editor")
        shell.type("q\n", "status=7")
