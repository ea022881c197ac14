"""Each reason why PT may not work is named, and then ptflow falls back or fails."""

import re

import pytest

from support.device import AMD, BROADWELL, GUEST, Device, Processor
from support.perf import needs_perf_tracepoints as needs_tracepoints
from support.replay import branches, is_subsequence, long_run, replay, short_run, syscalls

PT = "--engine=pt"
CAUSES = {
    "amd": ({"processor": AMD}, "AMD"),
    "guest": ({"processor": GUEST}, "virtual machine"),
    "old-intel": ({"processor": Processor(flags="vmx", caps=None)}, "processor lacks"),
    "no-driver": ({"processor": Processor(caps=None)}, "kernel has no"),
    "vt-x": ({"processor": BROADWELL, "vmx": "always"}, "VT-x"),
    "busy": ({"open_error": "EBUSY"}, "busy"),
    "busy-after-the-probe": ({"open_error": "EBUSY", "opens_before_error": 1}, "busy"),
    "EACCES": ({"open_error": "EACCES"}, "permission"),
    "EPERM": ({"open_error": "EPERM"}, "permission"),
    "ENOENT": ({"open_error": "ENOENT"}, "kernel does not know"),
    "EINVAL": ({"open_error": "EINVAL"}, "Invalid argument"),
    "E2BIG": ({"open_error": "E2BIG"}, "kernel is too old"),
    "locked-memory": ({"locked_kb": 8}, "locked-memory"),
    "ENOMEM": ({"mmap_error": "ENOMEM"}, "memory"),
    "mmap-EINVAL": ({"mmap_error": "EINVAL"}, "Invalid argument"),
}


def lines_naming(cause, stderr):
    return [line for line in stderr.splitlines() if re.search(cause, line)]


@needs_tracepoints
@pytest.mark.parametrize("name", CAUSES)
def test_auto_names_the_cause_and_falls_back(ptflow, name):
    scenario, cause = CAUSES[name]
    device = Device(ptflow.folder, **scenario)
    result = ptflow("record", "sh", "-c", "echo ran; exit 7", env=device.environment, status=7)
    assert result.stdout == "ran\n"
    [line] = lines_naming(cause, result.stderr)
    assert "PT" in line and "syscalls" in line
    events = ptflow.events("perf.data")
    assert [event["ret"] for event in events if event.get("name") == "write" and
            event["event"] == "syscall"] == [len("ran\n")]


@pytest.mark.parametrize("name", CAUSES)
def test_pt_by_name_fails_with_the_cause(ptflow, name):
    scenario, cause = CAUSES[name]
    device = Device(ptflow.folder, **scenario)
    earlier = ptflow.folder / "perf.data"
    earlier.write_text("earlier")
    result = ptflow("record", PT, "echo", "ran", env=device.environment, status=None)
    assert result.returncode > 0
    assert result.stdout == ""
    assert lines_naming(cause, result.stderr) == result.stderr.splitlines()[:1] != []
    assert earlier.read_text() == "earlier"


def test_a_kernel_that_refuses_all_perf_events_is_named(ptflow):
    device = Device(ptflow.folder, paranoid=3)
    result = ptflow("record", PT, "true", env=device.environment, status=None)
    assert result.returncode > 0
    assert re.search(r"perf_event_paranoid.*\b3\b", result.stderr)


def test_a_command_that_cannot_start_is_not_blamed_on_pt(ptflow):
    device = Device(ptflow.folder)
    result = ptflow("record", PT, "./no-such-command", env=device.environment, status=127)
    assert "no-such-command" in result.stderr and "PT" not in result.stderr


@pytest.mark.parametrize("window", ["40-60", "40-100"])
def test_vt_x_in_mid_run_is_explained(ptflow, window):
    done = replay(ptflow, long_run(), vmx=window)
    assert "VT-x" in done.result.stderr
    assert "VT-x" in ptflow("show", done.output).stderr
    assert any(event["event"] == "gap" for event in done.events())
    for shown, true in done.threads():
        shown, true = branches(shown), branches(true)
        assert len(true) / 4 < len(shown) < len(true)
        assert is_subsequence(shown, true)


@needs_tracepoints
@pytest.mark.parametrize("window", ["40-60", "40-100", "0-100"])
def test_vt_x_in_mid_run_loses_no_syscall(ptflow, window):
    done = replay(ptflow, long_run(), vmx=window, status=None)
    assert "VT-x" in done.result.stderr
    for shown, true in done.threads():
        assert syscalls(shown) == syscalls(true)


def test_a_trace_silenced_after_the_probe_is_no_success(ptflow):
    done = replay(ptflow, short_run(), vmx="0-100", paranoid=2, status=None)
    assert done.result.returncode > 0
    assert "VT-x" in done.result.stderr


@pytest.mark.parametrize("arguments", [["record"], ["record", PT], []])
def test_an_empty_trace_is_no_success(ptflow, arguments):
    device = Device(ptflow.folder)
    result = ptflow(*arguments, "echo", "ran", env=device.environment, status=None)
    assert result.stdout == "ran\n"
    assert result.returncode > 0
    assert re.search("nothing was recorded", result.stderr)
