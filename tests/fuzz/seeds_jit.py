"""Seeds for fuzz_jit.c: perf maps, and jitdumps in which code is loaded, replaced and moved."""

import struct
from typing import Iterator

RUNS = 20000
OPTIONS = ["-max_len=2048"]


def record(kind: int, time: int, body: bytes) -> bytes:
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def load(time: int, address: int, size: int, index: int, name: bytes) -> bytes:
    return record(0, time, struct.pack("<5Q", 0, address, address, size, index) + name + b"\0" +
                  bytes(range(size)))


def seeds() -> Iterator[bytes]:
    yield b"1000 10 first\n1008 40 JS:*second a.js:1\n1010 8 inner\n2000 0 empty\n"
    yield b"\xef\xbb\xbf0x1000 0x10 _ZNSt6vectorIiSaIiEE9push_backERKi\r\n\r\n20\t8\t\x1b[m\xff"
    yield b"10 10 _RNvCs1234_4core3fmt\n20 8 _ZN4core3fmt5write17h0123456789abcdefE.cold@V1\n"
    for flags in (0, 1):
        yield (struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 5, flags) +
               load(10, 0x1000, 16, 1, b"first") + load(20, 0x1008, 16, 2, b"second") +
               record(1, 30, struct.pack("<6Q", 0, 0, 0x1008, 0x0FFC, 16, 2)) + record(3, 40, b""))
