"""--from on the engines that record everything."""

import pytest

from support.build import compile_fixture
from support.compare import of_type
from support.process import parse_jsonl
from support.replay import replay, short_run
from support.scenes import needs_fallback

ENGINES = ["ptrace", pytest.param("syscalls", marks=needs_fallback)]


def names(events, kind):
    return [event["name"] for event in of_type(events, kind)]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("is_live", [True, False])
def test_only_what_happens_under_the_function(ptflow, engine, is_live):
    arguments = (f"--engine={engine}", "--from", "load_*", compile_fixture("demo.c"))
    if is_live:
        ptflow("--format=jsonl", "-o", "trace", *arguments)
        events = parse_jsonl((ptflow.folder / "trace").read_text())
    else:
        ptflow("record", *arguments)
        events = ptflow.events("perf.data")
    assert names(events, "syscall") == ["openat", "openat", "read", "close"]
    assert names(events, "call")[:2] == ["load_config", "read_file"]
    assert sorted(names(events, "call")) == sorted(names(events, "return"))
    assert "main" not in names(events, "call")


def test_count(ptflow):
    ptflow("record", "--engine=ptrace", "--from=read_file", "--count=1", compile_fixture("demo.c"))
    assert names(ptflow.events("perf.data"), "syscall") == ["openat"]


def test_a_wrong_name_is_an_error_with_the_nearest(ptflow):
    result = ptflow("--engine=ptrace", "--from=load_confg", compile_fixture("demo.c"), status=1)
    assert "the nearest are: load_config" in result.stderr


def test_pt(ptflow):
    done = replay(ptflow, short_run(), "--engine=pt", "--from=spin")
    everything = names(done.source_events(), "call")
    shown = of_type(done.events(), "call")
    outermost = [call["name"] for call in shown if call["depth"] == shown[0]["depth"]]
    assert outermost == ["spin"] * everything.count("spin") != []
    assert len(shown) < len(everything)
