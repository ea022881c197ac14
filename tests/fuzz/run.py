"""Runs the built fuzz targets, each from its seeds and its regression inputs."""

import argparse
import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import List

HERE = Path(__file__).parent
NAMES = sorted(path.stem[len("fuzz_"):] for path in HERE.glob("fuzz_*.c"))
LIMITS = ["-timeout=25", "-rss_limit_mb=2048", "-malloc_limit_mb=1024"]
ENVIRONMENT = {
    "G_SLICE": "always-malloc",  # GLib's own allocator would hide its blocks
    "G_DEBUG": "fatal-criticals",
    "CMOCKA_TEST_ABORT": "1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=12",
    "DEBUGINFOD_URLS": "",
}


def fuzz(name: str, build: Path, seconds: int) -> bool:
    """A timed run keeps its corpus for the next; the short pass starts afresh."""
    module = importlib.import_module(f"seeds_{name}")
    folder = build / "fuzz" / name
    seeds, corpus = folder / "seeds", folder / ("corpus" if seconds else "short")
    for stale in seeds, folder / "short":
        shutil.rmtree(stale, ignore_errors=True)
    for needed in seeds, corpus:
        needed.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(module.seeds()):
        (seeds / str(number)).write_bytes(seed)

    command: List[str] = [str(build / "tests/fuzz" / f"fuzz_{name}"), *LIMITS]
    command += ([f"-max_total_time={seconds}", "-entropic_scale_per_exec_time=1"] if seconds
                else ["-seed=1", f"-runs={module.RUNS}"])
    command += [f"-artifact_prefix={folder}/", *getattr(module, "OPTIONS", [])]
    command += [str(path) for path in (corpus, seeds, HERE / "inputs" / name) if path.exists()]
    with tempfile.TemporaryDirectory() as scratch, open(folder / "log", "w") as log:
        status = subprocess.call(command, stdout=log, stderr=log, cwd=scratch,
                                 env={**ENVIRONMENT, **os.environ, "TMPDIR": scratch})
    lines = (folder / "log").read_text(errors="replace").splitlines()
    if status:
        report = [line for line in lines if not re.match(r"#\d+\s|INFO:", line)]
        print(*report[-80:], f"fuzz: {name} FAILED; see {folder}/log", sep="\n", flush=True)
    else:
        print(f"fuzz: {name}: {lines[-1]}", flush=True)
    return not status


def main() -> bool:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--seconds", type=int, default=0, help="fuzz each target for this long")
    options = parser.parse_intermixed_args()
    names = options.names or NAMES
    for name in set(names) - set(NAMES):
        parser.error(f"no target {name}; choose from {', '.join(NAMES)}")
    jobs = len(os.sched_getaffinity(0))
    if subprocess.call(["ninja", "-C", options.build, f"-j{jobs}",
                        *(f"tests/fuzz/fuzz_{name}" for name in names)], stdout=sys.stderr):
        return False
    with ThreadPoolExecutor(jobs) as pool:
        return all([*pool.map(lambda name: fuzz(name, options.build, options.seconds), names)])


if __name__ == "__main__":
    sys.exit(not main())
