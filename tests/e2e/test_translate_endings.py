"""However a translated recording ends, the program runs on and the file can be read."""

import contextlib
import os
import signal
import subprocess
import time

import pytest

from support.process import TIMEOUT_SECONDS
from support.tracee import select, status_field, wait_until
from support.translated import BARE, RECORD, install_scenes

every_scene = pytest.mark.parametrize("scene", ["computing", "multiplying", "ticking"])


@contextlib.contextmanager
def recording(ptflow, scene, *options):
    """Yields the recorder and the program's pid, and then checks that the program is unharmed."""
    command = [*ptflow.command, *RECORD, *options, install_scenes(ptflow, "endings"), scene]
    with subprocess.Popen(command, cwd=ptflow.folder, env=BARE, stdin=subprocess.PIPE, bufsize=0,
                          stdout=subprocess.PIPE, start_new_session=True) as recorder:
        pid = int(recorder.stdout.readline())
        try:
            yield recorder, pid
            wait_until(lambda: status_field(pid, "TracerPid") == "0")
            assert recorder.communicate(timeout=TIMEOUT_SECONDS)[0] == b"ok\n"
        finally:
            for group in (pid, recorder.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)


def assert_whole(ptflow):
    report = ptflow("report", "--format=jsonl", "--table=functions")
    assert "gap" not in report.stderr
    assert "main" in [row["name"] for row in report.events]


@every_scene
@pytest.mark.parametrize("limit", ["--duration=0.2", "--max-size=2M"])
def test_a_limit_ends_only_the_recording(user_ptflow, scene, limit):
    with recording(user_ptflow, scene, limit) as (recorder, _):
        pass
    assert recorder.returncode == 0
    assert_whole(user_ptflow)


@every_scene
def test_the_program_outlives_a_killed_ptflow(user_ptflow, scene):
    with recording(user_ptflow, scene) as (recorder, _):
        time.sleep(0.1)
        recorder.kill()
    assert_whole(user_ptflow)


@every_scene
def test_the_program_outlives_a_killed_tracing_process(user_ptflow, scene):
    with recording(user_ptflow, scene) as (recorder, pid):
        time.sleep(0.1)
        os.kill(int(status_field(pid, "TracerPid")), signal.SIGKILL)
    assert recorder.returncode == 1


@every_scene
def test_a_stopped_program_is_let_go_stopped(user_ptflow, scene):
    with recording(user_ptflow, scene) as (recorder, pid):
        for number in [signal.SIGSTOP, signal.SIGCONT] * 3 + [signal.SIGSTOP]:
            os.kill(pid, number)
            time.sleep(0.02)
        recorder.kill()
        wait_until(lambda: status_field(pid, "TracerPid") == "0")
        wait_until(lambda: status_field(pid, "State") == "T")
        os.kill(pid, signal.SIGCONT)
    assert_whole(user_ptflow)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PTFLOW_RANDOM_SEEDS", 5))))
@pytest.mark.parametrize("scene", ["scribbles_on_ring", "scribbles_on_state"])
def test_noise_in_the_shared_memory_does_ptflow_no_harm(user_ptflow, scene, seed):
    result = user_ptflow(*RECORD, install_scenes(user_ptflow, "endings"), scene, status=None,
                         env={**BARE, "SEED": str(seed)}, timeout=30)
    assert "wrote perf.data" in result.stderr
    assert scene != "scribbles_on_ring" or result.stdout == "ok\n"
    assert select(user_ptflow.events("perf.data", status=None), "call", "main")


def test_a_ring_that_makes_no_sense_is_a_gap(user_ptflow):
    assert user_ptflow(*RECORD, install_scenes(user_ptflow, "endings"), "wipes_ring"
                       ).stdout == "ok\n"
    events = user_ptflow.events("perf.data")
    assert any("written over" in gap["text"] for gap in select(events, "gap"))
    assert select(events, "syscall", "exit_group")
