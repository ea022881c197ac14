"""However ptflow ends, what it traced runs on, and nothing of ptflow's is left."""

import contextlib
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.device import Device
from support.perf import needs_perf_tracepoints
from support.process import SANITIZER_REPORTS, TIMEOUT_SECONDS
from support.targets import wait_until
from support.tracee import install_tracee, select, status_field

STEP = ("--engine=step",)
TRIGGER = ("--trigger=stage_3", "--snapshots=1000000")
# Without perf events, ptrace sets the debug registers.
MODES = {
    "syscalls": ("--engine=syscalls",),
    "ptrace": ("--engine=ptrace",),
    "pt": ("--engine=pt",),
    "step": STEP,
    "from": (*STEP, "--from=stage_3"),
    "from-no-perf": (*STEP, "--from=stage_3"),
    "from-int3": (*STEP, "--from=stage_*"),
    "trigger-syscalls": ("--engine=syscalls", *TRIGGER),
    "trigger-ptrace": ("--engine=ptrace", *TRIGGER),
    "trigger-ptrace-no-perf": ("--engine=ptrace", *TRIGGER),
    "trigger-pt": ("--engine=pt", *TRIGGER),
    "trigger-step": (*STEP, *TRIGGER),
}
WITH_TRACING_PROCESS = [mode for mode in MODES if mode not in ("syscalls", "ptrace", "pt")]


def modes(names):
    return pytest.mark.parametrize("mode", [
        pytest.param(name, marks=needs_perf_tracepoints if "syscalls" in name else ())
        for name in names])


def prepare():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class Scene:
    """fixtures/survivor.c, with a recorder at work on it."""

    def __init__(self, request, mode, stack, as_command=False):
        self.ptflow = request.getfixturevalue("user_ptflow" if "no-perf" in mode else "ptflow")
        self.stack = stack
        folder = self.ptflow.folder
        program = self.ptflow.install(compile_fixture("survivor.c", "-pthread", "-static"))
        environment, arguments = dict(os.environ), []
        if mode.endswith("pt"):
            # The device takes a process with one thread, and a trigger is watched from a child.
            environment = Device(folder, linger=1, children=1 if "trigger" in mode else None
                                 ).environment
            arguments = ["late"]
        environment["TMPDIR"] = str(folder)
        record = [*self.ptflow.command, "record", *MODES[mode]]
        if "no-perf" in mode:
            at = len(self.ptflow.command) - 1
            record[at:at] = [install_tracee(self.ptflow), "deny-perf"]
        self.files = {*os.listdir(folder), "perf.data"}
        if as_command:
            self.target = self.recorder = self._start([*record, program], environment)
            self.pid = int(self.target.stdout.readline())
        else:
            self.target = self._start([*self.ptflow.command[:-1], program, *arguments])
            self.pid = int(self.target.stdout.readline())
            self.recorder = self._start([*record, "-p", str(self.pid)], environment)
            said = []
            while not (said and said[-1].startswith(b"ptflow: recording")):
                said.append(self.recorder.stderr.readline())
                assert said[-1], said
        self.ask()
        self.tracer = int(status_field(self.pid, "TracerPid"))

    def _start(self, command, environment=None):
        process = self.stack.enter_context(subprocess.Popen(
            command, cwd=self.ptflow.folder, env=environment, bufsize=0, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True,
            preexec_fn=prepare))
        self.stack.callback(process.kill)
        return process

    def ask(self):
        self.target.stdin.write(b"?")
        assert self.target.stdout.readline() == b"ok\n"

    def assert_unharmed(self):
        """Returns what else ptflow said."""
        self.recorder.wait(TIMEOUT_SECONDS)
        threads = os.listdir(f"/proc/{self.pid}/task")
        wait_until(lambda: all(status_field(tid, "TracerPid") == "0" for tid in threads))
        assert "T" not in {status_field(tid, "State") for tid in threads}
        self.ask()
        self.target.stdin.close()
        # This ends only when no process of ptflow's is left, with its events and BPF programs.
        said = self.recorder.stderr.read().decode()
        if self.target is not self.recorder:
            assert self.target.wait(TIMEOUT_SECONDS) == 0
        assert set(os.listdir(self.ptflow.folder)) == self.files
        return said


@pytest.fixture
def scene(request):
    with contextlib.ExitStack() as stack:
        yield lambda mode, **options: Scene(request, mode, stack, **options)


@modes(MODES)
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda n: n.name)
def test_a_process_outlives_the_recorder_s_group(scene, mode, number):
    scene = scene(mode)
    os.killpg(scene.recorder.pid, number)
    said = scene.assert_unharmed()
    assert ("ptrace sets them" in said) == ("no-perf" in mode)
    assert ("int3 is planted" in said) == ("int3" in mode)
    assert not any(report in said for report in SANITIZER_REPORTS)
    warning = scene.ptflow("info", "perf.data")
    is_killed = number == signal.SIGKILL
    assert scene.recorder.returncode == (-number if is_killed else 0)
    word = "ptflow was killed" if mode in WITH_TRACING_PROCESS else "cut short"
    assert (word in warning.stdout + warning.stderr) == is_killed


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGSEGV],
                         ids=lambda n: n.name)
def test_any_other_signal_spares_it_too(scene, number):
    scene = scene("from-int3")
    scene.recorder.send_signal(number)
    scene.assert_unharmed()
    assert select(scene.ptflow.events("perf.data"), "call", "stage_3")


@modes(["from", "from-int3", "trigger-ptrace"])
def test_a_command_outlives_a_killed_ptflow(scene, mode):
    scene = scene(mode, as_command=True)
    assert os.getpgid(scene.pid) == scene.recorder.pid
    scene.recorder.kill()
    assert "ptflow was killed" in scene.assert_unharmed()


@modes(["step", "from", "from-no-perf", "from-int3", "trigger-syscalls", "trigger-ptrace"])
def test_a_crash_of_the_tracing_process_frees_the_threads(scene, mode):
    scene = scene(mode)
    os.kill(scene.tracer, signal.SIGABRT)
    assert "the tracing process ended early" in scene.assert_unharmed()
    assert scene.recorder.returncode == 1


def test_a_stopped_tracing_process_notices_the_kill(scene):
    scene = scene("step")
    os.kill(scene.tracer, signal.SIGSTOP)
    wait_until(lambda: status_field(scene.recorder.pid, "State") == "T")
    assert "ptflow" not in Path(f"/proc/{scene.tracer}/comm").read_text()
    scene.recorder.kill()
    scene.assert_unharmed()
