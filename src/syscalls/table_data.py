"""Reads and checks numbers.txt and constants.txt."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

ABIS = ("x86_64", "i386")
WHOLE_VALUE = 2**64 - 1


class DataError(Exception):
    """A mistake in a data file."""


@dataclass(frozen=True)
class Constant:
    name: str
    mask: int
    value: int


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
