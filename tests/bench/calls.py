"""The table of full traces: what every call costs, beside callgrind, uftrace and qemu."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Sequence

from support.build import PTFLOW, ROOT, compile_fixture
from timing import Command, seconds
from tracing import dd_load

PYTHON = """
import json, re, sys
people = [dict(number=n, login=f"login{n}", codes=[f"{n * k}" for k in range(5)])
          for n in range(int(sys.argv[1]))]
document = json.dumps(people)
tally = {}
for digits in re.findall("[0-9]+", document):
    tally[digits] = tally.get(digits, 0) + 1
print(len(json.loads(document)), sorted(tally, key=tally.get)[-1])
"""
TRANSLATE = (str(PTFLOW), "record", "--engine=translate", "--max-size=none")


class Cost(NamedTuple):
    cpu: float
    wall: float
    output_bytes: int


def measure(command: Command, folder: Path) -> Optional[Cost]:
    """Of the command and all its descendants, in an empty `folder`. None if it fails."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    wall = time.perf_counter() - start
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    return None if status else Cost(usage.ru_utime + usage.ru_stime, wall, size)


def least(commands: Dict[str, Command], runs: Dict[str, int], folder: Path) -> Dict[str, Cost]:
    """The commands take turns. Noise only ever adds time, so each keeps its least."""
    costs: Dict[str, List[Cost]] = {label: [] for label in commands}
    for turn in range(max(runs.values())):
        for label, command in commands.items():
            cost = measure(command, folder / "output") if turn < runs[label] else None
            if cost:
                costs[label].append(cost)
    return {label: min(found)._replace(wall=min(cost.wall for cost in found))
            for label, found in costs.items() if found}


def print_load(name: str, load: Command, tracers: Dict[str, Command], runs: int, peer_runs: int,
               folder: Path) -> None:
    load = (shutil.which(load[0]) or load[0], *load[1:])
    commands = {"untraced": load, **{label: (*prefix, *load) for label, prefix in tracers.items()}}
    costs = least(commands, {label: runs if command is load or command[0] == str(PTFLOW)
                             else peer_runs for label, command in commands.items()}, folder)
    if "untraced" not in costs:
        sys.exit(f"{' '.join(load)} fails")
    plain = costs["untraced"]
    print(f"\n{name}: {plain.cpu * 1000:.0f} ms of CPU and {plain.wall * 1000:.0f} ms in all")
    print(f"  {'':24}  {'CPU':>7}  {'in all':>10}  {'written':>10}")
    for label in tracers:
        cost = costs.get(label)
        print(f"  {label:24}  " + (
            f"{cost.cpu / plain.cpu:6.1f}x  {cost.wall * 1000:7.0f} ms"
            f"  {cost.output_bytes / 1e6:7.1f} MB" if cost else "failed"), flush=True)


def print_reading(load: Command, runs: int, folder: Path) -> None:
    """How long `report` takes, beside making the recording."""
    recording = folder / "read.data"
    turns = []
    for _ in range(runs):
        recording.unlink(missing_ok=True)
        turns.append((seconds((*TRANSLATE, "-o", str(recording), *load)),
                      seconds((str(PTFLOW), "report", str(recording)))))
    record, report = (statistics.median(turn[i] for turn in turns) for i in (0, 1))
    print(f"  report takes {report * 1000:.0f} ms, which is {report / record:.2f} of recording's "
          f"{record * 1000:.0f} ms", flush=True)


def standard_loads(folder: Path) -> Dict[str, Command]:
    def output(*command: str) -> bytes:
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    cc1 = output("gcc", "-print-prog-name=cc1").decode().strip()
    unit = output("gcc", "-E", "-P", "-I", str(ROOT), str(ROOT / "runtime/x86.c")).decode()
    types, _, code = unit.partition("static const char one_byte_forms")
    code = "static const char one_byte_forms" + code
    defined = r"\b(\w*_forms|reader|peek|take\w*|is_16_bit|immediate_size|classify\w*|only_loads" \
              r"|x86_decode|x86_may_store)\b"
    text = Path(shutil.which("git") or sys.executable).read_bytes()
    loads: Dict[str, Command] = {}
    for times, suffix in (1, ""), (10, ", ten times"):
        source, data = folder / f"{times}.i", folder / f"{times}.bytes"
        source.write_text(types + "".join(re.sub(defined, rf"\1_{n}", code) for n in range(times)))
        data.write_bytes(text * times)
        loads["python" + suffix] = (sys.executable, "-c", PYTHON, str(6000 * times))
        loads["cc1" + suffix] = (cc1, "-quiet", "-fpreprocessed", "-O2", str(source), "-o",
                                 os.devnull)
        loads["gzip" + suffix] = ("gzip", "-c", "-6", str(data))
    return {**loads, "ls": ("ls", "-l", "/usr")}


def print_tables(commands: Sequence[Command], runs: int, peer_runs: int) -> None:
    """For `commands`, or if there are none for the standard loads."""
    ours = {"ptflow": TRANSLATE, "ptflow -z": (*TRANSLATE, "-z"),
            "ptflow --timing=fine": (*TRANSLATE, "--timing=fine")}
    peers = {"callgrind": ("valgrind", "--tool=callgrind"),
             "uftrace -P .": ("uftrace", "record", "-P", "."), "qemu, no trace": ("qemu-x86_64",)}
    tracers = {**ours, **{label: peer for label, peer in peers.items()
                          if peer_runs and shutil.which(peer[0])}}
    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as name:
        folder = Path(name)
        loads = {" ".join(command): command for command in commands} or standard_loads(folder)
        for label, load in loads.items():
            print_load(label, load, tracers, runs, peer_runs, folder)
            print_reading(load, runs, folder)
        if commands:
            return
        syscalls = {"ptflow": TRANSLATE,
                    "ptflow, syscalls engine": (str(PTFLOW), "record", "--engine=syscalls")}
        print_load("dd, a byte at a time", dd_load(1), syscalls, runs, peer_runs, folder)
        busy = str(compile_fixture("translated/busy.c", "-O2", "-pthread"))
        for label, count in ("one busy thread", "1"), ("two busy threads", "2"):
            print_load(label, (busy, count), {"ptflow": TRANSLATE}, runs, peer_runs, folder)
        for label, size in ("a function of 64 bytes a call", "64"), ("one of 4 KiB", "4096"):
            hot = (str(compile_fixture("values/hot.c", "-O2", "-pthread")), size)
            print_load(label, hot, {"ptflow": TRANSLATE,
                                    "ptflow --args": (*TRANSLATE, "--args", "checksum")},
                       runs, peer_runs, folder)
        print_load("python, ten times", loads["python, ten times"],
                   {"ptflow": TRANSLATE, "ptflow --args": (*TRANSLATE, "--args", "malloc")},
                   runs, peer_runs, folder)
