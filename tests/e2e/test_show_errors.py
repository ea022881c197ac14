"""Bad input to `ptflow show` gets a clear error, and never a crash or a hang."""

import random
import re
import struct

import pytest

from support.compare import addresses, shown_steps, true_steps
from support.crafted import END
from support.scenarios import FOUR_THREADS, ONE_THREAD
from support.synthetic import Settings, simulate, write_recording

CONTAINERS = {"file": {}, "pipe": {"piped": True}, "zstd": {"compressed": True}}


def error_of(ptflow, *arguments, **options):
    result = ptflow("show", *arguments, status=None, **options)
    assert result.returncode in (1, 2), result.stderr
    assert result.stdout == ""
    assert result.stderr.startswith("ptflow: ")
    return result.stderr


def assert_survives(ptflow, data, *options):
    (ptflow.folder / "damaged.data").write_bytes(data)
    result = ptflow("show", "--format=jsonl", *options, "damaged.data", status=None)
    assert result.returncode in (0, 1), result.stderr
    assert not re.search(r"CRITICAL|WARNING \*\*", result.stderr)
    assert result.returncode == 0 or "ptflow: " in result.stderr
    return result


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"),
    (b"just some text, and more of it than a header takes\n" * 9, "not a"),
    (b"\x7fELF" + bytes(500), "not a"),
    (b"2ELIFREP" + bytes(500), "byte order|endian"),
    (b"PERFILE2", "short|truncated|cut"),
], ids=["empty", "text", "elf", "big-endian", "magic-only"])
def test_not_a_recording(ptflow, tmp_path, content, cause):
    (tmp_path / "input").write_bytes(content)
    message = error_of(ptflow, "input")
    assert "input" in message and re.search(cause, message)
    assert re.search(cause, error_of(ptflow, "-", input=content))


def test_a_missing_file(ptflow):
    assert re.search("absent.data.*No such file", error_of(ptflow, "absent.data"))
    assert re.search("perf.data.*No such file", error_of(ptflow))


def test_a_directory(ptflow, tmp_path):
    (tmp_path / "somewhere").mkdir()
    assert re.search("somewhere.*(directory|folder)", error_of(ptflow, "somewhere"))


def test_an_unreadable_file(user_ptflow):
    (user_ptflow.folder / "perf.data").touch(mode=0)
    assert "Permission denied" in error_of(user_ptflow)


@pytest.mark.parametrize("tracepoints", [False, True])
def test_a_recording_in_which_nothing_was_traced(ptflow, tmp_path, tracepoints):
    run = simulate(ONE_THREAD, Settings(tracepoints=tracepoints))
    for ring in run.rings:
        ring.heads.clear()
        del ring.records[2 if ring.index == 0 else 0:]  # The command's name and mapping remain.
    write_recording(run, tmp_path / "perf.data")
    assert re.search("branches.*syscalls", error_of(ptflow))


@pytest.mark.parametrize("arguments, named", [
    ("--format=xml", "xml"), ("--decoder=slow", "slow"), ("-j many", "many"), ("-j -3", "-3"),
    ("--no-such-option", "no-such-option"), ("perf.data second", "more than one"),
    ("--symfs nowhere", "nowhere"),
])
def test_a_bad_argument_is_named(ptflow, tmp_path, arguments, named):
    write_recording(simulate(ONE_THREAD), tmp_path / "perf.data")
    assert named in error_of(ptflow, *arguments.split())


def test_a_full_disk_is_an_error(ptflow, tmp_path):
    write_recording(simulate(ONE_THREAD), tmp_path / "perf.data")
    with open("/dev/full", "wb") as full:
        assert "No space left" in error_of(ptflow, stdout=full)


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_recording_cut_anywhere_shows_only_what_is_true(ptflow, tmp_path, container):
    run = simulate(ONE_THREAD, Settings(cpus=1))
    data = write_recording(run, tmp_path / "perf.data", **CONTAINERS[container]).read_bytes()
    truth = addresses(true_steps(run.truth[100]))
    for size in [*range(1, 1200, 37), *range(1201, len(data), 2 * (len(data) // 100))]:
        result = assert_survives(ptflow, data[:size])
        shown = addresses(shown_steps(result.events, 100))
        assert shown == truth[:len(shown)], f"cut at {size}"
        # A pipe has no length, so a cut between two rounds cannot be noticed.
        assert result.stderr or container == "pipe" and data[:size].endswith(END), f"cut at {size}"


def test_a_recording_whose_writer_was_killed_still_shows_its_branches(ptflow, tmp_path):
    run = simulate(ONE_THREAD, Settings(tracepoints=False))
    data = bytearray(write_recording(run, tmp_path / "perf.data").read_bytes())
    offset, size = struct.unpack_from("<QQ", data, 40)
    struct.pack_into("<Q", data, 48, 0)
    result = assert_survives(ptflow, data[:offset + size])
    assert addresses(shown_steps(result.events, 100)) == addresses(true_steps(run.truth[100]))
    assert result.stderr


@pytest.mark.parametrize("container", CONTAINERS)
def test_damaged_bytes_crash_nothing(ptflow, tmp_path, container):
    recording = write_recording(simulate(FOUR_THREADS), tmp_path / "perf.data",
                                **CONTAINERS[container])
    for seed in range(60):
        dice, data = random.Random(seed), bytearray(recording.read_bytes())
        # The headers at either end are small, but decide how all the rest is read.
        region = dice.choice([range(8, 2500), range(len(data)), range(-2500, 0)])
        for offset in dice.sample(region, dice.choice([1, 5, 40])):
            data[offset] = dice.choice([0, 0xFF, dice.randrange(256)])
        assert_survives(ptflow, data)


@pytest.mark.parametrize("decoder", ["--decoder=fast", "--decoder=libipt"])
def test_damaged_packets_crash_nothing_and_spare_the_syscalls(ptflow, tmp_path, decoder):
    for seed in range(20):
        dice, run = random.Random(seed), simulate(ONE_THREAD, Settings(cpus=1, psb_period=128))
        packets = run.rings[0].encoder.data
        for offset in dice.sample(range(len(packets)), 30):
            packets[offset] = dice.randrange(256)
        data = write_recording(run, tmp_path / "perf.data").read_bytes()
        events = assert_survives(ptflow, data, decoder).events
        assert [event["args"][0] for event in events if event.get("name") == "close"] == list(
            range(1040, 1000, -1)), f"seed {seed}"
