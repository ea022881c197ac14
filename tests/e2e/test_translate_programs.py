"""Real programs give the results that they give untraced, and their traces have no gaps."""

import os
import shutil
import sys

import pytest

from support.build import BUILD, FIXTURES
from support.needs import needs_program, succeeds
from support.process import run
from support.translated import record_unnoticed

SQL = """create table t(a integer primary key, b text);
with recursive c(x) as (select 1 union all select x + 1 from c where x < 5000)
insert into t select x, printf('%08x', x * 2654435761 % 4294967296) from c;
create index i on t(b); select count(*), min(b), max(b) from t;"""

GIT = """set -e; rm -rf repository; git init -q repository; cd repository; seq 1000 > file
export GIT_AUTHOR_DATE=@1000000000 GIT_COMMITTER_DATE=@1000000000 HOME=$PWD
git add file; git -c user.name=n -c user.email=e commit -qm first; git gc -q; git log --stat
git grep -cP '^(1|2)+0$'"""

PYTHON = """
import mmap, signal, subprocess, threading
signal.signal(signal.SIGALRM, lambda *_: print("alarm", flush=True))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
memory = mmap.mmap(-1, 4096)
def work(i):
    memory[i:i + 1] = subprocess.check_output(["echo", str(i)])[:1]
threads = [threading.Thread(target=work, args=[i]) for i in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
signal.raise_signal(signal.SIGALRM)
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
print(memory[:4])"""

JAVASCRIPT = """const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
console.log(fib(24), /^(a|b)+c/.test("ab".repeat(1000) + "c"));"""


def called(ptflow, *command, **options):
    """The names of the functions that a command calls."""
    record_unnoticed(ptflow, *command, **options)
    report = ptflow("report", "--format=jsonl", "--table=functions", "--top=all")
    assert report.stderr == ""
    return {row["name"]: row["calls"] for row in report.events}


@needs_program("sqlite3")
def test_sqlite(user_ptflow):
    assert "sqlite3_step" in called(user_ptflow, "sqlite3", ":memory:", SQL)


@needs_program("git")
def test_git(user_ptflow):
    assert "deflate" in called(user_ptflow, "sh", "-c", GIT)


def test_python(ptflow):
    assert called(ptflow, sys.executable, "-S", "-c", PYTHON)["pthread_create"] == 4


@needs_program("make")
def test_a_parallel_build(user_ptflow):
    (user_ptflow.folder / "Makefile").write_text("%.s: %.c\n\tgcc -O1 -S $<\n")
    for name in "ab":
        (user_ptflow.folder / f"{name}.c").write_text(f"int {name}(int x) {{ return x * 7; }}")
    assert called(user_ptflow, "sh", "-c", "make -sBj2 a.s b.s && cat a.s b.s")["vfork"] >= 2


@needs_program("node")
def test_node(ptflow):
    assert "uv_run" in called(ptflow, shutil.which("node"), "-e", JAVASCRIPT)


@needs_program("javac")
def test_java(ptflow):
    run("javac", "-d", ptflow.folder, FIXTURES / "translated/Hot.java")
    assert "JNI_CreateJavaVM" in called(ptflow, "java", "-XX:-UsePerfData", "Hot")


@needs_program("go")
def test_go(user_ptflow):
    program = user_ptflow.folder / "goroutines"
    run("go", "build", "-o", program, FIXTURES / "fibers/goroutines.go",
        env={**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"})
    assert "main.main" in called(user_ptflow, program)


@pytest.mark.skipif(not succeeds("rustc", "--version"), reason="needs rustc")
def test_a_rust_panic(user_ptflow):
    program = user_ptflow.folder / "panic"
    run("rustc", "-O", FIXTURES / "stacks/panic.rs", "-o", program)
    assert called(user_ptflow, program)["_Unwind_RaiseException"] >= 1
