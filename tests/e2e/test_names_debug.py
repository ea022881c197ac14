"""Names from debug files: installed, embedded, downloaded and damaged."""

import ctypes.util
import functools
import http.server
import os
import shutil
import socket
import threading

import pytest

from support.build import compile_fixture
from support.names import ENGINES, addresses, both_engines, build_id, marks, record
from support.needs import needs_program
from support.process import run

NAMED = [("/private", ["private_function"])]


class Split:
    """A stripped program and its debug file, which is where nothing looks for it."""

    def __init__(self, folder):
        self.whole = compile_fixture("names/private.c", "-rdynamic", "-Wl,--build-id")
        self.folder, self.id = folder, build_id(self.whole)
        self.program, self.debug = folder / "bare", folder / "kept"
        self.unnamed = [("/private", [f"bare+{addresses(self.whole)['private_function']:#x}"])]
        run("objcopy", "--only-keep-debug", self.whole, self.debug)
        run("strip", self.whole, "-o", self.program)

    def copy_debug(self, place):
        path = self.folder / place
        path.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(self.debug, path)

    def by_build_id(self):
        return self.copy_debug(f"usr/lib/debug/.build-id/{self.id[:2]}/{self.id[2:]}.debug")

    def by_link(self):
        path = self.copy_debug(".debug/bare.debug")
        run("objcopy", f"--add-gnu-debuglink={path}", self.program)
        return path

    def embed(self, length=None):
        packed = self.folder / "packed"
        packed.write_bytes(run("xz", "-0c", self.debug).stdout_bytes[:length])
        run("objcopy", f"--add-section=.gnu_debugdata={packed}", self.program)


@pytest.fixture
def split(tmp_path):
    return Split(tmp_path)


def show(ptflow, **options):
    return ptflow("show", "--format=jsonl", "--symfs=.", "perf.data", **options)


def warnings(result):
    return [line for line in result.stderr.splitlines() if "no debug file" in line]


@both_engines
@pytest.mark.parametrize("install", [
    Split.by_build_id, Split.by_link, pytest.param(Split.embed, marks=needs_program("xz"))])
def test_a_debug_file_names_private_functions(ptflow, split, engine, install):
    install(split)
    record(ptflow, engine, split.program)
    result = show(ptflow)
    assert marks(result.events) == NAMED and not warnings(result)


@pytest.mark.parametrize("install", [Split.by_build_id, Split.by_link])
def test_an_unusable_debug_file_gives_one_warning(ptflow, split, install):
    path = install(split)
    good = path.read_bytes()
    record(ptflow, "step", split.program)
    for contents, cause in [(b"", "is empty"), (b"text" * 99, "is not an ELF file"),
                            (good[:len(good) // 2], "damaged"),
                            (compile_fixture("demo.c").read_bytes(), "from another build")]:
        path.write_bytes(contents)
        result = show(ptflow)
        warning, = warnings(result)
        assert path.name in warning and cause in warning
        assert marks(result.events) == split.unnamed


@needs_program("xz")
def test_damaged_minidebuginfo_gives_one_warning(ptflow, split):
    split.embed(length=200)
    record(ptflow, "ptrace", split.program)
    result = show(ptflow)
    warning, = warnings(result)
    assert ".gnu_debugdata is damaged" in warning and marks(result.events) == split.unnamed


def test_a_damaged_file_does_not_hide_a_good_one(ptflow, split):
    split.by_build_id().write_bytes(b"")
    split.by_link()
    record(ptflow, "ptrace", split.program)
    result = show(ptflow)
    assert marks(result.events) == NAMED and not warnings(result)


def client_environment(folder, port):
    direct = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    return {**direct, "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache")}


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path)


@pytest.fixture
def server(split):
    """Has the debug file of `split`. `asked` lists requests, and `environment` leads here."""
    split.copy_debug(f"served/buildid/{split.id}/debuginfo")
    handler = functools.partial(Handler, directory=split.folder / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked = []
        server.environment = client_environment(split.folder, server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def show_with_client(ptflow, environment):
    if not ctypes.util.find_library("debuginfod"):
        pytest.skip("needs libdebuginfod")
    return show(ptflow, env=environment)


@both_engines
def test_debuginfod_is_asked_once_and_only_for_showing(ptflow, split, server, engine):
    ptflow("record", *ENGINES[engine], split.program, env=server.environment)
    assert marks(show(ptflow).events) == split.unnamed
    assert not server.asked
    for _ in range(2):
        result = show_with_client(ptflow, server.environment)
        assert marks(result.events) == NAMED and not warnings(result)
    assert server.asked.count(f"/buildid/{split.id}/debuginfo") == 1


def test_debuginfod_is_not_asked_for_what_is_here(ptflow, split, server):
    split.by_link()
    for program in [split.whole, split.program]:
        record(ptflow, "ptrace", program)
        assert marks(show_with_client(ptflow, server.environment).events) == NAMED
    assert not any(split.id in path for path in server.asked)


def test_a_file_that_the_server_lacks_is_no_cause_for_warning(ptflow, split, server):
    shutil.rmtree(split.folder / "served/buildid")
    record(ptflow, "ptrace", split.program)
    result = show_with_client(ptflow, server.environment)
    assert marks(result.events) == split.unnamed and not warnings(result)
    assert any(split.id in path for path in server.asked)


def test_a_dead_server_gives_one_warning(ptflow, split):
    other = compile_fixture("names/private.c", "-s", "-O1")
    record(ptflow, "ptrace", "sh", "-c", f"{split.program}; {other}")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = show_with_client(ptflow, client_environment(split.folder, deaf.getsockname()[1]))
    warning, = warnings(result)
    assert "check or unset DEBUGINFOD_URLS" in warning
    assert marks(result.events) == split.unnamed


def test_a_slow_server_does_not_hold_up_the_traced_program(ptflow, split, server):
    record(ptflow, "ptrace", split.program)
    show_with_client(ptflow, server.environment)
    shutil.rmtree(split.folder / "cache")
    # The first request is answered only after the program has made further syscalls.
    go, done = split.folder / "go", split.folder / "done"
    os.mkfifo(go)
    os.mkfifo(done)

    def wait_for_the_program(*_):
        del server.verify_request
        go.write_text("\n")
        return done.read_text()

    server.verify_request = wait_for_the_program
    result = ptflow("--engine=ptrace", "--format=jsonl", "-o", "-", "sh", "-c",
                    f"{split.program}; read line <go; echo >done", env=server.environment,
                    timeout=30)
    assert marks(result.events) == NAMED
