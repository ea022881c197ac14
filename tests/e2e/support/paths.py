"""The call path of each syscall, rebuilt from jsonl's calls and returns."""

from collections import defaultdict
from typing import Dict, Iterable, List, Optional

from .process import Event


def syscalls_with_paths(events: Iterable[Event]) -> List[Event]:
    """The syscall events, each with the names of its open frames, outermost first, as `path`."""
    stacks: Dict[int, List[Optional[str]]] = defaultdict(list)
    syscalls = []
    for event in events:
        stack = stacks[event["tid"]]
        if event["event"] == "call":
            stack.append(event["name"])
        elif event["event"] == "return":
            stack.pop()
        elif event["event"] == "syscall":
            assert event["depth"] == len(stack), event
            syscalls.append({**event, "path": list(stack)})
    return syscalls
