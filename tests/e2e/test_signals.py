"""What is shown of a signal, against strace."""

import os
import re

import pytest

from support.build import compile_fixture
from support.kept_recordings import FOLDER
from support.needs import needs_root, needs_strace
from support.process import run


def record(ptflow, engine):
    ptflow("record", f"--engine={engine}", compile_fixture("signal_kinds.c"))


def first_threads_signals(text):
    """Without what differs from run to run."""
    lines = re.findall(rf"^{text.split()[0]} +(--- .*)", text, re.M)
    varying = r"(si_pid|si_call_addr|si_[us]time)=\w+( /\* \S+ s \*/)?"
    return [re.sub(varying, r"\1", line) for line in lines]


@needs_strace
@pytest.mark.parametrize("engine", ["ptrace", "translate", "step",
                                    pytest.param("syscalls", marks=needs_root)])
def test_flat_agrees_with_strace(ptflow, engine):
    record(ptflow, engine)
    theirs = run("strace", "-f", "-o", "/dev/stdout",
                 compile_fixture("signal_kinds.c")).stdout
    ours = first_threads_signals(ptflow("show", "--format=flat").stdout)
    assert len(ours) == 12 and ours == first_threads_signals(theirs)


def test_the_tree_and_jsonl(ptflow):
    record(ptflow, "ptrace")
    signals = [event for event in ptflow.events("perf.data") if event["event"] == "signal"]
    parent = signals[0]["pid"]
    first, second = (event["from_pid"] for event in signals if event["name"] == "SIGCHLD"
                     and event["code_name"] in ("CLD_EXITED", "CLD_KILLED"))
    assert len({parent, first, second}) == 3
    expected = [
        (f"SIGUSR1 from pid {parent}", {"code_name": "SI_USER", "from_uid": os.getuid()}),
        (f"SIGUSR1 from pid {parent}", {"code_name": "SI_TKILL"}),
        (f"SIGUSR1 from pid {parent}, value 42", {"value": 42, "pointer": "0x2a"}),
        (f"SIGCHLD from pid {first}, exited with 3", {"status": 3}),
        (f"SIGCHLD from pid {second}, stopped by SIGSTOP", {"signal": "SIGSTOP"}),
        (f"SIGCHLD from pid {second}, continued", {"signal": "SIGCONT"}),
        (f"SIGCHLD from pid {second}, killed by SIGKILL", {"signal": "SIGKILL"}),
        ("SIGALRM from timer 0", {"timer": 0, "overruns": 0, "value": 7}),
        ("SIGALRM from the kernel", {"code_name": "SI_KERNEL"}),
        ("SIGIO for descriptor 20", {"code_name": "POLL_IN", "fd": 20}),
        ("SIGSEGV at 0x1230", {"code_name": "SEGV_MAPERR", "address": "0x1230"}),
        ("SIGSYS for getppid", {"syscall": "getppid"}),
    ]
    tree = ptflow("show", f"--tid={parent}").stdout
    assert re.findall(r"--- (.*?)(?: in \w+ \(.*)?$", tree, re.M) == [
        words for words, _ in expected]
    for event, (_, keys) in zip((event for event in signals if event["pid"] == parent), expected):
        assert keys.items() <= event.items()


def test_an_older_recording_shows_only_what_it_has(ptflow):
    old = FOLDER / "v1/ptrace.data"
    assert "--- SIGCHLD from pid 1372\n" in ptflow("show", old).stdout
    assert ("--- SIGCHLD {si_signo=SIGCHLD, si_code=CLD_KILLED, si_pid=1372} ---"
            in ptflow("show", "--format=flat", old).stdout)
