"""Times ptflow beside its peers in one run, and prints medians and their ratios."""

import argparse
import shlex
import sys
from pathlib import Path

import attaching
import calls
import comparing
import decoding
import flight
import growth
import loss
import sizes
import tracing
from support.needs import succeeds
from support.perf import PERF

PARTS = ["decoding", "calls", "attaching", "flight", "diff", *tracing.PARTS, "loss",
         "compression", "hashing", "memory"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("recordings", metavar="RECORDING", nargs="*", type=Path,
                        help="a timed PT recording with raw_syscalls, for the decoding table")
    parser.add_argument("--runs", type=int, default=3, help="runs of each command (default 3)")
    parser.add_argument("--peer-runs", type=int,
                        help="runs of the slow peers (default: as --runs; 0 leaves out those of "
                             "the calls table)")
    parser.add_argument("--command", action="append", default=[], type=shlex.split,
                        help="a command for the calls table, in place of its own; may be repeated")
    parser.add_argument("--only", action="append", choices=PARTS,
                        help="run just this part; may be repeated")
    parser.add_argument("--scale", type=float, default=1,
                        help="size of the syscall loads (default 1)")
    arguments = parser.parse_args()
    peer_runs = arguments.runs if arguments.peer_runs is None else arguments.peer_runs
    if arguments.runs < 1 or peer_runs < 0 or not arguments.scale > 0:
        parser.error("--runs and --scale must be positive, and --peer-runs not negative")

    parts = arguments.only or PARTS
    if "decoding" in parts:
        decoding.print_table(arguments.recordings, arguments.runs, max(peer_runs, 1))
    if "calls" in parts:
        calls.print_tables(arguments.command, arguments.runs, peer_runs)
    if "attaching" in parts:
        attaching.print_table(arguments.runs)
    if "flight" in parts:
        flight.print_table(arguments.runs)
    if "diff" in parts:
        comparing.print_table(arguments.runs)
    has_tracepoints = succeeds(*PERF, "stat", "-e", "raw_syscalls:sys_enter", "true")
    if not has_tracepoints:
        print("No right to tracepoints: leaving out perf record and the syscalls engine.",
              file=sys.stderr)
    tracing.print_tables([part for part in parts if part in tracing.PARTS], arguments.scale,
                         arguments.runs, max(peer_runs, 1), has_tracepoints)
    if "loss" in parts and has_tracepoints:
        loss.print_table()
    if "compression" in parts:
        sizes.print_compression(arguments.runs, has_tracepoints)
    if "hashing" in parts:
        sizes.print_hashing(arguments.runs)
    if "memory" in parts:
        growth.print_table(has_tracepoints)


if __name__ == "__main__":
    main()
