"""What the recorded command sees of ptflow, and how a recording ends."""

import contextlib
import fcntl
import os
import resource
import signal
import struct
import subprocess
import termios
import time

import pytest

from support.perf import needs_perf_tracepoints, perf
from support.process import TIMEOUT_SECONDS, run

pytestmark = needs_perf_tracepoints

RECORD = ("record", "--engine=syscalls")
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def is_complete(recording):
    data_size, = struct.unpack_from("<Q", recording.read_bytes(), 48)
    return data_size > 0 and "sys_enter" in perf("script", "-i", recording).stdout


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def recording(ptflow, script, terminal=None):
    """Records a shell script, and yields ptflow once the script has printed a line."""
    def prepare():
        for number in ENDING_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        if terminal is not None:
            fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)

    with subprocess.Popen([*ptflow.command, *RECORD, "sh", "-c", script], cwd=ptflow.folder,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True, start_new_session=True, preexec_fn=prepare) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def shell_status(process):
    status = process.wait(TIMEOUT_SECONDS)
    return 128 - status if status < 0 else status


def unusual_state():
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGTERM})
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for limit, soft in ((resource.RLIMIT_NOFILE, 1000), (resource.RLIMIT_MEMLOCK, 0)):
        resource.setrlimit(limit, (soft, resource.getrlimit(limit)[1]))
    os.close(0)


@pytest.mark.parametrize("prepare", [None, unusual_state], ids=["usual", "unusual"])
@pytest.mark.parametrize("command", [
    ("ls", "/proc/self/fd"),
    ("grep", "-E", "^(Sig[BIC]|SigPnd|ShdPnd|Umask|Cpus_allowed:)", "/proc/self/status"),
    ("cat", "/proc/self/limits", "/proc/self/cmdline", "/proc/self/environ"),
    ("readlink", "/proc/self/ns/mnt"),
    ("nice",),
], ids=lambda command: command[0])
def test_the_command_sees_nothing_of_ours(ptflow, command, prepare):
    traced = ptflow(*RECORD, *command, preexec_fn=prepare)
    assert traced.stdout == run(*command, preexec_fn=prepare).stdout != ""


def test_messages_never_land_in_the_file(ptflow):
    ptflow("record", "true", preexec_fn=lambda: os.closerange(0, 3))
    assert is_complete(ptflow.folder / "perf.data")


@pytest.mark.parametrize("script, statuses", [("exit 42", {42}), ("kill -KILL $$", {137, -9})])
def test_the_exit_status_is_the_command_s(ptflow, script, statuses):
    assert ptflow(*RECORD, "sh", "-c", script, status=None).returncode in statuses


@pytest.mark.parametrize("number", ENDING_SIGNALS, ids=lambda number: number.name)
def test_a_signal_is_passed_on_and_leaves_a_complete_file(ptflow, number):
    with recording(ptflow, "echo; read line") as process:
        process.send_signal(number)
        assert shell_status(process) == 128 + number
    assert is_complete(ptflow.folder / "perf.data")


def test_ctrl_c_reaches_the_command_once_and_its_cleanup_is_recorded(ptflow):
    keyboard, terminal = os.openpty()
    script = "trap 'echo caught' INT; echo; while :; do read line && break; done; sync .; exit 3"
    with recording(ptflow, script, terminal) as process:
        os.write(keyboard, b"\x03")
        assert "is still running" in process.stderr.readline()
        process.stdin.write("\n")
        process.stdin.flush()
        assert shell_status(process) == 3
        assert process.stdout.read() == "caught\n"
    os.close(keyboard)
    os.close(terminal)
    assert "sync" in perf("script", "-i", ptflow.folder / "perf.data", "-F", "comm").stdout


def test_a_second_signal_ends_the_recording_of_a_deaf_command(ptflow):
    with recording(ptflow, "trap '' TERM; echo; read line; echo alive") as process:
        process.terminate()
        assert "is still running" in process.stderr.readline()
        process.terminate()
        assert shell_status(process) == 128 + signal.SIGTERM
        process.stdin.close()
        assert process.stdout.read() == "alive\n"
    assert is_complete(ptflow.folder / "perf.data")


def test_descendants_are_recorded_after_the_command_ends(ptflow):
    with recording(ptflow, "exec 3<&0; { read line <&3; sync .; } & echo; exit 5") as process:
        assert "recording its descendants" in process.stderr.readline()
        process.stdin.close()
        assert shell_status(process) == 5
    assert "sync" in perf("script", "-i", ptflow.folder / "perf.data", "-F", "comm").stdout


def test_a_signal_ends_the_wait_for_descendants_and_spares_them(ptflow):
    with recording(ptflow, "exec 3<&0; { read line <&3; echo alive; } & echo") as process:
        assert "recording its descendants" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        process.wait(TIMEOUT_SECONDS)
        process.stdin.close()
        assert process.stdout.read() == "alive\n"
        assert "descendants of sh still ran" in process.stderr.read()
    assert is_complete(ptflow.folder / "perf.data")


def test_killing_ptflow_leaves_what_was_drained_and_the_command(ptflow):
    path = ptflow.folder / "perf.data"
    with recording(ptflow, "sync .; echo; read line; echo alive") as process:
        wait_until(lambda: path.exists() and b"bin/sync\0" in path.read_bytes())
        process.kill()
        process.wait()
        process.stdin.close()
        assert process.stdout.read() == "alive\n"
    assert any(event.get("name") == "execve" for event in ptflow.events(path))
