"""How often the syscalls engine loses records at its default settings, with deep stacks."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator

from support.build import PTFLOW
from timing import Command

RUNS = 20
LOADS = {"rustc, an empty program": ("rustc", "empty.rs"),
         "node, 200,000 statSync": ("node", "-e", "for (let i = 0; i < 200000; i++) "
                                                  "require('fs').statSync('empty.rs')")}


@contextlib.contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def loses_records(load: Command, folder: str) -> bool:
    result = subprocess.run([PTFLOW, "record", "--engine=syscalls", "--", *load], cwd=folder,
                            capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"recording {load[0]} failed:\n{result.stderr}")
    return " lost " in result.stderr


def print_table() -> None:
    print(f"\n{f'runs of {RUNS} that lose records':30}  alone  beside a busy core")
    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as folder:
        Path(folder, "empty.rs").write_text("fn main() {}\n")
        for label, load in LOADS.items():
            if not shutil.which(load[0]):
                print(f"  {label:28}  left out: no {load[0]}")
                continue
            alone = sum(loses_records(load, folder) for _ in range(RUNS))
            with busy_core():
                crowded = sum(loses_records(load, folder) for _ in range(RUNS))
            print(f"  {label:28}  {alone:5}  {crowded:18}", flush=True)
