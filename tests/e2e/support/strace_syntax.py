"""Reads the lines of `strace -f`, and those of `ptflow --format=flat`, into trees of values."""

import enum
import re
from dataclasses import dataclass, field
from typing import Dict, Iterator, List, Tuple

STRING = r'@?"(?:[^"\\]|\\.)*"(?:\.\.\.)?'
TOKEN = re.compile(rf'{STRING}|/\*.*?\*/|=>|==|[\[\]{{}}(),=]|[^\[\]{{}}(),="/]+|/')
NUMBER = r"-?(?:0x[0-9a-f]+|\d+)"
CLOSERS = {"{": "}", "[": "]", "(": ")"}


class Kind(enum.Enum):
    NOTHING = "zero or NULL"
    NUMBER = "a number or an address"
    PARTIAL = "flags with unnamed bits"
    NAME = "a name"
    STRING = "a string"
    ARRAY = "an array"
    STRUCTURE = "a structure"


@dataclass
class Value:
    """`text` has no comments. `parts` are by field name, or else by position; what follows `=>` is
    the part "after"."""

    kind: Kind
    text: str
    parts: Dict[str, "Value"] = field(default_factory=dict)

    def walk(self, path: Tuple[str, ...] = ()) -> Iterator[Tuple[Tuple[str, ...], "Value"]]:
        for name, part in self.parts.items():
            yield (*path, name), part
            yield from part.walk((*path, name))


@dataclass
class Call:
    """The parts of `values` are the arguments, "result" and, if there is one, "note"."""

    thread: int
    name: str
    values: Value
    error: str
    line: str

    @property
    def result(self) -> str:
        return self.values.parts["result"].text


def _kind_of_word(text: str) -> Kind:
    if text in ("", "0", "000", "NULL", "..."):
        return Kind.NOTHING
    if re.fullmatch(NUMBER, text):
        return Kind.NUMBER
    if re.fullmatch(STRING, text):
        return Kind.STRING
    return Kind.PARTIAL if re.search(r"\|0x[0-9a-f]+$", text) else Kind.NAME


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = TOKEN.findall(text)
        self.next = 0

    def text_from(self, start: int, end: int) -> str:
        return "".join(token for token in self.tokens[start:end] if not token.startswith("/*"))

    def items(self, closer: str) -> Dict[str, Value]:
        """Reads up to and including `closer`."""
        parts: Dict[str, Value] = {}
        while self.tokens[self.next] != closer:
            name = str(len(parts))
            if self.tokens[self.next + 1] == "=":
                name = self.tokens[self.next].strip()
                self.next += 2
            value = self.value(closer)
            if value.text != "...":
                parts[name] = value
            self.next += self.tokens[self.next] == ","
        self.next += 1
        return parts

    def value(self, closer: str) -> Value:
        start = self.next
        kind, parts = None, {}
        while (token := self.tokens[self.next]) not in (",", "=>", closer):
            self.next += 1
            if token in CLOSERS:
                inside = self.items(CLOSERS[token])
                if token != "(":
                    kind, parts = Kind.ARRAY if token == "[" else Kind.STRUCTURE, inside
        text = " ".join(self.text_from(start, self.next).split())
        if token == "=>":
            self.next += 1
            parts["after"] = self.value(closer)
        return Value(kind or _kind_of_word(text), text, parts)


def parse_call(thread: int, line: str) -> Call:
    name, rest = line.split("(", 1)
    parser = _Parser(rest)
    parts = parser.items(")")
    ending = parser.text_from(parser.next, len(parser.tokens)).strip()
    match = re.fullmatch(r"= (\S+)(?: (E[A-Z_0-9]+))?(?: \((.*)\))?(?: <.*>)?", ending)
    assert match, f"no result in: {line}"
    result, error, note = match.groups("")
    parts["result"] = Value(_kind_of_word(result), result)
    if note and not error:
        parts["note"] = Value(Kind.STRUCTURE, note, _Parser(note + ")").items(")"))
    return Call(thread, name, Value(Kind.STRUCTURE, "", parts), error, line)


def parse_trace(text: str, repeats_arguments: bool) -> List[Call]:
    """The calls that ended, in that order. A signal is a call of "signal_delivery".

    On resuming a call strace goes on where it stopped, and ptflow `repeats_arguments`.
    """
    calls = []
    begun: Dict[int, str] = {}
    for number, line in re.findall(r"^(\d+) +(.*)$", text, re.M):
        thread = int(number)
        if match := re.fullmatch(r"(\w+\(.*) <unfinished \.\.\.>(?: /\*.*\*/)?", line):
            begun[thread] = match[1]
            continue
        if match := re.fullmatch(r"<\.\.\. (\w+) resumed>(.*)", line):
            line = (f"{match[1]}(" if repeats_arguments else begun.pop(thread, "")) + match[2]
        elif match := re.fullmatch(r"--- (SIG\w+) (\{.*\}) ---", line):
            line = f"signal_delivery({match[1]}, {match[2]}) = 0"
        if re.match(r"\w+\(", line) and not re.search(r"<(unfinished|detached) \.\.\.>", line):
            calls.append(parse_call(thread, line))
    return calls
