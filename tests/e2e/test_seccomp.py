"""The seccomp filter that applies -e under the ptrace engine, and what outlives the recording."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.needs import needs_root
from support.process import NOBODY, TIMEOUT_SECONDS, run
from support.tracee import (RECORD, as_user, install_tracee, record, select, status_field,
                            wait_until)

ALWAYS, NEVER = "--seccomp-bpf", "--seccomp-bpf=never"
MODE = ("grep", "^Seccomp_filters", "/proc/self/status")
is_confined = status_field(os.getpid(), "Seccomp") != "0"
unconfined = pytest.mark.skipif(is_confined, reason="runs under a seccomp filter")


@pytest.fixture
def sandboxed(user_ptflow):
    return user_ptflow.install(compile_fixture("sandboxed.c", "-pthread"))


@unconfined
@pytest.mark.parametrize("flags, stops", [([], False), ([ALWAYS], False), ([NEVER], True)])
def test_other_syscalls_make_no_stop(user_ptflow, sandboxed, flags, stops):
    switches = int(user_ptflow("-e", "chdir", *flags, sandboxed, "switches").stdout)
    assert switches > 1000 if stops else switches < 100


@pytest.mark.parametrize("bits", [(), ("-m32",)])
@pytest.mark.parametrize("selection", ["access,execve,%process", "!getppid,mmap,mmap2,futex"])
def test_the_recording_is_the_same(user_ptflow, bits, selection):
    tracee = install_tracee(user_ptflow, *bits)

    def calls(flag, case):
        events = record(user_ptflow, flag, "-e", selection, tracee, case)
        return sorted((e["event"], e.get("name", ""), e.get("abi", ""))
                      for e in events if e["event"] in ("syscall", "exit"))

    for case in ("buffers", "rename"):
        assert calls(ALWAYS, case) == calls(NEVER, case)


def test_libraries_that_are_loaded_later_have_names(user_ptflow):
    script = "import ctypes; ctypes.CDLL(None).chdir(b'/')"
    trace = user_ptflow(ALWAYS, "-e", "chdir", "--unfold", "/usr/bin/python3", "-c", script).stderr
    assert "ffi_call" in trace


def test_int_80(user_ptflow):
    tracee = install_tracee(user_ptflow)
    if run(tracee, "int80", status=None).returncode == -signal.SIGSEGV:
        pytest.skip("needs a kernel with i386 emulation")
    calls = select(record(user_ptflow, ALWAYS, "-e", "access", tracee, "int80"), "syscall")
    assert [(e["args"][0], e.get("abi")) for e in calls[-2:]] == [("/low", "i386"),
                                                                  ("/marker", None)]


@pytest.mark.parametrize("case, errors", [
    ("denial", ["EXDEV", "EXDEV"]), ("all-threads", ["EXDEV"]), ("own-tracer", ["ENOSYS"]),
    pytest.param("strict", [None], marks=unconfined), ("untraced-child", [None, None])])
def test_programs_with_sandboxes_of_their_own(user_ptflow, sandboxed, case, errors):
    run(*as_user(user_ptflow, sandboxed, case))
    events = record(user_ptflow, ALWAYS, "-e", "chdir", sandboxed, case)
    assert [e.get("errno") for e in select(events, "syscall")] == errors


@pytest.mark.parametrize("selection, errors", [("readv", ["ERESTARTSYS", None]), ("kill", [None])])
def test_a_restart(user_ptflow, sandboxed, selection, errors):
    events = record(user_ptflow, ALWAYS, "-e", selection, sandboxed, "restart")
    assert [e.get("errno") for e in select(events, "syscall")] == errors
    assert select(events, "signal", "SIGUSR1")


def test_unasked_it_is_not_added_to_an_inherited_filter(user_ptflow):
    confined = as_user(user_ptflow, install_tracee(user_ptflow), "deny-perf", user_ptflow.path)
    plain, selected, asked = (run(*confined, *flags, *MODE, cwd=user_ptflow.folder)
                              for flags in ([], ["-e", "chdir"], ["-e", "chdir", ALWAYS]))
    assert plain.stdout == selected.stdout != asked.stdout
    assert "hides the syscalls which that denies" in asked.stderr


@needs_root
def test_root_has_to_ask(ptflow):
    flags = ("--engine=ptrace", "-e", "chdir", "-u", NOBODY)
    assert run(*MODE).stdout == ptflow(*flags, *MODE).stdout != ptflow(*flags, ALWAYS, *MODE).stdout


@pytest.mark.parametrize("flags, cause", [([], "without -e"),
                                          (["-e", "chdir", "--trigger=exit"], "with a trigger")])
def test_a_request_that_cannot_be_met_is_answered(user_ptflow, flags, cause):
    result = user_ptflow(*RECORD, ALWAYS, *flags, *MODE)
    assert f"--seccomp-bpf has no effect {cause}" in result.stderr
    assert result.stdout == run(*MODE).stdout


@needs_root
def test_lost_privileges_are_still_reported(user_ptflow):
    tracee = install_tracee(user_ptflow)
    os.chown(tracee, NOBODY - 1, NOBODY)
    tracee.chmod(0o4755)
    if run(*as_user(user_ptflow, tracee, "identity")).stdout != f"{NOBODY - 1}\n":
        pytest.skip("set-user-ID has no effect here")
    assert "set-user-ID" in user_ptflow(*RECORD, ALWAYS, "-e", "chdir", tracee, "identity").stderr


def has_ended(pid):
    try:
        return status_field(pid, "State") == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class Scene:
    """A shell that ignores requests to end, and runs each line that it is sent."""

    def __init__(self, ptflow, *flags):
        self.ptflow = subprocess.Popen(
            [*ptflow.command, *RECORD, ALWAYS, "-e", "read,write,%file", *flags,
             "env", "--ignore-signal=INT,TERM", "sh", "-c", "echo $$; exec sh 2>&-"],
            cwd=ptflow.folder, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, start_new_session=True)
        self.pid = int(self.ptflow.stdout.readline())
        self.tracer = int(status_field(self.pid, "TracerPid"))
        self.ask()

    def ask(self, line="true"):
        self.ptflow.stdin.write(f"{line}; echo well | cat\n".encode())
        assert self.ptflow.stdout.readline() == b"well\n"

    def assert_kept(self):
        self.ptflow.wait(TIMEOUT_SECONDS)
        # The keeper has let go of this pipe, though it lives on.
        assert f"flow-tracer (pid {self.tracer}) stays" in self.ptflow.stderr.read().decode()
        os.kill(self.tracer, signal.SIGTERM)
        self.ask()
        assert Path(f"/proc/{self.tracer}/comm").read_text() == "flow-tracer\n"
        self.ptflow.stdin.close()
        wait_until(lambda: has_ended(self.tracer))

    def close(self):
        with self.ptflow:
            self.ptflow.kill()


@pytest.fixture
def scene(user_ptflow):
    with contextlib.ExitStack() as stack:
        yield lambda *flags: stack.enter_context(contextlib.closing(Scene(user_ptflow, *flags)))


def test_the_program_outlives_a_killed_ptflow(scene, user_ptflow):
    scene = scene()
    scene.ptflow.kill()
    scene.assert_kept()
    assert select(user_ptflow.events("perf.data"), "syscall", "write")


def test_the_program_outlives_a_second_interrupt(scene):
    scene = scene()
    wait_until(lambda: scene.ptflow.terminate() or scene.ptflow.poll() is not None)
    scene.assert_kept()


def test_the_program_outlives_the_duration(user_ptflow):
    with subprocess.Popen(["env", "--ignore-signal=TERM", *user_ptflow.command, *RECORD, ALWAYS,
                           "-e", "read,write", "--duration=10ms", "sh", "-c", "cat | cat"],
                          cwd=user_ptflow.folder, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        assert process.wait(TIMEOUT_SECONDS) == 0
        assert process.communicate(b"well\n", TIMEOUT_SECONDS)[0] == b"well\n"


@pytest.mark.parametrize("flag", ["--max-size=64K", "--trigger=syscall:write"])
def test_the_program_is_served_once_the_recording_is_complete(user_ptflow, flag):
    script = "head -c 3000 /dev/zero | dd bs=1 status=none | wc -c; sleep 0.1; echo well; exit 7"
    result = user_ptflow(*RECORD, ALWAYS, "-e", "read,write", flag, "sh", "-c", script, status=7)
    assert result.stdout == "3000\nwell\n" and "stays" not in result.stderr


def test_the_program_outlives_a_crash_of_the_tracing_process(scene):
    scene = scene()
    os.kill(scene.tracer, signal.SIGABRT)
    wait_until(lambda: len(os.listdir(f"/proc/{scene.tracer}/fd")) == 3)
    scene.ask()
    scene.ptflow.stdin.close()
    assert scene.ptflow.wait(TIMEOUT_SECONDS) == 1


def test_the_program_does_not_limp_on_without_its_tracer(scene):
    scene = scene()
    os.kill(scene.tracer, signal.SIGKILL)
    wait_until(lambda: has_ended(scene.pid))
    assert scene.ptflow.wait(TIMEOUT_SECONDS) == 1
