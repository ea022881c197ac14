"""The decoding table: ptflow beside perf script and libipt, on PT recordings."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import List, Sequence

from support.build import BUILD, PTFLOW
from support.perf import PERF
from support.synthetic import Settings, Thread, simulate, write_recording
from timing import Command, medians

SCREEN_LINES = 50
PERF_TEXT = ("--itrace=cr", "-F", "trace:tid,time,trace", "-F", "hw:tid,time,flags,callindent")
PERF_CALLINDENT = ("--itrace=cr", "-F", "trace:comm,pid,cpu,time,event,trace",
                   "-F", "hw:callindent,time,comm,pid,sym,ip,addr,flags,cpu")


@dataclass(frozen=True)
class Row:
    """One comparison. Rows that share a command share its measurement."""
    label: str
    ours: Command
    peer_label: str
    peer: Command
    peer_is_slow: bool = True


def ptflow(words: str, recording: Path) -> Command:
    return (str(PTFLOW), *words.split(), str(recording))


def comparisons(recording: Path) -> List[Row]:
    def row(words: str, peer_label: str, peer: Command, peer_is_slow: bool = True) -> Row:
        return Row(words, ptflow(words, recording), peer_label, peer, peer_is_slow)

    script = (*PERF, "script", "-i", str(recording))
    libipt = "report --decoder=libipt -j1"
    return [row("show --format=callindent", "perf script, same layout", script + PERF_CALLINDENT),
            row("show --unfold", "perf script, text", script + PERF_TEXT),
            row("report", "perf script --itrace=e", script + ("--itrace=e",), peer_is_slow=False),
            row("report -j1", libipt, ptflow(libipt, recording)),
            row("report -j2", "report -j1", ptflow("report -j1", recording), peer_is_slow=False),
            *(row(words, f"{words} --inline", ptflow(f"{words} --inline", recording),
                  peer_is_slow=False) for words in ("report", "show --unfold"))]


def seconds_to_first_screen(command: Command) -> float:
    """Reads from a pipe, as a pager does, until a screen is full or the output ends."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        screen_is_full = all(process.stdout.readline() for _ in range(SCREEN_LINES))
        elapsed = time.perf_counter() - start
        if screen_is_full:
            process.kill()
        elif process.wait() != 0:
            sys.exit(f"{' '.join(command)} failed with status {process.returncode}")
    return elapsed


def synthetic_recording() -> Path:
    print("No recording given: using a synthetic one, whose code is far smaller than a real "
          "program's.", file=sys.stderr)
    threads = [Thread(100, tid, rounds=10000) for tid in (100, 101)]
    run = simulate(threads, Settings(psb_period=16384, interrupt_period=5000))
    return write_recording(run, BUILD / "synthetic.data")


def print_recording(recording: Path, runs: int, peer_runs: int) -> None:
    rows = comparisons(recording)
    last = ptflow("show --last 100", recording)
    measured = medians([*(command for row in rows for command in (row.ours, row.peer)), last], runs,
                       {row.peer: peer_runs for row in rows if row.peer_is_slow})
    first_screen = statistics.median(seconds_to_first_screen(ptflow("show", recording))
                                     for _ in range(runs))

    width = max(len(label) for label in (recording.name, *(row.label for row in rows)))
    print(f"\n{recording.name:{width + 2}}  {'ptflow':>9}  {'peer':>9}  speed-up  over")
    for row in rows:
        ours, peer = measured[row.ours], measured[row.peer]
        print(f"  {row.label:{width}}  {ours:7.3f} s  {peer:7.3f} s  {peer / ours:7.2f}x"
              f"  {row.peer_label}")
    print(f"  {'show, first screen':{width}}  {first_screen:7.3f} s")
    print(f"  {'show --last 100':{width}}  {measured[last]:7.3f} s", flush=True)


def print_table(recordings: Sequence[Path], runs: int, peer_runs: int) -> None:
    print(f"Decoding: medians of {runs}, and of {peer_runs} for perf's printing and libipt",
          flush=True)
    for recording in recordings or [synthetic_recording()]:
        print_recording(recording, runs, peer_runs)
