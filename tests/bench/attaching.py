"""The table of attaching: how long translate pauses redis, and its throughput afterwards."""

import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Dict, List

from support.build import PTFLOW
from support.counters import REDIS, Client, serving

REQUESTS = 100000
WINDOW_SECONDS = 0.2


def throughput(port: int, pipeline: int = 1) -> float:
    """In requests a second. Each client sends `pipeline` of them at a time."""
    output = subprocess.run(["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-t", "get",
                             "-n", str(REQUESTS * pipeline), "-P", str(pipeline), "--csv"],
                            check=True, capture_output=True, text=True).stdout
    return float(re.findall(r'"GET","([0-9.]+)"', output)[0])


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def measure(folder: Path) -> Dict[str, float]:
    """On a new server, so that none has been attached to before."""
    figures = {}
    with serving(REDIS, folder) as (pid, port):
        def add_speed(when: str) -> None:
            start = cpu_seconds(pid)
            figures[f"requests a second, {when}"] = throughput(port)
            figures[f"its CPU for a request, {when} (ns)"] = (
                cpu_seconds(pid) - start) / REQUESTS * 1e9

        add_speed("before")
        with Client(port) as client:
            time.sleep(WINDOW_SECONDS)
            figures["longest wait, untraced (ms)"] = client.longest_wait * 1000
            client.longest_wait = 0
            subprocess.run([str(PTFLOW), "record", "--engine=translate",
                            f"--duration={WINDOW_SECONDS}", "-p", str(pid)], cwd=folder,
                           check=True, stderr=subprocess.DEVNULL)
            client.await_answer()
            figures["longest wait, from attaching to leaving (ms)"] = client.longest_wait * 1000
        add_speed("after")
    return figures


def print_table(runs: int) -> None:
    if not shutil.which("redis-server") or not shutil.which("redis-benchmark"):
        print("\nattaching: skipped, since it needs redis-server and redis-benchmark")
        return
    samples: Dict[str, List[float]] = {}
    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as name:
        for _ in range(runs):
            for label, value in measure(Path(name)).items():
                samples.setdefault(label, []).append(value)
    print(f"\n{'attaching to redis':48}  {'median':>9}  {'least':>9}  {'most':>9}")
    for label, values in sorted(samples.items()):
        print(f"  {label:46}  {statistics.median(values):9.1f}  {min(values):9.1f}"
              f"  {max(values):9.1f}")
