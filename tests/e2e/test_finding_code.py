"""Code that is not at its path when it is shown, and recordings that carry their code."""

import hashlib
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.needs import needs_perf, needs_program, succeeds
from support.perf import PERF, perf
from support.process import parse_jsonl, run
from support.scenes import needs_bpf

ENGINES = {"step": ["--engine=step", "--from=wanted"], "ptrace": ["--engine=ptrace"],
           "syscalls": ["--engine=syscalls"]}
SYSCALLS = pytest.param("syscalls", marks=needs_bpf)
every_engine = pytest.mark.parametrize("engine", ["step", "ptrace", SYSCALLS])
needs_namespaces = pytest.mark.skipif(not succeeds("unshare", "-mpf", "true"),
                                      reason="needs mount and pid namespaces")
NO_ID = "-Wl,--build-id=none"
PIECE = struct.pack("<4sI", b"PTFL", 8)


def install(ptflow, name, *flags, engine="ptrace", to=None):
    pause = 400_000 if engine == "syscalls" else 30_000
    program = compile_fixture("elusive.c", f"-DNAME={name}", f"-DPAUSE_US={pause}", *flags)
    return Path(shutil.copy(program, ptflow.folder / (to or name)))


def marks(events):
    assert not [event for event in events if event.get("reason") in ("no-code", "build-id")]
    return [event["name"] for event in events
            if event["event"] == "call" and event["name"] in ("first", "other")]


def record(ptflow, engine, *command):
    ptflow("record", *ENGINES[engine], *command)
    return marks(ptflow.events("perf.data"))


def in_container(ptflow, engine):
    """Runs `first` at a path where the host has `other`."""
    install(ptflow, "first", engine=engine)
    (ptflow.folder / "box").mkdir()
    install(ptflow, "other", to="box/app")
    return ["unshare", "-mpf", "sh", "-c", "mount -t tmpfs none box; cp first box/app; box/app"]


@needs_namespaces
@every_engine
def test_container(ptflow, engine):
    assert record(ptflow, engine, *in_container(ptflow, engine)) == ["first"]
    text = ptflow("info").stdout
    assert f"{ptflow.folder}/box/app in the recording" in text
    assert re.search(r"saved +1 binary and 0 debug files", text)


@every_engine
def test_memfd(ptflow, engine):
    program = install(ptflow, "first", engine=engine)
    assert record(ptflow, engine, install(ptflow, "other"), program) == ["first"]


@every_engine
@pytest.mark.parametrize("change, flags", [("mv", []), ("cp", [NO_ID])])
def test_two_files_at_one_path_and_then_none(ptflow, engine, change, flags):
    install(ptflow, "first", *flags, engine=engine, to="app")
    install(ptflow, "other", *flags, engine=engine)
    script = f"./app; {change} other app; ./app; : > app; rm app"
    assert record(ptflow, engine, "sh", "-c", script) == ["first", "other"]


@pytest.mark.parametrize("engine", ["ptrace", SYSCALLS])
@pytest.mark.parametrize("place", ["deleted", pytest.param("container", marks=needs_namespaces)])
def test_live_output(ptflow, engine, place):
    command = in_container(ptflow, engine)
    if place == "deleted":
        command = ["sh", "-c", "./first; rm first"]
    ptflow(*ENGINES[engine], "--format=jsonl", "-o", "out", *command)
    assert marks(parse_jsonl((ptflow.folder / "out").read_text())) == ["first"]


def put_sha256_on_record(path, program):
    """Makes the only digest what older versions wrote, which is 16 bytes longer."""
    data = bytearray(path.read_bytes())
    start = data.index(struct.pack("<4sI", b"PTFL", 11)) - 8
    [size] = struct.unpack_from("<H", data, start + 6)
    struct.pack_into("<H4sI", data, start + 6, size + 16, b"PTFL", 7)
    struct.pack_into("<IQQ", data, start + 20, 32, 0, 32)
    data[start + size - 16:start + size] = hashlib.sha256(program.read_bytes()).digest()
    records, length = struct.unpack_from("<QQ", data, 40)
    struct.pack_into("<Q", data, 48, length + 16)
    for feature in range(bin(int.from_bytes(data[72:104], "little")).count("1")):
        place = records + length + 16 + 16 * feature
        struct.pack_into("<Q", data, place, struct.unpack_from("<Q", data, place)[0] + 16)
    path.write_bytes(data)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_file_without_build_id_is_known_by_its_digest(ptflow, is_old):
    program = install(ptflow, "first", NO_ID)
    assert record(ptflow, "ptrace", program) == ["first"]
    if is_old:
        put_sha256_on_record(ptflow.folder / "perf.data", program)
        assert marks(ptflow.events("perf.data")) == ["first"]
    assert "\nsaved" not in ptflow("info").stdout
    program.write_bytes(program.read_bytes().replace(b"first", b"other"))
    assert marks(ptflow.events("perf.data")) == []
    assert re.search(f"differs +{program}", ptflow("info").stdout)


@needs_perf
def test_perfs_cache(ptflow):
    program = install(ptflow, "first")
    record(ptflow, "step", program)
    home = {**os.environ, "HOME": str(ptflow.folder)}
    run(*PERF, "buildid-cache", "--add", program, env=home)
    program.unlink()
    assert re.search(f"missing +{program}", ptflow("info").stdout)
    assert marks(ptflow.events("perf.data", env=home)) == ["first"]


@needs_namespaces
@needs_program("objcopy")
@every_engine
def test_a_bundle_is_shown_in_an_empty_root(ptflow, engine):
    program = install(ptflow, "first", engine=engine)
    run("objcopy", "--only-keep-debug", program, f"{program}.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    ptflow("record", "--bundle", *ENGINES[engine], program)
    at_home = ptflow.events("perf.data")
    # ptflow's own libraries are put where the recording does not look.
    root = ptflow.folder / "root"
    (root / "proc").mkdir(parents=True)
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", ptflow.path).stdout)
    for path in [*libraries, ptflow.path, ptflow.folder / "perf.data"]:
        shutil.copy(path, root)
    show = "/ld-linux-x86-64.so.2 --library-path / /ptflow show --format=jsonl"
    away = run("unshare", "-m", "sh", "-c",
               f"mount --rbind /proc root/proc && exec chroot root {show}", cwd=ptflow.folder)
    assert marks(away.events) == ["first"]
    assert away.events == at_home


@needs_perf
def test_perf_reads_a_bundle(ptflow):
    record(ptflow, "ptrace", "--bundle", install(ptflow, "first"))
    assert " first+" in perf("script", "-i", ptflow.folder / "perf.data").stdout


def record_deleted(ptflow):
    install(ptflow, "first")
    assert record(ptflow, "ptrace", "sh", "-c", "./first; rm first") == ["first"]
    data = bytearray((ptflow.folder / "perf.data").read_bytes())
    return data, data.index(PIECE) + 32


@pytest.mark.parametrize("at, value, reason", [
    (0, 1 << 62, "is shorter than it claims"), (0, 100, "is damaged"), (0, 0, "is damaged"),
    (200, 12345, "is damaged")])
def test_a_damaged_copy_is_refused(ptflow, at, value, reason):
    data, piece = record_deleted(ptflow)
    struct.pack_into("<Q", data, piece + at, value)
    (ptflow.folder / "perf.data").write_bytes(data)
    assert f"copy of {ptflow.folder}/first {reason}" in ptflow("info").stdout
    assert marks(ptflow.events("perf.data")) == []


def test_a_bomb_is_refused(ptflow):
    data, piece = record_deleted(ptflow)
    number, = struct.unpack_from("<I", data, piece - 24)
    # A megabyte of zeros: a frame header, and eight run-length blocks.
    frame = b"\x28\xb5\x2f\xfd\x00\x50" + b"\x02\x00\x10\x00" * 7 + b"\x03\x00\x10\x00"
    del data[piece - 40:]
    for index in range(4096):
        payload = struct.pack("<QII", 4096 << 20, 0, index) + frame
        data += struct.pack("<IHH8sIIQQ56s", 65, 0, 96, PIECE, number, len(payload), 0,
                            len(payload), payload)
    struct.pack_into("<Q", data, 48, 0)
    (ptflow.folder / "perf.data").write_bytes(data)
    assert "first would unpack to an implausible size" in ptflow("info").stdout


def test_truncation_while_showing_is_explained(ptflow):
    ptflow("record", "--engine=ptrace", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=8000")
    with subprocess.Popen([ptflow.path, "show", "-j1", "--format=jsonl"], cwd=ptflow.folder,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as show:
        show.stdout.read(1)
        os.truncate(ptflow.folder / "perf.data", 0)
        _, errors = show.communicate()
    assert show.returncode == 1 and b"was truncated" in errors
