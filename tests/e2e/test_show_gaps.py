"""Damaged recordings: each gap is shown in place and counted, and decoding goes on after it."""

import re
import shutil
from dataclasses import replace

import pytest

from support.compare import addresses, of_type, shown_steps, syscalls, true_steps
from support.scenarios import MODES
from support.synthetic import (Fault, Program, Settings, Thread, branches_program, simulate,
                               write_recording)

both_decoders = pytest.mark.parametrize("decoder", ["--decoder=fast", "--decoder=libipt"])
REASONS = {"overflow": "overflow", "truncated": "lost", "mismatch": "mismatch",
           "no-code": "no-code"}


def damaged(kind, settings):
    if kind == "no-code":
        return simulate([Thread(100, 100, 60)], replace(settings, anonymous_plugin=True))
    return simulate([Thread(100, 100, 60, [Fault(kind, 45)])], settings)


def show(ptflow, run, *options):
    recording = write_recording(run, ptflow.folder / "perf.data")
    return ptflow("show", "--format=jsonl", *options, recording)


def assert_counted(stderr, reason, count):
    assert re.search(rf"\b{count} gaps?: {reason}\b", stderr), stderr


def stretches_between_gaps(events):
    cuts = [index for index, event in enumerate(events) if event["event"] == "gap"]
    return [addresses(shown_steps(events[start:end], 100))
            for start, end in zip([0, *cuts], [*cuts, len(events)])]


def assert_are_slices_in_order(stretches, whole):
    position = 0
    for stretch in stretches:
        while whole[position:position + len(stretch)] != stretch:
            position += 1
            assert position < len(whole), f"this never happened: {stretch}"
        position += len(stretch)


@both_decoders
@pytest.mark.parametrize("mode", ["one-cpu", "noretcomp", "per-thread-tsc", "per-thread-untimed"])
@pytest.mark.parametrize("kind", REASONS)
def test_gaps_stand_between_true_branches(ptflow, kind, mode, decoder):
    run = damaged(kind, replace(MODES[mode], psb_period=128, interrupt_period=10**6))
    result = show(ptflow, run, decoder)
    gaps, truth = of_type(result.events, "gap"), run.truth[100]
    assert {(gap["reason"], gap["tid"]) for gap in gaps} == {(REASONS[kind], 100)}
    assert_counted(result.stderr, REASONS[kind], len(gaps))
    # Where decoding resumes before the next PSB, a compressed return from a call that was
    # missed makes another gap.
    assert len(gaps) == 1 or (kind in ("mismatch", "no-code") and mode != "noretcomp")

    before, *between, after = stretches_between_gaps(result.events)
    start = [step.event for step in truth].index("gap")
    assert before == addresses(true_steps(truth[:start]))
    rest = addresses(true_steps(truth[start:]))
    decodable = addresses(true_steps(step for step in truth[start:] if not step.hidden))
    assert len(after) >= len(decodable) > 100
    assert after == rest[-len(after):]
    assert_are_slices_in_order(between, rest[:-len(after)])


@pytest.mark.parametrize("mode", ["per-cpu-mtc", "per-cpu-tsc", "user-ip", "per-thread-untimed"])
@pytest.mark.parametrize("kind", REASONS)
def test_syscalls_inside_a_gap_are_still_shown_once(ptflow, kind, mode):
    run = damaged(kind, MODES[mode])
    assert any(step.hidden and step.event == "syscall" for step in run.truth[100])
    events = show(ptflow, run).events
    assert syscalls(shown_steps(events, 100)) == syscalls(true_steps(run.truth[100]))


@pytest.mark.parametrize("mode", ["one-cpu", "user-ip"])
@pytest.mark.parametrize("kind", ["overflow", "truncated"])
def test_syscalls_after_a_gap_are_paired_with_their_own_instructions(ptflow, kind, mode):
    run = damaged(kind, MODES[mode])
    events = show(ptflow, run).events
    assert shown_steps(events, 100) == true_steps(
        step for step in run.truth[100] if step.event == "syscall" or not step.hidden)
    assert [event["time_ns"] for event in of_type(events, "syscall")] == [
        step.time_ns for step in run.truth[100] if step.event == "syscall"]


@pytest.mark.parametrize("mode", ["one-cpu", "user-ip"])
def test_lost_samples_are_a_gap_and_shift_no_later_syscall(ptflow, mode):
    run = damaged("lost", MODES[mode])
    result = show(ptflow, run)
    assert [gap["reason"] for gap in of_type(result.events, "gap")] == ["lost"]
    assert_counted(result.stderr, "lost", 1)
    assert not all(step.sampled for step in run.truth[100])
    assert shown_steps(result.events, 100) == [
        shown if step.sampled else ("syscall", None, None, None)
        for step in run.truth[100] for shown in true_steps([step])]


@both_decoders
def test_gaps_belong_to_the_thread_that_suffered_them(ptflow, decoder):
    faults = [Fault("overflow", 25), Fault("overflow", 15), Fault("truncated", 5)]
    run = simulate([Thread(100, 100), Thread(100, 101, faults=faults), Thread(200, 200)])
    result = show(ptflow, run, decoder)
    assert [(gap["tid"], gap["reason"]) for gap in of_type(result.events, "gap")] == [
        (101, "overflow"), (101, "overflow"), (101, "lost")]
    assert_counted(result.stderr, "overflow", 2)
    assert_counted(result.stderr, "lost", 1)
    for tid in (100, 200):
        assert shown_steps(result.events, tid) == true_steps(run.truth[tid])


@pytest.mark.parametrize("output_format", ["tree", "callindent"])
@pytest.mark.parametrize("kind", REASONS)
def test_the_text_formats_show_the_gap_in_place(ptflow, kind, output_format):
    run = damaged(kind, Settings(cpus=1, psb_period=128))
    recording = write_recording(run, ptflow.folder / "perf.data")
    result = ptflow("show", f"--format={output_format}", recording)
    before, reason, after = result.stdout.partition(REASONS[kind])
    assert reason and "load_config" in before and "load_config" in after
    assert_counted(result.stderr, reason, result.stdout.count(reason))


@both_decoders
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("reason", ["no-code", "build-id"])
def test_a_missing_or_rebuilt_program_is_never_decoded(ptflow, reason, piped, decoder):
    program = Program(ptflow.install(branches_program().path))
    run = simulate([Thread(100, 100, program=program), Thread(200, 200)], Settings(pinned=True))
    recording = write_recording(run, ptflow.folder / "perf.data", piped=piped)
    program.path.unlink()
    if reason == "build-id":
        shutil.copy(branches_program("0x" + "ab" * 20).path, program.path)

    result = ptflow("show", "--format=jsonl", decoder, recording)
    gaps = of_type(result.events, "gap")
    assert {(gap["tid"], gap["reason"]) for gap in gaps} == {(100, reason)}
    assert_counted(result.stderr, reason, len(gaps))
    assert str(program.path) in result.stderr
    assert shown_steps(result.events, 100) == syscalls(true_steps(run.truth[100]))
    assert shown_steps(result.events, 200) == true_steps(run.truth[200])
