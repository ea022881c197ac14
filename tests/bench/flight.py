"""The table of the flight recorder: what redis keeps of its throughput under translate's -S."""

import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Dict, List, Tuple

from attaching import cpu_seconds, throughput
from support.build import PTFLOW
from support.counters import REDIS, serving


def speed(pid: int, port: int, pipeline: int) -> Tuple[float, float]:
    """Requests a second, and the server's seconds of CPU for all."""
    start = cpu_seconds(pid)
    return throughput(port, pipeline), cpu_seconds(pid) - start


def measure(folder: Path, pipeline: int) -> Dict[str, float]:
    with serving(REDIS, folder) as (pid, port):
        plain, plain_cpu = speed(pid, port, pipeline)
        with subprocess.Popen([str(PTFLOW), "record", "--engine=translate", "-S", "-p", str(pid)],
                              cwd=folder, stderr=subprocess.PIPE, text=True) as recorder:
            try:
                if not any("ptflow: recording" in line for line in recorder.stderr or ()):
                    raise RuntimeError("ptflow could not attach to redis")
                traced, traced_cpu = speed(pid, port, pipeline)
            finally:
                recorder.terminate()
                recorder.communicate()
    return {"requests a second, untraced": plain, "requests a second, recorded": traced,
            "throughput kept (%)": 100 * traced / plain,
            "its CPU for a request, over untraced": traced_cpu / plain_cpu}


def print_load(runs: int, pipeline: int) -> None:
    samples: Dict[str, List[float]] = {}
    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as name:
        for _ in range(runs):
            for label, value in measure(Path(name), pipeline).items():
                samples.setdefault(label, []).append(value)
    title = f"redis under the flight recorder, {pipeline} at a time"
    print(f"\n{title:48}  {'median':>9}  {'least':>9}  {'most':>9}")
    for label, values in samples.items():
        print(f"  {label:46}  {statistics.median(values):9.1f}  {min(values):9.1f}"
              f"  {max(values):9.1f}")


def print_table(runs: int) -> None:
    if not shutil.which("redis-server") or not shutil.which("redis-benchmark"):
        print("\nflight: skipped, since it needs redis-server and redis-benchmark")
        return
    for pipeline in 1, 16:
        print_load(runs, pipeline)
