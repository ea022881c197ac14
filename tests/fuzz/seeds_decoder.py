"""Seeds for fuzz_decoder.c: generated runs, and small programs with a trace of each packet."""

import struct
from typing import Iterator

RUNS = 1500

PSB = b"\x02\x82" * 8
TIME = b"\x19" + (0x1000).to_bytes(7, "little") + b"\x02\x73\0\0\0\0\0" + b"\x02\x03\x14\0"
MODE_64, PSBEND, OVERFLOW = b"\x99\x01", b"\x02\x23", b"\x02\xf3"
TIP, ENABLE, DISABLE, FUP = 0x0D, 0x11, 0x01, 0x1D

# 0: call 0x10; 5: jnz 0; 7: call *%rax; 9: syscall; 0xb: jmp 0x100; 0x10: jz 0x13; nop; ret
CODE = bytes.fromhex("e80b000000 75f9 ffd0 0f05 e9f0000000 7401 90 c3").ljust(32, b"\xc3")


def at(packet: int, offset: int) -> bytes:
    return struct.pack("<BH", packet | 1 << 5, 0x1000 + offset)


def seeds() -> Iterator[bytes]:
    for seed in range(1, 9):
        yield struct.pack("<BBH", seed * 0x30 & 0xF0, seed, 3) + b"\xff\x3f\x90\0\0\x02"
    start = PSB + TIME + MODE_64 + at(FUP, 0) + PSBEND
    body = b"\xfe\xfe\x1c" + at(TIP, 0x10) + b"\x0e\x01" + at(ENABLE, 0xB) + b"\x7c"
    for ending in [b"", OVERFLOW + at(FUP, 5) + b"\x06", b"\x59\x01\x0b\x02\xa3\xff\x01\0\0\0\0",
                   at(FUP, 0x107) + at(DISABLE, 0) + at(ENABLE, 0x107) + at(TIP, 0),
                   b"\x99\x21" + at(FUP, 0x107) + b"\x99\x22" + at(FUP, 0x107) + at(TIP, 0)]:
        for flags in (0, 15):
            yield struct.pack("<BBH", flags, 0, len(CODE)) + CODE + (start + body + ending) * 2
