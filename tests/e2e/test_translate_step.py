"""The translate engine records what the step engine does, and perf decodes it.

Stepping is slow, so only the first few cases run, unless PTFLOW_ALL_CASES is set.
"""

import os
from collections import defaultdict

import pytest

from support.build import ROOT, compile_fixture
from support.needs import needs_perf
from support.perf import perf_branches
from support.process import run
from support.tracee import select
from support.translated import BARE, RECORD, count_calls, record_unnoticed
from test_step import CALLS

STATIC = "-O2 -static"
STEPPED = "-static -w"
QUICK = [
    ("counted.S", "-nostdlib -static", ""),
    ("demo.c", "-Wl,-z,lazy", ""),
    *[("stepped.c", STEPPED, scene) for scene in "vforks faults suspend traps generated".split()],
    ("stacks/long_jumps.c", STATIC, "masked"),
    ("stacks/signals.c", STATIC, "alternate_escape"),
    ("stacks/transfers.c", STATIC, "deep"),
    ("fibers/fibers.c", f"{STATIC} -DFCONTEXT", "distinct"),
]
SCENES = {
    ("stepped.c", STEPPED): "forks crash flags vdso large_copy",
    ("stacks/long_jumps.c", STATIC): "plain builtin recursive innermost outermost",
    # A static program's unwinder first sorts all its tables, which is too long to step through.
    ("stacks/exceptions.cpp", "-O2 -static-libstdc++ -static-libgcc"):
        "destructors rethrow recursive",
    ("stacks/signals.c", STATIC): "nested alternate escape page_fault handled_fault",
    ("stacks/transfers.c", STATIC): "tails cold table indirect own_address push_and_return",
    ("stacks/transfers.c", "-O2 -Wl,-z,lazy"): "library",
    ("stacks/transfers.c", f"{STATIC} -mindirect-branch=thunk -mfunction-return=thunk"): "indirect",
    ("fibers/fibers.c", f"{STATIC} -DUCONTEXT"): "distinct alike",
    ("fibers/fibers.c", f"{STATIC} -DSTACK_SWITCH"): "distinct alike",
    ("fibers/lifetimes.c", STATIC): "fork vfork",
    ("jit.c", STEPPED): "planted",
    ("from_cases.c", STEPPED): "thrice several recursion forks jump handler",
    ("translated/code.c", f"{STEPPED} -I{ROOT} -I{ROOT}/src"):
        "rewritten_just_before dual_mapping flips remapped forked_code",
}
REST = [(*program, scene) for program, scenes in SCENES.items() for scene in scenes.split()]
# In these, timing decides which way the C library goes.
RACING = [
    ("stepped.c", STEPPED, "threads"),
    *[("stepped.c", STEPPED, scene) for scene in ("thread_exec", "restart", "stops")],
    *[("stacks/thread_exits.c", "-O2", scene) for scene in ("exits", "cancels_itself")],
    ("stacks/signals.c", STATIC, "interrupted"),
    ("fibers/fibers.c", f"{STATIC} -DFCONTEXT", "migrate"),
    ("from_cases.c", STEPPED, "threads"),
]
OWN_FUNCTIONS = {"main", "leaf", "work", "clean_up", "wanted", "first", "second", "third"}
RUNS_ALL = bool(os.environ.get("PTFLOW_ALL_CASES"))


def record(ptflow, options, source, flags, scene):
    """Without random addresses, since string functions take other paths at other alignments."""
    program = ptflow.install(compile_fixture(source, *flags.split()))
    run("setarch", "-R", *ptflow.command, *options, program, *scene.split(), status=None,
        env=BARE, cwd=ptflow.folder)
    return ptflow.events("perf.data")


def steps_by_thread(events):
    """The runtime moves what is mapped after it by whole pages. SIGCHLD comes at any time."""
    threads = defaultdict(list)
    for event in events:
        if event.get("name") != "SIGCHLD":
            threads[event["tid"]].append((
                *map(event.get, ("event", "depth", "name", "kind", "errno")),
                *((event.get(end) or "")[-3:] for end in ("from", "to"))))
    return list(threads.values())


@needs_perf
@pytest.mark.parametrize("case", QUICK + REST * RUNS_ALL, ids=" ".join)
def test_calls_returns_depths_and_syscalls_are_step_s(user_ptflow, case):
    stepped = record(user_ptflow, ("record", "--engine=step"), *case)
    events = record(user_ptflow, RECORD, *case)
    assert select(events, "gap") == []
    theirs = steps_by_thread(stepped)
    assert len(steps_by_thread(events)) == len(theirs)
    for ours, expected in zip(steps_by_thread(events), theirs):
        assert ours == expected

    # perf cannot read the copies of generated code.
    recording = user_ptflow.folder / "perf.data"
    if b"[generated-" not in recording.read_bytes():
        os.chown(recording, os.geteuid(), -1)
        decoded = {tuple(branch) for branch in perf_branches(recording)}
        assert decoded >= {(e["tid"], e["event"], int(e["from"], 16), int(e["to"], 16))
                           for e in events if e["event"] in ("call", "return") and "kind" not in e}


@pytest.mark.parametrize("case", RACING if RUNS_ALL else RACING[:1], ids=" ".join)
def test_so_are_the_program_s_own_calls_where_threads_race(user_ptflow, case):
    stepped, translated = (
        sorted(steps_by_thread([event for event in record(user_ptflow, options, *case)
                                if event.get("name") in OWN_FUNCTIONS or event["event"] == "gap"]),
               key=repr)
        for options in (("record", "--engine=step"), RECORD))
    assert translated and translated == stepped


@pytest.mark.parametrize("scene", sorted(set(CALLS) - {"generated"}))
def test_step_s_scenes_run_as_they_do_untraced(user_ptflow, scene):
    """Here they are linked dynamically, which rules out the one that needs 32-bit addresses."""
    record_unnoticed(user_ptflow, user_ptflow.install(compile_fixture("stepped.c", "-w")), scene)
    events = user_ptflow.events("perf.data")
    # One child of that scene makes itself not dumpable.
    assert len(select(events, "gap")) == (scene == "ignored_traps")
    assert {name: count_calls(events)[name] for name in CALLS[scene]} == CALLS[scene]
