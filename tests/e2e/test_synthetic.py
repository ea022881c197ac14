"""The builder of synthetic recordings, checked against perf and against the real program."""

import re
from dataclasses import replace

import pytest

from support.needs import needs_perf, needs_strace
from support.perf import Branch, perf, perf_branches
from support.process import run
from support.scenarios import FOUR_THREADS, MODES
from support.synthetic import Fault, Settings, Thread, branches_program, simulate, write_recording

PERF_FLAGS = {"call": "call", "return": "return", "enable": "tr strt",
              "syscall": "tr end syscall", "interrupt": "tr end async"}


def assert_perf_finds_truth(simulated, recording):
    decoded = perf_branches(recording)
    for tid, truth in simulated.truth.items():
        assert [branch for branch in decoded if branch.tid == tid] == [
            Branch(tid, PERF_FLAGS[step.event], step.source, step.target)
            for step in truth if step.event in PERF_FLAGS]


@needs_perf
@pytest.mark.parametrize("mode", MODES)
def test_perf_decodes_the_truth(tmp_path, mode):
    # A restart's TSC precedes the switch-in record; with no MTC after it perf blames the thread
    # that ran before.
    settings = MODES[mode]
    if mode == "per-cpu-tsc":
        settings = replace(settings, cpus=len(FOUR_THREADS), pinned=True)
    simulated = simulate(FOUR_THREADS, settings)
    assert_perf_finds_truth(simulated, write_recording(simulated, tmp_path / "perf.data"))


@needs_perf
def test_perf_reads_the_compressed_container(tmp_path):
    simulated = simulate(FOUR_THREADS)
    assert_perf_finds_truth(simulated,
                            write_recording(simulated, tmp_path / "perf.data", compressed=True))


@needs_perf
def test_perf_reads_the_piped_container(tmp_path):
    # perf refuses to print addresses from a pipe, so it is asked for less.
    simulated = simulate(FOUR_THREADS)
    recording = write_recording(simulated, tmp_path / "perf.data", piped=True, passes=1)
    text = perf("script", "-i", "-", "--itrace=ce", input=recording.read_bytes()).stdout
    steps = [step.event for truth in simulated.truth.values() for step in truth]
    assert "error" not in text
    assert text.count("raw_syscalls:sys_enter") == steps.count("syscall")
    assert text.count("branches:u:") == sum(map(steps.count, ("call", "syscall", "interrupt")))


@needs_perf
@pytest.mark.parametrize("kind, code", [("mismatch", 6), ("overflow", 7), ("truncated", 8)])
def test_perf_sees_the_fault(tmp_path, kind, code):
    simulated = simulate([Thread(100, 100, faults=[Fault(kind, 25)])], Settings(cpus=1))
    recording = write_recording(simulated, tmp_path / "perf.data")
    errors = perf("script", "-i", recording, "--itrace=e").stdout
    assert str(code) in re.findall(r"instruction trace error.* code (\d+)", errors)


@needs_strace
def test_the_model_makes_the_syscalls_of_the_real_program():
    log = run("strace", "-e", "trace=!execve", branches_program().path, *range(20)).stderr
    truth = simulate([Thread(100, 100, rounds=21)]).truth[100]
    assert re.findall(r"^(\w+)\(", log, re.M) == [s.name for s in truth if s.event == "syscall"]
    assert re.findall(r"close\((\d+)", log) == [str(s.args[0]) for s in truth if s.name == "close"]
