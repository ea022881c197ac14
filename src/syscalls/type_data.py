"""Reads structures.txt and signatures.txt, and lays their types out for one ABI.

A signature is a structure too: its fields lie in the argument registers, one word each.
"""

import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, Optional

from table_data import Constant, DataError, read_lines

CLASSES = ("file", "desc", "network", "process", "memory", "signal", "ipc", "creds", "clock")
TRAITS = ("packed", "grows", "partial", "order", "needs", "record", "counts_bytes", "total",
          "most")
MAX_REGISTERS = 6
DIRECTIONS = {"": "in", ">": "out", ">+": "out_if_positive", ">!": "out_if_interrupted",
              "<>": "in_out"}
FIELD = re.compile(r"(?P<overlays>\|)?(?P<hidden>~)?(?:(?P<name>[\w.]+)=)?"
                   r"(?P<direction><>|>[+!]?)?(?P<star>\*)?"
                   r"(?P<type>\w+|@\w+(?:/\w+)?)(?:\[(?P<count>\d*)\])?"
                   r"(?::(?P<length>\w+)(?P<capped>/ret)?)?(?P<optional>\?)?"
                   r"(?:\^(?P<plain>\w+))?")


@dataclass(frozen=True)
class Type:
    kind: str  # number, bytes, pointer, array or struct
    size: int  # for bytes and arrays, 0 takes all that there is
    alignment: int = 1
    format: str = "unsigned"
    constants: str = ""
    # What a pointer leads to, what an array holds, or a signature's result and notes.
    element: Optional["Type"] = None
    fields: tuple["Field", ...] = ()
    variants: tuple["Variant", ...] = ()
    # The lines of a structure that are no fields, and the limits of bytes: a word and its values.
    traits: tuple[tuple[str, ...], ...] = ()

    def trait(self, name: str) -> Optional[tuple[str, ...]]:
        return next((line[1:] for line in self.traits if line[0] == name), None)

    def field(self, name: str) -> "Field":
        """By name, or by position."""
        found = [field for field in self.fields if field.name == name]
        if not found and not (name.isdigit() and int(name) < len(self.fields)):
            raise ValueError(f"there is no field or argument {name}")
        return found[0] if found else self.fields[int(name)]

    @property
    def target(self) -> "Type":
        assert self.element
        return self.element


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    direction: str = "in"
    length: str = ""
    is_capped: bool = False
    is_hidden: bool = False
    is_optional: bool = False
    overlays: bool = False
    offset: int = 0
    plain: Optional[Type] = None


@dataclass(frozen=True)
class Condition:
    offset: int
    size: int
    mask: int
    value: int


@dataclass(frozen=True)
class Variant:
    conditions: tuple[Condition, ...]
    type: Type


@dataclass(frozen=True)
class Signature:
    type: Type
    classes: frozenset[str]

    @property
    def returns(self) -> bool:
        return not self.type.element or self.type.element.fields[0].type.format != "never"


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def read_blocks(path: Path, abi: str) -> Iterator[tuple[list[str], list[tuple[str, str]]]]:
    """Yields the names and the lines, with their places, of each definition that an ABI uses."""
    blocks: list[tuple[str, list[str], list[tuple[str, str]]]] = []
    for place, line in read_lines(path):
        if line[0].isspace() and blocks:
            blocks[-1][2].append((place, line.strip()))
        else:
            head, _, rest = line.partition(" ")
            only, _, names = head.rpartition(":")
            blocks.append((only, names.split(","), [(place, rest.strip())]))
    seen = set()
    special = {name for only, names, _ in blocks if only == abi for name in names}
    for only, members, lines in blocks:
        for name in members:
            if (only, name) in seen:
                raise DataError(f"{lines[0][0]}: {name} is defined already")
            seen.add((only, name))
        used = [name for name in members if only == abi or not (only or name in special)]
        if used:
            yield used, lines


class Types:
    """The named types of one ABI."""

    def __init__(self, abi: str, sets: dict[str, list[Constant]], path: Path) -> None:
        self.word = 4 if abi == "i386" else 8
        self.abi = abi
        self.sets = sets
        self.values = {member.name: member.value for members in sets.values() for member in members}
        self.named: dict[str, Type] = {}
        self.place = ""
        try:
            for names, lines in read_blocks(path, abi):
                self.named.update(dict.fromkeys(names, self.parse_definition(lines)))
        except ValueError as error:
            raise DataError(f"{self.place}: {error}") from error

    def number(self, style: str, width: str, constants: str = "") -> Type:
        size = {"word": self.word, "pair": 2 * self.word}.get(width) or int(width)
        return Type("number", size, min(size, self.word), style, constants)

    def parse_definition(self, lines: list[tuple[str, str]]) -> Type:
        self.place, head = lines[0]
        kind, *words = head.split()
        if kind == "number":
            return self.number(*words)
        if kind == "bytes":
            return Type("bytes", 0, format=words[0], traits=(("most", *words[1:]),))
        if kind != "struct":
            raise ValueError(f"expected number, bytes or struct, not {kind}")
        fields: list[Field] = []
        traits = [("checked", *words)] if words else []
        for self.place, line in lines[1:]:
            first, *rest = line.split()
            if first == "like":
                model = self.parse_type(rest[0], None)
                fields, traits = list(model.fields), traits + list(model.traits)
            elif first in TRAITS:
                traits.append((first, *rest))
            elif first != "when":
                fields = self.override(fields, line.split())
        base = self.lay_out(fields, tuple(traits))
        variants: list[Variant] = []
        for self.place, line in lines[1:]:
            if line.startswith("when "):
                selector, words = self.split_variant(line)
                other = self.named.get(words[0]) or self.lay_out(self.override(fields, words),
                                                                 base.traits)
                variants += self.select(base, selector, other)
        return replace(base, variants=tuple(variants))

    def override(self, fields: list[Field], words: list[str]) -> list[Field]:
        """A field replaces the one of its name, or else goes at the end."""
        fields = list(fields)
        for field in map(self.parse_field, words):
            names = [other.name for other in fields]
            if field.name != "_" and field.name in names:
                fields[names.index(field.name)] = field
            else:
                fields.append(field)
        return fields

    def lay_out(self, fields: list[Field], traits: tuple[tuple[str, ...], ...]) -> Type:
        placed: list[Field] = []
        size, alignment = 0, 1
        for field in fields:
            step = 1 if ("packed",) in traits else field.type.alignment
            offset = placed[-1].offset if field.overlays and placed else round_up(size, step)
            placed.append(replace(field, offset=offset))
            size, alignment = max(size, offset + field.type.size), max(alignment, step)
        return self.check(Type("struct", round_up(size, alignment), alignment,
                               fields=tuple(placed), traits=traits))

    @staticmethod
    def check(struct: Type) -> Type:
        for field in struct.fields:
            if field.length:
                struct.field(field.length)
        for trait in ("order", "needs", "record", "total"):
            for name in struct.trait(trait) or ():
                struct.field(name)
        return struct

    def parse_type(self, name: str, count: Optional[str]) -> Type:
        if name.startswith("@"):
            constants, _, width = name[1:].partition("/")
            if constants not in self.sets:
                raise ValueError(f"constants.txt has no set {constants}")
            base = self.number("constants", width or "4", constants)
        elif name in self.named:
            base = self.named[name]
        else:
            raise ValueError(f"structures.txt has no type {name} before this line")
        if count is None:
            return base
        if base.kind == "bytes":
            return replace(base, size=int(count or 0))
        return Type("array", int(count or 0) * base.size, base.alignment, element=base)

    def parse_field(self, word: str, is_argument: bool = False) -> Field:
        match = FIELD.fullmatch(word)
        if not match:
            raise ValueError(f"cannot read {word}")
        target = self.parse_type(match["type"], match["count"])
        if match["star"] or is_argument and (match["direction"] or target.kind != "number"):
            target = Type("pointer", self.word, self.word, "pointer", element=target)
        return Field(match["name"] or "", target, DIRECTIONS[match["direction"] or ""],
                     match["length"] or "", bool(match["capped"]),
                     bool(match["hidden"]) or match["type"] == "unused", bool(match["optional"]),
                     bool(match["overlays"]),
                     plain=self.parse_type(match["plain"], None) if match["plain"] else None)

    @staticmethod
    def split_variant(line: str) -> tuple[str, list[str]]:
        selector, colon, rest = line.removeprefix("when ").partition(":")
        if not line.startswith("when ") or not colon:
            raise ValueError("expected `when FIELD[&MASK] VALUE,... [and ...]: FIELD...`")
        return selector, rest.split()

    def select(self, base: Type, selector: str, chosen: Type) -> list[Variant]:
        """One variant for each combination of values."""
        choices = []
        for part in selector.split(" and "):
            subject, values = part.split()
            name, _, mask = subject.partition("&")
            field = base.field(name)
            size = min(field.type.size, 4)
            bits = int(mask or "-1", 0) & (2**(8 * size) - 1)
            choices.append([
                Condition(field.offset, size, bits,
                          (self.values[value] if value in self.values else int(value, 0)) & bits)
                for value in values.split(",")])
        if len(choices) > 2:
            raise ValueError("a variant has at most two conditions")
        return [Variant(conditions, chosen) for conditions in itertools.product(*choices)]

    def parse_call(self, words: list[str], base: Optional[Type]) -> Type:
        given, _, outcome = " ".join(words).partition("->")
        fields, offset = [], 0
        for index, word in enumerate(given.split()):
            field = base.field(str(index)) if base and word == "_" else self.parse_field(word, True)
            fields.append(replace(field, offset=offset))
            offset += round_up(field.type.size, self.word)
        if offset > MAX_REGISTERS * self.word:
            raise ValueError(f"more than {MAX_REGISTERS} registers on {self.abi}")
        call = self.check(Type("struct", offset, fields=tuple(fields)))
        if base and not outcome:
            return replace(call, element=base.element)
        result, *notes = outcome.split() or ["long"]
        parts = [replace(self.parse_field(result), offset=MAX_REGISTERS * self.word)]
        for note in notes:
            argument, _, word = note.removesuffix(")").partition("(")
            parts.append(replace(self.parse_field(word, True), offset=call.field(argument).offset))
        return replace(call, element=Type("struct", 0, fields=tuple(parts)))

    def parse_signature(self, lines: list[tuple[str, str]]) -> Signature:
        self.place, head = lines[0]
        classes = {word[1:] for word in head.split() if word.startswith("%")}
        if unknown := classes - set(CLASSES):
            raise ValueError(f"unknown class %{unknown.pop()}")
        base = self.parse_call([word for word in head.split() if not word.startswith("%")], None)
        for field in (*base.fields, base.target.fields[0]):
            if field.type.element and field.type.element.format == "path":
                classes.add("file")
            if field.type.format in ("fd", "dirfd"):
                classes.add("desc")
        variants: list[Variant] = []
        for self.place, line in lines[1:]:
            selector, words = self.split_variant(line)
            variants += self.select(base, selector, self.parse_call(words, base))
        return Signature(replace(base, variants=tuple(variants)), frozenset(classes))

    def read_signatures(self, path: Path) -> dict[str, Signature]:
        signatures: dict[str, Signature] = {}
        try:
            for names, lines in read_blocks(path, self.abi):
                signatures.update(dict.fromkeys(names, self.parse_signature(lines)))
        except ValueError as error:
            raise DataError(f"{self.place}: {error}") from error
        return signatures
