"""Puts jsonl events and a synthetic run's truth into one form, so that they can be compared."""

from typing import Iterable, List, Tuple

from .process import Event
from .synthetic import Truth

Step = Tuple[object, ...]


def shown_steps(events: Iterable[Event], tid: int) -> List[Step]:
    """One thread's syscalls, and the calls and returns for which an instruction ran."""
    steps: List[Step] = []
    for event in events:
        if event["tid"] != tid:
            continue
        if event["event"] == "syscall":
            steps.append(("syscall", event["name"], event["nr"], event["ret"]))
        elif event["event"] in ("call", "return") and "kind" not in event:
            steps.append((event["event"], event["name"], int(event["from"], 16),
                          int(event["to"], 16)))
    return steps


def true_steps(truth: Iterable[Truth]) -> List[Step]:
    return [("syscall", step.name, step.nr, step.ret) if step.event == "syscall" else
            (step.event, step.name, step.source, step.target)
            for step in truth if step.event in ("call", "return", "syscall")]


def addresses(steps: Iterable[Step]) -> List[Step]:
    """The calls and returns alone, without their names."""
    return [(step[0], *step[2:]) for step in steps if step[0] != "syscall"]


def syscalls(steps: Iterable[Step]) -> List[Step]:
    return [step for step in steps if step[0] == "syscall"]


def of_type(events: Iterable[Event], *types: str) -> List[Event]:
    return [event for event in events if event["event"] in types]
