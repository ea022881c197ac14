"""Derives from a signature what recorders copy, as capture_plan.h describes it."""

from dataclasses import dataclass, replace
from typing import Iterator

from table_data import DataError
from type_data import Field, Type

MAX_DEPTH = 4
MAX_STEPS = 32
# The most elements of an array unless -s is larger, and bytes of a value whose length is given.
USUAL_ELEMENTS = 32
SIZED_BYTES = 128
RECORDS_BYTES = 2048
WHEN = {"out_if_positive": "IF_POSITIVE", "out_if_interrupted": "IF_INTERRUPTED"}


@dataclass(frozen=True)
class Step:
    """The fields of struct capture_step. Places are offsets, until `steps_of` makes registers."""

    kind: str
    pointer_at: int
    when: str = "AT_ENTRY"
    flags: frozenset[str] = frozenset()
    length_at: int = 0
    length_size: int = 0
    total_at: int = 0
    element_size: int = 1
    most: int = 0
    children: tuple["Step", ...] = ()

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)


def extent_of(struct: Type) -> int:
    """How much of a structure, in any of its variants, is worth copying."""
    ends = [field.offset + (field.type.size or SIZED_BYTES)
            for field in struct.fields if field.name != "_"]
    return max(ends + [extent_of(variant.type) for variant in struct.variants], default=0)


def counts_bytes(element: Type) -> bool:
    return bool(element.trait("record")) or element.trait("counts_bytes") is not None


def measure(field: Field) -> Step:
    """How much there is behind a pointer, with the children still to be added."""
    target = field.type.target
    step = Step("BYTES", 0, flags=frozenset(["BY_ADDRESS"]))
    if target.kind == "bytes":
        most, *rest = target.trait("most") or ()
        flags = {"FOLLOWS_LIMIT"} if rest else set()
        if target.format not in ("buffer", "string", "path", "argv"):
            flags.add("BY_ADDRESS")
        if target.format in ("fd_set", "node_set"):
            flags.add("LENGTH_IN_BITS")
        if field.length or target.size:
            return Step("BYTES", 0, flags=frozenset(flags), most=target.size or int(most))
        return Step("ARGV" if target.format == "argv" else "STRING", 0, flags=frozenset(flags),
                    most=int(most))
    if target.kind != "array":
        size = extent_of(target) if target.kind == "struct" else target.size
        if field.length:
            return replace(step, most=max(size, SIZED_BYTES))
        return replace(step, element_size=size, most=1)
    element = target.target
    if counts_bytes(element):
        return replace(step, most=RECORDS_BYTES)
    if target.size:
        return replace(step, element_size=element.size, most=target.size // element.size)
    return replace(step, element_size=element.size, flags=step.flags | {"FOLLOWS_LIMIT"},
                   most=int((element.trait("most") or (USUAL_ELEMENTS,))[0]))


def follow(field: Field, owner: Type, base: int, is_exit: bool, is_note: bool) -> Iterator[Step]:
    """Yields the step for a pointer, unless nothing behind it is copied at that moment."""
    copies = field.direction == "in_out" or (field.direction != "in") == is_exit
    step = measure(field)
    target = field.type.target
    element = target.target if target.kind == "array" else target
    # Where a length counts bytes, there is no element to look into.
    is_whole = not counts_bytes(element) and (target.kind == "array" or not field.length)
    has_paths = copies and not is_note and not (is_exit and field.direction == "in_out")
    children = tuple(look_into(element, 0, is_exit, has_paths)) if is_whole else ()
    if not copies and not children:
        return
    flags = set(step.flags) | ({"COPIES"} if copies else set())
    if is_exit and field.is_capped:
        flags.add("CAPPED")
    if field.direction == "in" and not is_exit:
        flags.add("MAY_BE_LATE")
    if any(child.kind == "DESCRIPTOR" for child in children):
        flags.add("HAS_DESCRIPTORS")
    if total := element.trait("total"):
        flags.add("HAS_TOTAL")
        step = replace(step, total_at=element.field(total[0]).offset)
    if field.length:
        length = owner.field(field.length)
        step = replace(step, length_at=base + length.offset, length_size=length.type.size)
        if length.type.kind == "pointer":
            flags.add("LENGTH_BEHIND_POINTER")
    when = WHEN.get(field.direction, "IF_SUCCESSFUL") if is_exit else "AT_ENTRY"
    yield replace(step, pointer_at=base + field.offset, when=when, flags=frozenset(flags),
                  children=children)


def look_into(value: Type, base: int, is_exit: bool, has_paths: bool) -> Iterator[Step]:
    """Yields the steps for the pointers and descriptors in a value that lies at `base`."""
    if value.format in ("fd", "dirfd") and has_paths:
        yield Step("DESCRIPTOR", base, "IF_SUCCESSFUL" if is_exit else "AT_ENTRY")
    for field in value.fields:
        if field.type.kind == "pointer":
            yield from follow(field, value, base, is_exit, False)
        elif not field.is_hidden:
            yield from look_into(field.type, base + field.offset, is_exit, has_paths)


def steps_of(call: Type, word: int) -> tuple[Step, ...]:
    result, *notes = call.target.fields
    steps = [*look_into(call, 0, False, True), *look_into(call, 0, True, False),
             *look_into(result.type, result.offset, True, True),
             *(step for note in notes for step in follow(note, call, 0, True, True))]
    rewritten = {note.offset for note in notes}
    steps = [replace(step, flags=step.flags - {"MAY_BE_LATE"}) if step.pointer_at in rewritten
             else step for step in steps]
    if len(steps) > MAX_STEPS or any(step.depth > MAX_DEPTH for step in steps):
        raise DataError("there is too much to copy, or it nests too deeply")
    return tuple(replace(step, pointer_at=step.pointer_at // word, length_at=step.length_at // word)
                 for step in steps)
