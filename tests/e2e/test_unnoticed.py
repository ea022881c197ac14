"""A program and its surroundings behave under ptflow as they do without it."""

import contextlib
import os
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.device import Device
from support.needs import needs_program, succeeds
from support.perf import needs_perf_tracepoints
from support.process import TIMEOUT_SECONDS, run
from support.shell import Shell, heed_signals
from support.targets import Attachee, wait_until
from support.tracee import status_field

FLAGS = {
    "pt": ["--engine=pt"],
    "syscalls": ["--engine=syscalls"],
    "ptrace": ["--engine=ptrace"],
    "seccomp": ["--engine=ptrace", "--seccomp-bpf", "-e", "write"],
    "translate": ["--engine=translate"],
    "step": ["--engine=step", "--from=take_signal"],
}
ENGINES = [pytest.param(name, marks=needs_perf_tracepoints if name == "syscalls" else ())
           for name in FLAGS]
on_every_engine = pytest.mark.parametrize("engine", ENGINES)
live_and_recorded = pytest.mark.parametrize("how", ["record", "-otrace.txt"])

OWN_PIDS = ["unshare", *(["--map-root-user"] if os.geteuid() else []),
            "--pid", "--fork", "--kill-child", "--mount-proc"]
needs_namespaces = pytest.mark.skipif(not succeeds(*OWN_PIDS, "true"),
                                      reason="needs pid namespaces")


@pytest.fixture(autouse=True)
def without_leak_check(monkeypatch):
    """LeakSanitizer's helper process hangs in a new pid namespace, or if its job is signalled."""
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")


def job_command(ptflow, how, engine):
    device = Device(ptflow.folder, linger=1).environment if engine == "pt" else os.environ
    settings = [f"{name}={value}" for name, value in device.items()
                if os.environ.get(name) != value]
    return ["env", *settings, *ptflow.command, how, *FLAGS[engine],
            str(compile_fixture("job.c", "-static"))]


class Job(subprocess.Popen):
    """fixtures/job.c under ptflow, in a process group that is killed at the end."""

    def __init__(self, ptflow, how, engine, **options):
        super().__init__(job_command(ptflow, how, engine), cwd=ptflow.folder, bufsize=0,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                         start_new_session=True, preexec_fn=self.prepare, **options)
        self.program = int(self.line().split()[1].rstrip(b"."))

    @staticmethod
    def prepare():
        heed_signals()
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    def __exit__(self, *details):
        if self.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        super().__exit__(*details)

    def line(self):
        assert select.select([self.stdout], [], [], TIMEOUT_SECONDS)[0]
        return self.stdout.readline()

    def tell(self, letters):
        self.stdin.write(f"{letters}\n".encode())
        assert self.line() == b"obeyed\n"

    def await_hint(self):
        """ptflow gives it after it has dealt with a signal."""
        assert any(b"is still running" in line for line in self.stderr)


@on_every_engine
@live_and_recorded
def test_a_signal_to_the_group_arrives_once(ptflow, how, engine):
    with Job(ptflow, how, engine) as job:
        # A late ptflow is the worst case: two signals that are pending together would merge.
        is_own_tracer = int(status_field(job.program, "TracerPid")) == job.pid
        if not is_own_tracer:
            job.send_signal(signal.SIGSTOP)
        os.killpg(job.pid, signal.SIGTERM)
        assert job.line() == b"caught\n"
        job.send_signal(signal.SIGCONT)
        job.await_hint()
        job.tell("")


def test_a_signal_to_ptflow_alone_is_still_passed_on(ptflow):
    with Job(ptflow, "record", "ptrace") as job:
        os.killpg(job.pid, signal.SIGHUP)
        assert job.line() == b"caught\n"
        job.await_hint()
        job.send_signal(signal.SIGHUP)
        assert job.line() == b"caught\n"


def test_so_is_one_to_a_group_that_the_command_has_left(ptflow):
    with Job(ptflow, "record", "ptrace") as job:
        job.tell("gl")
        os.killpg(job.pid, signal.SIGTERM)
        assert job.line() == b"caught\n"
        assert job.wait(TIMEOUT_SECONDS) == 5


def test_nothing_else_in_the_group_passes_for_ptflow(ptflow):
    with Job(ptflow, "record", "ptrace") as job:
        def looks_like_ptflow(entry):
            with contextlib.suppress(OSError):
                return os.getpgid(int(entry.name)) == job.pid and (
                    "ptflow" in (entry / "comm").read_text()
                    or (entry / "exe").samefile(ptflow.path))

        wait_until(lambda: [int(entry.name) for entry in Path("/proc").glob("[0-9]*")
                            if looks_like_ptflow(entry)] == [job.pid])


@on_every_engine
@live_and_recorded
def test_what_the_command_closes_is_closed(ptflow, how, engine):
    reader, writer = os.pipe()
    with open(reader, "rb") as extra, Job(ptflow, how, engine, pass_fds=[writer]) as job:
        os.close(writer)
        job.stdin.write(b"ci")
        assert job.line() == b""
        assert select.select([extra], [], [], TIMEOUT_SECONDS)[0] and not extra.read()
        watch = select.poll()
        watch.register(job.stdin, select.POLLERR)
        assert watch.poll(TIMEOUT_SECONDS * 1000)
        assert job.poll() is None


@pytest.mark.parametrize("engine", ["ptrace", "translate"])
def test_ptflow_keeps_the_descriptors_that_it_writes_to(ptflow, engine):
    for name in ("-", "/dev/stdout"):
        assert "exit_group" in ptflow("-o", name, *FLAGS[engine], "true").stdout
    with open(ptflow.folder / "named.data", "wb") as file:
        ptflow("record", "-o", f"/dev/fd/{file.fileno()}", *FLAGS[engine], "true",
               pass_fds=[file.fileno()])
    assert ptflow.events("named.data")


def test_a_lock_that_was_taken_before_the_exec_is_kept(ptflow):
    take = "import fcntl, os, sys; fd = os.open('lock', os.O_RDWR | os.O_CREAT); " \
           "fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB); "
    then_exec = "os.set_inheritable(fd, True); os.execv(sys.argv[1], sys.argv[1:])"
    result = run(sys.executable, "-Sc", take + then_exec, ptflow.path, "record", "--engine=ptrace",
                 sys.executable, "-Sc", take, cwd=ptflow.folder, status=1)
    assert "BlockingIOError" in result.stderr


@needs_program("bash")
@on_every_engine
@live_and_recorded
def test_job_control(ptflow, how, engine):
    script = ptflow.folder / "job.sh"
    script.write_text("exec " + shlex.join(job_command(ptflow, how, engine)))
    with contextlib.closing(Shell(ptflow)) as shell:
        shell.type("PS1=prom'pt>'; set -b\n", "prompt>")
        shell.type("sh job.sh\n", "ready ")
        shell.type("\n", "obeyed")
        resume = "fg; echo status=$?\n"
        shell.type("\x1a", "Stopped", "prompt>")
        for letter, number in (("s", signal.SIGSTOP), ("t", signal.SIGTSTP)):
            shell.type(resume, "job.sh")
            shell.type(f"{letter}\n", "Stopped", f"status={128 + number}")
        shell.type(resume, "job.sh")
        shell.type("h\n", "obeyed")
        # Until ptflow has run again after `fg`, Ctrl-Z would stop it whatever the command does.
        front = os.tcgetpgrp(shell.terminal)
        wait_until(lambda: status_field(front, "State") == "S")
        shell.type("\x1a", "caught")
        shell.type("l\n", "obeyed")
        # The simulated device never reports that the last task has gone.
        shell.type("\x1a", "caught", "has ended" if engine == "pt" else "status=5")
        if engine == "pt":
            os.kill(front, signal.SIGKILL)


@needs_program("bash")
@pytest.mark.parametrize("engine", ENGINES[1:])
def test_ptflow_goes_on_when_the_command_alone_is_continued(ptflow, engine):
    command = job_command(ptflow, "record", engine)
    with contextlib.closing(Shell(ptflow)) as shell:
        shell.type("PS1=prom'pt>'; set -b; mkfifo in out\n", "prompt>")
        shell.type(shlex.join(command) + " <in >out &\n", "prompt>")
        with open(ptflow.folder / "in", "wb", 0) as to, open(ptflow.folder / "out", "rb") as back:
            pid = int(back.readline().split()[1].rstrip(b"."))
            front = os.getpgid(pid)
            os.kill(pid, signal.SIGSTOP)
            shell.type("", "Stopped")
            os.kill(pid, signal.SIGCONT)
            wait_until(lambda: status_field(front, "State") != "T")
            to.write(b"\n")
            assert back.readline() == b"obeyed\n"


@needs_namespaces
@pytest.mark.parametrize("engine", ENGINES[1:])
@live_and_recorded
@pytest.mark.parametrize("inner", ["--pid --fork", "--pid"])
def test_a_proc_of_another_pid_namespace_is_refused(ptflow, how, engine, inner):
    # In two namespaces, so that whatever a wrong id could hit is the test's own.
    result = run(*OWN_PIDS, "unshare", *inner.split(), ptflow.path, how, *FLAGS[engine],
                 "touch", "ran", cwd=ptflow.folder, status=1)
    assert "another pid namespace" in result.stderr and "--mount-proc" in result.stderr
    assert not {"ran", "perf.data"} & set(os.listdir(ptflow.folder))


@needs_namespaces
def test_the_remedy_for_it_works(ptflow):
    run(*OWN_PIDS, "unshare", "--pid", "--fork", "unshare", "--mount-proc", ptflow.path, "record",
        "--engine=ptrace", "true", cwd=ptflow.folder)
    assert ptflow.events("perf.data")


@pytest.mark.parametrize("flags", [
    pytest.param("--engine=syscalls --trigger=main", marks=needs_perf_tracepoints),
    "--engine=ptrace --trigger=main", "--engine=step --from=main"])
def test_an_early_interrupt_denies_no_function(ptflow, flags):
    def interrupt():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        os.kill(os.getpid(), signal.SIGINT)

    # The signal is passed on to the tracing process while that attaches.
    with Attachee(ptflow, 100) as target:
        result = ptflow("record", *flags.split(), "-p", target.pid, preexec_fn=interrupt,
                        status=None)
    assert "ptflow: recording" in result.stderr and "no function matches" not in result.stderr


@pytest.mark.parametrize("engine", ["ptrace", "step"])
def test_the_duration_begins_once_all_threads_are_attached(ptflow, engine):
    with Attachee(ptflow, 300) as target:
        ptflow("record", f"--engine={engine}", "-p", target.pid, "--duration=0.000001")
        threads = set(target.threads())
    events = ptflow.events("perf.data")
    assert {event["tid"] for event in events if event["event"] == "call"} == threads
