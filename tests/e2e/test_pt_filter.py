"""Address filters and --timing: what is asked of the simulated device, and what is shown."""

import os

import pytest

from support.depths import check_nesting
from support.device import BROADWELL, MODERN, Device
from support.needs import needs_perf
from support.perf import perf
from support.replay import replay, short_run
from support.synthetic import Fault, Settings, Thread, branches_program, simulate, write_recording
from support.targets import Attachee

PROGRAM = branches_program()
RANGES = {
    "caller": [("main", "spin")],
    "callback": [("main", "spin"), ("close_nothing", "dispatch")],
    "syscalls": [("close_nothing", "get_pid")],
    "tail calls": [("main", "spin"), ("tail_direct", "leaf")],
    "tail-called": [("main", "spin"), ("leaf", "plugin")],
}


def filtered(folder, ranges, **settings):
    run = simulate([Thread(100, 100, rounds=6), Thread(100, 101, rounds=6)],
                   Settings(ranges=ranges, **settings))
    return run, write_recording(run, folder / "filtered.data")


@pytest.mark.parametrize("decoder", ["fast", "libipt"])
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("name", RANGES)
def test_each_call_that_touches_a_range_is_shown(ptflow, tmp_path, name, compress, decoder):
    run, path = filtered(tmp_path, RANGES[name], compress_returns=compress)
    events = ptflow.events(path, f"--decoder={decoder}")
    assert not [event for event in events if event["event"] == "gap"]
    base = 0x555500000000 + (100 << 16)

    def inside(address):
        return any(PROGRAM.symbols[first] <= address - base < PROGRAM.symbols[end]
                   for first, end in RANGES[name])

    for tid, truth in run.truth.items():
        check_nesting([event for event in events if event["tid"] == tid])
        shown = [event for event in events
                 if event["tid"] == tid and event["event"] in ("call", "syscall")]
        true = [step for step in truth if step.event == "syscall" or (
            step.event in ("call", "tail") and (inside(step.source) or inside(step.target)))]
        assert [event["name"] for event in shown] == [step.name for step in true]
        assert {event.get("kind") for event in shown} <= {None, "tail"}
        if name in ("callback", "tail calls"):
            assert [event["depth"] for event in shown if event["event"] == "call"] == [
                step.depth for step in true if step.event != "syscall"]


@needs_perf
def test_perf_leaves_the_ranges_by_the_same_calls(ptflow, tmp_path):
    _, path = filtered(tmp_path, RANGES["caller"])
    lines = perf("script", "-i", path, "--itrace=be", "-F", "tid,flags,ip,addr").stdout.splitlines()
    assert not [line for line in lines if "error" in line]
    theirs = [int(line.split()[-1], 16) for line in lines
              if line.split()[:4] == ["100", "tr", "end", "call"]]
    assert theirs and theirs == [
        int(event["to"], 16) for event in ptflow.events(path)
        if event["tid"] == 100 and event["event"] == "call" and event["depth"] == 1]


def attempt(ptflow, tmp_path, *options, processor=MODERN, command=PROGRAM.path):
    device = Device(tmp_path, processor=processor)
    return device, ptflow("record", *options, "--", command, env=device.environment, status=None)


@pytest.mark.parametrize("text, spans", [
    ("filter main", [("filter", "main", "spin")]),
    ("filter main#1/spin, stop recurse", [("filter", "main", "load_config"),
                                          ("stop", "recurse", "leaf")]),
])
def test_names_become_file_offsets(ptflow, tmp_path, text, spans):
    device, _ = attempt(ptflow, tmp_path, "--filter", text)
    symbols, shift = PROGRAM.symbols, PROGRAM.text_offset - PROGRAM.text_address
    assert [line for line in device.logged("range") if line["cpu"] == "0"] == [
        {"cpu": "0", "action": action, "start": hex(symbols[first] + shift),
         "size": hex(symbols[end] - symbols[first]), "path": str(PROGRAM.path.resolve())}
        for action, first, end in spans]


def test_a_library_is_found_by_its_bare_name(ptflow, tmp_path):
    device, _ = attempt(ptflow, tmp_path, "--filter", "filter * @ libc", command="true")
    line = device.logged("range")[0]
    assert line["path"].endswith("/libc.so.6")
    assert (line["start"], line["size"]) == ("0x0", hex(os.path.getsize(line["path"])))


def test_a_library_of_a_running_process_is_traced(ptflow):
    with Attachee(ptflow) as target:
        done = replay(ptflow, short_run(), "--filter=filter * @ libc", "-p", target.pid)
    assert "matched nothing" not in done.result.stderr
    assert "spin" in [event["name"] for event in done.events() if event["event"] == "call"]


@pytest.mark.parametrize("options", [[], ["-m", ",8K"], ["--snapshot"]])
@pytest.mark.parametrize("file, matches", [(PROGRAM.path, True), ("libc", False)])
def test_a_filter_that_matches_nothing_is_reported(ptflow, options, file, matches):
    """The replayed program has no libc."""
    done = replay(ptflow, short_run(), f"--filter=filter * @ {file}", *options)
    assert any(event["event"] == "call" and "kind" not in event
               for event in done.events()) == matches
    assert ("--filter matched nothing" in done.result.stderr) != matches


def test_a_stop_range_is_said_to_last_until_the_next_switch(ptflow):
    done = replay(ptflow, short_run(), f"--filter=stop recurse @ {PROGRAM.path}")
    assert "until the next context switch" in done.result.stderr
    assert "until the next context switch" in ptflow("show", done.output).stderr


@pytest.mark.parametrize("options, processor, words", [
    (["--filter=filter 0/16"], MODERN, "holds no code"),
    (["--filter=filter mian"], MODERN, "main"),
    (["--filter=main"], MODERN, "bad range"),
    (["--filter=filter 0x1000"], MODERN, "is empty"),
    (["--filter=filter main #2"], MODERN, "choose with #1"),
    (["--filter=filter * @ libnone"], MODERN, "is none of"),
    (["--filter=filter main,filter spin,filter leaf"], MODERN, "this processor has 2"),
    (["--filter=filter main"], BROADWELL, "no ip_filtering"),
    (["--filter=filter main", "--engine=ptrace"], MODERN, "--from"),
    (["--timing=best"], MODERN, "fine, normal, coarse"),
])
def test_refusals(ptflow, tmp_path, options, processor, words):
    _, result = attempt(ptflow, tmp_path, *options, processor=processor)
    assert words in result.stderr
    assert not (tmp_path / "perf.data").exists()


@needs_perf
@pytest.mark.parametrize("options, words", [
    (["--timing=fine"], "config = 0x300ee03"),
    (["--timing=fine", "-e", "intel_pt/noretcomp=0/u"], "config = 0x300e603"),
    (["--timing=coarse"], "config = 0x3026601"),
    (["--filter=filter * @ libc"], "filter 0x0/"),
])
def test_perf_reads_the_settings(ptflow, options, words):
    done = replay(ptflow, short_run(), "--engine=pt", *options)
    assert words in perf("report", "-D", "--header", "--no-itrace", "-i", done.output,
                         status=None).stdout


@pytest.mark.parametrize("compress, words", [(True, "--timing=coarse"),
                                             (False, "without noretcomp")])
def test_frequent_overflows_get_advice(ptflow, tmp_path, compress, words):
    faults = [Fault("overflow", number) for number in (5, 12, 25)]
    run = simulate([Thread(100, 100, faults=faults)], Settings(compress_returns=compress))
    assert words in ptflow("show", write_recording(run, tmp_path / "gaps.data")).stderr


def test_missing_generated_code_points_to_a_jitdump(ptflow, tmp_path):
    run = simulate([Thread(100, 100)], Settings(anonymous_plugin=True))
    summary = ptflow("show", write_recording(run, tmp_path / "jit.data")).stderr
    assert "jitdump" in summary and "--symfs" not in summary


def test_a_syscall_outside_stands_under_the_call_that_left(ptflow, tmp_path):
    _, path = filtered(tmp_path, RANGES["callback"])
    assert {(event["name"], event["depth"]) for event in ptflow.events(path)
            if event["event"] == "syscall"} == {("openat", 2), ("close", 3), ("getpid", 2),
                                                ("exit", 0)}
