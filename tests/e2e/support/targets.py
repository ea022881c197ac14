"""Running processes and cgroups of a test's own, and recordings of them."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator, List, Optional, Sequence, Tuple

import pytest

from .build import compile_fixture
from .needs import needs_program
from .process import SANITIZER_REPORTS, TIMEOUT_SECONDS, Event, Ptflow

# Root without these capabilities may use tracepoints, but neither load BPF nor mount tracefs.
WITHOUT_BPF = ["unshare", "--mount", "sh", "-c",
               'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"', "sh",
               "setpriv", "--bounding-set=-bpf,-sys_admin"]
with_and_without_bpf = pytest.mark.parametrize("launcher", [
    pytest.param([], id="bpf"),
    pytest.param(WITHOUT_BPF, id="no-bpf", marks=needs_program("setpriv"))])


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Attachee:
    """fixtures/attachee.c, run by the same user as `ptflow`, for the length of a `with`."""

    def __init__(self, ptflow: Ptflow, workers: int = 0) -> None:
        program = ptflow.folder / "attachee"
        if not program.exists():
            ptflow.install(compile_fixture("attachee.c", "-pthread"))
        self.process = subprocess.Popen([*ptflow.command[:-1], str(program), str(workers)],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.pid = self._answer()

    def __enter__(self) -> "Attachee":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def _answer(self) -> int:
        assert self.process.stdout
        return int(self.process.stdout.readline())

    def ask(self, letter: str) -> int:
        assert self.process.stdin
        self.process.stdin.write(f"{letter}\n".encode())
        return self._answer()

    def threads(self) -> List[int]:
        return sorted(int(name) for name in os.listdir(f"/proc/{self.pid}/task"))

    def wait_until_blocked(self) -> None:
        wait_until(lambda: Path(f"/proc/{self.pid}/syscall").read_text().startswith("0 0x0 "))


@contextlib.contextmanager
def recording(ptflow: Ptflow, *options: object, stop: Optional[int] = signal.SIGINT,
              launcher: Sequence[str] = (), **popen_options: Any) -> Iterator[List[str]]:
    """Records into perf.data while the body runs. Yields ptflow's messages, which grow at its end.

    Afterwards ptflow is sent `stop`, if any, and must exit with 0.
    """
    command = [*launcher, *ptflow.command, "record", *map(str, options)]
    with subprocess.Popen(command, cwd=ptflow.folder, stderr=subprocess.PIPE, text=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                          start_new_session=True, **popen_options) as process:
        try:
            assert process.stderr
            lines: List[str] = []
            while not (lines and lines[-1].startswith("ptflow: recording ")):
                lines.append(process.stderr.readline())
                assert lines[-1], lines
            yield lines
            if stop:
                process.send_signal(stop)
            process.wait(TIMEOUT_SECONDS)
            lines += process.stderr.readlines()
            assert process.returncode == 0, lines
            assert not any(report in line for report in SANITIZER_REPORTS for line in lines)
        finally:
            process.kill()


def mark_of(event: Event) -> int:
    """N for a call of close(1000 + N); otherwise 0."""
    if event["event"] != "syscall" or event["name"] != "close" or not event["args"]:
        return 0
    return max(int(event["args"][0]) - 1000, 0)


def marks(events: Sequence[Event]) -> List[Tuple[int, int]]:
    """Each mark's thread and number."""
    return [(event["tid"], mark_of(event)) for event in events if mark_of(event)]


def path_to_mark(events: Sequence[Event], number: int) -> List[str]:
    """The functions that were open at the first such mark."""
    mark = next(event for event in events if mark_of(event) == number)
    path: List[str] = []
    for event in events[:events.index(mark)]:
        if event["tid"] == mark["tid"] and event["event"] == "call":
            path[event["depth"]:] = [event["name"]]
    return path[:mark["depth"]]


class Cgroup:
    def __init__(self, mount: Path, directory: Path) -> None:
        self.mount = mount
        self.directory = directory
        self.name = f"/{directory.relative_to(mount)}"

    def child(self, name: str) -> "Cgroup":
        (self.directory / name).mkdir()
        return Cgroup(self.mount, self.directory / name)

    def take(self, pid: int) -> None:
        (self.directory / "cgroup.procs").write_text(str(pid))


@contextlib.contextmanager
def scratch_cgroup() -> Iterator[Cgroup]:
    """A new cgroup in the unified hierarchy. It and those below it must be empty at the end."""
    mounts = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    if any(mount[-3] == "cgroup" and "perf_event" in mount[-1] for mount in mounts):
        pytest.skip("needs the perf_event controller in cgroup v2")
    points = [Path(mount[4]) for mount in mounts if mount[-3] == "cgroup2" and mount[3] == "/"]
    if not points or not os.access(points[0], os.W_OK):
        pytest.skip("needs a writable cgroup v2 hierarchy")
    directory = Path(tempfile.mkdtemp(prefix="ptflow-test-", dir=points[0]))
    try:
        yield Cgroup(points[0], directory)
    finally:
        wait_until(lambda: "populated 0" in (directory / "cgroup.events").read_text())
        for folder, _, _ in os.walk(directory, topdown=False):
            os.rmdir(folder)
