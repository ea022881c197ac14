"""`record -z` changes only the size of a recording, and `export --format=perf` undoes it."""

import random
import struct

import pytest

from support.build import compile_fixture
from support.needs import needs_perf, needs_root
from support.perf import perf, perf_branches
from support.replay import (branches, is_subsequence, long_run, replay, short_run, steps_shown,
                            steps_true)
from support.synthetic import write_recording
from support.tracee import select

AUXTRACE, COMPRESSED, PACKED = 71, 81, 1 << 15
AUXTRACE_SIZE, UNPACKED_SIZE_AT = 48, 44
DD = ("dd", "if=/dev/zero", "of=/dev/null", "status=none")
READERS = ["show", "show --format=jsonl --decoder=libipt", "show --last=20", "report",
           "export --format=chrome"]


def records_of(data):
    """Yields the type, flags, start and end of each, with the trace that follows it."""
    start, size = struct.unpack_from("<QQ", data, 40)
    end = start + size
    while start < end:
        kind, flags, size = struct.unpack_from("<IHH", data, start)
        size += struct.unpack_from("<Q", data, start + 8)[0] if kind == AUXTRACE else 0
        yield kind, flags, start, start + size
        start += size


def packed_chunks(data):
    return [(start, end) for kind, flags, start, end in records_of(data)
            if kind == AUXTRACE and flags & PACKED]


def expand(ptflow, source="perf.data"):
    said = ptflow("export", "--format=perf", "-o", "plain.data", source).stderr
    return ptflow.folder / "plain.data", said


def version(ptflow, name):
    return ptflow("info", name).stdout.partition("perf.data, version ")[2].split()[0]


@pytest.fixture
def pt(ptflow):
    return replay(ptflow, long_run(), "--engine=pt", "-z", "-m", "16,4")


@pytest.mark.parametrize("engine", ["translate", "step", "ptrace",
                                    pytest.param("syscalls", marks=needs_root)])
def test_every_reader_prints_the_same(ptflow, engine):
    narrow = ("--from=read",) if engine == "step" else ()
    ptflow("record", f"--engine={engine}", *narrow, "-z", *DD, "bs=1", "count=700")
    assert len(select(ptflow.events("perf.data"), "syscall", "read")) >= 700
    plain, said = expand(ptflow)
    assert not said and plain.stat().st_mode & 0o777 == 0o600
    assert plain.stat().st_size > 3 * (ptflow.folder / "perf.data").stat().st_size
    assert (version(ptflow, "perf.data"), version(ptflow, plain)) == ("2", "1")
    for command in READERS:
        ours, theirs = (ptflow(*command.split(), name) for name in ("perf.data", plain))
        assert (ours.stdout, ours.stderr) == (theirs.stdout, theirs.stderr)


@pytest.mark.parametrize("flags, expected", [
    ([], "1"), (["--compression-level=0"], "1"), (["-z"], "2"), (["-z9"], "2"),
    (["--compression-level"], "2"), (["--compression-level=22"], "2")])
def test_only_compression_raises_the_version(ptflow, flags, expected):
    ptflow("record", "--engine=ptrace", *flags, "true")
    assert version(ptflow, "perf.data") == expected


def test_a_wrong_level_is_refused(ptflow):
    assert "from 0 to 22" in ptflow("record", "-z23", "true", status=2).stderr


def test_trace_is_whole(pt):
    assert len(packed_chunks(pt.output.read_bytes())) > 3
    pt.assert_nothing_is_missing()


@needs_perf
def test_perf_reads_the_export_and_refuses_the_original(ptflow, pt):
    assert perf("script", "-i", pt.output, status=None).returncode
    expand(ptflow)[0].replace(pt.output)
    pt.assert_perf_decodes_the_same()


@pytest.mark.parametrize("ring", [["-m", ",8K"], []], ids=["wrapped", "not-wrapped"])
def test_overlapping_snapshots_are_joined(ptflow, ring):
    done = replay(ptflow, long_run(), "--engine=pt", "-z", "--snapshot", *ring, snapshot_step=7)
    assert len(packed_chunks(done.output.read_bytes())) > 10
    events = done.events()
    assert {gap["reason"] for gap in select(events, "gap")} == {"snapshot"}
    for tid, truth in done.run.truth.items():
        shown, true = steps_shown(events, done.tid(tid)), steps_true(truth)
        assert is_subsequence(branches(shown), branches(true))
        assert len(shown) > 0.9 * len(true)


def test_a_cut_file_shows_what_came_before(ptflow):
    ptflow("record", "--engine=step", "-z", "--from=read", *DD, "bs=1", "count=1500")
    data = (ptflow.folder / "perf.data").read_bytes()

    def reads(events):
        return [event["time_ns"] for event in select(events, "syscall", "read")]

    whole, counts = reads(ptflow.events("perf.data")), []
    for cut in sorted(random.Random(1).sample(range(1, len(data)), 30)):
        result = ptflow("show", "--format=jsonl", "-", input=data[:cut], status=None)
        shown = reads(result.events)
        assert "cut short" in result.stderr and shown == whole[:len(shown)], cut
        counts.append(len(shown))
    assert counts == sorted(counts) and counts[-1] > len(whole) / 2


def test_damaged_records_end_the_recording(ptflow, pt):
    data = bytearray(pt.output.read_bytes())
    *_, (start, end) = (record[2:] for record in records_of(data) if record[0] == COMPRESSED)
    data[(start + end) // 2] ^= 1
    pt.output.write_bytes(data)
    assert f"damaged near byte {end}" in ptflow("show").stderr
    assert "damaged" in expand(ptflow)[1] and "damaged" in ptflow("show", "plain.data").stderr


@pytest.mark.parametrize("size", [None, 8, 1 << 20, 2**32 - 1])
def test_a_damaged_chunk_is_a_gap(ptflow, pt, size):
    data = bytearray(pt.output.read_bytes())
    start, end = packed_chunks(data)[2]
    if size:
        struct.pack_into("<I", data, start + UNPACKED_SIZE_AT, size)
    else:
        data[(start + AUXTRACE_SIZE + end) // 2] ^= 1
    pt.output.write_bytes(data)
    events = pt.events()
    assert {event["reason"] for event in events if event["event"] == "gap"} == {"bad-packet"}
    for tid, truth in pt.run.truth.items():
        shown = branches(steps_shown(events, pt.tid(tid)))
        assert shown and is_subsequence(shown, branches(steps_true(truth)))
    assert "damaged" in expand(ptflow)[1]


def test_chunks_that_claim_too_much_are_refused(ptflow, pt):
    data = bytearray(pt.output.read_bytes())
    for start, _ in packed_chunks(data):
        struct.pack_into("<I", data, start + UNPACKED_SIZE_AT, 64 << 20)
    pt.output.write_bytes(data)
    for command in ("show", "export --format=perf -o plain.data"):
        assert "more than 200 times its size" in ptflow(*command.split(), status=1).stderr


def test_a_plain_recording_is_exported_as_it_is(ptflow):
    ptflow("record", "--engine=step", "--bundle",
           compile_fixture("brief.c", "-O1", "-static", "-nostdlib"))
    by_perf = write_recording(short_run(), ptflow.folder / "by-perf.data")
    for source in (ptflow.folder / "perf.data", by_perf):
        assert expand(ptflow, source)[0].read_bytes() == source.read_bytes()


@needs_perf
def test_export_completes_a_killed_recording_for_perf(ptflow, pt):
    whole = perf_branches(expand(ptflow)[0])
    data = bytearray(pt.output.read_bytes())
    start, size = struct.unpack_from("<QQ", data, 40)
    struct.pack_into("<Q", data, 48, 0)
    pt.output.write_bytes(data[:start + size])
    plain, said = expand(ptflow)
    assert "cut short" in said and perf_branches(plain) == whole


@pytest.mark.parametrize("flags, status, words", [
    ([], 2, "needs a file"), (["-o", "out", "--from=main"], 2, "no filters"),
    (["-o", "perf.data"], 2, "overwrite"), (["-o", "/dev/full"], 1, "No space left")])
def test_export_refuses(ptflow, flags, status, words):
    ptflow("record", "--engine=ptrace", "-z", "true")
    assert words in ptflow("export", "--format=perf", *flags, status=status).stderr
