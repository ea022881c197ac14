"""Seeds for fuzz_elf.c: one small library, built in several ways."""

import lzma
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

from support.build import compile_fixture

RUNS = 1500
OPTIONS = ["-max_len=12000"]

SMALL = ["-O2", "-shared", "-fPIC", "-nostdlib",
         "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,--build-id"]
SECTION_COUNT_AT = 60


def build(*flags: str) -> Path:
    return compile_fixture("symbols/seed.cpp", *SMALL, *flags)


def with_minidebuginfo(program: Path, contents: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        packed, result = Path(name, "packed"), Path(name, "result")
        packed.write_bytes(lzma.compress(contents, check=lzma.CHECK_NONE, preset=0))
        subprocess.run(["objcopy", f"--add-section=.gnu_debugdata={packed}", program, result],
                       check=True)
        return result.read_bytes()


def seeds() -> Iterator[bytes]:
    for flags in [["-g"], ["-g0", "-m32"], ["-gdwarf-4", "-gz", "-fno-plt"], ["-gsplit-dwarf"],
                  ["-Wl,--no-eh-frame-hdr", "-g0"]]:
        yield build(*flags).read_bytes()
    yield compile_fixture("symbols/shapes.S", *SMALL, "-g0").read_bytes()
    yield compile_fixture("symbols/program.c", *SMALL, "-g1",
                          "-fno-asynchronous-unwind-tables").read_bytes()
    stripped = build("-s", "-fcf-protection", "-Wl,-z,ibtplt")
    data = stripped.read_bytes()
    yield data
    yield data[:SECTION_COUNT_AT] + bytes(4) + data[SECTION_COUNT_AT + 4:]
    yield with_minidebuginfo(stripped, build("-g0").read_bytes())
    yield with_minidebuginfo(stripped, data + bytes(32 << 20))
