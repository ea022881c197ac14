"""Times ptflow beside its peers in one run, and prints medians and their ratios."""

import argparse
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, Iterator, List, Sequence, Tuple

from support.build import BUILD, PTFLOW
from support.synthetic import Settings, Thread, simulate, write_recording

Command = Tuple[str, ...]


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


def seconds(command: Command) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    elapsed = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr.decode(errors='replace')}")
    return elapsed


def medians(rows: Sequence[Row], runs: int) -> Dict[Command, float]:
    """The commands take turns, so that a change in the machine's load falls on all alike."""
    samples: Dict[Command, List[float]] = {
        command: [] for row in rows for command in (row.ours, row.peer)}
    for _ in range(runs):
        for command, times in samples.items():
            times.append(seconds(command))
    return {command: statistics.median(times) for command, times in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("recordings", metavar="RECORDING", nargs="*", type=Path,
                        help="a timed PT recording with raw_syscalls")
    parser.add_argument("--runs", type=int, default=3, help="runs of each command (default 3)")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")

    groups = [list(show_rows(path)) for path in arguments.recordings or [synthetic_recording()]]
    width = max(len(row.label) for rows in groups for row in rows)
    print(f"{f'median of {arguments.runs}':{width}}  {'ptflow':>9}  {'peer':>9}  speed-up")
    for rows in groups:
        measured = medians(rows, arguments.runs)
        for row in rows:
            ours, peer = measured[row.ours], measured[row.peer]
            print(f"{row.label:{width}}  {ours:7.3f} s  {peer:7.3f} s  {peer / ours:7.1f}x"
                  f"  over {' '.join(row.peer[:2])}", flush=True)


if __name__ == "__main__":
    main()
