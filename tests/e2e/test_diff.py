"""ptflow diff: a planted cause is on the first screen, and two good runs are quiet."""

import os
import shutil
import socket
import threading
from pathlib import Path

import pytest

from support.build import FIXTURES, compile_fixture
from support.process import run
from support.synthetic import Fault, Settings, Thread, simulate, write_recording

SCREEN = 24
REJECTION = next(number for number, line in enumerate(
    (FIXTURES / "diff/shop.c").read_text().splitlines(), 1) if "the rejection" in line)


def record(ptflow, name, *command, engine="translate", **environment):
    ptflow("record", f"--engine={engine}", "-o", name, *command, status=None,
           env={**os.environ, "LC_ALL": "C", **environment})


def needs(program):
    return shutil.which(program, path="/usr/bin:/bin") or pytest.skip(f"needs {program}")


def assert_finds(ptflow, cause):
    assert ptflow("diff", "good", "again").stdout.startswith("No real difference")
    lines = ptflow("diff", "good", "bad", status=1).stdout.splitlines()
    assert len(lines) <= SCREEN and any(cause in line for line in lines), "\n".join(lines)


def parting(ptflow, *arguments):
    return ptflow("diff", "--format=jsonl", *arguments, status=1).events[0]


def shop(*flags):
    return compile_fixture("diff/shop.c", "-pthread", *flags)


def test_a_missing_file(ptflow):
    (ptflow.folder / "in.txt").write_text("b\na\n")
    for name in "good", "again", "bad":
        if name == "bad":
            (ptflow.folder / "in.txt").unlink()
        record(ptflow, name, needs("python3"), "-S", "-c", "open('in.txt')", engine="ptrace")
    assert_finds(ptflow, '"in.txt", O_RDONLY|O_CLOEXEC) = -1 ENOENT')


def test_an_environment_variable(ptflow):
    for name, style in ("good", "iso"), ("again", "iso"), ("bad", "odd"):
        record(ptflow, name, "--args", "getenv", "ls", "-l", "/dev/null", TIME_STYLE=style)
    assert_finds(ptflow, '"TIME_STYLE") = "odd"')


def test_a_changed_input(ptflow):
    for name, text in ("good", "a\nb\n"), ("again", "a\nb\n"), ("bad", "b\na\n"):
        (ptflow.folder / "in.txt").write_text(text)
        record(ptflow, name, "sort", "-c", "in.txt")
    assert_finds(ptflow, r'bad     read(3, "b\na\n"')


def test_a_refused_connection(ptflow):
    def serve():
        for _ in range(2):
            with server.accept()[0] as client:
                client.recv(4096)
                client.sendall(b"HTTP/1.0 200 OK\r\n\r\nhello\n")

    curl = needs("curl")
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [curl, "-q", "-s", "--noproxy", "*", f"127.0.0.1:{server.getsockname()[1]}"]
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        for name in "good", "again":
            record(ptflow, name, *command, engine="ptrace")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        record(ptflow, "bad", *command[:-1], f"127.0.0.1:{deaf.getsockname()[1]}", engine="ptrace")
    assert_finds(ptflow, "ECONNREFUSED")


@pytest.mark.parametrize("engine", ["translate", "ptrace"])
def test_a_patch_is_found_across_builds_through_threads_and_loops(ptflow, engine):
    record(ptflow, "good", shop(), 1, engine=engine)
    record(ptflow, "again", shop(), 7, engine=engine)
    record(ptflow, "bad", shop("-DLIMIT=4", "-no-pie"), 3, engine=engine)
    assert_finds(ptflow, f"bad     reject_order (shop.c:{REJECTION})")
    found = parting(ptflow, "good", "bad")
    assert (found["good"]["text"], found["bad"]["line"]) == ("accept_order", REJECTION)
    assert [call["text"] for call in found["bad"]["path"]][-2:] == ["main", "check_order"]
    assert found["bad"]["after"][-1].startswith('unlink("receipt-')
    assert "in the output differ" in ptflow("diff", "good", "again").stdout
    ptflow("diff", "--all", "good", "again", status=1)


def test_a_patch_that_only_spoils_binary_output(ptflow):
    source = Path("/usr/share/doc/zlib1g-dev/examples/minigzip.c")
    if not source.exists():
        pytest.skip("needs zlib's examples")
    (ptflow.folder / "in.txt").write_text("hello\n")
    for name, test in ("good", "len == 0"), ("bad", "len < BUFLEN"):
        (ptflow.folder / "zip.c").write_text(source.read_text().replace("len == 0", test))
        run(needs("gcc"), "-w", "-g", "-o", f"zip-{name}", "zip.c", "-lz", cwd=ptflow.folder)
        record(ptflow, name, f"./zip-{name}", "in.txt")
        (ptflow.folder / "in.txt").write_text("hello\n")
    assert parting(ptflow, "good", "bad")["good"]["text"] == "gzwrite"


def test_filters_and_unlike_engines(ptflow):
    record(ptflow, "good", shop())
    record(ptflow, "paths", shop(), engine="ptrace")
    record(ptflow, "bad", shop(), ORDER="11")
    assert "Only one recording has every call" in ptflow("diff", "good", "paths").stdout
    assert "rejected" in ptflow("diff", "paths", "bad", status=1).stdout
    assert "reject_order" not in ptflow("diff", "-e", "getppid", "good", "bad", status=None).stdout
    for function in "check_order", "reject_order":
        assert parting(ptflow, "--from", function, "good", "bad")["bad"]["text"] == "reject_order"
    assert "--from" in ptflow("diff", "--from", "absent", "good", "bad", status=2).stderr


def test_stepped_calls(ptflow):
    for name, size in ("good", "1"), ("again", "2"), ("bad", "11"):
        record(ptflow, name, "--from", "check_order", shop("-static"), engine="step", ORDER=size)
    assert_finds(ptflow, f"bad     reject_order (shop.c:{REJECTION})")


@pytest.mark.parametrize("filters", [[], ["--depth=1"], ["--failed"], ["--last=2"]])
def test_runs_with_a_gap_are_never_the_same(ptflow, filters):
    whole, holed = (
        write_recording(simulate([Thread(100, 100, 60, faults)], Settings()), ptflow.folder / name)
        for name, faults in (("whole", []), ("holed", [Fault("overflow", 45)])))
    if not filters:
        ptflow("diff", whole, whole)
    summary = ptflow("diff", "--format=jsonl", *filters, holed, holed, status=2).events[-1]
    assert (summary["verdict"], summary["complete"]) == ("unknown", False)


def test_a_recording_cut_short_is_never_the_same(ptflow):
    record(ptflow, "good", shop(), engine="ptrace")
    data = (ptflow.folder / "good").read_bytes()
    (ptflow.folder / "cut").write_bytes(data[:len(data) * 2 // 3])
    assert ptflow("diff", "cut", "cut", status=2).stdout.startswith("Cannot tell")


def test_other_operands_trace_the_program_diff(ptflow):
    for name in "a.data", "b.data":
        (ptflow.folder / name).write_text(name + "\n")
    result = ptflow("diff", "-u", "a.data", "b.data", status=1)
    assert "+b.data" in result.stdout and "exit_group(1)" in result.stderr


def test_wrong_uses(ptflow):
    record(ptflow, "good", "true", engine="ptrace")
    assert "name two recordings" in ptflow("diff", "good", status=2).stderr
    assert "cannot open" in ptflow("diff", "good", "absent", status=2).stderr
    assert "overwrite" in ptflow("diff", "-o", "good", "good", "good", status=2).stderr
