"""The depths that a fixture reports through fixtures/fibers/report.h, beside those shown."""

import struct
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, Iterable, List, Optional

from .process import Event
from .targets import mark_of

FRAME_POINTERS = ("-fno-omit-frame-pointer", "-fno-shrink-wrap", "-Wl,-z,now")


@dataclass
class Report:
    tid: int
    stack: int
    depth: int  # the fixture's count of frames above the stack's root
    path: List[Optional[str]]  # the frames that ptflow has open, outermost first
    uncertain: bool


def reports(events: Iterable[Event]) -> List[Report]:
    """Also checks that calls and returns nest, and that time runs forwards in each thread."""
    stacks: Dict[int, List[Event]] = defaultdict(list)
    clocks: Dict[int, int] = defaultdict(int)
    found = []
    for event in events:
        tid = event["tid"]
        frames = stacks[tid]
        if event["event"] == "return":
            assert frames and frames.pop()["name"] == event["name"], event
        assert event["depth"] == len(frames), event
        assert (event["time_ns"] or 0) >= clocks[tid], event
        clocks[tid] = event["time_ns"] or 0
        if event["event"] == "call":
            frames.append(event)
        elif event["event"] == "syscall" and event["name"] == "close" and (
                mark_of(event) or event["args"] == [1000]):
            stack, depth = divmod(mark_of(event), 1000)
            found.append(Report(tid, stack, depth, [frame["name"] for frame in frames],
                                any(frame.get("uncertain") for frame in [*frames, event])))
    assert not any(stacks.values())
    return found


def misplaced(found: Iterable[Report], root_depths: Dict[int, int]) -> List[Report]:
    """The reports whose depth is not the one shown, given the depth of each stack's root."""
    return [report for report in found
            if len(report.path) != root_depths[report.stack] + 1 + report.depth]


def root_depth(found: Iterable[Report], stack: int) -> int:
    """Where the stack's first report was shown."""
    first = next(report for report in found if report.stack == stack)
    return len(first.path) - 1 - first.depth


def drop_stack_pointers(recording: Path) -> None:
    """Leaves only what a processor records, by giving those events a type that readers skip."""
    event, stack_move, unknown = 5, 30, 9999
    old, new = (b"PTFL" + struct.pack("<II", event, key) for key in (stack_move, unknown))
    contents = recording.read_bytes()
    assert old in contents
    recording.write_bytes(contents.replace(old, new))
