"""Seeds for fuzz_recording.c: small recordings of each engine, in each container."""

import sys
import tempfile
from pathlib import Path
from typing import Iterator

from support.build import PTFLOW, compile_fixture
from support.process import run
from support.synthetic import Fault, Settings, Thread, simulate, write_recording
from support.synthetic.container import write_snapshots

RUNS = 1500
OPTIONS = ["-close_fd_mask=3", "-max_len=65536"]
USES, USES_PER_SEED = 21, 7

TWO_THREADS = [Thread(100, 100, rounds=3), Thread(100, 101, rounds=2)]
FAULTY = [Thread(100, 100, rounds=6, faults=[Fault("overflow", 5, 40), Fault("truncated", 4, 40),
                                             Fault("lost", 3), Fault("mismatch", 2)])]
RECORDER_OPTIONS = ["--engine=step", "--engine=step --bundle", "--engine=step --from=spin",
                    "--engine=ptrace", "--engine=syscalls", "--engine=syscalls --snapshot",
                    "--engine=syscalls --all-cgroups", "--engine=step -z", "--engine=ptrace -z",
                    "--engine=step -z --bundle", "--engine=step -z --snapshot"]


def synthetic(path: Path) -> Iterator[Path]:
    plain = simulate(TWO_THREADS, Settings(psb_period=128))
    yield write_recording(plain, path, passes=2)
    yield write_recording(plain, path, passes=2, piped=True)
    yield write_recording(plain, path, passes=2, piped=True, compressed=True)
    yield write_snapshots(plain, path, ring_size=256, count=3)
    yield write_recording(simulate(FAULTY, Settings(cpus=1, psb_period=128)), path, piped=True)
    for settings in [Settings(per_thread=True, timing=None, tracepoints=False),
                     Settings(timing="tsc", kernel=True, user_ip=True, compress_returns=False)]:
        yield write_recording(simulate(TWO_THREADS, settings), path, passes=1, piped=True)


def recorded(path: Path) -> Iterator[Path]:
    program = compile_fixture("brief.c", "-O1", "-g", "-static", "-nostdlib")
    for options in RECORDER_OPTIONS:
        result = run(PTFLOW, "record", "-o", path, *options.split(), "--", program, status=None)
        if result.returncode:
            print(f"fuzz: no seed for {options}: {result.stderr}", end="", file=sys.stderr)
        else:
            yield path


def seeds() -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        path, use = Path(folder, "seed.data"), 0
        for source in synthetic, recorded:
            for recording in source(path):
                for _ in range(USES_PER_SEED):
                    yield recording.read_bytes() + bytes([use % USES])
                    use += 1
