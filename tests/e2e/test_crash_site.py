"""Where a program crashed, against its source and addr2line."""

import pytest

from support.build import FIXTURES, compile_fixture
from support.compare import of_type
from support.needs import needs_root
from support.process import run


def line_of(comment):
    lines = (FIXTURES / "faults.c").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if f"/* {comment} */" in line)


def crash(ptflow, engine, way, *flags):
    program = compile_fixture("faults.c", "-static", *flags)
    ptflow("record", f"--engine={engine}", program, way, status=None)
    return program, of_type(ptflow.events("perf.data"), "signal")[0]["instruction"]


@pytest.mark.parametrize("engine", ["ptrace", "translate", "step",
                                    pytest.param("syscalls", marks=needs_root)])
def test_the_faulting_line(ptflow, engine):
    program, at = crash(ptflow, engine, "store")
    line = line_of("store")
    assert (at["function"], at["inlined"], at["line"]) == ("fault", "store", line)
    theirs = run("addr2line", "-e", program, at["library_address"]).stdout
    assert theirs.split()[0] == f"{at['file']}:{line}"
    words = f"SIGSEGV at 0x8 in store (faults.c:{line}), inlined in fault\n"
    tree = ptflow("show").stdout
    assert f"--- {words}" in tree
    assert f"crash      {words}" in ptflow("info").stdout
    assert of_type(ptflow.events("perf.data"), "call")[-1]["name"] == "fault"


def test_a_trap_is_the_instruction_before(ptflow):
    _, at = crash(ptflow, "ptrace", "trap")
    assert (at["function"], at["line"]) == ("trap", line_of("trap"))


def test_a_call_of_null(ptflow):
    assert crash(ptflow, "translate", "null")[1] == {"address": "0x0", "function": None}


def test_a_handler_that_aborts_does_not_hide_the_fault(ptflow):
    crash(ptflow, "ptrace", "handled")
    info = ptflow("info").stdout
    assert "crash      SIGSEGV at 0x8 in store" in info and "killed by SIGABRT" in info


def test_without_debug_data(ptflow):
    _, at = crash(ptflow, "ptrace", "store", "-g0")
    assert "line" not in at
    assert f" in fault (faults+{at['library_address']})\n" in ptflow("show").stdout
