"""Real programs under both syscall engines: syscalls against strace, and stacks against gdb.

Each tool sees a run of its own, so the runs are made alike: fixed addresses, a fixed environment,
and no random file names. The one thing left to chance is whether a thread finds a lock taken, so
futex is left out for the threaded program, and for no other.
"""

import json
import re
import shutil
import struct
from collections import defaultdict
from pathlib import Path

import pytest

from support.build import FIXTURES, compile_fixture
from support.needs import needs_perf, needs_program, needs_strace, succeeds
from support.paths import syscalls_with_paths
from support.perf import needs_perf_tracepoints, perf
from support.process import run

pytestmark = pytest.mark.skipif(not succeeds("setarch", "-R", "true"),
                                reason="needs the right to turn address randomisation off")

FUTEX = 202
CREATORS = ("clone", "clone3", "fork", "vfork")
ENTRY_POINTS = {"_start", "_dl_start_user", "clone", "clone3", "__clone3"}
FIRST_CONTEXT_MARK = 2**64 - 4095
ENVIRONMENT = {
    "PATH": "/usr/bin:/bin", "LC_ALL": "C", "PYTHONHASHSEED": "0", "GIT_CONFIG_NOSYSTEM": "1",
    "MALLOC_ARENA_MAX": "1",  # or threads race to map arenas
}


class Subject:
    """A program, the user who runs it, and the engine that records it."""

    def __init__(self, ptflow, engine, name):
        self.ptflow = ptflow
        self.engine = engine
        self.folder = ptflow.folder
        self.is_threaded = name == "threads"
        program, *arguments = getattr(self, f"prepare_{name}")()
        # gdb passes a full path as argv[0], so all do.
        self.command = (shutil.which(program, path=ENVIRONMENT["PATH"]), *arguments)

    def run(self, *command):
        """Runs a command as the user, with no output of an earlier run in its way."""
        for output in self.folder.glob("output.*"):
            output.unlink()
        return run(*self.ptflow.command[:-1], "setarch", "-R", *command, cwd=self.folder,
                   env={**ENVIRONMENT, "HOME": str(self.folder)})

    def prepare_git(self):
        git = ("git", "-C", "repository", "-c", "user.name=A", "-c", "user.email=a@example.org")
        self.run("git", "init", "-q", "repository")
        for number in range(3):
            (self.folder / f"repository/{number}.txt").write_text("line\n" * (number + 1))
            self.run(*git, "add", ".")
            self.run(*git, "commit", "-qm", f"Add {number}")
        return (*git, "log", "--patch", "--stat")

    def prepare_python3(self):
        (self.folder / "source").mkdir()
        script = self.folder / "source/script.py"
        script.write_text("import json, decimal\nprint(json.dumps(decimal.MAX_EMAX))\n")
        return ("python3", "-BS", script)

    def prepare_gcc(self):
        source = self.ptflow.install(FIXTURES / "demo.c")
        return ("gcc", "-O2", "-save-temps", "-c", source, "-o", "output.o")

    def prepare_cc1(self):
        """gcc's compiler proper, on its own, since gdb follows only one process."""
        (self.folder / "input.c").write_text("#include <stddef.h>\nsize_t f(int x) { return x; }\n")
        cc1 = self.run("gcc", "-print-prog-name=cc1").stdout.strip()
        return (cc1, "-quiet", "-O2", "input.c", "-o", "output.s")

    def prepare_threads(self):
        return (self.ptflow.install(compile_fixture("workers.cpp", "-O2", "-pthread", "-s")),)

    def record(self):
        """The syscalls of each thread, from the first one after the command's execve."""
        self.run(self.ptflow.path, "record", f"--engine={self.engine}", "--", *self.command)
        events = self.ptflow.events("perf.data")
        assert not [event for event in events if event["event"] == "gap"]
        threads = defaultdict(list)
        for call in syscalls_with_paths(events):
            # A new thread's return from clone is no call of its own.
            if call["args"] is not None and (threads or call["name"] != "execve"):
                threads[call["tid"]].append(call)
        return by_ancestry(threads, next(iter(threads)))

    def is_certain(self, number):
        return not (self.is_threaded and number == FUTEX)


def by_ancestry(threads, tid, place=()):
    """Renames threads in a way that holds across runs: (0, 2) is the first child's third child."""
    renamed = {place: threads.pop(tid)}
    children = [call["ret"] for call in renamed[place]
                if call["name"] in CREATORS and not call.get("errno")]
    for index, child in enumerate(children):
        renamed.update(by_ancestry(threads, child, (*place, index)))
    assert place or not threads, f"no syscall made the threads {list(threads)}"
    return renamed


def strace_threads(subject):
    subject.run("strace", "-ff", "-n", "-o", "strace", *subject.command)
    line = re.compile(r"^\[ *(\d+)\] (\w+)\(.*\) += (\S+)(?: (E[A-Z]+) .*| .*)?$", re.M)
    threads = {
        int(log.suffix[1:]): [
            {"nr": int(nr), "name": name, "ret": int(ret) if ret.isdigit() else None,
             "errno": errno or None} for nr, name, ret, errno in line.findall(log.read_text())]
        for log in subject.folder.glob("strace.*")}
    children = {call["ret"] for calls in threads.values() for call in calls
                if call["name"] in CREATORS}
    first, = set(threads) - children
    assert threads[first].pop(0)["name"] == "execve"
    return by_ancestry(threads, first)


def gdb_threads(subject):
    """For each thread of the first process, in order of creation: (number, stack) of each call."""
    script = subject.ptflow.install(Path(__file__).parent / "support/gdb_stacks.py")
    subject.run("gdb", "-nx", "-batch", "-iex", "set debug-file-directory", "-iex",
                "set auto-load off", "-x", script, "--args", *subject.command)
    return json.loads((subject.folder / "gdb.json").read_text())


def callchains(recording):
    """The addresses that stock perf finds in each sample, by thread and time."""
    copy = shutil.copy(recording, recording.with_name("own.data"))  # perf wants to own it
    samples = re.findall(r"(\d+) 0x\w+ \[0x\w+\]: PERF_RECORD_SAMPLE.*?: \d+/(\d+):.*\n"
                         r"\.\.\. FP chain.*\n((?:\.{5} .*\n)+)",
                         perf("script", "-D", "-F", "tid", "-i", copy).stdout)
    return {(int(tid), int(time)): [address for word in re.findall(r": (\w{16})", chain)
                                    if (address := int(word, 16)) < FIRST_CONTEXT_MARK]
            for time, tid, chain in samples}


@pytest.fixture(params=[pytest.param("syscalls", marks=needs_perf_tracepoints), "ptrace"])
def engine(request):
    return request.param


@pytest.fixture(params=[pytest.param("git", marks=needs_program("git")), "python3", "gcc", "cc1",
                        "threads"])
def subject(request, engine):
    ptflow = request.getfixturevalue("ptflow" if engine == "syscalls" else "user_ptflow")
    return Subject(ptflow, engine, request.param)


@needs_strace
def test_each_thread_makes_the_syscalls_that_strace_sees(subject):
    def outline(threads):
        return {place: [(call["name"], call.get("errno"))
                        for call in calls if subject.is_certain(call["nr"])]
                for place, calls in threads.items()}

    ours, theirs = outline(subject.record()), outline(strace_threads(subject))
    assert ours.keys() == theirs.keys()
    for place in theirs:
        assert len(theirs[place]) > 20
        assert ours[place] == theirs[place], f"thread {place}"


def stripped_entry_point(program):
    """The name of the function at a program's ELF entry address, where it has no symbol."""
    path = Path(program).resolve()
    with path.open("rb") as file:
        return f"{path.name}+{struct.unpack('<24xQ', file.read(32))[0]:#x}"


def test_stacks_reach_the_entry_point(subject):
    calls = [call for thread in subject.record().values() for call in thread]
    programs = [subject.command[0], *(call["args"][0] for call in calls
                                      if call["name"] == "execve" and not call.get("errno"))]
    entry_points = ENTRY_POINTS | set(map(stripped_entry_point, programs))
    short = [(call["name"], call["path"]) for call in calls
             if call.get("stack_cut") or not entry_points.intersection(call["path"][:1])]
    assert len(short) <= len(calls) // 100, short[:5]


@needs_perf
@needs_program("gdb")
def test_stacks_are_those_that_gdb_finds(subject):
    threads = subject.record()
    chains = callchains(subject.folder / "perf.data")
    pid = threads[()][0]["pid"]
    ours = [[(call["nr"], chains[call["tid"], call["time_ns"]]) for call in calls]
            for calls in threads.values() if calls[0]["pid"] == pid]
    theirs = gdb_threads(subject)

    def outline(calls):
        return [(nr, *map(hex, stack)) for nr, stack in calls if subject.is_certain(nr)]

    assert len(ours) == len(theirs)
    for our_calls, their_calls in zip(ours, theirs):
        assert outline(our_calls) == outline(their_calls)
