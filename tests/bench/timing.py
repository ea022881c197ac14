"""Timing commands."""

import statistics
import subprocess
import sys
import time
from typing import Dict, Iterable, List, Mapping, Optional, Tuple

Command = Tuple[str, ...]


def seconds(command: Command) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    elapsed = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr.decode(errors='replace')}")
    return elapsed


def medians(commands: Iterable[Command], runs: int,
            own_runs: Optional[Mapping[Command, int]] = None) -> Dict[Command, float]:
    """The commands take turns, so that a change in the machine's load falls on all alike.

    Each runs `runs` times, unless `own_runs` has another number for it.
    """
    wanted = {command: (own_runs or {}).get(command, runs) for command in commands}
    samples: Dict[Command, List[float]] = {command: [] for command in wanted}
    for turn in range(max(wanted.values())):
        for command, times in samples.items():
            if turn < wanted[command]:
                times.append(seconds(command))
    return {command: statistics.median(times) for command, times in samples.items()}
