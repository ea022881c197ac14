"""Finds where ptflow says less about a call than strace does, or something else.

A place is written `call:COMMAND argument.field.field`, with `*` for any element of an array.
"""

import re
from collections import defaultdict
from typing import Dict, Iterator, List, Optional, Pattern, Sequence, Set, Tuple

from .strace_syntax import Call, Kind, Value

# From each place to an example of the fault.
Findings = Dict[str, str]
Path = Tuple[str, ...]

# The arguments that decide what the others mean.
COMMANDS = {
    "arch_prctl": "0", "epoll_ctl": "1", "fcntl": "1", "fcntl64": "1", "futex": "1",
    "futex_time64": "1", "getsockopt": "2", "ioctl": "1", "msgctl": "1", "prctl": "0",
    "seccomp": "0", "semctl": "2", "setsockopt": "2", "shmctl": "1", "signal_delivery": "0",
    "socket": "0",
}
# The calls whose results differ between runs, and come back as arguments.
GIVES_ID = {"clone", "clone3", "getpid", "gettid", "msgget", "semget", "set_tid_address",
            "shmget"}
BARE = {Kind.NUMBER, Kind.PARTIAL}
DECODED = {Kind.NAME, Kind.STRING, Kind.ARRAY, Kind.STRUCTURE}


def _place(call: Call, path: Path) -> str:
    command = call.values.parts.get(COMMANDS.get(call.name, ""))
    steps = [path[0], *("*" if step.isdigit() else step for step in path[1:])]
    return f"{call.name}{':' + command.text if command else ''} {'.'.join(steps)}"


def _outcome(call: Call) -> str:
    """What the kernel has written depends on this."""
    return call.error or (call.result if call.result in ("0", "?") else "positive")


def _survey(calls: Sequence[Call]) -> Dict[Tuple[str, str], Dict[Kind, Call]]:
    seen: Dict[Tuple[str, str], Dict[Kind, Call]] = defaultdict(dict)
    for call in calls:
        for path, value in call.values.walk():
            seen[_place(call, path), _outcome(call)].setdefault(value.kind, call)
    return seen


def _example(theirs: Optional[Call], ours: Call) -> str:
    return f"strace: {theirs.line if theirs else 'never prints this'}\nptflow: {ours.line}"


def undecoded(theirs: Sequence[Call], ours: Sequence[Call]) -> Findings:
    """The places where we print a bare number and strace never does, for runs that may differ."""
    expected, seen = _survey(theirs), _survey(ours)
    findings = {}
    for (place, outcome), kinds in seen.items():
        known = expected.get((place, outcome), {})
        bare = next((call for kind, call in kinds.items() if kind in BARE), None)
        decoded = next((call for kind, call in known.items() if kind in DECODED), None)
        if bare and decoded and not BARE & known.keys():
            findings[place] = _example(decoded, bare)

    # Arguments that we never print.
    for (place, outcome), kinds in expected.items():
        head, step = place.rsplit(" ", 1)
        same_call = seen.get((f"{head} result", outcome))
        if step.isdigit() and same_call and (place, outcome) not in seen and kinds.keys() & DECODED:
            findings[place] = _example(next(iter(kinds.values())), next(iter(same_call.values())))

    # A command without a name makes a place of its own, which the above cannot match.
    commands = {(call.name, call.values.parts[COMMANDS[call.name]].text)
                for call in theirs if call.name in COMMANDS}
    for call in ours:
        command = call.values.parts.get(COMMANDS.get(call.name, ""))
        if (command and (command.kind in BARE or command.text.startswith("_IOC("))
                and (call.name, command.text) not in commands):
            findings[_place(call, (COMMANDS[call.name],))] = _example(None, call)
    return findings


class _Comparison:
    def __init__(self, varying: Pattern[str]) -> None:
        self.varying = varying
        self.ids: Set[Tuple[str, str]] = set()

    def same_word(self, place: str, theirs: Value, ours: Value) -> bool:
        if theirs.text == ours.text or (theirs.text, ours.text) in self.ids:
            return True
        if theirs.kind == ours.kind == Kind.NUMBER:
            numbers = {int(value.text, 8 if re.match(r"0\d", value.text) else 0)
                       for value in (theirs, ours)}
            are_addresses = theirs.text[:2] == ours.text[:2] == "0x" and min(numbers) >= 1 << 20
            if len(numbers) == 1 or are_addresses:
                return True
        # We may go on where strace cuts a string, or runs out of names.
        start = re.fullmatch(r'(".*)"\.\.\.|(.*\|)0x\w+', theirs.text)
        if start and ours.kind in DECODED and ours.text.startswith(start[1] or start[2]):
            return True
        return bool(self.varying.search(place)) and (
            re.sub(r"\d+", "0", theirs.text) == re.sub(r"\d+", "0", ours.text))

    def differences(self, call: Call, path: Path, theirs: Value, ours: Value) -> Iterator[str]:
        if path:
            place = _place(call, path)
            nested = theirs.kind == ours.kind and theirs.kind in (Kind.ARRAY, Kind.STRUCTURE)
            if not nested and not self.same_word(place, theirs, ours):
                yield place
                return
        for name, part in theirs.parts.items():
            if name in ours.parts:
                yield from self.differences(call, (*path, name), part, ours.parts[name])
            else:
                yield _place(call, (*path, name))
        # We may know more fields than strace, but not more arguments or elements.
        yield from (_place(call, (*path, name)) for name in ours.parts
                    if name.isdigit() and name not in theirs.parts)


def _first_thread(calls: Sequence[Call]) -> List[Call]:
    return [call for call in calls if call.thread == calls[0].thread]


def differences(theirs: Sequence[Call], ours: Sequence[Call], varying: Pattern[str]) -> Findings:
    """The places that differ in the first thread of a program that always makes the same calls.

    Addresses and ids may differ, and so may the digits in the places that match `varying`.
    """
    theirs, ours = _first_thread(theirs), _first_thread(ours)
    assert [call.name for call in ours] == [call.name for call in theirs]
    comparison = _Comparison(varying)
    findings = {}
    for expected, call in zip(theirs, ours):
        if call.name in GIVES_ID:
            comparison.ids.add((expected.result, call.result))
        for place in comparison.differences(expected, (), expected.values, call.values):
            findings[place] = _example(expected, call)
    return findings
