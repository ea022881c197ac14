"""`ptflow info`, and what `show` says of a recording that holds nothing."""

import os
import random
import re
import shutil
import signal

import pytest

from support.build import compile_fixture
from support.perf import needs_perf_tracepoints, perf
from support.scenarios import FOUR_THREADS
from support.scenes import needs_bpf
from support.synthetic import Fault, Settings, Thread, simulate, write_recording
from support.targets import Attachee, scratch_cgroup
from support.tracee import RECORD, select

ENGINES = ["--engine=ptrace", pytest.param("--engine=syscalls", marks=needs_bpf)]


def info(ptflow, *arguments, **options):
    """The lines under each label."""
    fields = {}
    for line in filter(None, ptflow("info", *arguments, **options).stdout.split("\n")):
        if line[:10].strip():
            lines = fields[line[:10].strip()] = []
        lines.append(" ".join(line[10:].split()))
    return fields


def test_our_own_recording(user_ptflow):
    user_ptflow(*RECORD, "sh", "-c", "/bin/sleep 0.05; exit")
    fields, events = info(user_ptflow), user_ptflow.events("perf.data")
    assert fields["engine"] == ["ptrace"] and fields["format"][0].endswith("version 1")
    assert fields["command"][0].endswith("--engine=ptrace sh -c '/bin/sleep 0.05; exit'")
    assert fields["host"] == [os.uname().nodename]
    assert fields["kernel"] == [f"{os.uname().release} (x86_64)"]
    assert float(fields["duration"][0].split()[0]) >= 0.05
    assert int(fields["syscalls"][0].split()[0]) == len(select(events, "syscall"))
    assert fields["trace"] == ["none"] and fields["losses"] == ["none on record"]
    shell, sleep = dict.fromkeys(event["tid"] for event in events)
    assert set(fields["threads"]) == {"2 in 2 processes", f"{shell} sh", f"{sleep} sleep"}
    assert f"found {os.path.realpath('/bin/sleep')}" in fields["binaries"]


@pytest.mark.parametrize("shape", [{}, {"piped": True}, {"compressed": True}], ids=str)
def test_a_pt_recording(ptflow, shape):
    run = simulate(FOUR_THREADS, Settings(compress_returns=False))
    path = write_recording(run, ptflow.folder / "perf.data", **shape)
    fields = info(ptflow, "-", input=path.read_bytes())
    assert "engine" not in fields
    assert re.search("tsc=1 mtc=1 .*cyc=0 noretcomp=1; user mode, per CPU", fields["pt"][0])
    assert [line.split()[0] for line in fields["threads"]] == [
        "4", "100", "100/101", "100/102", "200"]
    assert int(fields["syscalls"][0].split()[0]) == sum(
        step.event == "syscall" for truth in run.truth.values() for step in truth)


@needs_perf_tracepoints
def test_perfs_recording_agrees_with_perf(ptflow):
    path = ptflow.folder / "perf.data"
    perf("record", "-o", path, "-e", "raw_syscalls:*", "ls")
    fields = info(ptflow)
    header = perf("report", "--header-only", "-i", path).stdout
    assert f"cpudesc : {fields['processor'][0].rsplit(' (', 1)[0]}" in " ".join(header.split())
    entries = perf("script", "-i", path).stdout.count("raw_syscalls:sys_enter")
    # The first exec has an exit and no entry.
    assert int(fields["syscalls"][0].split()[0]) == entries + 1


@pytest.mark.parametrize("kind, loss", [("truncated", "1 gap in the trace, from a full ring"),
                                        ("lost", r"\d+ records? dropped while recording")])
def test_losses(ptflow, kind, loss):
    write_recording(simulate([Thread(100, 100, 60, [Fault(kind, 45)])], Settings(cpus=1)),
                    ptflow.folder / "perf.data")
    [line] = info(ptflow)["losses"]
    assert re.fullmatch(loss, line)


def test_binaries_are_found_missing_or_different(ptflow):
    program = ptflow.install(compile_fixture("demo.c"))
    ptflow(*RECORD, program)
    assert f"found {program}" in info(ptflow)["binaries"]
    moved = ptflow.folder / "root" / program.relative_to("/")
    moved.parent.mkdir(parents=True)
    program.rename(moved)
    assert f"missing {program}" in info(ptflow)["binaries"]
    assert f"found {program} at {moved}" in info(ptflow, "--symfs", ptflow.folder / "root")[
        "binaries"]
    shutil.copy("/bin/true", program)
    assert f"differs {program}" in info(ptflow)["binaries"]


def test_text_from_the_file_is_escaped(ptflow):
    program = shutil.copy("/bin/true", ptflow.folder / "a\x1b[2J\nb")
    ptflow(*RECORD, program, "\x1b]0;title\x07")
    path = ptflow.folder / "perf.data"
    path.write_bytes(path.read_bytes().replace(b"x86_64\0", b"\x1b[31m\x9b\0"))
    output = ptflow("info").stdout_bytes.decode()
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", output)
    assert output.count(r"a\x1b[2J\x0ab") == 3 and r"\x1b[31m\x9b" in output


def test_damaged_files(ptflow):
    path = write_recording(simulate(FOUR_THREADS, Settings()), ptflow.folder / "perf.data")
    whole = path.read_bytes()
    assert "the file is cut short" in info(ptflow, "-", input=whole[:len(whole) // 2])["losses"]
    generator = random.Random(1)
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(30):
            data[generator.randrange(len(data))] = generator.randrange(256)
        result = ptflow("info", "-", input=bytes(data), status=None)
        assert result.returncode in (0, 1) and "CRITICAL" not in result.stderr


def test_usage(ptflow):
    assert "--symfs" in ptflow("info", "--help").stdout
    assert "No such file" in ptflow("info", status=1).stderr
    assert "more than one" in ptflow("info", "a", "b", status=2).stderr
    assert "not a folder" in ptflow("info", "--symfs=absent", status=2).stderr


@pytest.mark.parametrize("engine", ENGINES)
def test_a_selection_that_matched_nothing_is_named(ptflow, engine):
    ptflow("record", engine, "-e", "reboot", "true")
    assert ptflow("show", status=1).stderr.endswith("none of the syscalls that -e selected\n")
    assert "only the syscalls that -e selected were recorded" in info(ptflow)["notes"]


@needs_bpf
def test_an_idle_target_is_named(ptflow):
    with scratch_cgroup() as cgroup, Attachee(ptflow) as target:
        target.process.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        cgroup.take(target.pid)
        ptflow("record", "--engine=syscalls", "-G", cgroup.name, "--duration=50ms")
    assert ptflow("show", status=1).stderr.endswith("syscalls: the target was idle\n")
