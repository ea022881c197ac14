"""Work shared among threads gives the same bytes as one thread. ./dev races runs this file."""

import re

import pytest

from support.build import PTFLOW, compile_fixture
from support.compare import of_type
from support.process import parse_jsonl, run
from support.synthetic import Fault, Settings, Thread, simulate, write_recording

ROUNDS = 400
MTC_PERIOD_NS = 334
VIEWS = ["show", "show --unfold", "show --format=callindent", "show --format=jsonl",
         "show --lines --inline", "show --last 100", "report", "export --format=perfetto",
         "export --format=chrome", "export --format=folded", "export --format=flamegraph"]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Four threads of two processes move among the CPUs, and each has a gap of its own kind."""
    faults = {(100, 100): "overflow", (100, 101): "truncated", (100, 102): "mismatch",
              (200, 200): "lost"}
    threads = [Thread(pid, tid, ROUNDS, [Fault(kind, round=200 + tid % 7)])
               for (pid, tid), kind in faults.items()]
    simulated = simulate(threads, Settings(seed=2, cpus=3, psb_period=256))
    return write_recording(simulated, tmp_path_factory.mktemp("jobs") / "perf.data")


@pytest.fixture(scope="module")
def optimised(tmp_path_factory):
    """A full trace of a program in which most calls are inlined."""
    path = tmp_path_factory.mktemp("optimised") / "perf.data"
    program = compile_fixture("orders.cpp", "-O2", "-g", "-static")
    run(PTFLOW, "record", "--engine=translate", "-o", path, program)
    return path


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    """Syscalls with stacks and no trace: many batches, with and without repeats."""
    folder = tmp_path_factory.mktemp("sampled")
    for number in range(200):
        (folder / str(number)).mkdir()
    script = f"find {folder} >/dev/null; dd if=/dev/zero of=/dev/null bs=1 count=1500"
    run(PTFLOW, "record", "--engine=ptrace", "-o", folder / "perf.data", "sh", "-c", script)
    return folder / "perf.data"


@pytest.mark.parametrize("view", ["show", "show --last 100", "report",
                                  "report --table=files,tree"])
def test_jobs_do_not_change_the_output_for_syscalls_alone(ptflow, sampled, view):
    one, four = (ptflow(*view.split(), "-j", jobs, sampled) for jobs in (1, 4))
    assert "1500" in one.stdout or "the last 2 syscalls" in one.stdout
    assert (four.stdout, four.stderr) == (one.stdout, one.stderr)


@pytest.mark.parametrize("view", VIEWS)
def test_four_jobs_print_the_same_as_one(ptflow, recording, view):
    one, four = (ptflow(*view.split(), "-j", jobs, recording) for jobs in (1, 4))
    assert one.stdout.count("\n") > 5
    assert four.stdout_bytes.split(b"\n") == one.stdout_bytes.split(b"\n")
    assert four.stderr == one.stderr


def test_both_decoders_give_the_same_inlined_frames(ptflow, optimised):
    fast, libipt = (ptflow("show", "--inline", "--format=jsonl", "-j4", decoder, optimised).stdout
                    for decoder in ("--decoder=fast", "--decoder=libipt"))
    assert fast.count('"kind":"inline"') > 1000
    if "libipt 2.0." not in ptflow("--version").stdout:
        fast, libipt = (re.sub(r'"\w+_ns":\d+', "", text) for text in (fast, libipt))
    assert fast.splitlines() == libipt.splitlines()


def test_both_decoders_give_the_same_events(ptflow, recording):
    events = ptflow.events(recording, "--decoder=fast", "-j4")
    assert len(of_type(events, "gap")) >= 3
    assert len(of_type(events, "call")) > 4 * ROUNDS
    reference = ptflow.events(recording, "--decoder=libipt", "-j4")
    if "libipt 2.0." in ptflow("--version").stdout:
        assert reference == events
    # Later versions read ahead, so a branch may get the time of the next TNT packet.
    assert len(reference) == len(events)
    for ours, theirs in zip(*(sorted(run, key=lambda e: e["tid"]) for run in (events, reference))):
        assert 0 <= theirs.pop("time_ns") - ours.pop("time_ns") <= MTC_PERIOD_NS
        assert theirs == ours


@pytest.mark.parametrize("grouping", ["function", "thread"])
def test_listing_brief_calls_changes_no_figure(ptflow, recording, grouping):
    """A time window, however wide, makes `report` take every call as an event."""
    command = ("report", "--format=jsonl", "--by", grouping, "-j4", recording)
    listed, followed = ptflow(*command), ptflow(*command, "--time=,100000s")
    assert listed.stdout.count("\n") >= 4
    assert listed.stdout == followed.stdout


def test_listing_brief_inlined_calls_changes_no_figure(ptflow, optimised):
    command = ("report", "--format=jsonl", "--inline", "-j4", optimised)
    listed, followed = ptflow(*command), ptflow(*command, "--time=,100000s")
    assert '"name":"line_total"' in listed.stdout
    assert listed.stdout == followed.stdout


@pytest.mark.parametrize("engine", ["--engine=auto", "--engine=ptrace"])
def test_a_live_run_prints_while_it_records(ptflow, tmp_path, engine):
    ptflow(engine, "-j4", "--format=jsonl", "-o", "live.jsonl", "--", compile_fixture("demo.c"))
    events = parse_jsonl((tmp_path / "live.jsonl").read_text())
    assert "load_config" in {event["name"] for event in of_type(events, "call")}
    assert of_type(events, "syscall")[-1]["name"] == "exit_group"
