"""The syscall tables: what tracing costs a program, beside strace and perf."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Callable, Dict, Iterable, List, Optional, Sequence

from support.build import PTFLOW, compile_fixture
from support.perf import PERF
from timing import Command, medians, seconds

# strace -k would take minutes on a whole load, and perf's stack copies would take gigabytes.
REDUCED = 1 / 50
LATENCY_PROBES = 20


def dd_load(scale: float) -> Command:
    return ("dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={round(300000 * scale)}")


def find_load(scale: float) -> Command:
    """Scaled down by depth: the greatest that keeps within that share of the files."""
    find = ("find", "/usr", "-xdev")
    if scale >= 1:
        return find
    listing = subprocess.run([*find, "-printf", "%d\n"], capture_output=True).stdout
    files = Counter(map(int, listing.split()))
    depth = 1
    while sum(files[level] for level in range(depth + 2)) <= scale * sum(files.values()):
        depth += 1
    return (*find, "-maxdepth", str(depth))


def shell_load(scale: float) -> Command:
    count = max(1, round(500 * scale))
    return ("sh", "-c", f"i=0; while [ $i -lt {count} ]; do /bin/true; i=$((i + 1)); done")


def threads_load(scale: float) -> Command:
    return (str(compile_fixture("crowd.c", "-O2", "-pthread")), "200", str(round(500 * scale)))


LOADS = {"dd": dd_load, "find": find_load, "shell": shell_load, "threads": threads_load}
PARTS = [*LOADS, "selection", "mappings", "latency"]


# The counts leave out futex, which varies from run to run, and execve, whose first call only some
# tracers see.
def count_lines(lines: Iterable[bytes], pattern: bytes) -> int:
    return sum(map(bool, map(re.compile(pattern).match, lines)))


def count_samples(recording: Path) -> int:
    command = [*PERF, "script", "-i", str(recording), "-F", "event,trace"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as script:
        count = count_lines(script.stdout or (), rb" *raw_syscalls:sys_enter: NR (?!202 |59 )")
    if script.returncode != 0:
        sys.exit(f"{' '.join(command)} failed")
    return count


def count_strace(log: Path) -> int:
    with log.open("rb") as lines:
        return count_lines(lines, rb"\d+ +(?!futex|execve)\w+\(")


def count_perf_trace(log: Path) -> int:
    with log.open("rb") as lines:
        return count_lines(lines, rb" *[\d.]+ \(.*?\): .*?\d (?!futex|execve)\w+\(")


@dataclass(frozen=True)
class Tracer:
    label: str
    command: Command  # takes -o FILE -- COMMAND
    count: Callable[[Path], int]
    needs_tracepoints: bool = True


PERF_RECORD = (*PERF, "record", "--no-buildid-cache", "-e", "raw_syscalls:*")
DWARF = ("--call-graph", "dwarf")
SYSCALLS = Tracer("ptflow, syscalls", (str(PTFLOW), "record", "--engine=syscalls"), count_samples)
PTRACE = Tracer("ptflow, ptrace", (str(PTFLOW), "record", "--engine=ptrace"), count_samples, False)
STRACE = Tracer("strace -f", ("strace", "-f"), count_strace, False)
STRACE_STACKS = Tracer("strace -f -k", ("strace", "-f", "-k"), count_strace, False)
PERF_SAMPLES = Tracer("perf record", PERF_RECORD, count_samples)
ON_WHOLE_LOAD = (SYSCALLS, PTRACE, STRACE,
                 Tracer("perf trace", (*PERF, "trace"), count_perf_trace), PERF_SAMPLES)
ON_REDUCED_LOAD = (SYSCALLS, PTRACE, STRACE_STACKS,
                   Tracer("perf trace, dwarf", (*PERF, "trace", *DWARF), count_perf_trace),
                   Tracer("perf record, dwarf", (*PERF_RECORD, *DWARF), count_samples))


@dataclass
class Runs:
    """One tracer's runs on one load."""
    output: Path
    program_seconds: List[float] = field(default_factory=list)
    total_seconds: List[float] = field(default_factory=list)
    counts: List[int] = field(default_factory=list)
    sizes: List[int] = field(default_factory=list)


def measure(load: Command, tracers: Sequence[Tracer], runs: int, slow_runs: int,
            folder: Path) -> Dict[Optional[Tracer], Runs]:
    """The tracers take turns. None stands for the program on its own."""
    clock = folder / "seconds"
    timed = (str(compile_fixture("stopwatch.c", "-O2", "-static")), str(clock), *load)
    seconds(timed)  # fills the caches
    results: Dict[Optional[Tracer], Runs] = {None: Runs(Path(os.devnull))}
    results.update({tracer: Runs(folder / str(index)) for index, tracer in enumerate(tracers)})
    for turn in range(max(runs, slow_runs)):
        for tracer, result in results.items():
            if turn >= (runs if tracer in (None, SYSCALLS, PERF_SAMPLES) else slow_runs):
                continue
            prefix: Command = ()
            if tracer:
                result.output.unlink(missing_ok=True)
                prefix = (*tracer.command, "-o", str(result.output), "--")
            result.total_seconds.append(seconds((*prefix, *timed)))
            result.program_seconds.append(float(clock.read_text()))
            if tracer and turn < slow_runs:
                result.counts.append(tracer.count(result.output))
                result.sizes.append(result.output.stat().st_size)
    return results


def print_costs(load: Command, results: Dict[Optional[Tracer], Runs]) -> None:
    untraced = median(results[None].program_seconds)
    made = min((results.get(STRACE) or results[STRACE_STACKS]).counts)
    print(f"\n{' '.join((Path(load[0]).name, *load[1:]))}: {made} syscalls in {untraced:.3f} s")
    print(f"  {'':18}  {'slowdown':>9}  {'in all':>9}  {'missing':>8}  bytes a syscall")
    for tracer, result in results.items():
        if tracer:
            missing = max(0, made - min(result.counts)) / made
            size = median(size / max(count, 1) for size, count in zip(result.sizes, result.counts))
            print(f"  {tracer.label:18}  {median(result.program_seconds) / untraced:8.1f}x"
                  f"  {median(result.total_seconds):7.2f} s  {missing:8.2%}  {size:15.0f}",
                  flush=True)


def print_reading(recording: Path, runs: int) -> None:
    ours = {words: (str(PTFLOW), words, str(recording)) for words in ("show", "report")}
    peer = (*PERF, "script", "--no-inline", "-i", str(recording))
    times = medians([*ours.values(), peer], runs)
    for words, command in ours.items():
        print(f"  ptflow {words} {times[command]:.3f} s, perf script {times[peer]:.2f} s: "
              f"{times[peer] / times[command]:.1f}x as fast")


def print_load(name: str, scale: float, runs: int, slow_runs: int, has_tracepoints: bool) -> None:
    def usable(tracers: Sequence[Tracer]) -> List[Tracer]:
        return [tracer for tracer in tracers if has_tracepoints or not tracer.needs_tracepoints]

    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as folder:
        load = LOADS[name](scale)
        results = measure(load, usable(ON_WHOLE_LOAD), runs, slow_runs, Path(folder))
        print_costs(load, results)
        if has_tracepoints:
            ours, peer = (median(results[tracer].program_seconds)
                          for tracer in (SYSCALLS, PERF_SAMPLES))
            print(f"  under the syscalls engine it takes {ours / peer:.2f} of its time under perf "
                  "record")
        print_reading((results.get(SYSCALLS) or results[PTRACE]).output, runs)

        load = LOADS[name](scale * REDUCED)
        results = measure(load, usable(ON_REDUCED_LOAD), runs, slow_runs, Path(folder))
        print_costs(load, results)
        ours, peer = (median(results[tracer].program_seconds) for tracer in (PTRACE, STRACE_STACKS))
        print(f"  the ptrace engine is {peer / ours:.1f}x as fast as strace -f -k", flush=True)


def print_times(load: Command, tracers: Dict[str, Command], runs: int) -> None:
    """Whole commands, start-up included. Each tracer takes -o FILE -- COMMAND."""
    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as folder:
        commands = {"untraced": load, **{label: (*tracer, "-o", f"{folder}/out", "--", *load)
                                         for label, tracer in tracers.items()}}
        times = medians(commands.values(), runs)
    print(f"\n{' '.join((Path(load[0]).name, *load[1:]))}")
    for label, command in commands.items():
        print(f"  {label:36}  {times[command]:7.3f} s  {times[command] / times[load]:6.1f}x",
              flush=True)


def print_selection(scale: float, runs: int) -> None:
    tracers = {f"{tracer.label} {flag}".strip(): (*tracer.command, *flag.split(), "-e", "openat")
               for tracer, flag in [(PTRACE, "--seccomp-bpf"), (STRACE, "--seccomp-bpf"),
                                    (PTRACE, "--seccomp-bpf=never"), (STRACE, "")]}
    for load in (dd_load, shell_load):
        print_times(load(scale), tracers, runs)


def print_mappings(scale: float, runs: int) -> None:
    load = (str(compile_fixture("forker.c", "-O2")), str(round(10000 * scale)), "100")
    print_times(load, {tracer.label: tracer.command for tracer in (PTRACE, STRACE)}, runs)


def latencies(tracer: Command) -> List[float]:
    """Seconds from giving cat a line until the tracer prints the write that echoes it."""
    delays = []
    with subprocess.Popen([*tracer, "cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE) as process:
        assert process.stdin and process.stderr
        watchdog = threading.Timer(60, process.kill)
        watchdog.daemon = True
        watchdog.start()
        for probe in range(LATENCY_PROBES + 1):
            time.sleep(probe * 0.037 % 0.1)  # out of step with any period of the tracer's
            word = b"probe-%d." % probe
            start = time.perf_counter()
            os.write(process.stdin.fileno(), word)
            if not any(b"write(" in line and word in line for line in process.stderr):
                sys.exit(f"{' '.join(tracer)} did not print the write")
            delays.append(time.perf_counter() - start)
        process.communicate()
        watchdog.cancel()
    return delays[1:]  # the first includes the start


def print_latency(has_tracepoints: bool) -> None:
    tracers = {f"ptflow, {engine}": (str(PTFLOW), f"--engine={engine}")
               for engine in (["syscalls", "ptrace"] if has_tracepoints else ["ptrace"])}
    print(f"\n{'live latency':20}  {'median':>9}  {'worst':>9}")
    for label, command in {**tracers, STRACE.label: STRACE.command}.items():
        delays = latencies(command)
        print(f"  {label:18}  {median(delays) * 1000:6.1f} ms  {max(delays) * 1000:6.1f} ms")


def print_tables(parts: Sequence[str], scale: float, runs: int, slow_runs: int,
                 has_tracepoints: bool) -> None:
    for part in parts:
        if part in LOADS:
            print_load(part, scale, runs, slow_runs, has_tracepoints)
        elif part == "selection":
            print_selection(scale, runs)
        elif part == "mappings":
            print_mappings(scale, runs)
        else:
            print_latency(has_tracepoints)
