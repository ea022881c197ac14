"""The decoding table: ptflow show beside perf script, on PT recordings."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

from support.build import BUILD, PTFLOW
from support.synthetic import Settings, Thread, simulate, write_recording
from timing import Command, medians


@dataclass(frozen=True)
class Row:
    """One comparison. Rows that share a command share its measurement."""
    label: str
    ours: Command
    peer: Command


def show_rows(recording: Path) -> Iterator[Row]:
    perf_script = ("perf", "script", "-i", str(recording), "--itrace=cr",
                   "-F", "trace:tid,time,trace", "-F", "hw:tid,time,flags,callindent")
    for options in map(str.split, ("", "-j1", "--format=callindent", "--format=jsonl")):
        yield Row(" ".join([f"{recording.name}: show", *options]),
                  (str(PTFLOW), "show", *options, str(recording)), perf_script)


def synthetic_recording() -> Path:
    print("No recording given: using a synthetic one, whose code is far smaller than a real "
          "program's.", file=sys.stderr)
    threads = [Thread(100, tid, rounds=10000) for tid in (100, 101)]
    run = simulate(threads, Settings(psb_period=16384, interrupt_period=5000))
    return write_recording(run, BUILD / "synthetic.data")


def print_table(recordings: Sequence[Path], runs: int) -> None:
    groups = [list(show_rows(path)) for path in recordings or [synthetic_recording()]]
    width = max(len(row.label) for rows in groups for row in rows)
    print(f"{f'median of {runs}':{width}}  {'ptflow':>9}  {'peer':>9}  speed-up")
    for rows in groups:
        measured = medians((command for row in rows for command in (row.ours, row.peer)), runs)
        for row in rows:
            ours, peer = measured[row.ours], measured[row.peer]
            print(f"{row.label:{width}}  {ours:7.3f} s  {peer:7.3f} s  {peer / ours:7.1f}x"
                  f"  over {' '.join(row.peer[:2])}", flush=True)
