"""At --max-size, or on a disk that is nearly full, recording ends and the program runs on."""

import pytest

from support.needs import needs_perf, needs_program, needs_root
from support.perf import needs_perf_tracepoints, perf_branches
from support.process import run
from support.replay import branches, long_run, replay, steps_shown, steps_true
from support.targets import Attachee
from support.tracee import select

PTRACE = "--engine=ptrace"
SYSCALLS = pytest.param("--engine=syscalls", marks=needs_perf_tracepoints)
ENDS_EARLY = "the recording ends early"
DD = "dd if=/dev/zero of=/dev/null status=none"


def paced(bursts, block, count):
    """A command that no engine can record in one round."""
    return ("sh", "-c", f"for i in $(seq {bursts}); do {DD} bs={block} count={count}; "
            "sleep 0.02; done; echo done; exit 7")


@pytest.mark.parametrize("engine", [SYSCALLS, PTRACE, "--engine=step"])
def test_the_program_runs_on(ptflow, engine):
    result = ptflow("record", engine, "--max-size=64k", *paced(30, 1, 100), status=7)
    assert result.stdout == "done\n" and result.stderr.count(ENDS_EARLY) == 1
    assert "64.0\N{NO-BREAK SPACE}KiB (see --max-size)" in result.stderr
    shown = ptflow("show", "--format=jsonl")
    assert ENDS_EARLY in shown.stderr and "cut short" not in shown.stderr
    assert shown.events and len(select(shown.events, "syscall", "write")) < 3000
    assert (ptflow.folder / "perf.data").stat().st_size >= 64 << 10


@needs_perf
def test_pt_ends_without_a_gap(ptflow):
    done = replay(ptflow, long_run(), "--engine=pt", "-m", "16,4", "--max-size=128K")
    assert ENDS_EARLY in done.result.stderr and perf_branches(done.output)
    shown = branches(steps_shown(done.events(), 101))
    true = branches(steps_true(done.run.truth[101]))
    assert 0 < len(shown) < len(true) and shown == true[:len(shown)]


def test_the_file_is_complete_while_the_program_runs_on(ptflow):
    script = (f"until '{ptflow.path}' info | grep -q 'ends early'; do {DD} count=500; done; "
              f"until '{ptflow.path}' info | grep -q 'losses.*none'; do sleep 0.05; done")
    ptflow("record", PTRACE, "--max-size=64K", "sh", "-c", script, timeout=30)


def test_an_attached_process_is_let_go(ptflow):
    with Attachee(ptflow) as target:
        script = f'{DD} & "$@" -p {target.pid},$!; status=$?; kill $!; exit $status'
        result = run("sh", "-c", script, "sh", ptflow.path, "record", PTRACE, "--max-size=64K",
                     cwd=ptflow.folder)
        assert ENDS_EARLY in result.stderr and target.ask("t")


def test_live_output_counts_only_what_is_unread(ptflow):
    """After each burst of 3 MiB the program waits until that is printed, however long it takes."""
    (ptflow.folder / "marker").write_text("burst-is-over")
    command = (PTRACE, "--max-size=24M", "-s4K", "-eread", "sh", "-c",
               f"for i in $(seq 12); do {DD} bs=4K count=750; cat marker >/dev/null; "
               "read reply; echo $reply; done; exit 7")
    assert ENDS_EARLY in ptflow("record", "-o/dev/null", *command, status=7).stderr

    script = ('mkfifo replies; exec 4>&1; { "$@" <replies 3>&1 >&4; echo $? >&4; } | '
              "grep --line-buffered -Fo burst-is-over >replies")
    live = run("sh", "-c", script, "sh", ptflow.path, "-o/dev/fd/3", *command, cwd=ptflow.folder)
    assert ENDS_EARLY not in live.stderr
    assert live.stdout == "burst-is-over\n" * 12 + "7\n"


@pytest.mark.parametrize("size", ["none", "Unlimited", "0", "1.5 GiB", "500mb", "2T", "10000000"])
def test_sizes_as_people_type_them(ptflow, size):
    assert ENDS_EARLY not in ptflow("record", PTRACE, "--max-size", size, *paced(3, 1, 500),
                                    status=7).stderr


@pytest.mark.parametrize("size", ["", "100", "-1G", "1X", "1.5", "big"])
def test_other_sizes_are_refused(ptflow, size):
    assert "such as 500M" in ptflow("record", "--max-size", size, "true", status=2).stderr


@needs_root
@needs_program("unshare")
@pytest.mark.parametrize("engine", [SYSCALLS, PTRACE])
@pytest.mark.parametrize("bursts, fits", [(60, False), (4, True)])
def test_a_disk_that_is_nearly_full(ptflow, engine, bursts, fits):
    (ptflow.folder / "disk").mkdir()
    script = ('mount -t tmpfs -o size=12m none disk || exit 77; "$@"; status=$?; '
              'cp disk/perf.data .; exit $status')
    result = run("unshare", "--mount", "sh", "-c", script, "sh", ptflow.path, "record", engine,
                 "-o", "disk/perf.data", *paced(bursts, 1, 500), cwd=ptflow.folder, status=None)
    if result.returncode == 77:
        pytest.skip("needs to mount a tmpfs")
    assert (result.returncode, result.stdout) == (7, "done\n"), result.stderr
    shown = ptflow("show", "--format=jsonl")
    for said in (result.stderr, shown.stderr):
        assert ("the disk that holds disk/perf.data was nearly full" in said) != fits
    assert "cut short" not in shown.stderr
    assert len(select(shown.events, "syscall", "write")) >= 2000
