"""`ptflow show` on undamaged synthetic recordings, against what the threads really did."""

import re
import shutil
from dataclasses import replace

import pytest

from support.compare import addresses, of_type, shown_steps, true_steps
from support.scenarios import FOUR_THREADS, MODES, ONE_THREAD
from support.synthetic import (Program, Settings, Thread, branches_program, simulate,
                               write_recording)

both_decoders = pytest.mark.parametrize("decoder", ["--decoder=fast", "--decoder=libipt"])
FORMATS = ["--format=tree", "--format=callindent", "--format=jsonl"]
ONE_MTC_NS = 335  # 800 cycles at 2.4 GHz, and rounding


def assert_events_are_true(events, run):
    assert of_type(events, "gap") == []
    assert {event["tid"] for event in events} == set(run.truth)
    for tid, truth in run.truth.items():
        assert shown_steps(events, tid) == true_steps(truth)


@pytest.fixture
def recording(tmp_path):
    return tmp_path / "perf.data"


@both_decoders
@pytest.mark.parametrize("mode", MODES)
def test_each_thread_matches_the_truth(ptflow, recording, mode, decoder):
    run = simulate(FOUR_THREADS, MODES[mode])
    assert_events_are_true(ptflow.events(write_recording(run, recording), decoder), run)


@both_decoders
@pytest.mark.parametrize("seed", range(2, 12))
def test_other_schedules_match_the_truth(ptflow, recording, seed, decoder):
    run = simulate(FOUR_THREADS, Settings(seed=seed, cpus=1 + seed % 4, psb_period=16 << seed % 5,
                                          interrupt_period=8 * seed,
                                          timing="tsc" if seed % 3 == 0 else "mtc"))
    assert_events_are_true(
        ptflow.events(write_recording(run, recording, passes=seed * seed), decoder), run)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("passes", [1, 200])
def test_every_container(ptflow, recording, piped, compressed, passes):
    run = simulate(FOUR_THREADS)
    write_recording(run, recording, piped=piped, compressed=compressed, passes=passes)
    assert_events_are_true(ptflow.events(recording), run)


@pytest.mark.parametrize("piped", [False, True])
def test_standard_input(ptflow, recording, piped):
    run = simulate(FOUR_THREADS)
    data = write_recording(run, recording, piped=piped).read_bytes()
    assert_events_are_true(ptflow.events("-", input=data), run)


def test_the_input_is_perf_data_or_named_either_way(ptflow, recording):
    write_recording(simulate(ONE_THREAD), recording)
    default = ptflow("show").stdout
    renamed = recording.rename(recording.with_name("other"))
    assert "load_config" in default
    assert ptflow("show", renamed).stdout == ptflow("show", "-i", renamed).stdout == default


@both_decoders
@pytest.mark.parametrize("output_format", FORMATS)
def test_output_does_not_depend_on_the_number_of_jobs(ptflow, recording, output_format, decoder):
    threads = [replace(thread, rounds=300) for thread in FOUR_THREADS]
    write_recording(simulate(threads, Settings(psb_period=256)), recording)
    one, *more = (ptflow("show", output_format, decoder, "-j", jobs).stdout for jobs in (1, 2, 7))
    assert one.count("load_config") >= 1200
    assert all(output == one for output in more)


@pytest.mark.parametrize("mode", ["per-cpu-mtc", "dense-psbs", "per-thread-untimed"])
def test_depths_and_tail_calls(ptflow, recording, mode):
    run = simulate(FOUR_THREADS, MODES[mode])
    events = ptflow.events(write_recording(run, recording))
    for tid, truth in run.truth.items():
        shown = [("tail" if "kind" in event else event["event"], event["name"], event["depth"])
                 for event in of_type(events, "call", "return", "syscall") if event["tid"] == tid
                 and (event["event"], event.get("kind")) in (
                     ("call", None), ("return", None), ("syscall", None), ("call", "tail"))]
        assert shown == [(step.event, step.name, step.depth) for step in truth
                         if step.event in ("call", "return", "tail", "syscall")]


def test_every_frame_that_opens_closes(ptflow, recording):
    events = ptflow.events(write_recording(simulate(FOUR_THREADS), recording))
    stacks = {thread.tid: [] for thread in FOUR_THREADS}
    for event in of_type(events, "call", "return"):
        stack = stacks[event["tid"]]
        if event["event"] == "return":
            assert stack.pop() == event["name"]
        assert event["depth"] == len(stack)
        if event["event"] == "call":
            stack.append(event["name"])
    assert not any(stacks.values())


@both_decoders
def test_times_are_in_order_and_within_a_timing_packet(ptflow, recording, decoder):
    run = simulate(FOUR_THREADS)
    events = ptflow.events(write_recording(run, recording), decoder)
    times = [event["time_ns"] for event in events]
    assert times == sorted(times)
    for tid, truth in run.truth.items():
        shown = [event["time_ns"] for event in of_type(events, "call", "return")
                 if event["tid"] == tid and "kind" not in event]
        true = [step.time_ns for step in truth if step.event in ("call", "return")]
        assert shown == pytest.approx(true, rel=0, abs=ONE_MTC_NS)


def test_syscalls_carry_their_arguments_process_and_duration(ptflow, recording):
    run = simulate(FOUR_THREADS)
    events = of_type(ptflow.events(write_recording(run, recording)), "syscall")
    for thread in FOUR_THREADS:
        assert [(event["pid"], event["time_ns"], event["duration_ns"], event["args"][0])
                for event in events if (event["tid"], event["name"]) == (thread.tid, "close")] == [
            (thread.pid, step.time_ns, step.duration_ns, step.args[0])
            for step in run.truth[thread.tid] if step.name == "close"]


def test_an_untimed_recording_has_null_times(ptflow, recording):
    events = ptflow.events(write_recording(simulate(ONE_THREAD, MODES["per-thread-untimed"]),
                                           recording))
    assert {event["time_ns"] for event in events} == {None}
    assert {event["duration_ns"] for event in of_type(events, "syscall")} == {None}


@both_decoders
def test_without_tracepoints_syscalls_have_a_place_but_no_result(ptflow, recording, decoder):
    run = simulate(ONE_THREAD, Settings(tracepoints=False))
    events = ptflow.events(write_recording(run, recording), decoder)
    assert addresses(shown_steps(events, 100)) == addresses(true_steps(run.truth[100]))
    assert [(event["depth"], event["ret"]) for event in of_type(events, "syscall")] == [
        (step.depth, None) for step in run.truth[100] if step.event == "syscall"]


@both_decoders
@pytest.mark.parametrize("mode", ["per-cpu-mtc", "dense-psbs", "per-thread-untimed"])
def test_kernel_stretches_are_skipped_with_a_note(ptflow, recording, mode, decoder):
    run = simulate(FOUR_THREADS, replace(MODES[mode], kernel=True))
    result = ptflow("show", "--format=jsonl", decoder, write_recording(run, recording))
    assert_events_are_true(result.events, run)
    assert "kernel" in result.stderr


def test_symfs_finds_a_program_that_has_moved(ptflow, tmp_path, recording):
    program = Program(ptflow.install(branches_program().path))
    run = simulate([Thread(100, 100, program=program)])
    write_recording(run, recording)
    moved = tmp_path / "root" / program.path.relative_to("/")
    moved.parent.mkdir(parents=True)
    shutil.move(program.path, moved)
    assert_events_are_true(ptflow.events(recording, "--symfs", tmp_path / "root"), run)


def test_the_tree_puts_a_syscall_inside_its_caller(ptflow, recording):
    result = ptflow("show", write_recording(simulate([Thread(100, 100, rounds=1)]), recording))
    patterns = [r"main\(\) \{", r"load_config\(\) \{", r"openat\(AT_FDCWD, .*\) = -1 ENOENT",
                r"close_nothing\(\) \{", r"close\(1001\) = -1 EBADF", r"\} close_nothing",
                r"\} load_config", r"\} main"]
    matches = [re.search(f"^(.*?){pattern}", result.stdout, re.M) for pattern in patterns]
    assert all(matches), result.stdout
    assert sorted(matches, key=lambda match: match.start()) == matches
    assert [len(match[1]) - len(matches[0][1]) for match in matches] == [0, 2, 4, 4, 6, 4, 2, 0]
    assert result.stderr == ""
