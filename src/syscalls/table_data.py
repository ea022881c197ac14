"""Reads and checks the files in data/."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Iterator

ABIS = ("x86_64", "i386")
WHOLE_VALUE = 2**64 - 1
CLASSES = ("file", "desc", "network", "process", "memory", "signal", "ipc", "creds", "clock")


class DataError(Exception):
    """A mistake in a data file."""


@dataclass(frozen=True)
class Constant:
    name: str
    mask: int
    value: int


@dataclass(frozen=True)
class Argument:
    type: str
    constants: str = ""
    is_output: bool = False
    length: int = 0
    label: str = ""


@dataclass(frozen=True)
class Condition:
    argument: int
    mask: int
    values: tuple[int, ...]


@dataclass
class Signature:
    arguments: list[Argument]
    result: Argument
    classes: set[str]
    variants: list[tuple[Condition, "Signature"]] = field(default_factory=list)


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yields the place and the text of each line that is neither blank nor a comment."""
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            yield f"{path}:{number}", line


def read_numbers(path: Path) -> dict[str, dict[int, str]]:
    """Returns each ABI's names by number."""
    names: dict[str, dict[int, str]] = {abi: {} for abi in ABIS}
    for place, line in read_lines(path):
        match = re.fullmatch(r"(\w+) +(\d+|-) +(\d+|-)", line)
        if not match:
            raise DataError(f"{place}: expected a name and two numbers")
        for abi, number in zip(ABIS, match.groups()[1:]):
            if number != "-" and names[abi].setdefault(int(number), match[1]) != match[1]:
                raise DataError(f"{place}: {abi} number {number} is taken")
    return names


def parse_members(words: list[str]) -> Iterator[Constant]:
    kind = words.pop(0)
    if kind not in ("exact", "bits", "field"):
        raise ValueError(f"expected exact, bits or field, not {kind}")
    mask = int(words.pop(0), 0) if kind == "field" else WHOLE_VALUE
    for word in words:
        name, _, text = word.partition("=")
        value = int(text, 0)
        if value & ~mask or (kind == "bits" and not value):
            raise ValueError(f"{name} could never match")
        yield Constant(name, value if kind == "bits" else mask, value)


def read_constants(path: Path) -> dict[str, list[Constant]]:
    sets: dict[str, list[Constant]] = {}
    members: list[Constant] = []
    for place, line in read_lines(path):
        if not line[0].isspace():
            members = sets.setdefault(line.strip(), [])
            continue
        try:
            members.extend(parse_members(line.split()))
        except ValueError as error:
            raise DataError(f"{place}: {error}") from error
    return sets


def parse_argument(word: str, sets: dict[str, list[Constant]]) -> Argument:
    label, _, word = word.rpartition("=")
    if word.startswith("@"):
        if word[1:] not in sets:
            raise ValueError(f"constants.txt has no set {word[1:]}")
        return Argument("constants", constants=word[1:], label=label)
    name, _, length = word.lstrip(">").partition(":")
    return Argument(name, is_output=word.startswith(">"), length=int(length or 0), label=label)


def parse_signature(words: list[str], sets: dict[str, list[Constant]]) -> Signature:
    classes = {word[1:] for word in words if word.startswith("%")}
    if unknown := classes - set(CLASSES):
        raise ValueError(f"unknown class %{unknown.pop()}")
    words = [word for word in words if not word.startswith("%")]
    result = Argument("long")
    if words[-2:-1] == ["->"]:
        words, result = words[:-2], parse_argument(words[-1], sets)
    arguments = [parse_argument(word, sets) for word in words]
    if any(argument.length >= len(arguments) for argument in arguments):
        raise ValueError("a length is in an argument that the call does not have")
    types = {argument.type for argument in [*arguments, result]}
    if types & {"path", "sized_path"}:
        classes.add("file")
    if types & {"fd", "dirfd"}:
        classes.add("desc")
    return Signature(arguments, result, classes)


def parse_variant(
    line: str, base: Signature, sets: dict[str, list[Constant]]
) -> tuple[Condition, Signature]:
    match = re.fullmatch(r"\s+when (\d)(?:&(\w+))? ([\w,]+):(.*)", line)
    if not match:
        raise ValueError("expected `when N[&MASK] VALUE,...: TYPE...`")
    index = int(match[1])
    selector = base.arguments[index]
    known = {member.name: member.value for member in sets[selector.constants or selector.type]}
    values = tuple(known[name] if name in known else int(name, 0) for name in match[3].split(","))
    variant = parse_signature(match[4].split(), sets)
    arguments = [
        base.arguments[position] if argument.type == "_" else argument
        for position, argument in enumerate(variant.arguments)
    ]
    condition = Condition(index, int(match[2] or "0xffffffff", 0), values)
    result = variant.result if "->" in match[4] else base.result
    return condition, replace(variant, arguments=arguments, result=result)


def read_signatures(path: Path, sets: dict[str, list[Constant]]) -> dict[str, Signature]:
    """The keys are `NAME`, and `ABI:NAME` for a signature that only one ABI has."""
    signatures: dict[str, Signature] = {}
    base = parse_signature([], sets)
    for place, line in read_lines(path):
        try:
            if line[0].isspace():
                base.variants.append(parse_variant(line, base, sets))
                continue
            head, *words = line.split()
            abi, colon, names = head.rpartition(":")
            base = parse_signature(words, sets)
            for name in names.split(","):
                if signatures.setdefault(abi + colon + name, base) is not base:
                    raise ValueError(f"{name} already has a signature")
        except (ValueError, LookupError) as error:
            raise DataError(f"{place}: {error}") from error
    return signatures
