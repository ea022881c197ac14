"""A name or a caller is shown only if it is true, and is not lost where it can be known."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.needs import needs_root
from support.process import NOBODY, Ptflow, run
from support.scenes import WITHOUT_BPF, named, needs_bpf, needs_fallback, of_kind, path_to

SYSCALLS = pytest.param("syscalls", marks=needs_bpf)
TRACERS = ["ptrace", "translate", "step"]


def scenes():
    return compile_fixture("true_names.c", "-static", "-w")


def loader():
    return compile_fixture("true_names.c", "-ldl")


def plugin(name):
    return compile_fixture("true_names.c", "-shared", "-fPIC", f"-DPLUGIN={name}")


def record(ptflow, engine, *arguments, **options):
    ptflow("record", f"--engine={engine}", *arguments, **options)
    return ptflow.events("perf.data")


def paths(events, name):
    return [path_to(events, call) for call in named(events, name)]


@pytest.mark.parametrize("engine, how", [
    pytest.param("syscalls", "mprotect", marks=needs_bpf),
    ("ptrace", "file"), ("step", "file"),
    *((engine, how) for engine in TRACERS for how in ("mprotect", "writable", "mremap"))])
def test_moved_code_keeps_its_names_where_its_bytes_are_the_files(ptflow, engine, how):
    same, changed = paths(record(ptflow, engine, scenes(), "move", how), "getpgrp")
    assert same[-3:-1] == ["main", "intact"]
    assert "altered" not in changed


@needs_root
@pytest.mark.parametrize("engine", [SYSCALLS, "ptrace"])
def test_code_that_was_moved_before_attaching_has_names(ptflow, engine):
    with subprocess.Popen([scenes(), "moved"], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.read()
            events = record(ptflow, engine, "--duration=300ms", "-p", process.pid)
        finally:
            process.kill()
    assert paths(events, "getpgrp")[-1][-3:-1] == ["main", "intact"]


@pytest.mark.parametrize("engine", [SYSCALLS, *TRACERS])
def test_a_call_that_seccomp_denies_has_its_own_callers(ptflow, engine):
    events = record(ptflow, engine, scenes(), "deny")
    [call] = named(events, "rmdir")
    assert path_to(events, call)[-4:-1] == ["main", "deny", "refused"]
    assert "kept" in str(call["args"]) and "EROFS" in str(call)


@needs_fallback
def test_without_bpf_a_denied_call_has_no_callers(ptflow):
    limited = Ptflow(ptflow.path, ptflow.folder, WITHOUT_BPF)
    assert paths(record(limited, "syscalls", scenes(), "deny"), "rmdir") == [[]]


def swap_command():
    cpu = min(os.sched_getaffinity(0))
    return ["-e", "getpgrp", "taskset", "-c", str(cpu), loader(), "swap", plugin("earlier"),
            plugin("later")]


@needs_bpf
def test_lost_mappings_leave_a_gap_and_no_wrong_name(ptflow):
    said = ptflow("record", "--engine=syscalls", *swap_command()).stderr
    events = ptflow.events("perf.data")
    before, after = named(events, "getpgrp")
    assert "earlier" not in path_to(events, after)
    assert events.index(before) < events.index(of_kind(events, "gap")[0]) < events.index(after)

    advice = re.search(r"for mappings and tasks.* -m (\w+)", said)[1]
    events = record(ptflow, "syscalls", "-m", advice, *swap_command())
    if of_kind(events, "gap"):  # With many CPUs the ring starts smaller.
        events = record(ptflow, "syscalls", "-m", "32M", *swap_command())
    assert [path[-2] for path in paths(events, "getpgrp")] == ["earlier", "later"]


@needs_bpf
def test_names_return_after_lost_mappings(ptflow):
    # The fixture stops its parent, which under live output is the recorder too.
    command = [*ptflow.command, "--engine=syscalls", "--format=jsonl", *swap_command()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        events = []
        for line in process.stderr:
            events += [json.loads(line)] if line.startswith(b"{") else []
            if len(named(events, "getpgrp")) == 2 and not process.stdin.closed:
                process.stdin.write(b"\n")
                process.stdin.close()
    _, unseen, seen = paths(events, "getpgrp")
    assert "earlier" not in unseen and seen[-2] == "later" and "main" in seen


def test_lines_of_more_binaries_than_may_be_open(ptflow):
    copies = [shutil.copy(plugin("earlier"), ptflow.folder / f"{i}.so") for i in range(60)]
    ptflow("record", "--engine=ptrace", "-e", "getpgrp", loader(), "load", *copies)
    limited = Ptflow(ptflow.path, ptflow.folder, ["prlimit", "--nofile=32"])
    events = limited.events("perf.data", "--lines")
    assert [path[-2] for path in paths(events, "getpgrp")] == ["earlier"] * len(copies)
    assert events == ptflow.events("perf.data", "--lines")


@pytest.mark.parametrize("launcher, selection", [
    pytest.param([], [], marks=needs_bpf), pytest.param([], ["-e", "wait4"], marks=needs_bpf),
    pytest.param(WITHOUT_BPF, [], marks=needs_fallback),
    pytest.param(WITHOUT_BPF, ["-e", "wait4"], marks=needs_fallback)])
def test_a_set_user_id_child_is_hidden_and_has_not_exited(ptflow, launcher, selection):
    program = ptflow.install(Path(shutil.which("id")))
    os.chown(program, NOBODY, NOBODY)
    program.chmod(0o4755)
    if run(program, "-u").stdout != f"{NOBODY}\n":
        pytest.skip("set-user-ID has no effect here")
    events = record(Ptflow(ptflow.path, ptflow.folder, launcher), "syscalls", *selection,
                    "sh", "-c", "./id; /dev/null; /bin/true; :")
    hidden, *others = [fork["tid"] for fork in of_kind(events, "fork")]
    assert [(gap["tid"], gap["reason"]) for gap in of_kind(events, "gap")] == [(hidden, "hidden")]
    exited = {event["tid"] for event in of_kind(events, "exit")}
    assert hidden not in exited and others and exited >= set(others)
