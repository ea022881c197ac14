"""Recordings put together record by record, for what no recorder would write."""

import functools
import struct
import tempfile
from pathlib import Path
from typing import Optional

from .build import compile_fixture
from .synthetic import Program, Settings, Thread, simulate, write_recording
from .synthetic.container import AUXTRACE, FINISHED_ROUND, HEADER_ATTR
from .synthetic.records import Context, padded, record, text

PID, BASE = 100, 0x400000
TASK = Context(PID, PID, cpu=0, ring=0, tsc=0, timed=False)
END = record(FINISHED_ROUND)
# One event, whose records have no trailer.
BARE_HEADER = b"PERFILE2" + struct.pack("<Q", 16) + record(HEADER_ATTR, bytes(64))

PSB = b"\x02\x82" * 8 + b"\x99\x01\x02\x23"
TIP, ENABLE, FUP, DISABLE, SIX_TAKEN = 0x0D, 0x11, 0x1D, b"\x01", b"\xfe"


def bare_mmap(start: int, path: str) -> bytes:
    return record(1, struct.pack("<IIQQQ", PID, PID, start, 4096, 0) + text(path), misc=2)


@functools.lru_cache(maxsize=None)
def runaway() -> Program:
    return Program(compile_fixture("runaway.S", "-nostdlib", "-static-pie", "-Wl,--build-id"))


def _header(settings: Settings) -> bytes:
    run = simulate([Thread(PID, PID, rounds=1)], settings)
    for ring in run.rings:
        ring.heads.clear()
        ring.records.clear()
    with tempfile.TemporaryDirectory() as folder:
        return write_recording(run, Path(folder, "header"), piped=True).read_bytes()


@functools.lru_cache(maxsize=None)
def pt_header() -> bytes:
    """The start of a piped recording of one thread, without times."""
    return _header(Settings(per_thread=True, timing=None, tracepoints=False))


def syscall_header() -> bytes:
    """The start of a piped recording with times and syscalls."""
    return _header(Settings())


def address_of(name: str) -> int:
    program = runaway()
    return BASE + program.symbols[name] - program.text_address + program.text_offset


def packet(opcode: int, address: int) -> bytes:
    return struct.pack("<BQ", opcode | 6 << 5, address)


def chunk(trace: bytes, stream: int = 0) -> bytes:
    """The trace of the thread whose id is PID + `stream`."""
    trace = padded(trace)
    fields = struct.pack("<QQQIii4x", len(trace), 0, 0, stream, PID + stream, -1)
    return record(AUXTRACE, fields) + trace


def traced(trace: bytes, path: Optional[Path] = None, size: int = 1 << 20) -> bytes:
    """A recording whose thread maps `path`, or fixtures/runaway.S, from its start at BASE."""
    return pt_header() + TASK.mmap(BASE, size, 0, str(path or runaway().path)) + chunk(trace) + END
