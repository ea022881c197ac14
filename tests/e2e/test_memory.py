"""Running out of memory, and what live output keeps."""

import contextlib
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.crafted import BARE_HEADER, BASE, END, bare_mmap
from support.perf import needs_perf_tracepoints
from support.process import TIMEOUT_SECONDS
from support.sanitizers import needs_plain_allocator

MIB = 1 << 20
MESSAGE = "ptflow: out of memory; raise `ulimit -v`"

pytestmark = needs_plain_allocator


def within(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))}


def least_to_start(ptflow):
    return next(size for size in range(4 * MIB, 256 * MIB, MIB)
                if not ptflow("--version", status=None, **within(size)).returncode)


@pytest.mark.parametrize("command", ["show", "report", "info", "export --format=chrome"])
def test_a_reader_says_that_memory_ran_out(ptflow, command):
    data = BARE_HEADER + ((bare_mmap(BASE, "a") + bare_mmap(BASE, "b")) * 1000 + END) * 100
    (ptflow.folder / "perf.data").write_bytes(data)
    least = least_to_start(ptflow) + len(data)
    for more in range(1, 13, 2):
        result = ptflow(*command.split(), status=1, **within(least + more * MIB))
        assert result.stderr.startswith(MESSAGE) and result.stderr.count("\n") == 1


def test_live_output_never_ends_in_a_crash(ptflow):
    least = least_to_start(ptflow)
    for more in range(1, 40, 3):
        result = ptflow("--engine=ptrace", "true", status=None, **within(least + more * MIB))
        assert result.returncode == 0 or (result.returncode == 1 and "memory" in result.stderr)


@contextlib.contextmanager
def churning(ptflow, *options):
    program = compile_fixture("thread_churn.c", "-pthread", "-static")
    with subprocess.Popen([*ptflow.command, *options, program], cwd=ptflow.folder,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          start_new_session=True) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def own_processes(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(int(child) for child in children
                   if Path(f"/proc/{child}/comm").read_text() == "flow-tracer\n")]


@pytest.mark.parametrize("options", [
    "record --engine=step", "record --engine=ptrace -S", "record --engine=ptrace -S -e access",
    "--engine=step", "--engine=translate", "--engine=ptrace",
    pytest.param("--engine=syscalls", marks=needs_perf_tracepoints)])
def test_a_program_outlives_ptflow_s_memory(ptflow, options):
    with churning(ptflow, *options.split()) as process:
        for pid in own_processes(process.pid):
            resource.prlimit(pid, resource.RLIMIT_DATA, (4096, 4096))
        output, said = process.communicate(b"-2000\n", TIMEOUT_SECONDS)
    assert output == b"done\n"
    assert MESSAGE.encode() in said
    assert process.returncode == 1


def memory_after(process, threads):
    for _ in range(threads // 250):
        process.stdin.write(b"250\n")
        process.stdin.flush()
        assert any(b"umask(" in line for line in process.stderr)
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.search(r"RssAnon:\s+(\d+)", status)[1])


@pytest.mark.parametrize("options", ["", "--format=flat --inline --hide=none --time=0,1000"])
def test_live_output_keeps_little_of_a_thread_that_has_exited(ptflow, options):
    with churning(ptflow, "--engine=ptrace", *options.split()) as process:
        before = memory_after(process, 2000)
        each = (memory_after(process, 4000) - before) / 4000
    assert each < 450
