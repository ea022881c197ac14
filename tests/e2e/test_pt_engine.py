"""What the pt engine records, on the simulated device."""

import contextlib
import dataclasses
import os
import re
import signal
import subprocess

import pytest

from support.device import BROADWELL, MODERN, MODERN_CAPS
from support.needs import needs_perf
from support.perf import perf, needs_perf_tracepoints as needs_tracepoints
from support.process import TIMEOUT_SECONDS, parse_jsonl
from support.replay import (FIRST_PID, Replay, branches, device_for, long_run, replay, short_run,
                            steps_shown, steps_true, syscalls)
from support.scenarios import FOUR_THREADS, MODES
from support.scenes import named, needs_bpf
from support.synthetic import Program, Settings, Thread, branches_program, simulate

PT = "--engine=pt"
PER_CPU_MODES = [name for name, settings in MODES.items() if not settings.per_thread]


def replay_mode(ptflow, mode):
    """The device does not encode afresh, so the recorder is set up as the source was."""
    settings = MODES[mode]
    terms = [] if settings.compress_returns else ["-e", "intel_pt/noretcomp/u"]
    return replay(ptflow, simulate(FOUR_THREADS, settings), PT, *terms,
                  processor=BROADWELL if settings.timing == "tsc" else MODERN)


@needs_tracepoints
@pytest.mark.parametrize("mode", PER_CPU_MODES)
def test_a_replay_shows_the_same_as_its_source(ptflow, mode):
    done = replay_mode(ptflow, mode)
    source = done.source_events()
    events = done.events()
    for tid, truth in done.run.truth.items():
        assert steps_shown(events, done.tid(tid)) == steps_true(truth)
        assert ([event for event in events if event["tid"] == done.tid(tid)] ==
                [event for event in source if event["tid"] == done.tid(tid)])


@needs_perf
@pytest.mark.parametrize("mode", ["per-cpu-mtc", "many-cpus", "noretcomp"])
def test_perf_decodes_what_was_recorded(ptflow, mode):
    done = replay_mode(ptflow, mode)
    done.assert_perf_decodes_the_same()


@needs_tracepoints
def test_perf_reads_the_syscalls(ptflow):
    done = replay(ptflow, short_run(), PT)
    script = perf("script", "-i", done.output, "--no-itrace").stdout
    assert [int(number) for number in re.findall(r"sys_enter: NR (\d+)", script)] == [
        step.nr for step in done.run.truth[FIRST_PID] if step.event == "syscall"]


def test_auto_probes_and_takes_pt(ptflow):
    done = replay(ptflow, short_run())
    assert done.device.logged("probed")
    assert not done.device.logged("enabled_before_exec")
    done.assert_nothing_is_missing()


def test_a_bare_command_prints_its_calls_and_keeps_its_status(ptflow):
    device = device_for(ptflow, short_run())
    result = ptflow("--format=jsonl", "-o", "calls", "--",
                    *device.command("sh", "-c", "echo hello; exit 3"),
                    env=device.environment, status=3)
    assert result.stdout == "hello\n"
    events = parse_jsonl((ptflow.folder / "calls").read_text())
    assert branches(steps_shown(events, int(device.logged("played")[0]["pid"]))) == branches(
        steps_true(short_run().truth[FIRST_PID]))


def test_the_command_has_none_of_our_descriptors(ptflow):
    done = replay(ptflow, short_run(), PT, command=["ls", "-l", "/proc/self/fd"])
    assert not re.search(r"eventfd|perf\.data|signalfd|pidfd", done.result.stdout)
    assert "0 -> /dev/null" in done.result.stdout


def with_caps(**caps):
    return dataclasses.replace(MODERN, caps={**MODERN_CAPS, **caps})


# The values are those that perf works out for the same capabilities.
CONFIGS = [
    (MODERN, "", 0x300e601),
    (BROADWELL, "", 0x2401),
    (with_caps(mtc_periods=0x240, psb_periods=0x3), "", 0x101a601),
    (with_caps(psb_cyc=0), "", 0xe601),
    (MODERN, "noretcomp", 0x300ee01),
    (MODERN, "cyc=1,cyc_thresh=2", 0x310e603),
    (MODERN, "mtc_period=9,psb_period=0", 0x26601),
    (MODERN, "mtc=0", 0x300e401),
]


@pytest.mark.parametrize("processor, terms, config", CONFIGS)
def test_the_config_comes_from_capabilities_and_terms(ptflow, processor, terms, config):
    event = ["-e", f"intel_pt/{terms}/u"] if terms else []
    done = replay(ptflow, short_run(), PT, *event, processor=processor)
    assert done.device.logged("opened") == [
        {"cpu": "0", "config": hex(config), "exclude_kernel": "1"}]


@needs_perf
@pytest.mark.parametrize("processor, terms, config", CONFIGS)
def test_perf_chooses_the_same_config(ptflow, processor, terms, config):
    device = device_for(ptflow, short_run(), processor=processor, cpus=None)
    chosen = subprocess.run(
        ["perf", "record", "-N", "-vv", "--no-bpf-event", "--per-thread", "-e",
         f"intel_pt/{terms}/u", "true"],
        env=device.environment, cwd=ptflow.folder, capture_output=True, text=True).stderr
    assert re.search(rf"\bconfig +{config:#x}\b", chosen), chosen


@pytest.mark.parametrize("processor, term, named", [
    (BROADWELL, "cyc", "cyc"), (BROADWELL, "mtc", "mtc"), (MODERN, "mtc_period=1", "mtc_period"),
    (MODERN, "psb_period=6", "psb_period"), (MODERN, "psb_period=99", "psb_period"),
    (MODERN, "ptw", "ptw"), (MODERN, "colour=red", "colour")])
def test_a_term_that_cannot_be_had_is_named(ptflow, processor, term, named):
    done = replay(ptflow, short_run(), PT, "-e", f"intel_pt/{term}/u", processor=processor,
                  command=["touch", "ran"], status=None)
    assert done.result.returncode != 0
    assert named in done.result.stderr
    assert not (ptflow.folder / "ran").exists()


@needs_tracepoints
def test_without_the_right_to_tracepoints_pt_is_recorded_alone(ptflow):
    done = replay(ptflow, short_run(), paranoid=2)
    assert re.search(r"syscall.*(CAP_PERFMON|root)", done.result.stderr)
    done.assert_nothing_is_missing()
    assert all(result is None for shown, _ in done.threads() for _, _, result in syscalls(shown))


def test_an_ordinary_user_records_pt(user_ptflow):
    program = Program(user_ptflow.install(branches_program().path))
    run = simulate([Thread(FIRST_PID, FIRST_PID, program=program)], Settings(cpus=3))
    replay(user_ptflow, run, paranoid=2).assert_nothing_is_missing()


def test_ctrl_c_keeps_the_bytes_that_only_a_disable_brings(ptflow):
    device = device_for(ptflow, long_run(), linger=1)
    command = [*ptflow.command, "record", PT, "--",
               *device.command("sh", "-c", "echo played; exec sleep 100")]
    with subprocess.Popen(command, cwd=ptflow.folder, env=device.environment,
                          stdout=subprocess.PIPE, start_new_session=True,
                          preexec_fn=heed_ctrl_c) as process:
        assert process.stdout.readline() == b"played\n"
        interrupt_until_gone(process)
    Replay(ptflow, long_run(), device, None).assert_nothing_is_missing()


def heed_ctrl_c():
    """Tests that run in the background of a shell start out ignoring it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def interrupt_until_gone(process):
    """The first Ctrl-C may end only the command, while its simulated descendants go on."""
    for _ in range(TIMEOUT_SECONDS):
        os.killpg(process.pid, signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(1)
    os.killpg(process.pid, signal.SIGKILL)
    pytest.fail("ptflow ignores Ctrl-C")


@needs_bpf
def test_with_bpf_the_syscalls_have_strings(ptflow):
    """BPF sees the real command, whose syscalls are recorded beside the replayed trace."""
    done = replay(ptflow, short_run(), PT, bpf=1, cpus=None)
    events = done.events()
    assert "/etc/ld.so.cache" in [call["args"][1] for call in named(events, "openat")]
    assert any(event["event"] == "call" and "kind" not in event for event in events)
    assert not any(event.get("stack_cut") for event in events)
