"""Tail calls as the tree, the filters and the reports nest them, worked out from jsonl."""

from typing import Dict, Iterable, Iterator, List, Tuple

from .process import Event


def with_tail_callers(events: Iterable[Event]) -> Iterator[Tuple[Event, List[Event], List[Event]]]:
    """Each event, the calls around it with its own, and those that end with it.

    Checks the nesting. No chain of tail calls may be a loop.
    """
    stacks: Dict[int, List[Event]] = {}
    for event in events:
        stack = stacks.setdefault(event["tid"], [])
        if event["event"] == "call":
            stack.append(event)
        around, ended = list(stack), []
        if event["event"] == "return":
            assert stack[-1]["name"] == event["name"]
            while event.get("kind") != "tail" and stack and stack[-1]["depth"] >= event["depth"]:
                ended.append(stack.pop())
        yield event, around, ended
    assert not any(stacks.values())
