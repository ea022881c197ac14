"""--trigger 'FUNCTION>TIME' with the engines that use breakpoints."""

import pytest

from support.build import compile_fixture
from support.replay import replay, short_run
from support.scenes import needs_bpf
from support.tracee import select

TRIGGER = "handle>290ms"


def program():
    return compile_fixture("slow_call.c", "-pthread")


def causes(events):
    return [event["cause"] for event in select(events, "snapshot")]


@pytest.mark.parametrize("engine, scene", [
    ("ptrace", "plain"), ("ptrace", "recursive"), ("ptrace", "catching"), ("ptrace", "threads"),
    pytest.param("syscalls", "plain", marks=needs_bpf)])
def test_the_slow_call_fires_as_it_returns(ptflow, engine, scene):
    ptflow("record", f"--engine={engine}", "--trigger", TRIGGER, program(), scene)
    events = ptflow.events("perf.data")
    [snapshot] = select(events, "snapshot")
    assert snapshot["cause"] == TRIGGER
    own = [call["name"] for call in select(events, "syscall") if call["tid"] == snapshot["tid"]]
    assert own[-2:] == ["clock_nanosleep", "getppid"]


@pytest.mark.parametrize("trigger, scene", [("handle>1h", "plain"), (TRIGGER, "abandoned")])
def test_other_calls_do_not_fire(ptflow, trigger, scene):
    ptflow("record", "--engine=ptrace", "--trigger", trigger, program(), scene)
    assert causes(ptflow.events("perf.data")) == ["recording ended"]


def test_each_trigger_has_its_own_time(ptflow):
    ptflow("record", "--engine=ptrace", "--trigger=handle>1h", "--trigger=handl? > 0.29",
           "--trigger=serve", "--snapshots=9", program())
    assert causes(ptflow.events("perf.data")) == ["serve", "handl? > 0.29"]


@pytest.mark.parametrize("trigger, fires", [(TRIGGER, True), ("handle>1h", False)])
def test_with_the_simulated_device(ptflow, trigger, fires):
    replay(ptflow, short_run(), "--engine=pt", "--trigger", trigger, command=[program()],
           children=1)
    assert causes(ptflow.events("perf.data")) == [trigger if fires else "recording ended"]


def test_the_return_takes_one_of_the_registers(ptflow):
    result = ptflow("record", "--engine=ptrace", "--trigger=main", "--trigger=serve", "--trigger",
                    TRIGGER, program(), status=1)
    assert "two addresses is the most" in result.stderr


@pytest.mark.parametrize("engine, trigger, hint", [
    ("auto", "f>0ms", "a time above zero"), ("auto", "f>5 parsecs", "a time above zero"),
    ("auto", "f>=5ms", "as in 'parse>5ms'"), ("auto", ">5ms", "name a function"),
    ("auto", "a.c:3>5ms", "only a function"), ("auto", "syscall:read>5ms", "only a function"),
    ("step", "f>5ms", "--engine=translate")])
def test_what_cannot_be_timed_is_refused(ptflow, engine, trigger, hint):
    result = ptflow("record", f"--engine={engine}", "--trigger", trigger, "echo", "ran", status=2)
    assert hint in result.stderr and not result.stdout


@pytest.mark.parametrize("name", ["operator>", "Box<3>::get"])
def test_a_cpp_name_is_no_time(ptflow, name):
    result = ptflow("record", "--engine=ptrace", "--trigger", name, "true", status=1)
    assert f"no function matches '{name}'" in result.stderr
