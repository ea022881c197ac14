"""How the tree folds, and how it behaves on a terminal."""

import os
import pty
import re

import pytest

from support.build import BUILD, compile_fixture

DD = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=3000", "status=none"]


@pytest.fixture
def copying(ptflow):
    ptflow("record", "--engine=ptrace", *DD)


def on_terminal(*arguments, **environment):
    program = str(BUILD / "src/cli/ptflow")
    pid, terminal = pty.fork()
    if not pid:
        os.execve(program, [program, *map(str, arguments)], {"PATH": os.defpath, **environment})
    text = b""
    try:
        while chunk := os.read(terminal, 65536):
            text += chunk
    except OSError:  # The other side has closed.
        pass
    os.close(terminal)
    assert os.waitpid(pid, 0)[1] == 0
    return text.decode()


def test_a_cycle_folds_with_its_count(ptflow, copying):
    folded = ptflow("show").stdout
    counts = re.findall(r"\^ the last 2 syscalls  x (\d+), mean .*, slowest ", folded)
    assert counts and len(folded.splitlines()) < 1000
    # Without times no outlier breaks the run.
    untimed = ptflow("show", "--no-time").stdout
    [count] = re.findall(r"\^ the last 2 syscalls  x (\d+)$", untimed, re.M)
    assert int(count) - 1 + untimed.count("write(1,") == 3000
    assert ptflow("show", "--unfold").stdout.count("write(1,") == 3000
    assert ptflow("show", "-j1").stdout == ptflow("show", "-j4").stdout == folded


def test_syscalls_that_differ_do_not_fold(ptflow):
    ptflow("record", "--engine=ptrace", "sh", "-c", "for i in a b c d; do echo $i; done")
    assert ptflow("show").stdout.count("write(1,") == 4


def test_the_loader_folds_unless_it_is_asked_for(ptflow, copying):
    folded = ptflow("show").stdout
    assert folded.count("<start-up, ") == 1 and "libc.so" not in folded
    for flags in (["--unfold"], ["-e", "openat"], ["--path", "*libc.so*"]):
        assert "libc.so" in ptflow("show", *flags).stdout


def test_a_lazy_binding_takes_no_line(ptflow):
    ptflow("record", "--engine=step", "--from", "main", compile_fixture("demo.c", "-Wl,-z,lazy"))
    folded = ptflow("show").stdout
    assert "_dl_fixup() {" in ptflow("show", "--unfold").stdout
    assert "_dl_" not in folded and "load_config() {" in folded


def test_threads_can_follow_one_another(ptflow):
    ptflow("record", "--engine=ptrace", "sh", "-c", "/bin/echo a | cat")
    text = ptflow("show", "--by-thread", "--unfold").stdout
    tids = re.findall(r"^#.*\[(\d+)\]", text, re.M)
    assert len(set(tids)) == 3 and tids == sorted(tids, key=tids.index)
    syscalls = sum(event["event"] == "syscall" for event in ptflow.events("perf.data"))
    assert text.count(") = ") == ptflow("show", "--unfold").stdout.count(") = ") == syscalls


def test_deltatime_shows_a_pause(ptflow):
    ptflow("record", "--engine=ptrace", "sleep", "0.2")
    after = ptflow("show", "--deltatime").stdout.split("nanosleep(CLOCK")[1]
    after = next(line for line in after.splitlines()[1:] if line[:10].strip())
    number, unit = after.split()[1:3]
    assert float(number) * {"ms": 1e-3, "s": 1}[unit] >= 0.2


def test_colour_adds_nothing_but_colour(ptflow, copying):
    plain, coloured = ptflow("show").stdout, ptflow("show", "--color=always").stdout
    assert coloured != plain == re.sub("\033\\[[0-9;]*m", "", coloured)


def test_a_terminal_gets_colour_and_a_pager(ptflow, copying, tmp_path):
    show = ("show", tmp_path / "perf.data")
    paged = on_terminal(*show, PAGER="sed s/^/paged:/")
    assert "paged:" in paged and "\033[" in paged
    plain = on_terminal(*show, "--no-pager", PAGER="sed s/^/paged:/", NO_COLOR="1")
    assert "write(1," in plain and "paged:" not in plain and "\033[" not in plain
    assert on_terminal(*show, "--unfold", PTFLOW_PAGER="head -1").count("\n") == 1
