"""Calls go to the thread that made them, however far the trace's clock lags; or they are a gap."""

from dataclasses import replace

import pytest

from support.compare import addresses, of_type, shown_steps, true_steps
from support.scenarios import FOUR_THREADS
from support.synthetic import (Program, Settings, Thread, branches_program, machine, simulate,
                               write_recording)

both_decoders = pytest.mark.parametrize("decoder", ["--decoder=fast", "--decoder=libipt"])
CLOCKS = {"coarse": Settings(switch="nothing", mtc_period=9),
          "tsc": Settings(switch="nothing", timing="tsc")}


def show(ptflow, run, *options):
    return ptflow("show", "--format=jsonl", *options,
                  write_recording(run, ptflow.folder / "perf.data"))


def assert_true_between_gaps(events, tid, truth):
    """Returns how many of the thread's branches are shown."""
    own = [event for event in events if event["tid"] == tid]
    cuts = [index for index, event in enumerate(own) if event["event"] == "gap"]
    whole, position, shown = addresses(true_steps(truth)), 0, 0
    for start, end in zip([0, *cuts], [*cuts, len(own)]):
        stretch = addresses(shown_steps(own[start:end], tid))
        while whole[position:position + len(stretch)] != stretch:
            position += 1
            assert start and position < len(whole), f"thread {tid} never did this: {stretch}"
        position += len(stretch)
        shown += len(stretch)
    assert cuts or shown == len(whole)
    return shown


@both_decoders
@pytest.mark.parametrize("psb_period", [64, 1 << 30])
@pytest.mark.parametrize("tracepoints", [True, False])
def test_a_timestamp_from_before_the_idle_task_left_loses_nothing(ptflow, tracepoints, psb_period,
                                                                  decoder):
    run = simulate(FOUR_THREADS, Settings(switch="wake", timing="tsc", tracepoints=tracepoints,
                                          psb_period=psb_period))
    events = show(ptflow, run, decoder).events
    assert not of_type(events, "gap")
    for tid, truth in run.truth.items():
        assert addresses(shown_steps(events, tid)) == addresses(true_steps(truth))


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("cpus", [1, 2])
@pytest.mark.parametrize("tracepoints", [True, False])
@pytest.mark.parametrize("clock", CLOCKS)
def test_switches_without_a_timestamp_misplace_nothing(ptflow, clock, tracepoints, cpus, seed):
    run = simulate(FOUR_THREADS, replace(CLOCKS[clock], tracepoints=tracepoints, cpus=cpus,
                                         seed=seed, psb_period=128))
    events = show(ptflow, run).events
    assert {gap["reason"] for gap in of_type(events, "gap")} <= {"unplaced"}
    shown = sum(assert_true_between_gaps(events, tid, truth) for tid, truth in run.truth.items())
    total = sum(len(addresses(true_steps(truth))) for truth in run.truth.values())
    assert shown > 0.6 * total


@both_decoders
@pytest.mark.parametrize("clock", CLOCKS)
def test_each_process_is_decoded_with_its_own_code(ptflow, clock, decoder):
    run = simulate([Thread(pid, pid) for pid in (100, 200, 300)], replace(CLOCKS[clock], cpus=1))
    events = show(ptflow, run, decoder).events
    assert not of_type(events, "gap")
    for tid, truth in run.truth.items():
        assert shown_steps(events, tid) == true_steps(truth)


def test_threads_that_cannot_be_told_apart_each_get_a_gap_and_advice(ptflow):
    run = simulate([Thread(100, 100), Thread(100, 101)],
                   replace(CLOCKS["tsc"], cpus=1, tracepoints=False, psb_period=1 << 30))
    result = show(ptflow, run)
    assert {(gap["tid"], gap["reason"]) for gap in of_type(result.events, "gap")} == {
        (100, "unplaced"), (101, "unplaced")}
    assert "unplaced; record with --timing=normal" in result.stderr


def test_a_thread_is_never_shown_with_another_programs_code(ptflow, monkeypatch):
    load = machine.Interpreter
    monkeypatch.setattr(machine, "Interpreter",
                        lambda program, _, rounds: load(program, 0x400000, rounds))
    other = Program(ptflow.install(branches_program("0x" + "ab" * 20).path))
    other.path = other.path.rename(other.path.with_name("other"))
    run = simulate([Thread(100, 100), Thread(200, 200, program=other)],
                   replace(CLOCKS["coarse"], cpus=1, psb_period=128))
    events = show(ptflow, run).events
    assert {gap["reason"] for gap in of_type(events, "gap")} == {"unplaced"}
    for tid, truth in run.truth.items():
        assert assert_true_between_gaps(events, tid, truth)
