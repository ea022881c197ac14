"""The table of the flight recorder: what redis keeps of its throughput under translate's -S."""

import shutil
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Dict, List, Tuple

from attaching import REQUESTS, cpu_seconds, throughput
from support.build import PTFLOW
from support.counters import REDIS, serving


def speed(pid: int, port: int) -> Tuple[float, float]:
    """Requests a second, and the server's seconds of CPU for one."""
    start = cpu_seconds(pid)
    return throughput(port), (cpu_seconds(pid) - start) / REQUESTS


def measure(folder: Path) -> Dict[str, float]:
    with serving(REDIS, folder) as (pid, port):
        plain, plain_cpu = speed(pid, port)
        with subprocess.Popen([str(PTFLOW), "record", "--engine=translate", "-S", "-p", str(pid)],
                              cwd=folder, stderr=subprocess.PIPE, text=True) as recorder:
            try:
                if not any("ptflow: recording" in line for line in recorder.stderr or ()):
                    raise RuntimeError("ptflow could not attach to redis")
                traced, traced_cpu = speed(pid, port)
            finally:
                recorder.send_signal(signal.SIGINT)
                recorder.communicate()
    return {"requests a second, untraced": plain, "requests a second, recorded": traced,
            "throughput kept (%)": 100 * traced / plain,
            "its CPU for a request, over untraced": traced_cpu / plain_cpu}


def print_table(runs: int) -> None:
    if not shutil.which("redis-server") or not shutil.which("redis-benchmark"):
        print("\nflight: skipped, since it needs redis-server and redis-benchmark")
        return
    samples: Dict[str, List[float]] = {}
    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as name:
        for _ in range(runs):
            for label, value in measure(Path(name)).items():
                samples.setdefault(label, []).append(value)
    print(f"\n{'redis under the flight recorder':48}  {'median':>9}  {'least':>9}  {'most':>9}")
    for label, values in samples.items():
        print(f"  {label:46}  {statistics.median(values):9.1f}  {min(values):9.1f}"
              f"  {max(values):9.1f}")
