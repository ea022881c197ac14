"""Run inside gdb: prints the arguments and result of each function named take_*, as JSON lines."""

import json
from typing import Any, Dict

import gdb

MISSING = {"unknown": "optimised"}


def text(pointer: Any, length: int = -1) -> Any:
    try:
        return pointer.string("utf-8", length=length) if int(pointer) else None
    except gdb.MemoryError:
        return {"unknown": "unreadable", "address": hex(int(pointer))}


def plain(value: Any) -> Any:
    """In the forms of ptflow's jsonl."""
    kind = value.type.strip_typedefs().unqualified()
    if kind.code == gdb.TYPE_CODE_REF:
        return plain(value.referenced_value())
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        if "basic_string<" in str(kind):
            address = value.address or gdb.parse_and_eval("$rax")  # a result has none
            words = address.cast(gdb.lookup_type("char").pointer().pointer())
            return text(words[0], int(words[1]))
        if "basic_string_view<" in str(kind) and not value.is_optimized_out:
            return text(value["_M_str"], int(value["_M_len"]))
        return {field.name: plain(value[field]) for field in kind.fields()}
    if value.is_optimized_out:
        return MISSING
    if kind.code == gdb.TYPE_CODE_ARRAY:
        items = [int(value[i]) for i in range(kind.range()[1] + 1)]
        return bytes(items).split(b"\0")[0].decode() if str(kind.target()) == "char" else items
    if kind.code == gdb.TYPE_CODE_PTR:
        if str(kind.target().unqualified()) == "char":
            return text(value)
        return "pointer" if int(value) else None
    if kind.code == gdb.TYPE_CODE_ENUM:
        names = {field.enumval: field.name.split("::")[-1] for field in kind.fields()}
        return names.get(int(value), int(value))
    if kind.code == gdb.TYPE_CODE_FLT:
        return float(value)
    return bool(value) if kind.code == gdb.TYPE_CODE_BOOL else int(value)


def is_premature(value: Any, frame: Any, block: Any) -> bool:
    """Stopped at a first instruction, gdb may read a slot that the function is yet to fill."""
    return bool(frame.pc() == block.start and not value.is_optimized_out and value.address
                and 0 < int(frame.read_register("rsp")) - int(value.address) < 4096)


def main() -> None:
    gdb.execute("rbreak take_", to_string=True)
    gdb.execute("run")
    while gdb.selected_inferior().pid:
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        call: Dict[str, Any] = {"name": frame.name().partition("(")[0], "args": {}}
        block = frame.block()
        while not block.function:
            block = block.superblock
        for symbol in block:
            if symbol.is_argument and not is_premature(symbol.value(frame), frame, block):
                call["args"][symbol.name] = plain(symbol.value(frame))
        finish = gdb.FinishBreakpoint(frame, internal=True)
        gdb.execute("continue")
        if finish.return_value is not None:
            call["ret"] = plain(finish.return_value)
        print("VALUES", json.dumps(call))
        gdb.execute("continue")


if __name__ == "__main__":
    main()
