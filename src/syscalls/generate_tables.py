#!/usr/bin/env python3
"""Turns the files in data/ into the tables that tables.h and capture_plan.h declare.

Usage: generate_tables.py DATA_FOLDER TABLES.c PLAN.inc
"""

import sys
from pathlib import Path
from typing import Iterable, Iterator, Optional

import table_data
from plan_data import Step, steps_of
from table_data import ABIS, Constant, DataError
from type_data import Condition, Field, Signature, Type, Types

ALWAYS = Condition(0, 0, 0, 0)


def braces(items: Iterable[object]) -> str:
    return "{ " + (", ".join(map(str, items)) or "0") + " }"


def join_flags(prefix: str, names: Iterable[str]) -> str:
    return " | ".join(prefix + name.upper() for name in sorted(names)) or "0"


class TypeWriter:
    """Defines each distinct type once, before its first use."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self.lines: list[str] = []

    def define(self, kind: str, value: str, suffix: str = "") -> str:
        if kind + value not in self.names:
            name = self.names[kind + value] = f"{kind}_{len(self.names)}"
            self.lines.append(f"static const struct syscall_{kind} {name}{suffix} = {value};")
        return self.names[kind + value]

    def array(self, kind: str, items: list[str]) -> str:
        return self.define(kind, braces(items), "[]") if items else "NULL"

    def format_field(self, field: Field, owner: Type) -> str:
        length = owner.field(field.length) if field.length else None
        flags = {"hidden": field.is_hidden, "optional": field.is_optional,
                 "needed": field.name in (owner.trait("needs") or ()), "has_length": length,
                 "length_behind_pointer": length and length.type.kind == "pointer",
                 "length_changes": length and length.direction == "in_out"}
        return braces([f'"{field.name.rpartition(".")[2]}"' if field.name else "NULL",
                       self.refer(field.type), self.refer(field.plain) if field.plain else "NULL",
                       field.offset, length.offset if length else 0,
                       f"SYSCALL_{field.direction.upper()}",
                       join_flags("SYSCALL_FIELD_", (name for name in flags if flags[name]))])

    def refer(self, value: Type, call: Optional[Type] = None) -> str:
        """The lengths of a call's notes are among the arguments of `call`."""
        order = value.trait("order") or ()
        fields = sorted((field for field in value.fields if field.name != "_"),
                        key=lambda field: (*order, field.name).index(field.name) if order else 0)
        required = [field.offset + field.type.size for field in fields
                    if not field.is_hidden and not field.is_optional]
        variants = [braces([braces(braces([when.mask, when.value, when.offset, when.size])
                                   for when in variant.conditions), self.refer(variant.type)])
                    for variant in value.variants]
        record = value.trait("record")
        members = {
            "kind": f"SYSCALL_KIND_{value.kind.upper()}",
            "format": f"SYSCALL_FORMAT_{value.format.upper()}",
            "size": value.size,
            "least_size": (max if value.trait("grows") is None else min)(required or [value.size]),
            "set": value.constants and f"&syscall_set_{value.constants}",
            "element": value.element and self.refer(value.element,
                                                    value if value.kind == "struct" else None),
            "fields": self.array("field", [self.format_field(field, call or value)
                                           for field in fields]),
            "field_count": len(fields),
            "variants": self.array("variant", variants),
            "variant_count": len(variants),
            "record_length_offset": record and value.field(record[0]).offset,
            "record_length_size": record and value.field(record[0]).type.size,
            "has_total": int(bool(value.trait("total"))),
            "alignment": record and value.alignment,
        }
        return "&" + self.define("type", braces(f".{name} = {text}" for name, text
                                                in members.items() if text and text != "NULL"))


def count_leading_descriptors(steps: tuple[Step, ...]) -> int:
    return next((i for i, step in enumerate(steps) if step.kind != "DESCRIPTOR"), len(steps))


class PlanWriter:
    """Collects the steps and the choices of all calls, and shares those that are equal."""

    def __init__(self) -> None:
        self.steps: list[str] = []
        self.choices = ["{ { { 0 } } }"]
        self.step_runs: dict[tuple[Step, ...], int] = {(): 0}
        self.choice_runs: dict[tuple[str, ...], int] = {}

    def format_step(self, step: Step) -> str:
        return braces([step.pointer_at, step.length_at, step.total_at, step.element_size, step.most,
                       self.add_steps(step.children), join_flags("CAPTURE_STEP_", step.flags),
                       len(step.children), step.length_size, f"CAPTURE_{step.kind}",
                       f"CAPTURE_{step.when}"])

    def add_steps(self, steps: tuple[Step, ...]) -> int:
        if steps not in self.step_runs:
            lines = [self.format_step(step) for step in steps]
            self.step_runs[steps] = len(self.steps)
            self.steps += lines
        return self.step_runs[steps]

    def add_call(self, call: Type, word: int) -> int:
        """Returns the first choice. The last one has no condition."""
        options = [(variant.conditions, steps_of(variant.type, word)) for variant in call.variants]
        options.append(((ALWAYS,), steps_of(call, word)))
        while len(options) > 1 and options[-2][1] == options[-1][1]:
            del options[-2]
        run = tuple(braces([braces(braces([when.mask, when.value]) for when in conditions),
                            braces(when.offset // word for when in conditions),
                            self.add_steps(steps), len(steps), count_leading_descriptors(steps)])
                    for conditions, steps in options)
        if run not in self.choice_runs:
            self.choice_runs[run] = len(self.choices)
            self.choices += run
        return self.choice_runs[run]


def format_set(name: str, members: list[Constant]) -> Iterator[str]:
    yield f"static const struct syscall_constant {name}_members[] = {{"
    for member in members:
        yield f'\t{{ "{member.name}", {len(member.name)}, {member.mask:#x}, {member.value:#x} }},'
    yield "};"
    yield f"const struct syscall_set syscall_set_{name} = {{ {name}_members, {len(members)} }};"


def format_index(name: str, members: list[Constant]) -> Iterator[str]:
    """Names by value, for the sets that are looked up most. A value's first name wins."""
    names = {member.value: member.name for member in reversed(members)}
    yield f"const char *const syscall_{name}_names[SYSCALL_{name.upper()}_LIMIT] = {{"
    yield from (f'\t[{value}] = "{text}",' for value, text in sorted(names.items()))
    yield "};"


def signatures_by_number(signatures: dict[str, Signature],
                         numbers: dict[str, dict[int, str]], abi: str) -> dict[int, Signature]:
    numbered = {name for names in numbers.values() for name in names.values()}
    if spare := signatures.keys() - numbered:
        raise DataError(f"{spare.pop()} has a signature but no line in numbers.txt")
    if missing := set(numbers[abi].values()) - signatures.keys():
        raise DataError(f"{missing.pop()} has a number but no line in signatures.txt")
    return {number: signatures[name] for number, name in sorted(numbers[abi].items())}


def format_tables(folder: Path) -> tuple[str, str]:
    """Returns the text of the tables for decoding, and that of the capture plan."""
    sets = table_data.read_constants(folder / "constants.txt")
    numbers = table_data.read_numbers(folder / "numbers.txt")
    writer, plan = TypeWriter(), PlanWriter()
    entries, first_choices = [], []
    for abi in ABIS:
        types = Types(abi, sets, folder / "structures.txt")
        calls = signatures_by_number(types.read_signatures(folder / "signatures.txt"), numbers, abi)
        entries.append(f"const struct syscall_entry syscall_entries_{abi}[SYSCALL_NR_LIMIT] = {{")
        entries += [f'\t[{number}] = {{ "{numbers[abi][number]}", {writer.refer(call.type)}, '
                    f'{join_flags("SYSCALL_CLASS_", call.classes)}, {int(call.returns)} }},'
                    for number, call in calls.items()]
        entries.append("};")
        unknown = types.parse_call(["hexlong"] * 6, None)
        entries.append(f"const struct syscall_type *const syscall_unknown_{abi} = "
                       f"{writer.refer(unknown)};")
        first_choices.append(braces(f"[{number}] = {plan.add_call(call.type, types.word)}"
                                    for number, call in calls.items()))
    tables = ['#include "syscalls/tables.h"',
              *(line for name, members in sets.items() for line in format_set(name, members)),
              *(line for name in ("error", "signal") for line in format_index(name, sets[name])),
              *writer.lines, *entries]
    plans = [f"enum {{ CAPTURE_STEPS = {len(plan.steps)}, "
             f"CAPTURE_CHOICES = {len(plan.choices)} }};",
             "static const struct capture_step capture_steps[] = {", ",\n".join(plan.steps), "};",
             "static const struct capture_choice capture_choices[] = {",
             ",\n".join(plan.choices), "};",
             f"static const __u16 capture_first_choices[2][SYSCALL_NR_LIMIT] = "
             f"{braces(first_choices)};"]
    heading = "/* Generated by generate_tables.py. */"
    return "\n".join([heading, *tables, ""]), "\n".join([heading, *plans, ""])


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        texts = format_tables(Path(sys.argv[1]))
    except DataError as error:
        sys.exit(f"generate_tables.py: {error}")
    for path, text in zip(sys.argv[2:], texts):
        Path(path).write_text(text)


if __name__ == "__main__":
    main()
