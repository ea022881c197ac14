"""Where the build is, and fixture programs compiled on demand."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
FIXTURES = ROOT / "fixtures"
BUILD = Path(os.environ.get("PTFLOW_BUILD", ROOT / "build")).resolve()
PTFLOW = BUILD / "src/cli/ptflow"
# What tests make on demand. It does not depend on ptflow, so ./dev has all builds share it.
CACHE = Path(os.environ.get("PTFLOW_TEST_CACHE", BUILD / "fixtures")).resolve()


def compile_fixture(source: str, *flags: str, clang: bool = False) -> Path:
    """Builds fixtures/SOURCE (.c, .cpp or .S) with `-g -O0` and then FLAGS, once, into CACHE.

    The program is named after its source and never has sanitizers. A test that needs a compiler
    or a 32-bit library which the machine lacks is skipped.
    """
    path = FIXTURES / source
    compilers = ("clang", "clang++") if clang else ("gcc", "g++")
    compiler = compilers[path.suffix == ".cpp"]
    command = [compiler, "-g", "-O0", "-D_GNU_SOURCE", str(path), *flags]
    digest = hashlib.sha256(repr(command).encode())
    for part in [path, *sorted(path.parent.glob("*.h"))]:
        digest.update(part.read_bytes())
    program = CACHE / digest.hexdigest()[:12] / path.stem
    if program.exists():
        return program

    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    if "-m32" in flags and "-nostdlib" not in flags and not _links_32_bit(compiler):
        pytest.skip(f"needs {compiler}-multilib")
    program.parent.mkdir(parents=True, exist_ok=True)
    # Test files run in parallel: the first finished program stays, and none is seen half written.
    with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
        draft = Path(scratch) / program.name
        subprocess.run([*command, "-o", str(draft)], check=True)
        try:
            os.link(draft, program)
        except FileExistsError:
            pass
    return program


def _links_32_bit(compiler: str) -> bool:
    probe = [compiler, "-m32", "-x", "c", "-", "-o", os.devnull]
    return subprocess.run(probe, input=b"int main(){}", capture_output=True).returncode == 0
