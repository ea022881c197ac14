"""`--last` on the end of a trace, against the same on all of it."""

import os

import pytest

from support.compare import of_type
from support.scenarios import MODES
from support.synthetic import Fault, Thread, simulate, write_recording

THREADS = [Thread(100, 100, 400, [Fault("overflow", 45)]), Thread(100, 101, 380),
           Thread(200, 200, 390)]


@pytest.fixture(scope="module", params=["dense-psbs", "per-cpu-tsc", "per-thread-mtc"])
def recording(request, tmp_path_factory):
    run = simulate(THREADS, MODES[request.param])
    return write_recording(run, tmp_path_factory.mktemp("pt") / "perf.data")


def show(ptflow, recording, ending_size, *flags):
    return ptflow("show", recording, *flags,
                  env={**os.environ, "PTFLOW_ENDING_SIZE": str(ending_size)})


def measured(events):
    return [{key: value for key, value in event.items() if key != "depth"}
            for event in events if event.get("kind") != "inferred"]


@pytest.mark.parametrize("count, reaches_the_gap", [(1, False), (100, False), (10**9, True)])
def test_the_events_are_those_of_the_whole_trace(ptflow, recording, count, reaches_the_gap):
    whole, ending = (show(ptflow, recording, size, "--format=jsonl", f"--last={count}")
                     for size in (0, 16))
    assert measured(ending.events) == measured(whole.events)
    assert len(of_type(ending.events, "call")) == len(of_type(ending.events, "return"))
    assert "overflow" in whole.stderr
    assert ("overflow" in ending.stderr) == reaches_the_gap


def test_the_tree_counts_time_from_the_start_of_the_recording(ptflow, recording):
    whole, ending = (show(ptflow, recording, size, "--last=20").stdout for size in (0, 16))
    assert ending.splitlines()[-1].split() == whole.splitlines()[-1].split()


def test_another_filter_has_all_decoded(ptflow, recording):
    assert "overflow" in show(ptflow, recording, 16, "--last=1", "--time=1ns,").stderr
