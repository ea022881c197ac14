"""Stock perf, as the independent reader and writer of recordings."""

import os
import re
from pathlib import Path
from typing import Any, List, NamedTuple

import pytest

from .needs import succeeds
from .process import Result, run

# perf mounts tracefs where it finds none, and leaves it. In a namespace the mount ends with it.
PERF = ["unshare", "--mount", "perf"] if succeeds("unshare", "--mount", "true") else ["perf"]

needs_perf_tracepoints = pytest.mark.skipif(
    PERF[0] != "unshare" or not succeeds(*PERF, "stat", "-e", "raw_syscalls:sys_enter", "true"),
    reason="needs root, perf and the raw_syscalls tracepoints")


def perf(*arguments: object, **options: Any) -> Result:
    """Runs perf without the user's configuration or build id cache."""
    environment = {**os.environ, "PERF_CONFIG": os.devnull, "LC_ALL": "C"}
    return run(*PERF, "--buildid-dir", os.devnull, *arguments, env=environment, **options)


class Branch(NamedTuple):
    tid: int
    flags: str
    source: int
    target: int


def normalize_flags(flags: str) -> str:
    """Removes the differences between releases of perf."""
    flags = " ".join(flags.split())
    return {"tr strt jmp": "tr strt", "tr end": "tr end async"}.get(flags, flags)


def perf_branches(recording: Path) -> List[Branch]:
    """The calls, returns, starts and stops that perf decodes. Any error fails the test."""
    script = perf("script", "-i", recording, "--itrace=cre", "--hide-call-graph",
                  "-F", "tid,event,flags,ip,addr")
    branches = []
    for line in script.stdout.splitlines():
        if "raw_syscalls:" in line:
            continue
        match = re.fullmatch(r" *(\d+) +branches\S* +([a-z ]+?) +(\w+) => +(\w+)", line)
        assert match, line
        branches.append(Branch(int(match[1]), normalize_flags(match[2]), int(match[3], 16),
                               int(match[4], 16)))
    return branches
