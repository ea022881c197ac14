"""Real servers under load answer rightly while translate comes and goes."""

import os
import shutil

import pytest

from support.build import BUILD, FIXTURES
from support.counters import REDIS, Client, serving
from support.needs import needs_program, needs_root
from support.process import run
from support.translated import RECORD, ROUNDS, assert_left_alone, attached

COUNTERS = FIXTURES / "counters"


def build(server, folder):
    if server == "java":
        run("javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, COUNTERS / "Counter.java")
        return "java", "-XX:-UsePerfData", "Counter"
    if server == "go":
        run("go", "build", "-o", folder / "counter", COUNTERS / "counter.go",
            env={**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"})
        return (folder / "counter",)
    return REDIS if server == "redis" else (shutil.which("node"), COUNTERS / "counter.js")


# Yama lets only root attach to a process that has not asked for it.
@needs_root
@pytest.mark.parametrize("server, syscall", [
    pytest.param("redis", "read", marks=needs_program("redis-server")),
    pytest.param("node", "read", marks=needs_program("node")),
    pytest.param("java", "write", marks=needs_program("javac")),
    pytest.param("go", "read", marks=needs_program("go")),
])
def test_rounds_of_attaching(ptflow, server, syscall):
    with serving(build(server, ptflow.folder), ptflow.folder) as (pid, port), \
            Client(port) as client:
        for number in range(ROUNDS):
            result = ptflow(*RECORD, f"--duration={1 + number % 4 * 7}ms", "-p", pid)
            assert "untranslated" not in result.stderr
            assert_left_alone(pid)
            client.await_answer()
        with attached(ptflow, pid) as recorder:
            for _ in range(3):
                client.await_answer()
            recorder.terminate()
        assert_left_alone(pid)
    report = ptflow("report", "--format=jsonl", "--table=syscalls")
    assert "gap" not in report.stderr
    assert syscall in {row.get("name") for row in report.events}
