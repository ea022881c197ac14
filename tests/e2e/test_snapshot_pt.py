"""Snapshots of Intel PT: ours on the simulated device, and files shaped like perf's."""

import functools

import pytest

from support.needs import needs_perf
from support.perf import needs_perf_tracepoints as needs_tracepoints, perf_branches
from support.replay import (FIRST_PID, branches, is_subsequence, long_run, replay, steps_shown,
                            steps_true)
from support.synthetic import Settings, Thread, simulate
from support.synthetic.container import write_snapshots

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
        gaps = [i for i, event in enumerate(own) if event["event"] == "gap"]
        for start, end in zip([0, *gaps], [*gaps, len(own)]):
            stretch = branches(steps_shown(own[start:end], tid(original)))
            assert str(stretch)[1:-1] in str(true)


def test_a_ring_that_has_not_wrapped_holds_everything(ptflow):
    done = replay(ptflow, long_run(), *SNAPSHOT)
    assert {int(ring["aux"]) for ring in done.device.logged("mapped")} == {4 << 20}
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
    done.assert_nothing_is_missing()


def test_snapshots_far_apart_have_gaps_between_them(ptflow):
    done = replay(ptflow, one_thread(), *SNAPSHOT, *SMALL_RING, snapshot_step=50)
    first, second = written(done)
    assert first > RING and second - first > RING
    assert gap_reasons(done.events()) == ["snapshot"] * 2
    assert_true_and_once(done.events(), done.run, done.tid)


def test_a_restart_under_a_running_thread_is_a_gap(ptflow):
    """With so many PSBs, some follow a snapshot directly, as they do on a processor."""
    run = simulate([Thread(FIRST_PID, FIRST_PID, rounds=60)],
                   Settings(cpus=1, psb_period=8, interrupt_period=10**6))
    done = replay(ptflow, run, *SNAPSHOT, snapshot_step=3)
    assert set(gap_reasons(done.events())) == {"snapshot"}
    assert_true_and_once(done.events(), run, done.tid)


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
