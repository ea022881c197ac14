"""A full disk or a kill loses nothing that was written, and no failed write passes in silence."""

import os
import resource
import subprocess
from itertools import takewhile

import pytest

from support.needs import needs_program, needs_root
from support.perf import needs_perf_tracepoints
from support.process import TIMEOUT_SECONDS, parse_jsonl, run
from support.replay import branches, device_for, long_run, short_run, steps_shown, steps_true
from support.synthetic import write_recording
from support.targets import Attachee, marks, wait_until
from support.tracee import select

PTRACE = "--engine=ptrace"
SYSCALLS = pytest.param("--engine=syscalls", marks=needs_perf_tracepoints)
DD = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "status=none", "count=3000")
READERS = [("show",), ("show", "--by-thread"), ("report",), ("info",),
           *[("export", f"--format={name}") for name in ("chrome", "perfetto", "folded")]]


def limit_files(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def show_cut(ptflow):
    shown = ptflow("show", "--format=jsonl")
    assert "cut short" in shown.stderr
    return shown.events


@pytest.fixture
def recording(ptflow):
    return write_recording(short_run(), ptflow.folder / "perf.data")


@pytest.mark.parametrize("arguments", [*READERS, ("--help",), ("--version",), ("show", "--help")],
                         ids=" ".join)
def test_standard_output_fails(ptflow, recording, arguments):
    with open("/dev/full", "wb") as full:
        assert ("cannot write to standard output: No space left on device; make room" in
                ptflow(*arguments, stdout=full, status=1).stderr)
    assert "Bad file descriptor" in ptflow(*arguments, preexec_fn=lambda: os.close(1),
                                           status=1).stderr


@pytest.mark.parametrize("arguments", [("show",), ("report",), ("export", "--format=chrome")],
                         ids=" ".join)
def test_the_output_file_meets_the_size_limit(ptflow, recording, arguments):
    assert "cannot write out: File too large; raise `ulimit -f`" in ptflow(
        *arguments, "-o", "out", status=1, **limit_files(10)).stderr


def test_a_spool_file_is_named_as_the_cause(ptflow, recording):
    assert "TMPDIR" in ptflow("show", "--by-thread", status=1, **limit_files(10)).stderr
    assert "TMPDIR" in ptflow("show", "-", input=recording.read_bytes(), status=1,
                              **limit_files(10)).stderr


def test_a_failed_trace_fails_a_command_that_succeeds(ptflow):
    assert "No space left" in ptflow(PTRACE, "-o/dev/full", "true", status=1).stderr
    with open("/dev/full", "wb") as full:
        ptflow(PTRACE, "true", stderr=full, status=1)
    ptflow(PTRACE, "true", preexec_fn=lambda: os.close(2), status=1)


@pytest.mark.parametrize("output, status", [("/dev/full", 1), ("-", 0)])
def test_live_output_that_nobody_gets_ends_the_recording(ptflow, output, status):
    reader, writer = os.pipe()
    os.close(reader)
    with Attachee(ptflow) as target, open(writer, "wb") as closed:
        ptflow(PTRACE, "-o", output, "-p", target.pid, stdout=closed, status=status, timeout=20)
        assert target.ask("t")


@pytest.mark.parametrize("mode", [("record",), ()], ids=["record", "trace"])
@pytest.mark.parametrize("failure", [("no-such-command",), ("--engine=step", "no-such-command"),
                                     ("-p", "4194305")], ids=" ".join)
def test_a_run_that_fails_at_once_spares_the_earlier_file(ptflow, mode, failure):
    (ptflow.folder / "out").write_text("earlier")
    assert ptflow(*mode, "-o", "out", PTRACE, *failure, status=None).returncode
    assert {path.name: path.read_text() for path in ptflow.folder.iterdir()} == {"out": "earlier"}


def test_a_trace_replaces_a_longer_file(ptflow):
    (ptflow.folder / "out").write_text("earlier" * 100_000)
    ptflow(PTRACE, "-o", "out", "true")
    assert "earlier" not in (ptflow.folder / "out").read_text()


@needs_root
@needs_program("unshare")
@pytest.mark.parametrize("engine", [SYSCALLS, PTRACE, "--engine=step"])
def test_a_full_disk(ptflow, engine):
    (ptflow.folder / "disk").mkdir()
    script = ('mount -t tmpfs -o size=64k none disk || exit 77; "$@"; status=$?; '
              'ls -A disk; cp disk/perf.data .; exit $status')
    narrow = ("--from=read",) if "step" in engine else ()
    result = run("unshare", "--mount", "sh", "-c", script, "sh", ptflow.path, "record", engine,
                 *narrow, "-o", "disk/perf.data", *DD, cwd=ptflow.folder, status=None)
    if result.returncode == 77:
        pytest.skip("needs to mount a tmpfs")
    assert (result.returncode, result.stdout) == (1, "perf.data\n")
    assert "cannot write disk/perf.data: No space left on device; make room" in result.stderr
    assert len(select(show_cut(ptflow), "syscall", "read")) > 10


def test_pt_shows_what_came_before_the_size_limit(ptflow):
    device = device_for(ptflow, long_run())
    record = ("record", "--engine=pt", "-m", "16,4", "--", *device.command())
    ptflow(*record, env=device.environment)
    limit = (ptflow.folder / "perf.data").stat().st_size * 3 // 4
    said = ptflow(*record, env=device.environment, status=1, **limit_files(limit)).stderr
    assert "File too large" in said
    events = takewhile(lambda event: event.get("reason") != "cut", show_cut(ptflow))
    shown = branches(steps_shown(list(events), 101))
    assert len(shown) > 100 and shown == branches(steps_true(long_run().truth[101]))[:len(shown)]


def test_a_full_temporary_recording_is_printed_as_far_as_it_goes(ptflow):
    result = ptflow("--engine=step", "--from=read", "--format=jsonl", "-o-", *DD, status=1,
                    **limit_files(64 << 10))
    assert "TMPDIR" in result.stderr and select(parse_jsonl(result.stdout), "syscall", "read")


@pytest.mark.parametrize("engine", [SYSCALLS, PTRACE, "--engine=step"])
def test_nothing_is_held_back_while_the_target_is_idle(ptflow, engine):
    with Attachee(ptflow) as target, subprocess.Popen(
            [ptflow.path, "record", engine, "-p", str(target.pid)], cwd=ptflow.folder,
            stderr=subprocess.PIPE) as recorder:
        try:
            assert any(b"ptflow: recording" in line for line in recorder.stderr)
            target.ask("m")
            wait_until(lambda: marks(ptflow.events("perf.data", status=None)))
        finally:
            recorder.kill()
        recorder.communicate(timeout=TIMEOUT_SECONDS)
    assert marks(ptflow.events("perf.data"))
