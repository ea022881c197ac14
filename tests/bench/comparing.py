"""What `ptflow diff` of two recordings of six million calls costs, beside `report` of one."""

import os
import subprocess
import sys
import tempfile
from typing import Tuple

from calls import PYTHON, TRANSLATE
from support.build import PTFLOW

PEOPLE = 6600


def cost(*arguments: str) -> Tuple[float, int]:
    """Seconds of CPU, and peak memory in KiB."""
    with subprocess.Popen([PTFLOW, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if status:
        sys.exit(f"ptflow {' '.join(arguments)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def print_table(runs: int) -> None:
    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as folder:
        files = [f"{folder}/{name}.data" for name in ("first", "second")]
        for file in files:
            subprocess.run([*TRANSLATE, "-o", file, sys.executable, "-c", PYTHON, str(PEOPLE)],
                           check=True, capture_output=True)
        calls = subprocess.run([str(PTFLOW), "report", "--table=processes", files[0]], check=True,
                               capture_output=True, text=True).stdout.splitlines()[1].split()[0]
        turns = [(cost("report", files[0]), cost("diff", *files)) for _ in range(runs)]
    report, diff = min(turn[0] for turn in turns), min(turn[1] for turn in turns)
    print(f"\ntwo runs of python, {int(calls):,} calls each (goal: 5x, in under 1 GB)")
    for label, (seconds, memory) in ("report of one", report), ("diff of both", diff):
        print(f"  {label:16}{seconds:6.2f} s of CPU{seconds / report[0]:6.1f}x"
              f"{memory / 1024:7.0f} MiB")
