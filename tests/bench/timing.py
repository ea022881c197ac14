"""Timing commands."""

import statistics
import subprocess
import sys
import time
from typing import Dict, Iterable, List, Tuple

Command = Tuple[str, ...]


def seconds(command: Command) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    elapsed = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr.decode(errors='replace')}")
    return elapsed


def medians(commands: Iterable[Command], runs: int) -> Dict[Command, float]:
    """The commands take turns, so that a change in the machine's load falls on all alike."""
    samples: Dict[Command, List[float]] = {command: [] for command in commands}
    for _ in range(runs):
        for command, times in samples.items():
            times.append(seconds(command))
    return {command: statistics.median(times) for command, times in samples.items()}
