"""The engines that make their own trace print it while the program runs, in bounded space."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.process import TIMEOUT_SECONDS
from support.tracee import select, status_field, wait_until

# Enough turns for several PSBs and rounds.
TURNS = {"step": 200, "translate": 20000}
BARE = {name: value for name, value in os.environ.items() if re.fullmatch("PATH|.*SAN_.*", name)}
STATUS = 7
MIB = 1 << 20


@pytest.fixture(params=TURNS)
def engine(request):
    return request.param


class Live:
    """`chatter` under ptflow, printed until it is blocked in its first read."""

    def __init__(self, process):
        self.process = process
        self.events = (json.loads(line) for line in process.stderr
                       if not line.startswith(b"ptflow: "))
        self.before = []
        for event in self.events:
            self.before.append(event)
            if event["event"] == "syscall" and event["name"] == "read":
                break
        self.pid = self.before[-1]["pid"]
        self.tracer = int(status_field(self.pid, "PPid"))

    def send(self):
        self.process.stdin.write(b"x")
        self.process.stdin.flush()

    def open_recording(self, folder):
        links = Path(f"/proc/{self.process.pid}/fd").iterdir()
        return next(link for link in links if os.readlink(link).startswith(str(folder))).open("rb")

    def is_traced(self):
        return status_field(self.pid, "TracerPid") != "0"


@contextmanager
def chatter(ptflow, engine, threads, turns, *flags):
    program = compile_fixture("chatter.c", "-static", "-pthread")
    with subprocess.Popen(
            [*ptflow.command, f"--engine={engine}", "--format=jsonl", *flags, program,
             str(threads), str(turns)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            env={**BARE, "TMPDIR": str(ptflow.folder)}, start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        watchdog = threading.Timer(TIMEOUT_SECONDS, os.killpg, (process.pid, signal.SIGKILL))
        watchdog.start()
        try:
            yield Live(process)
        finally:
            watchdog.cancel()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def settled(events):
    """As a recording shows them: with each blocked syscall's result at its entry."""
    result, entries = [], {}
    for event in events:
        if event["event"] == "syscall_exit":
            entry = entries[event["tid"]]
            entry.update(event, event="syscall", time_ns=entry["time_ns"])
            continue
        if event["event"] == "syscall":
            entries[event["tid"]] = event
        result.append(event)
    return result


def test_what_precedes_a_blocked_read_is_printed(ptflow, engine):
    with chatter(ptflow, engine, 1, 1) as live:
        assert [event["name"] for event in live.before[-3:]] == ["await_byte", "read", "read"]
        assert live.before[-1]["ret"] is None
        live.send()
        after = list(live.events)
        assert (after[0]["event"], after[0]["ret"]) == ("syscall_exit", 1)
        assert (live.process.stdout.read(), live.process.wait()) == (b"done\n", STATUS)


@pytest.mark.parametrize("threads", [1, 3])
def test_it_is_what_show_makes_of_the_same_recording(ptflow, engine, threads):
    with chatter(ptflow, engine, threads, TURNS[engine]) as live:
        with live.open_recording(ptflow.folder) as recording:
            live.send()
            printed = settled(live.before + list(live.events))
            assert live.process.wait() == STATUS
            (ptflow.folder / "copy.data").write_bytes(recording.read())
    assert len(select(printed, "call", "descend")) == threads * sum(
        turn % 7 + 1 for turn in range(TURNS[engine]))
    assert printed == ptflow.events("copy.data")


def test_a_closed_pipe_lets_the_program_run_on(ptflow, engine):
    with chatter(ptflow, engine, 2, 0) as live:
        live.process.stderr.close()
        live.send()
        wait_until(lambda: not live.is_traced())
        live.send()
        assert (live.process.stdout.read(), live.process.wait()) == (b"done\n", STATUS)


def test_a_loop_is_folded_as_in_a_recording(ptflow, engine):
    def loop(text):
        return re.findall(r"(?:descend|\^).*", text)

    command = (f"--engine={engine}", compile_fixture("chatter.c", "-static", "-pthread"), 1, 8)
    options = {"input": b"x", "env": BARE, "status": STATUS}
    ptflow("record", *command, **options)
    assert loop(ptflow(*command, **options).stderr) == loop(ptflow("show").stdout) != []


def await_standstill(recording):
    """Nobody reads, so the recording stops growing although the program has work."""
    sizes = []

    def is_still():
        time.sleep(0.1)
        sizes.append(os.fstat(recording.fileno()).st_size)
        return len(sizes) > 5 and sizes[-6] == sizes[-1]

    wait_until(is_still)
    return sizes[-1]


@contextmanager
def stalled(ptflow):
    with chatter(ptflow, "translate", 1, 0) as live:
        with live.open_recording(ptflow.folder) as recording:
            live.send()
            assert await_standstill(recording) < 8 * MIB
        assert live.is_traced()
        yield live


def test_the_program_waits_for_the_reader_and_that_is_overhead(ptflow):
    with stalled(ptflow) as live:
        live.send()
        lines = [line for line in live.process.stderr if re.search(b'"(chat|gap)"', line)]
        assert live.process.wait() == STATUS
    call, end = map(json.loads, lines)
    assert end["time_ns"] - call["time_ns"] - end["duration_ns"] > 0.3e9


def test_ctrl_c_reaches_a_program_that_waits(ptflow):
    with stalled(ptflow) as live:
        os.killpg(live.process.pid, signal.SIGINT)
        wait_until(lambda: not Path(f"/proc/{live.pid}").exists())
        assert json.loads(live.process.stderr.readlines()[-1])["event"] == "exit"
        assert live.process.wait() == -signal.SIGINT


def test_a_program_that_waits_outlives_a_killed_ptflow(ptflow):
    with stalled(ptflow) as live:
        live.process.kill()
        wait_until(lambda: not live.is_traced())
        live.send()
        assert live.process.stdout.readline() == b"done\n"


def test_space_does_not_grow_with_the_run(ptflow):
    with chatter(ptflow, "translate", 2, 0, "-e", "read") as live:
        with live.open_recording(ptflow.folder) as recording:
            def resident_at(size):
                wait_until(lambda: os.fstat(recording.fileno()).st_size > size)
                return sum(int(status_field(pid, "RssAnon")) * 1024
                           for pid in (live.process.pid, live.tracer))

            live.send()
            early = resident_at(50 * MIB)
            assert resident_at(200 * MIB) - early < 50 * MIB
            assert os.fstat(recording.fileno()).st_blocks * 512 < 50 * MIB
