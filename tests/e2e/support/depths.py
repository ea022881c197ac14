"""A fixture of fixtures/stacks, run twice: under ptflow, and for depths from the stack pointer."""

from dataclasses import dataclass
from pathlib import Path
from typing import List, NamedTuple, Optional

from support.build import compile_fixture
from support.process import Event, Ptflow, run
from support.reports import drop_stack_pointers

PAGE_SIZE = 4096


class Opening(NamedTuple):
    """A call instruction or a handler's start. Its offset in the page is the same in every run."""
    kind: str
    page_offset: int
    depth: int


@dataclass
class Scene:
    """What happened below scene(). A call that scene() itself makes has depth 0."""
    events: List[Event]
    truth: List[Opening]

    @property
    def openings(self) -> List[Opening]:
        """ptflow's version of `truth`."""
        return [Opening(call.get("kind", "call"),
                        int(call["to" if "kind" in call else "from"], 16) % PAGE_SIZE,
                        call["depth"])
                for call in self.events
                if call["event"] == "call" and call.get("kind") in (None, "signal")]

    def names(self, event: str, kind: Optional[str] = None) -> List[str]:
        return [each["name"] for each in self.events
                if each["event"] == event and each.get("kind") == kind and each["depth"] >= 0]


def true_openings(program: Path, *arguments: str) -> List[Opening]:
    symbols = [line.split() for line in run("nm", "--defined-only", program).stdout.splitlines()]
    address = {name: int(value, 16) for value, _, name in symbols}
    lines = run(compile_fixture("stacks/true_depths.c", "-O2"),
                address["scene"] - address["_start"], program, *arguments).stdout.splitlines()
    return [Opening(kind, int(place, 16) % PAGE_SIZE, int(depth))
            for kind, place, depth in map(str.split, lines)]


def check_nesting(events: List[Event]) -> None:
    """Frames nest and time never runs backwards, so no call outlasts its caller."""
    depth = time = 0
    for event in events:
        assert event["event"] != "gap", event
        if event["event"] in ("call", "return"):
            depth -= event["event"] == "return"
            assert event["depth"] == depth and event["time_ns"] >= time, event
            depth += event["event"] == "call"
            time = event["time_ns"]
    assert depth == 0


def trace_scene(ptflow: Ptflow, program: Path, *arguments: str, stripped: bool = False,
                branches_only: bool = False) -> Scene:
    """--from needs the symbol, so a program is stripped between recording and reading."""
    program = ptflow.install(program)
    truth = true_openings(program, *arguments)
    ptflow("record", "--engine=step", "--from=scene", program, *arguments)
    if stripped:
        run("strip", program)
    if branches_only:
        drop_stack_pointers(ptflow.folder / "perf.data")
    events = ptflow.events("perf.data")
    first = next(event for event in events if event["event"] == "call" and "kind" not in event)
    events = [event for event in events if event["tid"] == first["tid"]]
    check_nesting(events)
    return Scene([{**event, "depth": event["depth"] - first["depth"]}
                  for event in events[events.index(first):] if "depth" in event], truth)
