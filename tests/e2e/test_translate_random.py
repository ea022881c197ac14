"""Seeded random programs end with the same registers and memory translated as untraced."""

import os
import re
from pathlib import Path

import pytest

from support.build import FIXTURES
from support.process import run
from support.random_program import generate

FEATURES = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)[1].split()
# How the program is linked, its arguments, and ptflow's.
VARIANTS = [(["-no-pie"], [], []), (["-pie"], [], []), (["-pie"], ["writable"], []),
            (["-pie"], [], ["--timing=fine"])]
SEEDS = int(os.environ.get("PTFLOW_RANDOM_SEEDS", 12))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_program_ends_in_the_same_state(ptflow, seed):
    linking, arguments, options = VARIANTS[seed % len(VARIANTS)]
    source, program = ptflow.folder / "random.s", ptflow.folder / "random"
    source.write_text(generate(seed, FEATURES, rounds=3000))
    run("gcc", "-O1", "-D_GNU_SOURCE", *linking, "-o", program, source,
        FIXTURES / "translated/harness.c")
    # Addresses end up in the state.
    plain = run("setarch", "-R", program, *arguments)
    traced = run("setarch", "-R", *ptflow.command, "record", "--engine=translate", *options,
                 program, *arguments, cwd=ptflow.folder)
    assert traced.stdout == plain.stdout
    assert "strays 0" in traced.stdout
    assert int(re.search(r"signals in the program: (\d+)", traced.stderr)[1]) > 0

    report = ptflow("report", "--format=jsonl", "--table=functions")
    assert "gap" not in report.stderr
    calls = sum(row["calls"] for row in report.events if row["name"].startswith("counted_"))
    assert calls == int(plain.stdout.split()[-1])
