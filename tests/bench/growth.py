"""Whether memory stays flat when a load grows tenfold."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Dict, List, Tuple

from calls import TRANSLATE, standard_loads
from support.build import PTFLOW
from timing import Command
from tracing import SYSCALLS, dd_load, threads_load

READERS = ("show", "report")


def own_memory(pid: int) -> int:
    """In KiB: of the process, and of those below it that run ptflow too."""
    try:
        if Path(f"/proc/{pid}/exe").resolve() != PTFLOW.resolve():
            return 0
        size = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return (int(size[1]) if size else 0) + sum(own_memory(int(child)) for child in children)


def peak_mib(command: Command) -> float:
    """Sampled, since the kernel's own peak counts the pages of a mapped recording."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, own_memory(process.pid))
            time.sleep(0.002)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return peak / 1024


def peaks(recorder: Command, load: Command, recording: Path) -> List[float]:
    recording.unlink(missing_ok=True)
    return [peak_mib((*recorder, "-o", str(recording), "--", *load)),
            *(peak_mib((str(PTFLOW), *words.split(), str(recording))) for words in READERS)]


def print_table(has_tracepoints: bool) -> None:
    columns = "".join(f"{name:>21}" for name in ("record", *READERS))
    print(f"\n{'MiB at 1 and 10 times':22}{columns}")
    with tempfile.TemporaryDirectory(prefix="ptflow-bench-") as folder:
        loads = standard_loads(Path(folder))
        rows: Dict[str, Tuple[Command, Command, Command]] = {
            name: (TRANSLATE, loads[name], loads[f"{name}, ten times"])
            for name in ("python", "cc1", "gzip")}
        if has_tracepoints:
            rows["dd"] = (SYSCALLS.command, dd_load(1), dd_load(10))
            rows["threads"] = (SYSCALLS.command, threads_load(1), threads_load(10))
        for name, (recorder, *sizes) in rows.items():
            small, large = (peaks(recorder, load, Path(folder, "perf.data")) for load in sizes)
            print(f"  {name:20}" + "".join(f"{f'{one:.0f}; {ten:.0f}':>21}"
                                           for one, ten in zip(small, large)), flush=True)
