"""What `-z` saves and costs, and what it costs to recognise a large file without a build id."""

import os
import shutil
import tempfile
from pathlib import Path

from support.build import PTFLOW, compile_fixture
from timing import medians, seconds
from tracing import dd_load

PADDING_MB = 300
# The slow engines get a smaller load.
SCALES = {"translate": 1, "syscalls": 1, "ptrace": 1 / 10, "step": 1 / 1000}


def print_compression(runs: int, has_tracepoints: bool) -> None:
    print(f"\n{'dd with -z':12}  {'time':>6}  {'smaller':>8}")
    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as folder:
        for engine, scale in SCALES.items():
            if engine == "syscalls" and not has_tracepoints:
                continue
            files = {flags: Path(folder, engine + "".join(flags)) for flags in ((), ("-z",))}
            plain, packed = medians(
                [(str(PTFLOW), "record", f"--engine={engine}", *flags, "-o", str(file), "--",
                  *dd_load(scale)) for flags, file in files.items()], runs).values()
            large, small = (file.stat().st_size for file in files.values())
            print(f"  {engine:10}  {packed / plain:5.2f}x  {large / small:7.1f}x", flush=True)


def print_hashing(runs: int) -> None:
    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as folder:
        program, recording = f"{folder}/padded", f"{folder}/perf.data"
        shutil.copy(compile_fixture("demo.c", "-Wl,--build-id=none"), program)
        with open(program, "ab") as file:
            file.write(os.urandom(1000000) * PADDING_MB)
        record = (str(PTFLOW), "record", "--engine=ptrace", "-o", recording, program)
        seconds(record)
        commands = {"ptflow record": record, "ptflow show": (str(PTFLOW), "show", recording),
                    "sha256sum": ("sha256sum", program)}
        times = medians(commands.values(), runs)
    print(f"\na program of {PADDING_MB} MB without a build id")
    for label, command in commands.items():
        print(f"  {label:14}  {times[command]:6.3f} s", flush=True)
