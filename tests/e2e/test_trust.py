"""Root uses no file that another user could have planted, and a bundle is never written out."""

import os
import re
import shutil

import pytest

from support.build import compile_fixture
from support.names import build_id, marks, record
from support.needs import needs_perf, needs_root, needs_strace
from support.perf import perf
from support.process import NOBODY, run
from test_finding_code import needs_namespaces
from test_names_debug import NAMED, server, show_with_client, split, warnings  # noqa: F401

EVERYWHERE = "1000 7ffffffff000 planted\n"


def move_behind_link(folder, target):
    folder.rename(folder.with_name("elsewhere"))
    folder.symlink_to(target)


def foreign_link(path):
    move_behind_link(path.parent, "elsewhere")
    os.lchown(path.parent, NOBODY, NOBODY)


def replace(path, make):
    path.rename(path.with_name("original"))
    make(path)


def share_with_group(path):
    os.chown(path, 0, NOBODY)
    path.chmod(0o664)


# What is done to ROOT/tmp/perf-PID.map, and why it is then refused.
PLANTINGS = {
    "none": (lambda path: None, None),
    "own link": (lambda path: move_behind_link(path.parent, "/../../elsewhere"), None),
    "owner": (lambda path: os.chown(path, NOBODY, NOBODY), f"it belongs to user {NOBODY}"),
    "mode": (lambda path: path.chmod(0o666), "other users can write to it"),
    "group": (share_with_group, "other users can write to it"),
    "folder's owner": (lambda path: os.chown(path.parent, NOBODY, NOBODY), "folder 'tmp' in its"),
    "folder's mode": (lambda path: path.parent.chmod(0o777), "write to the folder 'tmp'"),
    "foreign link": (foreign_link, "the link 'tmp' in its path belongs to"),
    "loop": (lambda path: move_behind_link(path.parent, "tmp"), "Too many levels"),
    "hard link": (lambda path: os.link(path, path.with_name("other")), "a hard link"),
    "link": (lambda path: replace(path, lambda new: new.symlink_to("original")), "symbolic link"),
    "fifo": (lambda path: replace(path, os.mkfifo), "not a regular file"),
}


def plant(root, pid, how):
    (root / "tmp").mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    path = root / f"tmp/perf-{pid}.map"
    path.write_text(EVERYWHERE)
    path.chmod(0o644)
    change, cause = PLANTINGS[how]
    change(path)
    return cause


def assert_verdict(result, cause):
    assert ('"name":"planted"' in result.stdout) == (not cause)
    assert re.search(f"is left out: .*{cause}", result.stderr) if cause else \
        "left out" not in result.stderr


@needs_root
@needs_namespaces
@pytest.mark.parametrize("how", ["own link", "owner", "foreign link", "hard link"])
def test_the_recorder_and_a_perf_map(ptflow, how):
    cause = plant(ptflow.folder / "root", 1, how)
    shutil.copy(compile_fixture("jit.c", "-static", "-w"), ptflow.folder / "root")
    ptflow("record", "--engine=ptrace", "unshare", "-pf", "--root=root", "/jit", "planted")
    assert_verdict(ptflow("show", "--format=jsonl"), cause)


@needs_root
@needs_perf
def test_the_reader_and_a_perf_map(ptflow):
    program = compile_fixture("jit.c", "-static", "-w")
    perf("record", "-N", "-g", "-e", "raw_syscalls:*", "-o", ptflow.folder / "perf.data", program,
         "planted")
    pid = ptflow.events("perf.data")[-1]["pid"]
    for number, how in enumerate(PLANTINGS):
        root = ptflow.folder / str(number)
        cause = plant(root, pid, how)
        assert_verdict(ptflow("show", "--format=jsonl", "--symfs", root), cause)


@needs_root
def test_a_jitdump_in_a_strangers_folder(ptflow):
    folder = ptflow.folder / "theirs"
    folder.mkdir()
    os.chown(folder, NOBODY, NOBODY)
    result = ptflow("record", "--engine=ptrace", compile_fixture("jit.c", "-static", "-w"), "dump",
                    cwd=folder)
    assert re.search("jitdump .* left out: the folder 'theirs' in its path belongs", result.stderr)


@needs_root
def test_perfs_cache(ptflow):
    program = ptflow.install(compile_fixture("names/private.c", "-Wl,--build-id"))
    record(ptflow, "ptrace", program)
    identity = build_id(program)
    copy = ptflow.folder / f"home/.debug/.build-id/{identity[:2]}/{identity[2:]}/elf"
    copy.parent.mkdir(parents=True)
    program.rename(copy)
    home = {**os.environ, "HOME": str(ptflow.folder / "home")}
    assert f"at {copy}" in ptflow("info", env=home).stdout
    for part in [copy, copy.parent, ptflow.folder / "home"]:
        os.chown(part, NOBODY, NOBODY)
        assert re.search(f"missing +{program}\n.*left out: .* belongs to user {NOBODY}",
                         ptflow("info", env=home).stdout)
        os.chown(part, 0, 0)


@needs_root
def test_debuginfods_cache(ptflow, split, server):  # noqa: F811
    record(ptflow, "ptrace", split.program)
    assert marks(show_with_client(ptflow, server.environment).events) == NAMED
    for part in [split.folder / "cache", split.folder / f"cache/{split.id}/debuginfo"]:
        os.chown(part, NOBODY, NOBODY)
        result = show_with_client(ptflow, server.environment)
        warning, = warnings(result)
        assert f"belongs to user {NOBODY}" in warning and marks(result.events) == split.unnamed
        os.chown(part, 0, 0)


@needs_root
def test_a_debug_file_beside_anothers_program(ptflow, split):  # noqa: F811
    os.chown(split.by_link(), NOBODY, NOBODY)
    record(ptflow, "ptrace", "--bundle", split.program)
    result = ptflow("show", "--format=jsonl", "--symfs=/")
    assert "unlike its program" in result.stderr and marks(result.events) == split.unnamed
    os.chown(split.program, NOBODY, NOBODY)
    assert marks(ptflow.events("perf.data", "--symfs=/")) == NAMED


@needs_strace
def test_reading_a_bundle_creates_no_file(ptflow):
    program = ptflow.install(compile_fixture("names/private.c", "-Wl,--build-id"))
    record(ptflow, "step", "--bundle", program)
    program.unlink()
    path = ptflow.folder / "perf.data"
    path.write_bytes(path.read_bytes().replace(b"/private\0", b"/../../x\0"))
    result = run("strace", "-fo", "calls", "-e", "%file", *ptflow.command, "show", "--lines",
                 cwd=ptflow.folder, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    assert "private_function" in result.stdout
    calls = (ptflow.folder / "calls").read_text()
    assert '"perf.data"' in calls
    assert not re.search(r"O_CREAT|O_WRONLY|O_RDWR|\b(mk|rename|link|symlink|unlink)\w*\(", calls)
