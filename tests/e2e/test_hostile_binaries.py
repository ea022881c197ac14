"""Binaries that are made to exhaust memory or to block whoever reads them."""

import lzma
import os
import struct

from support.build import FIXTURES
from support.names import marks, record
from support.process import run
from test_names_debug import show, split, warnings  # noqa: F401

MAIN = """.globl _start
_start: .cfi_startproc; .cfi_undefined rip; call odd; .cfi_endproc
odd: .cfi_startproc; {}; mov $60, %eax; xor %edi, %edi; syscall; .cfi_endproc
"""


def test_unwind_rules_that_cost_gigabytes_are_not_run(ptflow):
    def is_unwound(rules, *flags):
        run("gcc", "-nostdlib", "-static", "-o", "odd", *flags, "-x", "assembler", "-",
            input=MAIN.format(rules).encode(), cwd=ptflow.folder)
        record(ptflow, "ptrace", "./odd")
        return any(event.get("name") == "_start" for event in ptflow.events("perf.data"))

    for table, index in [("eh", "--eh-frame-hdr"), ("eh", "--no-eh-frame-hdr"), ("debug", "-O0")]:
        def with_rule(rule):
            return is_unwound(f".cfi_sections .{table}_frame; {rule}", f"-Wl,{index}")

        assert with_rule(".cfi_undefined 100")
        assert not with_rule(".cfi_undefined 100000")
        assert not with_rule(".rept 1000; .cfi_remember_state; .endr")


def test_minidebuginfo_that_expands_without_end(ptflow, split):  # noqa: F811
    packed = split.folder / "packed"
    packed.write_bytes(lzma.compress(split.debug.read_bytes() + bytes(8 << 20), preset=0))
    run("objcopy", f"--add-section=.gnu_debugdata={packed}", split.program)
    record(ptflow, "ptrace", split.program)
    result = show(ptflow)
    assert ".gnu_debugdata" in warnings(result)[0] and marks(result.events) == split.unnamed


def test_a_debug_section_that_expands_without_end(ptflow, split):  # noqa: F811
    path = split.by_build_id()
    run("objcopy", "--compress-debug-sections=zlib-gnu", path)
    data = bytearray(path.read_bytes())
    struct.pack_into(">Q", data, data.index(b"ZLIB") + 4, 1 << 32)
    path.write_bytes(data)
    record(ptflow, "ptrace", split.program)
    assert "implausible size" in warnings(show(ptflow))[0]


def test_split_debug_data_that_is_a_fifo(ptflow):
    run("gcc", "-g", "-gsplit-dwarf", "-w", FIXTURES / "demo.c", "-o", "demo", cwd=ptflow.folder)
    split_file, = ptflow.folder.glob("*.dwo")
    split_file.unlink()
    os.mkfifo(split_file)
    record(ptflow, "ptrace", "./demo")
    assert "not a regular file" in ptflow("show", "--inline", timeout=30).stderr
