"""Values as people type them mean the same as their plainest spelling."""

import pytest

from support.build import PTFLOW
from support.process import Ptflow
from support.tracee import select

SCRIPT = "cat /no/such/file /; sleep 0.01"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    ptflow = Ptflow(PTFLOW, tmp_path_factory.mktemp("values"))
    ptflow("record", "--engine=ptrace", "sh", "-c", SCRIPT)
    return ptflow


@pytest.mark.parametrize("command, flag, spellings", [
    ("show", "slower", ["0.0015", "1.5ms", " 1.5 MS", "1500us", "1500\u00b5s", "1500 \u03bcs",
                        "1500usec", "1500000ns"]),
    ("show", "time", [",0.002", "0, 2ms", "0.0 s,2 msec"]),
    ("show", "failed", ["2,21", "ENOENT,EISDIR", "enoent, eisdir", "Enoent eisdir,"]),
    ("show", "event", ["openat,read", "trace=openat, read", " OPENAT read"]),
    ("show", "lib", ["libc,cat", " libc , cat"]),
    ("show", "format", ["jsonl", " JSONL "]),
    ("report", "table", ["syscalls,paths", "Syscalls, paths", "syscalls paths"]),
    ("report", "top", ["all", "ALL", " 1000000 "]),
])
def test_reading(recorded, command, flag, spellings):
    outputs = {recorded(command, f"--{flag}={value}").stdout for value in spellings}
    assert len(outputs) == 1
    assert outputs.isdisjoint(["", recorded(command).stdout])


@pytest.mark.parametrize("size", ["1536", "1.5K", "1.5 KiB", "1.5kb"])
def test_recording(ptflow, size):
    ptflow("record", "--engine= Ptrace", "-s", size, "-m", "4 MiB, 1.5M", "--duration=1 min",
           "--trigger", " syscall:write = enospc", "dd", "if=/dev/zero", "of=/dev/full", "bs=2K",
           status=None)
    first, *_ = [event for event in select(ptflow.events("perf.data"), "syscall")
                 if event["name"] == "write"]
    assert first["args"][1] == "\0" * 1536


@pytest.mark.parametrize("arguments, advice", [
    (["show", "--slower=1,5ms"], "such as 1.5"), (["show", "--time=0x,"], "such as 1.5"),
    (["show", "--failed=,"], "empty"), (["report", "--table="], "empty"),
    (["-s", "1.5", "true"], "256 or 4K"), (["-s", "1025K", "true"], "at most 1M"),
    (["-m", "4MM", "true"], "such as 4M"), (["--timing=x", "true"], "fine, normal, coarse"),
])
def test_what_is_unclear_is_refused(ptflow, arguments, advice):
    assert advice in ptflow(*arguments, status=2).stderr
