"""The pt engine's rings: their sizes, their ends, and what happens when they fill up."""

import re

import pytest

from support.needs import needs_perf
from support.perf import perf, needs_perf_tracepoints as needs_tracepoints
from support.replay import branches, is_subsequence, long_run, replay, short_run, syscalls
from support.synthetic import Settings, Thread, simulate

PT = "--engine=pt"
KIB = 1024


def ring_sizes(device):
    """The data and AUX sizes that each processor ended up with."""
    last = {ring["cpu"]: (int(ring["data"]), int(ring["aux"])) for ring in device.logged("mapped")}
    return list(last.values())


def gaps(done):
    return [event for event in done.events() if event["event"] == "gap"]


@pytest.mark.parametrize("option, data, aux", [("8,16", 32, 64), ("64K,1M", 64, 1024),
                                               ("5,9", 32, 64)])
def test_m_sets_the_sizes(ptflow, option, data, aux):
    done = replay(ptflow, short_run(), PT, "-m", option, cpus=2)
    assert ring_sizes(done.device) == [(data * KIB, aux * KIB)] * 2


@pytest.mark.parametrize("cpus, locked_kb", [(2, 1032), (16, 2048), (2, 200)])
def test_rings_shrink_to_the_locked_memory_limit(ptflow, cpus, locked_kb):
    done = replay(ptflow, long_run(), PT, cpus=cpus, locked_kb=locked_kb)
    assert "EPERM" in [refusal["error"] for refusal in done.device.logged("refused")]
    sizes = ring_sizes(done.device)
    assert len(sizes) == cpus
    assert sum(data + aux for data, aux in sizes) > locked_kb * KIB / 4
    done.assert_nothing_is_missing()


def test_the_advice_for_shrunken_rings_is_to_raise_the_limit(ptflow):
    done = replay(ptflow, long_run(), PT, cpus=2, locked_kb=80, paranoid=2, stall="0-100")
    shrunk, = [line for line in done.result.stderr.splitlines() if "AUX rings are 16 KiB" in line]
    full, = [line for line in done.result.stderr.splitlines() if "full AUX ring" in line]
    assert "ulimit -l" in shrunk and "ulimit -l" in full
    assert "with -m" not in done.result.stderr


@pytest.mark.parametrize("decoder", ["fast", "libipt"])
@pytest.mark.parametrize("aux_pages", [2, 4])
def test_a_packet_split_by_the_end_of_the_ring_is_joined(ptflow, aux_pages, decoder):
    done = replay(ptflow, long_run(), PT, "-m", f"2,{aux_pages}")
    assert done.device.logged("split") and not done.device.logged("truncated")
    for shown, true in done.threads(f"--decoder={decoder}"):
        assert branches(shown) == branches(true)


@needs_perf
def test_perf_decodes_rings_that_wrapped(ptflow):
    done = replay(ptflow, long_run(), PT, "-m", "2,4")
    assert done.device.logged("split")
    done.assert_perf_decodes_the_same()


@pytest.mark.parametrize("decoder", ["fast", "libipt"])
def test_a_full_aux_ring_leaves_a_gap_and_tracing_resumes(ptflow, decoder):
    run = simulate([Thread(100, 100, rounds=1000)], Settings(cpus=1, user_ip=True))
    done = replay(ptflow, run, PT, "-m", "512,4", stall="30-60")
    assert len(done.device.logged("truncated")) == len(done.device.logged("resumed")) == 1
    assert re.search(r"\B-m\b", done.result.stderr)
    events = done.events(f"--decoder={decoder}")
    assert [event["reason"] for event in events if event["event"] == "gap"] == ["lost"]

    # All that is shown is true, and the one hole is where the gap is marked.
    [(shown, true)] = done.threads(f"--decoder={decoder}")
    shown, true = branches(shown), branches(true)
    before = sum(event["event"] in ("call", "return") and "kind" not in event for event in
                 events[:[event["event"] for event in events].index("gap")])
    after = len(shown) - before
    assert before > len(true) * 0.3 and after > len(true) * 0.35 and len(shown) < len(true)
    assert shown == true[:before] + true[-after:]


@needs_tracepoints
def test_syscalls_are_kept_while_the_aux_ring_is_full(ptflow):
    done = replay(ptflow, long_run(), PT, "-m", "512,4", stall="30-60")
    assert done.device.logged("truncated") and not done.device.logged("lost")
    for shown, true in done.threads():
        assert syscalls(shown) == syscalls(true)
        assert is_subsequence(branches(shown), branches(true))


@needs_perf
def test_perf_sees_the_truncation(ptflow):
    done = replay(ptflow, long_run(), PT, "-m", "512,4", stall="30-60")
    assert "Lost trace data" in perf("script", "-i", done.output, "--itrace=e").stdout


def test_a_truncation_is_marked_even_if_its_own_record_is_lost(ptflow):
    run = simulate([Thread(100, 100, rounds=1000)], Settings(cpus=1, user_ip=True))
    done = replay(ptflow, run, PT, "-m", "1,4", stall="30-60")
    assert done.device.logged("lost")
    assert len(done.device.logged("resumed")) == len(done.device.logged("truncated")) == 1
    assert "1 gap from a full AUX ring" in done.result.stderr
    assert {gap["reason"] for gap in gaps(done)} == {"lost"}
    [(shown, true)] = done.threads()
    assert is_subsequence(branches(shown), branches(true))


# An ordinary user's recording has no syscalls, so its ring fills at another place.
@pytest.mark.parametrize("stall, rights", [("30-60", {"paranoid": 2}), ("30-60", {}),
                                           ("70-100", {})])
def test_records_lost_from_a_full_data_ring_are_reported(ptflow, stall, rights):
    done = replay(ptflow, long_run(), PT, "-m", "1,256", stall=stall, **rights)
    lost = sum(int(loss["records"]) for loss in done.device.logged("lost"))
    assert lost and not done.device.logged("truncated")
    assert re.search(rf"\b{lost}\b.*-m\b", done.result.stderr)
    assert "lost" in [gap["reason"] for gap in gaps(done)]
    # Switch records are among the lost, and no thread may be given another's trace for that.
    for shown, true in done.threads():
        assert is_subsequence(branches(shown), branches(true))
