"""Marks that skip a test, with the reason, on a machine that cannot run it."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest


@functools.lru_cache(maxsize=None)
def succeeds(*command: str) -> bool:
    return bool(shutil.which(command[0])) and subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def perf_event_paranoid() -> int:
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def needs_program(name: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(not shutil.which(name), reason=f"needs {name}")


needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_strace = needs_program("strace")
# Ubuntu's /usr/bin/perf is a script that fails without the package for the running kernel.
needs_perf = pytest.mark.skipif(not succeeds("perf", "version"), reason="needs perf")
needs_pt = pytest.mark.skipif(not Path("/sys/bus/event_source/devices/intel_pt").exists(),
                              reason="needs a processor with Intel PT")
