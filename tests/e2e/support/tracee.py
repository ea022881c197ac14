"""Helpers for the tests of the ptrace engine, which run as an ordinary user."""

import time
from pathlib import Path
from typing import Any, Callable, List

from .build import compile_fixture
from .process import TIMEOUT_SECONDS, Event, Ptflow

RECORD = ("record", "--engine=ptrace")


def install_tracee(ptflow: Ptflow, *flags: str) -> Path:
    return ptflow.install(compile_fixture("tracee.c", "-pthread", *flags))


def as_user(ptflow: Ptflow, *command: object) -> List[str]:
    """A command line that runs as the user that `ptflow` runs as."""
    return [*ptflow.command[:-1], *map(str, command)]


def record(ptflow: Ptflow, *arguments: object, **options: Any) -> List[Event]:
    ptflow(*RECORD, *arguments, **options)
    return ptflow.events("perf.data")


def select(events: List[Event], kind: str, name: str = "") -> List[Event]:
    return [e for e in events if e["event"] == kind and (not name or e["name"] == name)]


def markers(events: List[Event]) -> List[Event]:
    return [e for e in select(events, "syscall", "access") if e["args"][0] == "/marker"]


def status_field(tid: int, field: str) -> str:
    text = Path(f"/proc/{tid}/status").read_text()
    return text.split(f"\n{field}:")[1].split()[0]


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
