"""Snapshots of Intel PT: ours on the simulated device, and files shaped like perf's."""

import functools
import subprocess

import pytest

from support.build import compile_fixture
from support.device import Device
from support.needs import needs_perf
from support.perf import needs_perf_tracepoints as needs_tracepoints, perf_branches
from support.replay import (FIRST_PID, branches, is_subsequence, long_run, replay, steps_shown,
                            steps_true)
from support.scenes import needs_bpf
from support.synthetic import Settings, Thread, simulate
from support.synthetic.container import write_snapshots
from support.targets import wait_until

SNAPSHOT = ["--engine=pt", "--snapshot"]
RING = 8192
SMALL_RING = ["-m", ",8K"]


@functools.lru_cache(maxsize=None)
def one_thread():
    return simulate([Thread(FIRST_PID, FIRST_PID, rounds=900)], Settings(cpus=1, user_ip=True))


def gap_reasons(events):
    return [event["reason"] for event in events if event["event"] == "gap"]


def written(done):
    """How much trace the ring had carried at each snapshot."""
    return [int(stop["written"]) for stop in done.device.logged("stopped")]


def assert_true_and_once(events, run, tid=lambda tid: tid):
    """Each step ran, in this order and no more often; between gaps none is left out."""
    for original, truth in run.truth.items():
        own = [event for event in events if event["tid"] == tid(original)]
        true = branches(steps_true(truth))
        assert is_subsequence(branches(steps_shown(own, tid(original))), true)
        true_text = str(true)
        gaps = [i for i, event in enumerate(own) if event["event"] == "gap"]
        for start, end in zip([0, *gaps], [*gaps, len(own)]):
            stretch = branches(steps_shown(own[start:end], tid(original)))
            assert str(stretch)[1:-1] in true_text


def test_a_ring_that_has_not_wrapped_holds_everything(ptflow):
    done = replay(ptflow, long_run(), *SNAPSHOT)
    assert {int(ring["aux"]) for ring in done.device.logged("mapped")} == {16 << 20}
    done.assert_nothing_is_missing()
    assert "snapshots" in ptflow("info", done.output).stdout


@pytest.mark.parametrize("decoder", ["fast", "libipt"])
def test_a_wrapped_ring_holds_the_end(ptflow, decoder):
    done = replay(ptflow, one_thread(), *SNAPSHOT, *SMALL_RING)
    [total] = written(done)
    assert total > 3 * RING
    [(shown, true)] = [map(branches, pair) for pair in done.threads(f"--decoder={decoder}")]
    assert shown == true[-len(shown):]
    assert len(shown) / len(true) == pytest.approx(RING / total, rel=0.15)
    assert gap_reasons(done.events()) == ["snapshot"]
    assert "snapshot" in ptflow("show", done.output).stdout


@pytest.mark.parametrize("run", [one_thread, long_run])
@pytest.mark.parametrize("ring", [SMALL_RING, []], ids=["wrapped", "not-wrapped"])
def test_overlapping_snapshots_are_one_trace(ptflow, run, ring):
    done = replay(ptflow, run(), *SNAPSHOT, *ring, snapshot_step=7)
    assert len(written(done)) == 15 * run().settings.cpus
    events = done.events()
    assert set(gap_reasons(events)) == {"snapshot"}
    assert_true_and_once(events, run(), done.tid)
    for tid, truth in run().truth.items():
        assert len(steps_shown(events, done.tid(tid))) > 0.9 * len(steps_true(truth))


def test_snapshots_far_apart_have_gaps_between_them(ptflow):
    done = replay(ptflow, one_thread(), *SNAPSHOT, *SMALL_RING, snapshot_step=50)
    first, second = written(done)
    assert first > RING and second - first > RING
    assert gap_reasons(done.events()) == ["snapshot"] * 2
    assert_true_and_once(done.events(), done.run, done.tid)


@pytest.mark.parametrize("decoder", ["fast", "libipt"])
def test_a_restart_under_a_running_thread_is_a_gap(ptflow, decoder):
    """No PSB follows the pause."""
    done = replay(ptflow, one_thread(), *SNAPSHOT, snapshot_step=30)
    events = done.events(f"--decoder={decoder}")
    assert gap_reasons(events) == ["snapshot"] * len(done.device.logged("resumed")) != []
    assert_true_and_once(events, done.run, done.tid)


def test_sigusr2_stops_the_trace_at_once(ptflow):
    done = replay(ptflow, one_thread(), *SNAPSHOT, *SMALL_RING, snapshot_step=50)
    assert written(done)[0] == pytest.approx(len(one_thread().rings[0].encoder.data) / 2, rel=0.02)


def test_a_function_trigger_stops_every_ring_while_its_thread_is_held(ptflow):
    device = Device(ptflow.folder, cpus=4)
    ptflow("record", *SNAPSHOT, "--trigger=slow_request",
           compile_fixture("triggered.c", "-pthread"), env={**device.environment,
                                                            "PT_DEVICE_CHILDREN": "1"}, status=None)
    assert [stop["command"] for stop in device.logged("stopped")[:4]] == ["t"] * 4


@needs_bpf
@pytest.mark.parametrize("trigger", ["syscall:chdir", "syscall:chdir=ENOENT"])
def test_a_syscall_trigger_wakes_the_recorder(ptflow, trigger):
    device = Device(ptflow.folder, bpf=1, no_timeouts=1)
    command = [*ptflow.command, "record", *SNAPSHOT, "--trigger", trigger, "sh", "-c",
               "read line; cd /no/such/folder; read line"]
    with subprocess.Popen(command, cwd=ptflow.folder, env=device.environment, bufsize=0,
                          stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as recorder:
        wait_until(lambda: device.logged("played"))
        assert not device.logged("stopped")
        recorder.stdin.write(b"\n")
        wait_until(lambda: device.logged("stopped"))
    assert trigger in [event.get("cause") for event in ptflow.events("perf.data")]


def test_trace_after_a_trigger_keeps_its_threads(ptflow):
    """The delay puts all of the trace after the real command's trigger."""
    done = replay(ptflow, long_run(), *SNAPSHOT, "--trigger=slow_request", children=1,
                  command=[compile_fixture("triggered.c", "-pthread")], delay_s=10**9)
    done.assert_nothing_is_missing()


def test_switches_without_a_time_stamp(ptflow):
    run = simulate([Thread(FIRST_PID, FIRST_PID), Thread(FIRST_PID, 101)], Settings(cpus=1))
    done = replay(ptflow, run, *SNAPSHOT, swaps=1)
    assert written(done)[0] < 0.95 * len(run.rings[0].encoder.data)
    done.assert_nothing_is_missing()


def test_threads_that_move_between_wrapped_rings(ptflow):
    done = replay(ptflow, long_run(), *SNAPSHOT, *SMALL_RING, snapshot_step=50)
    assert set(gap_reasons(done.events())) == {"snapshot"}
    assert_true_and_once(done.events(), done.run, done.tid)


@needs_tracepoints
def test_syscalls_from_before_the_trace_are_not_paired_with_it(ptflow):
    done = replay(ptflow, one_thread(), *SNAPSHOT, *SMALL_RING)
    [(shown, true)] = done.threads()
    traced = shown[shown.index(branches(shown)[0]):]
    assert len(traced) > len(branches(traced)) and traced == true[-len(traced):]


@needs_perf
@pytest.mark.parametrize("step", [0, 7, 50])
def test_perf_reads_our_snapshots(ptflow, step):
    done = replay(ptflow, one_thread(), *SNAPSHOT, *SMALL_RING, snapshot_step=step)
    [(shown, _)] = done.threads()
    assert [(branch.flags, branch.source, branch.target) for branch in perf_branches(done.output)
            if branch.flags in ("call", "return")] == [
        (event, source, target) for event, _, source, target in branches(shown)]


@pytest.mark.parametrize("ring_size", [RING, 1 << 20])
def test_perfs_overlapping_and_adjacent_snapshots_are_one_trace(ptflow, ring_size):
    run = long_run()
    events = ptflow.events(write_snapshots(run, ptflow.folder / "perf.data", ring_size, 23))
    assert gap_reasons(events) == []
    for tid, truth in run.truth.items():
        assert steps_shown(events, tid) == steps_true(truth)


def test_perfs_distant_snapshots_have_gaps(ptflow):
    events = ptflow.events(write_snapshots(one_thread(), ptflow.folder / "perf.data", 4096, 3))
    assert gap_reasons(events) == ["snapshot"] * 3
    assert_true_and_once(events, one_thread())
