"""Names and call paths in Go programs, with Go's own tracebacks as the witness."""

import os
import random
import re

import pytest

from support.build import BUILD, FIXTURES
from support.needs import needs_program, needs_root
from support.process import run

pytestmark = needs_program("go")

STRIPPED = ["-ldflags=-s -w"]
# Go leaves these out of its tracebacks.
WRAPPERS = {"runtime.runOpenDeferFrame", "runtime.deferCallSave"}


def build(folder, *flags, **environment):
    program = folder / "traceback"
    run("go", "build", "-o", program, *flags, FIXTURES / "names/traceback.go",
        env={**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0", **environment})
    return program


def syscalls_with_paths(events):
    stacks = {}
    for event in events:
        stack = stacks.setdefault(event["tid"], [])
        if event["event"] == "call":
            stack.append(re.sub(r"\.abi0$", "", event["name"] or ""))
        elif event["event"] == "return":
            stack.pop()
        elif event["event"] == "syscall":
            yield event, list(stack)


def check_paths(ptflow, engine, program):
    expected = ptflow("record", f"--engine={engine}", program).stdout.splitlines()
    calls = list(syscalls_with_paths(ptflow.events("perf.data")))
    reports = [(event, path) for event, path in calls
               if event["name"] == "close" and event["args"][0] >= 1000]
    assert len(expected) == 3
    assert [" ".join(name for name in path[:path.index("main.report") + 1] if name not in WRAPPERS)
            for _, path in reports] == expected
    assert not any(event.get("stack_cut") for event, _ in reports)
    return calls


@pytest.mark.parametrize("engine", ["ptrace", pytest.param("syscalls", marks=needs_root)])
@pytest.mark.parametrize("flags", [[], STRIPPED, [*STRIPPED, "-buildmode=pie"]])
def test_paths_are_those_of_gos_traceback(ptflow, engine, flags):
    calls = check_paths(ptflow, engine, build(ptflow.folder, *flags))
    roots = {(path[0], event.get("stack_cut", False)) for event, path in calls if path}
    assert {("runtime.rt0_go", False), ("runtime.mstart", False), ("runtime.mcall", False),
            ("runtime.systemstack", True)} <= roots
    assert not roots & {("runtime.goexit", True), ("runtime.systemstack", False)}


def test_a_program_from_the_systems_linker(ptflow):
    program = build(ptflow.folder, "-buildmode=pie", "-ldflags=-s -w -linkmode=external",
                    CGO_ENABLED="1")
    check_paths(ptflow, "ptrace", program)


def test_a_stripped_function_can_be_named_to_the_recorder(ptflow):
    ptflow("record", "--engine=step", "--from=main.rescue", build(ptflow.folder, *STRIPPED),
           env={"GODEBUG": "asyncpreemptoff=1"})
    assert "runtime.gorecover" in [event.get("name") for event in ptflow.events("perf.data")]


def test_a_damaged_table_costs_only_names(ptflow):
    """The copy of the table that is damaged is one that the program does not use."""
    program = build(ptflow.folder, *STRIPPED)
    whole = program.read_bytes()
    number, *place = re.search(r"\[ *(\d+)\] \.gopclntab +\w+ +\w+ (\w+) (\w+)",
                               run("readelf", "-WS", program).stdout).groups()
    start, size = (int(word, 16) for word in place)
    offset_field = int.from_bytes(whole[40:48], "little") + 64 * int(number) + 24
    chance = random.Random(1)
    for span, changes in [(72, 2)] * 6 + [(size, size // 50)] * 3:
        table = bytearray(whole[start:start + size])
        for _ in range(changes):
            table[chance.randrange(8, span)] = chance.randrange(256)
        damaged = bytearray(whole + table)
        damaged[offset_field:offset_field + 8] = len(whole).to_bytes(8, "little")
        program.write_bytes(damaged)
        ptflow("record", "--engine=ptrace", program)
        closed = [event["args"][0] for event, _ in syscalls_with_paths(ptflow.events("perf.data"))
                  if event["name"] == "close"]
        assert closed[-3:] == [1000, 1001, 1002]
