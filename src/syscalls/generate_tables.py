#!/usr/bin/env python3
"""Turns the files in data/ into the tables that tables.h declares.

Usage: generate_tables.py DATA_FOLDER OUTPUT.c
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional

import table_data
from table_data import ABIS, Argument, Condition, Constant, DataError, Signature

MAX_REGISTERS = 6
MAX_STEPS = 4
MAX_SIZE = 4096
CONDITION_VALUE_LIMIT = 16

# The types that take two registers.
SPLIT_TYPES = {
    "x86_64": ("offset_pair",),
    "i386": ("offset_pair", "offset", "high_low_offset", "hex64"),
}

# The bytes to copy on x86-64 and on i386: a structure, or as much of its start as is printed.
STRUCTURE_SIZES = {
    "clone_args": (56, 56),
    "epoll_event": (12, 12),
    "fd_pair": (8, 8),
    "int_at": (4, 4),
    "int64_at": (8, 8),
    "itimerspec": (32, 16),
    "itimerspec64": (32, 32),
    "itimerval": (32, 16),
    "mmap_args": (24, 24),
    "open_how": (24, 24),
    "rlimit": (16, 8),
    "rlimit64": (16, 16),
    "sigaction": (32, 20),
    "sigset": (8, 8),
    "socketcall_args": (24, 24),
    "stat": (56, 52),
    "statx": (48, 48),
    "timespec": (16, 8),
    "timespec64": (16, 16),
    "timeval": (16, 8),
    "wait_status": (4, 4),
}


@dataclass(frozen=True)
class Copy:
    """How to copy one type. The names are those of enum syscall_step_how."""

    at_entry: str
    at_exit: str
    size: int = MAX_SIZE
    limited: bool = False
    length_shift: int = 0


VARIABLE_COPIES = {
    "argv": Copy("ARGV", "ARGV"),
    "buffer": Copy("LENGTH_IN_ARGUMENT", "LENGTH_IN_RESULT", limited=True),
    "iovec": Copy("FIRST_IOVEC", "FIRST_IOVEC", limited=True),
    "path": Copy("STRING", "STRING"),
    "pollfds": Copy("LENGTH_IN_ARGUMENT", "LENGTH_IN_ARGUMENT", size=64, length_shift=3),
    "sized_path": Copy("LENGTH_IN_ARGUMENT", "LENGTH_IN_RESULT"),
    "sockaddr": Copy("LENGTH_IN_ARGUMENT", "LENGTH_BEHIND_POINTER", size=128),
    "socket_option": Copy("LENGTH_IN_ARGUMENT", "LENGTH_BEHIND_POINTER", size=4),
    "string": Copy("STRING", "STRING", size=256),
    "task_name": Copy("STRING", "STRING", size=16),
}


def copy_of(argument: Argument, abi: str) -> Optional[Copy]:
    if argument.type in STRUCTURE_SIZES:
        return Copy("FIXED", "FIXED", STRUCTURE_SIZES[argument.type][ABIS.index(abi)])
    return VARIABLE_COPIES.get(argument.type)


def registers_of(signature: Signature, abi: str) -> list[int]:
    """Returns the first register of each argument."""
    registers = [0]
    for argument in signature.arguments:
        registers.append(registers[-1] + (2 if argument.type in SPLIT_TYPES[abi] else 1))
    if registers.pop() > MAX_REGISTERS:
        raise DataError(f"more than {MAX_REGISTERS} registers on {abi}")
    return registers


def braces(items: list[str]) -> str:
    return "{ " + (", ".join(items) or "0") + " }"


def format_argument(argument: Argument, register: int, length_register: int) -> str:
    constants = f"&syscall_set_{argument.constants}" if argument.constants else "NULL"
    name = f"SYSCALL_TYPE_{argument.type.upper()}"
    label = f'"{argument.label}="' if argument.label else "NULL"
    return braces([constants, label, name, str(register), str(length_register)])


def format_signature(signature: Signature, abi: str) -> str:
    registers = registers_of(signature, abi)
    arguments = [
        format_argument(argument, register, registers[argument.length])
        for argument, register in zip(signature.arguments, registers)
    ]
    result = format_argument(signature.result, MAX_REGISTERS, 0)
    return braces([braces(arguments or ["{ 0 }"]), result, str(len(arguments))])


def format_variants(signature: Signature, abi: str) -> list[str]:
    registers = registers_of(signature, abi)
    return [
        braces([str(registers[when.argument]), hex(when.mask), hex(value),
                format_signature(variant, abi)])
        for when, variant in signature.variants
        for value in when.values
    ]


def copied_arguments(signature: Signature) -> dict[tuple[int, Argument], Condition]:
    """Returns each argument that any variant has, with the condition under which it has it."""
    found = {item: Condition(0, 0, (0,)) for item in enumerate(signature.arguments)}
    always = set(found)
    for when, variant in signature.variants:
        for item in enumerate(variant.arguments):
            if item not in always:
                earlier = found[item].values if item in found else ()
                found[item] = Condition(when.argument, when.mask, earlier + when.values)
    return found


def format_steps(signature: Signature, abi: str) -> Iterator[str]:
    registers = registers_of(signature, abi)
    for (index, argument), when in copied_arguments(signature).items():
        copy = copy_of(argument, abi)
        if not copy:
            continue
        if max(when.values) >= CONDITION_VALUE_LIMIT:
            raise DataError(f"only operations below {CONDITION_VALUE_LIMIT} can have a capture")
        fields = {
            "argument": registers[index],
            "when": "SYSCALL_STEP_AT_" + ("EXIT" if argument.is_output else "ENTRY"),
            "how": "SYSCALL_STEP_" + (copy.at_exit if argument.is_output else copy.at_entry),
            "length_argument": registers[argument.length],
            "size": copy.size,
            "limited": int(copy.limited),
            "length_shift": copy.length_shift,
            "condition_mask": hex(when.mask),
            "condition_values": hex(sum(1 << value for value in when.values)),
            "condition_argument": registers[when.argument],
        }
        yield braces([f".{name} = {value}" for name, value in fields.items()])


def format_plan(signature: Signature, abi: str) -> str:
    steps = list(format_steps(signature, abi))
    if len(steps) > MAX_STEPS:
        raise DataError(f"more than {MAX_STEPS} arguments to copy")
    places = zip([*signature.arguments, signature.result],
                 [*registers_of(signature, abi), MAX_REGISTERS])
    descriptors = sum(1 << place for argument, place in places if argument.type in ("fd", "dirfd"))
    return braces([braces(steps or ["{ 0 }"]), str(len(steps)), hex(descriptors)])


def format_entry(name: str, signature: Signature, abi: str) -> str:
    variants = format_variants(signature, abi)
    classes = [f"SYSCALL_CLASS_{member.upper()}" for member in sorted(signature.classes)]
    return braces([
        f'"{name}"',
        format_signature(signature, abi),
        f"(const struct syscall_variant[]){braces(variants)}" if variants else "NULL",
        str(len(variants)),
        " | ".join(classes) or "0",
        format_plan(signature, abi),
    ])


def format_abi(abi: str, names: dict[int, str], signatures: dict[str, Signature]) -> Iterator[str]:
    yield f"const struct syscall_entry syscall_entries_{abi}[SYSCALL_NR_LIMIT] = {{"
    for number, name in sorted(names.items()):
        signature = signatures.get(f"{abi}:{name}") or signatures.get(name)
        if not signature:
            raise DataError(f"{name} has a number but no line in signatures.txt")
        try:
            yield f"\t[{number}] = {format_entry(name, signature, abi)},"
        except DataError as error:
            raise DataError(f"{name}: {error}") from error
    yield "};"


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


def format_tables(folder: Path) -> Iterator[str]:
    sets = table_data.read_constants(folder / "constants.txt")
    signatures = table_data.read_signatures(folder / "signatures.txt", sets)
    numbers = table_data.read_numbers(folder / "numbers.txt")
    numbered = {name for names in numbers.values() for name in names.values()}
    if spare := {key.rpartition(":")[2] for key in signatures} - numbered:
        raise DataError(f"{spare.pop()} has a signature but no line in numbers.txt")
    yield "/* Generated by generate_tables.py. */"
    yield '#include "syscalls/tables.h"'
    for name, members in sets.items():
        yield from format_set(name, members)
    for name in ("error", "signal"):
        yield from format_index(name, sets[name])
    for abi in ABIS:
        yield from format_abi(abi, numbers[abi], signatures)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        text = "\n".join(format_tables(Path(sys.argv[1])))
    except DataError as error:
        sys.exit(f"generate_tables.py: {error}")
    Path(sys.argv[2]).write_text(text + "\n")


if __name__ == "__main__":
    main()
