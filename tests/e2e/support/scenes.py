"""Recording fixtures/syscall_scenes.c and other commands with the syscalls engine."""

import functools
import os
import subprocess
from pathlib import Path
from typing import Any, List, Sequence

import pytest

from .build import PTFLOW, compile_fixture
from .needs import perf_event_paranoid
from .process import Event, Ptflow

NO_BPF_NOTE = "pointers are shown in place of strings"
# Root keeps its access to tracefs, if that is mounted, and CAP_PERFMON.
WITHOUT_BPF = ["unshare", "--mount", "sh", "-c",
               'test -e /sys/kernel/tracing/events || mount -t tracefs none /sys/kernel/tracing; '
               'exec setpriv --bounding-set=-bpf,-sys_admin "$@"', "sh"]


@functools.lru_cache(maxsize=None)
def _machine_allows_bpf() -> bool:
    """Judged without ptflow's help, so that a program which does not load fails the tests."""
    capabilities = Path("/proc/self/status").read_text().split("CapEff:")[1].split()[0]
    release = tuple(int(part) for part in os.uname().release.split(".")[:2])
    return bool(int(capabilities, 16) >> 21 & 1 and release >= (5, 15) and  # CAP_SYS_ADMIN
                Path("/sys/kernel/btf/vmlinux").exists() and
                b"built without BPF" not in PTFLOW.read_bytes())


needs_bpf = pytest.mark.skipif(not _machine_allows_bpf(),
                               reason="needs root, Linux 5.15 with BTF, and a build with BPF")
needs_fallback = pytest.mark.skipif(
    os.geteuid() != 0 or subprocess.run([*WITHOUT_BPF, "test", "-e", "/sys/kernel/tracing/events"],
                                        capture_output=True).returncode != 0,
    reason="needs root, setpriv and tracefs")
_READS_TRACEFS = os.access("/sys/kernel/tracing/events/raw_syscalls/sys_enter/format", os.R_OK)
needs_tracepoints = pytest.mark.skipif(
    needs_bpf.args[0] and needs_fallback.args[0] and
    not (_READS_TRACEFS and (os.geteuid() == 0 or perf_event_paranoid() < 0)),
    reason="the syscalls engine needs BPF, or tracefs and the right to open its tracepoints")


def scene(name: str, *flags: str) -> Sequence[object]:
    return compile_fixture("syscall_scenes.c", "-pthread", "-w", *flags), name


def record(ptflow: Ptflow, *arguments: object, **options: Any) -> List[Event]:
    ptflow("record", "--engine=syscalls", *arguments, **options)
    return ptflow.events("perf.data")


def named(events: List[Event], name: str) -> List[Event]:
    """The syscalls of that name."""
    return [event for event in events if event["event"] == "syscall" and event["name"] == name]


def of_kind(events: List[Event], kind: str) -> List[Event]:
    return [event for event in events if event["event"] == kind]


def path_to(events: List[Event], syscall: Event) -> List[str]:
    """The names of the frames that are open around a syscall, outermost first."""
    frames: List[str] = []
    for event in events[:events.index(syscall)]:
        if event["tid"] == syscall["tid"] and event["event"] == "call":
            frames[event["depth"]:] = [event["name"]]
    return frames[:syscall["depth"]]
