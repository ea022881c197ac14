"""Helpers for the tests of the translate engine."""

import contextlib
import os
import re
import subprocess
import zlib
from collections import Counter
from pathlib import Path
from typing import Any, Iterator, List

import pytest

from .build import ROOT, compile_fixture
from .process import TIMEOUT_SECONDS, Event, Ptflow, run
from .tracee import as_user, select, status_field, wait_until

RECORD = ("record", "--engine=translate")
# A small environment, since the C library's start-up reads all of it.
BARE = {name: value for name, value in os.environ.items() if re.fullmatch("PATH|.*SAN_.*", name)}
# The status of a scene that this machine cannot play.
UNAVAILABLE = 77
# Of attaching and detaching.
ROUNDS = 1000 if os.environ.get("PTFLOW_FULL_SIZE") else 4


def install_scenes(ptflow: Ptflow, name: str, *flags: str) -> Path:
    # Some scenes know the runtime's memory, so they are built again when that changes.
    layout = zlib.crc32((ROOT / "runtime/protocol.h").read_bytes())
    return ptflow.install(compile_fixture(
        f"translated/{name}.c", "-pthread", "-w", "-fexceptions", "-mno-red-zone", "-Wl,-z,now",
        f"-I{ROOT}", f"-I{ROOT / 'src'}", f"-DLAYOUT={layout}", *flags))


def record_unnoticed(ptflow: Ptflow, *command: object, **options: Any) -> None:
    """Records a command, whose output and status must be what they are untraced."""
    options = {"status": None, "env": BARE, "cwd": ptflow.folder, **options}
    plain = run(*as_user(ptflow, *command), **options)
    if plain.returncode == UNAVAILABLE:
        pytest.skip("needs a feature that this processor, kernel or C library lacks")
    traced = ptflow(*RECORD, *command, **options)
    assert traced.stdout == plain.stdout, traced.stderr
    assert traced.returncode == plain.returncode, traced.stderr


def count_calls(events: List[Event]) -> "Counter[str]":
    return Counter(call["name"] for call in select(events, "call")
                   if call.get("kind") != "inferred")


def has_runtime(pid: int) -> bool:
    return bool(re.search("^70000000-|memfd:ptflow", Path(f"/proc/{pid}/maps").read_text(), re.M))


@contextlib.contextmanager
def attached(ptflow: Ptflow, pid: int) -> Iterator["subprocess.Popen[bytes]"]:
    """Yields the recorder once it has attached, and then waits for its end."""
    with subprocess.Popen([*ptflow.command, *RECORD, "-p", str(pid)], cwd=ptflow.folder,
                          stderr=subprocess.DEVNULL) as recorder:
        try:
            wait_until(lambda: has_runtime(pid))
            yield recorder
            recorder.wait(TIMEOUT_SECONDS)
        finally:
            recorder.kill()


def assert_left_alone(pid: int) -> None:
    assert status_field(pid, "TracerPid") == "0" and status_field(pid, "State") != "Z"
    assert not has_runtime(pid)
