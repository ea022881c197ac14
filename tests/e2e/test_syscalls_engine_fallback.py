"""The syscalls engine where BPF is not permitted, and perf's stack samples stand in."""

import os
import re

import pytest

from support.process import Ptflow
from support.scenes import (NO_BPF_NOTE, WITHOUT_BPF, named, needs_fallback, of_kind, path_to,
                            record, scene)

pytestmark = needs_fallback

RECORD = ("record", "--engine=syscalls")


@pytest.fixture
def limited(ptflow):
    return Ptflow(ptflow.path, ptflow.folder, WITHOUT_BPF)


def test_pointers_are_shown_and_that_is_said_once(limited):
    result = limited("--engine=syscalls", "cat", "/dev/null")
    assert result.stderr.count(NO_BPF_NOTE) == 1
    assert "openat(AT_FDCWD, 0x" in result.stderr and '"/dev/null"' not in result.stderr


def test_stacks_are_unwound_and_not_stored(limited):
    secret = "correct-horse-battery"
    events = record(limited, *scene("vfork"), env={**os.environ, "SECRET": secret})
    [wait] = named(events, "wait4")
    assert not wait.get("stack_cut") and {"main", "spawn"} <= set(path_to(events, wait))
    assert secret.encode() not in (limited.folder / "perf.data").read_bytes()


def test_the_kernel_applies_a_selection_in_a_grandchild(limited):
    """Unfiltered, dd's samples would overflow the ring while the recorder is stopped."""
    script = ("kill -STOP $PPID; sh -c 'dd if=/dev/zero of=/dev/null bs=1 count=5000; :'; "
              "kill -CONT $PPID")
    events = record(limited, "-m", "8M", "-e", "openat", "sh", "-c", script, env={"LC_ALL": "C"})
    assert {event["name"] for event in of_kind(events, "syscall")} == {"openat"}
    assert "dd" in {event["comm"] for event in named(events, "openat")}
    assert not of_kind(events, "gap")


def test_a_selection_keeps_the_exit_of_sigreturn(limited):
    [call] = of_kind(record(limited, "-e", "rt_sigreturn", *scene("altstack")), "syscall")
    assert (call["name"], call["ret"]) == ("rt_sigreturn", 0)


def test_int_0x80_is_told_from_syscall(limited):
    [call] = of_kind(record(limited, "-e", "getpid", *scene("legacy")), "syscall")
    assert (call["name"], call["nr"], call["ret"]) == ("getpid", 20, call["pid"])


def test_loss_is_exact_and_spares_the_sideband(limited):
    result = limited(*RECORD, "-m", "256K", "-e", "getpgrp", *scene("flood"))
    events = limited.events("perf.data")
    kept = sum((call["args"] is not None) + (call["ret"] is not None)
               for call in of_kind(events, "syscall"))
    lost = int(re.search(r"(\d+) records were lost", result.stderr)[1])
    assert kept + lost == 5 * 6000
    assert len(of_kind(events, "exit")) == 5
