"""Recordings made to crash ptflow, hang it or exhaust memory, and each limit in docs/limits.md."""

import dataclasses
import os
import shutil
import struct
import subprocess

import pytest

from support.crafted import (BARE_HEADER, BASE, DISABLE, ENABLE, END, FUP, PID, PSB, SIX_TAKEN,
                             TASK, TIP, address_of, bare_mmap, chunk, packet, pt_header,
                             runaway, syscall_header, traced)
from support.scenarios import ONE_THREAD
from support.synthetic import simulate, write_recording
from support.synthetic.container import COMPRESSED, ZSTD_FRAME_HEADER
from support.synthetic.records import Source, record

DECODERS = ["--decoder=fast", "--decoder=libipt"]
HUGE = 2**63
LATER = dataclasses.replace(TASK, tsc=4, timed=True)


def read(ptflow, data, *arguments, **options):
    (ptflow.folder / "perf.data").write_bytes(data)
    return ptflow(*(arguments or ["show", "--format=jsonl"]), **options)


def refusal(ptflow, data, *arguments):
    result = read(ptflow, data, *arguments, status=1)
    (ptflow.folder / "perf.data").unlink()
    assert result.stdout == ""
    assert "which is the limit; " in result.stderr
    return result.stderr


def entering(name):
    return PSB + packet(ENABLE, address_of(name))


def gaps(result):
    return [event["reason"] for event in result.events if event["event"] == "gap"]


def fork(child, parent):
    model = TASK.new_thread(0)
    return model[:8] + struct.pack("<4I", child, parent, child, parent) + model[24:]


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("name", ["ping", "spin", "recurse"])
def test_a_cycle_of_direct_branches_is_a_gap(ptflow, name, decoder):
    result = read(ptflow, traced(entering(name) + SIX_TAKEN), "show", "--format=jsonl", decoder)
    assert gaps(result) == ["mismatch"]
    assert len(result.events) < 5


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_short_trace_cannot_stand_for_millions_of_calls(ptflow, decoder):
    data = traced(entering("cascade") + SIX_TAKEN * 200)
    result = read(ptflow, data, "show", "--format=jsonl", decoder)
    assert gaps(result) == ["mismatch"]
    assert 4096 < sum(event["event"] == "call" for event in result.events) < 20000


@pytest.mark.parametrize("kind", ["fifo", "/dev/zero", "/dev/null", "folder"])
def test_a_mapping_of_what_is_no_regular_file_is_not_read(ptflow, tmp_path, kind):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "folder").mkdir()
    data = traced(entering("descend") + SIX_TAKEN, tmp_path / kind)
    result = read(ptflow, data)
    assert gaps(result) == ["no-code"]
    for text in result.stderr, ptflow("info").stdout:
        assert f"{kind} is not a regular file" in text


@pytest.fixture
def sparse(tmp_path):
    path = tmp_path / "sparse"
    shutil.copy(runaway().path, path)
    os.truncate(path, 1 << 38)
    yield path
    path.unlink()


@pytest.mark.parametrize("size", [1 << 24, 1 << 38])
def test_the_zeros_of_a_huge_sparse_file_are_not_followed_to_its_end(ptflow, sparse, size):
    trace = PSB + packet(ENABLE, BASE + (1 << 20)) + SIX_TAKEN
    assert gaps(read(ptflow, traced(trace, sparse, size))) == ["mismatch"]


def test_a_huge_file_without_a_build_id_is_not_compared(ptflow, sparse):
    def extension(kind, payload):
        payload += bytes(-len(payload) % 8)
        return record(65, struct.pack("<4s3I2Q", b"PTFL", kind, 1, len(payload), 0, len(payload)) +
                      payload)

    facts = struct.pack("<24xQ24x", sparse.stat().st_size) + bytes(sparse) + b"\0"
    data = traced(entering("descend") + SIX_TAKEN, sparse)
    data = data.replace(pt_header(), pt_header() + extension(6, facts) + extension(7, bytes(32)))
    assert "over 2 GiB, the limit for comparing" in read(ptflow, data).stderr


@pytest.mark.parametrize("command", ["show", "info"])
def test_a_zstd_bomb_is_refused(ptflow, command):
    run_of_128_kib = (1 << 17 << 3 | 1 << 1).to_bytes(3, "little") + b"\x08"
    two_gigabytes = record(COMPRESSED, run_of_128_kib * 16000)
    data = BARE_HEADER + record(COMPRESSED, ZSTD_FRAME_HEADER) + two_gigabytes * 4
    assert "unpacks to more than 200 times its size" in refusal(ptflow, data, command)


def test_any_size_field_may_be_huge(ptflow, tmp_path):
    data = write_recording(simulate(ONE_THREAD), tmp_path / "perf.data").read_bytes()
    attr_size, attrs, _, start, size = struct.unpack_from("<5Q", data, 16)
    first_chunk = data.index(struct.pack("<IHH", 71, 0, 48))
    places = [*range(16, 56, 8), attrs + attr_size - 16, attrs + attr_size - 8, first_chunk + 8,
              *range(start + size, start + size + 32, 8)]
    for place in places:
        for value in HUGE, 2 * HUGE - 8:
            damaged = data[:place] + struct.pack("<Q", value) + data[place + 8:]
            result = read(ptflow, damaged, status=None)
            assert result.returncode in (0, 1)
            assert "cut short" in result.stderr, f"{value:#x} at {place}"


def test_a_mapping_of_half_of_all_addresses(ptflow):
    result = read(ptflow, traced(entering("descend") + SIX_TAKEN + DISABLE, size=HUGE))
    assert sum(event["event"] == "call" for event in result.events) == 6


def test_forks_in_a_circle(ptflow):
    circle = fork(PID + 1, PID) + fork(PID + 2, PID + 1) + fork(PID, PID + 2) + fork(PID, PID)
    data = traced(entering("descend") + SIX_TAKEN) + circle * 2 + END
    rows = read(ptflow, data, "report", "--format=jsonl", "--table=processes").events
    assert {row["pid"] for row in rows} == {PID, PID + 1, PID + 2}
    assert str(PID + 2) in ptflow("report", "--table=processes").stdout
    for arguments in ["show"], ["export", "--format=chrome"], ["info"]:
        assert str(PID + 2) in ptflow(*arguments).stdout


def test_a_long_line_of_descent_with_ever_more_mappings(ptflow):
    pids = range(PID + 1, PID + 20001)
    mapping = TASK.mmap(0, 4096, 0, "//anon")
    line = b"".join(fork(pid, pid - 1) + mapping[:8] + struct.pack("<IIQ", pid, pid, pid << 32) +
                    mapping[24:] for pid in pids)
    data = traced(entering("descend") + SIX_TAKEN) + line + END
    assert str(pids[-1]) in read(ptflow, data, "report", "--table=processes").stdout


def test_a_recording_that_shrinks_while_it_is_read(ptflow, tmp_path):
    path = tmp_path / "perf.data"
    path.write_bytes(traced((entering("descend") + SIX_TAKEN * 100 + DISABLE) * 1000))
    with subprocess.Popen([*ptflow.command, "show", "-j1", "--format=jsonl", path],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
        reader.stdout.read(1)
        os.truncate(path, 0)
        _, message = reader.communicate(timeout=60)
    assert reader.returncode == 1
    assert b"was truncated" in message


def assert_shows_what_fits(ptflow, filler, excess):
    """Puts `filler` between a thread's third syscall and the next."""
    def syscalls(first):
        moments = (dataclasses.replace(LATER, tsc=n) for n in range(first, first + 3))
        return b"".join(moment.tracepoint(Source.SYS_ENTER, 3, [moment.tsc] * 6, None)
                        for moment in moments) + END * 2

    result = read(ptflow, syscall_header() + syscalls(1) + filler + END * 2 + syscalls(4),
                  "show", "--format=flat")
    (ptflow.folder / "perf.data").unlink()
    lines = [line for line in result.stdout.splitlines() if "close(" in line or "limit" in line]
    assert [line.split()[1] for line in lines[:-1]] == ["close(1)", "close(2)", "close(3)"]
    assert f"limit: the rest is not read: more than {excess}" in lines[-1]
    assert "1 gap: limit; record less" in result.stderr


def test_too_many_threads(ptflow):
    assert_shows_what_fits(ptflow, (LATER.birth(PID + 1) * 1000 + END) * 1000, "1000000 threads")


def test_too_many_mappings(ptflow):
    pair = LATER.mmap(BASE, 4096, 0, "a") + LATER.mmap(BASE, 4096, 0, "b")
    assert_shows_what_fits(ptflow, (pair * 1000 + END) * 1000, "2000000 mappings")


def test_too_many_streams(ptflow):
    data = traced(entering("descend")) + b"".join(chunk(bytes(8), n) for n in range(16384)) + END
    assert "limit" not in read(ptflow, data, "info").stdout.split("losses")[1].split("\n")[0]
    assert gaps(read(ptflow, data + chunk(bytes(8), 16384))) == ["limit"]
    assert "more than 16384 trace streams" in ptflow("info").stdout


def test_a_size_that_takes_in_the_next_records_is_damage(ptflow):
    """For each kind of record that the recorder writes."""
    ptflow("record", "--engine=ptrace", "sh", "-c", "/bin/true; exit 0")
    data = (ptflow.folder / "perf.data").read_bytes()
    assert "damaged" not in ptflow("info").stdout
    at, size = struct.unpack_from("<2Q", data, 40)
    end, kinds = at + size, {}
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        following = struct.unpack_from("<H", data, at + size + 6)[0]
        if at + size < end and size + following < 1 << 16:
            detail = data[at + 12:at + 20] if kind == 65 else size // 64
            kinds[kind, detail] = at, size + following
        at += size
    assert {3, 4, 7, 9, 10, 65, 68} <= {kind for kind, _ in kinds}
    for kind, (at, size) in kinds.items():
        result = read(ptflow, data[:at + 6] + struct.pack("<H", size) + data[at + 8:], "info")
        assert f"damaged near byte {at}" in result.stdout or "malformed" in result.stdout, kind


def test_too_long_a_path(ptflow):
    read(ptflow, BARE_HEADER + bare_mmap(BASE, "/" * 8192), "info")
    assert "more than 8192 bytes" in refusal(ptflow, BARE_HEADER + bare_mmap(BASE, "/" * 8193))


def descent(depth):
    interrupt = packet(FUP, address_of("descend")) + DISABLE
    return entering("descend") + SIX_TAKEN * (depth // 6) + interrupt


def test_too_deep_a_stack(ptflow):
    assert "more than 1048576 frames deep" in refusal(ptflow, traced(descent(1050000)), "report")


def test_too_many_frames_in_all(ptflow):
    others = b"".join(TASK.new_thread(PID + n) + chunk(descent(263000), n) for n in range(1, 17))
    data = traced(descent(263000)) + others + END
    assert "more than 8388608 frames" in refusal(ptflow, data, "report")


def test_too_much_searching_of_a_deep_stack(ptflow):
    stray_return = packet(TIP, address_of("stray") + 1)
    trace = descent(120000) + entering("stray") + stray_return * 100000
    assert "frames searched" in refusal(ptflow, traced(trace), "report")


def test_callindent_stops_indenting(ptflow):
    lines = read(ptflow, traced(descent(3000)), "show", "--format=callindent").stdout.splitlines()
    assert len(lines) >= 3000
    assert 4 * 256 < max(map(len, lines)) < 4 * 256 + 200
