"""Runs inside gdb: writes the stack at each syscall's entry to gdb.json, thread by thread."""

import errno
import json
from collections import defaultdict
from pathlib import Path
from typing import Dict, List, Optional, Tuple

import gdb

RESTART_RESULTS = range(-516, -511)


def code_ranges() -> List[range]:
    maps = Path(f"/proc/{gdb.selected_inferior().pid}/maps").read_text()
    return [range(*(int(bound, 16) for bound in fields[0].split("-")))
            for fields in map(str.split, maps.splitlines()) if "x" in fields[1]]


def stack() -> List[int]:
    """Innermost first. gdb walks on past the loader's entry point, into what is not code."""
    gdb.execute("sharedlibrary", to_string=True)  # libc runs before the loader announces it
    code = code_ranges()
    addresses = []
    frame: Optional[gdb.Frame] = gdb.newest_frame()
    while frame is not None and any(int(frame.pc()) in span for span in code):
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            addresses.append(int(frame.pc()))
        frame = frame.older()
    return addresses


def main() -> None:
    threads: Dict[int, List[Tuple[int, List[int]]]] = defaultdict(list)
    for command in ("set startup-with-shell off", "set backtrace past-main on",
                    "unset environment LINES", "unset environment COLUMNS", "catch syscall", "run"):
        gdb.execute(command, to_string=True)
    while gdb.selected_inferior().pid:
        frame = gdb.newest_frame()
        calls = threads[gdb.selected_thread().num]
        result = int(frame.read_register("rax"))
        if result == -errno.ENOSYS:  # so the kernel marks an entry
            calls.append((int(frame.read_register("orig_rax")), stack()))
        elif result in RESTART_RESULTS:  # gdb interrupted the call, to stop for another thread
            calls.pop()
        gdb.execute("continue", to_string=True)
    Path("gdb.json").write_text(json.dumps([threads[number] for number in sorted(threads)]))


main()
