"""--args: values against gdb's, what stays unknown, and each view."""

import json
import random
import re
import struct
from collections import defaultdict
from pathlib import Path

import pytest

from support.build import ROOT, compile_fixture
from support.compare import of_type
from support.needs import needs_program
from support.perf import perf
from support.process import run

UNKNOWN = {"unknown": "optimised"}
builds = pytest.mark.parametrize("clang, level", [(False, "-O0"), (False, "-O2"), (True, "-O0"),
                                                  (True, "-O2")])


def record(ptflow, pattern, *command):
    ptflow("record", "--args", pattern, *command)
    return ptflow.events("perf.data")


def calls_of(events):
    """Each call that has values, with those of its return."""
    calls, stack = [], []
    for event in of_type(events, "call", "return"):
        if event["event"] == "call":
            stack.append(event)
            calls += [event] if "args" in event or "registers" in event else []
        else:
            stack.pop().update({"ret": event["ret"]} if "ret" in event else {})
    return calls


def leaves(value, path=()):
    if isinstance(value, (dict, list)) and "unknown" not in value:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, (*path, key))
    else:
        yield path, value


def agrees(ours, theirs):
    if theirs == "pointer":
        return str(ours).startswith("0x")
    if isinstance(theirs, float) and ours != theirs:
        return struct.unpack("f", struct.pack("f", ours))[0] == theirs
    return ours == theirs


def hot():
    return compile_fixture("values/hot.c", "-O2", "-pthread")


@needs_program("gdb")
@builds
@pytest.mark.parametrize("source, flag, least", [("values/types.c", "-std=gnu11", 80),
                                                 ("values/classes.cpp", "-std=c++17", 15)])
def test_values_equal_gdbs(ptflow, source, flag, least, clang, level):
    program = compile_fixture(source, flag, level, clang=clang)
    script = Path(__file__).parent / "support/gdb_values.py"
    output = run("gdb", "-batch", "-nx", "-iex", "set auto-load off", "-x", script, program)
    if "scripting" in output.stderr:
        pytest.skip("needs gdb with Python")
    theirs = [json.loads(line) for line in re.findall("^VALUES (.*)", output.stdout, re.M)]
    ours = calls_of(record(ptflow, "*take_*", program))
    assert [call["short_name"] for call in ours] == [call["name"] for call in theirs], output.stderr
    compared = 0
    for mine, truth in zip(ours, theirs):
        found = dict(leaves({key: mine[key] for key in ("args", "ret") if key in mine}))
        for path, value in leaves({key: truth[key] for key in ("args", "ret") if key in truth}):
            if value != UNKNOWN:
                assert agrees(found.get(path), value), (mine, truth)
                compared += 1
    assert compared >= least


@builds
def test_a_changed_convention_gives_the_truth_or_nothing(ptflow, clang, level):
    calls = calls_of(record(ptflow, "*", compile_fixture("values/types.c", level, clang=clang)))
    truths = {"reshaped": ({"unused": 1001, "constant": 7, "kept": 301}, 448),
              "ignored_result": ({"number": 41}, 123),
              "ignores_first": ({"unused": 501, "used": 601}, 601),
              "wide_integer": ({"number": 1 << 100}, -(1 << 100)),
              "other_convention": ({"first": 11, "second": 4}, 7)}
    first = {call["name"].partition(".")[0]: call for call in reversed(calls) if call["name"]}
    for name, (args, result) in truths.items():
        allowed = [UNKNOWN] if level == "-O2" or name == "other_convention" else []
        for key, value in args.items():
            assert first[name]["args"][key] in [value, *allowed], first[name]
        assert first[name]["ret"] in [result, *allowed], first[name]
    assert first["reshaped"]["args"]["kept"] == 301
    assert clang or first["take_mixed"]["args"]["floats"] == {"x": 1, "y": 2, "z": 3.5}
    assert first["variadic"]["variadic"] is True


def test_each_view_shows_values(ptflow):
    record(ptflow, "take_*", compile_fixture("values/types.c", "-fno-builtin"))
    tree = ptflow("show", "--no-libs", "perf.data").stdout
    assert 'take_line(line="GET /index.html", length=15) {' in tree
    assert "} take_line = 3\n" in tree
    assert "take_point(point={x=3, y=-4}, none=NULL) = {x=-4, y=3};" in tree
    assert r'take_strings(null=NULL, bad=0x10, text="café\n\"", empty="")' in tree
    assert "length=15" in ptflow("show", "--slower=1ns", "--from=main", "perf.data").stdout
    assert "length=15" not in ptflow("show", "--format=callindent", "perf.data").stdout
    ptflow("export", "--format=chrome", "-o", "trace.json", "perf.data")
    slices = json.loads((ptflow.folder / "trace.json").read_text())["traceEvents"]
    begin, end = [each["args"] for each in slices if each["name"] == "take_line"]
    assert (begin["arguments"], end["result"]) == ('line="GET /index.html", length=15', "3")
    ptflow("export", "--format=perfetto", "-o", "trace.pb", "perf.data")
    assert b"length=15" in (ptflow.folder / "trace.pb").read_bytes()


def test_live_output_shows_values_inside_from(ptflow):
    result = ptflow("--args", "checksum", "--from", "forward", hot(), 3, 2)
    assert re.findall(r'checksum\(line="aaa", length=3, call=(\d)\) = (\d)',
                      result.stdout + result.stderr) == [("0", "1"), ("1", "2")]


def test_threads_and_tail_calls_lose_no_values(ptflow):
    ptflow("record", "--args", "checksum", "--args", "forward", hot(), 5, 4000, 3)
    events = ptflow.events("perf.data")
    assert events == ptflow.events("perf.data", "--decoder=libipt")
    seen = defaultdict(list)
    for event in of_type(events, "call", "return"):
        if event["name"] == "checksum":
            seen[event["tid"]].append(event["ret"] - 1 if "ret" in event else event["args"]["call"])
    assert list(seen.values()) == [[call // 2 for call in range(8000)]] * 3
    assert ptflow("show", "perf.data").stdout.count("} forward = ") == 12000


@needs_program("perf")
def test_perf_reads_the_calls(ptflow):
    record(ptflow, "checksum", hot(), 5, 50)
    result = perf("script", "-i", ptflow.folder / "perf.data", "--itrace=be", "-F", "addr,sym")
    assert "trace error" not in result.stdout + result.stderr
    assert "checksum" in result.stdout


@pytest.mark.parametrize("limit, line",
                         [("4", {"cut": "aaaa"}), ("5", "aaaaa"), ("0", {"cut": ""})])
def test_strings_follow_the_limit(ptflow, limit, line):
    events = record(ptflow, "checksum", "-s", limit, hot(), 5, 1)
    assert [event["args"]["line"] for event in of_type(events, "call") if "args" in event] == [line]


def test_a_call_keeps_a_bounded_part_of_a_long_string(ptflow):
    events = record(ptflow, "checksum", "-s", "1M", hot(), 100000, 1)
    [line] = [event["args"]["line"] for event in of_type(events, "call") if "args" in event]
    assert 15000 < len(line["cut"]) < 16000


def test_without_types_registers_are_shown_and_libc_has_its_table(ptflow):
    calls = calls_of(record(ptflow, "*", compile_fixture("values/types.c", "-g0", "-fno-builtin")))
    named = {call["short_name"]: call for call in calls}
    assert named["take_line"]["registers"]["rsi"] == "0xf" and "args" not in named["take_line"]
    assert named["strchr"]["args"] == {"string": "GET /index.html", "character": ord(" ")}
    assert named["strchr"]["ret"] == " /index.html"
    assert "take_line(<no types> rdi=0x" in ptflow("show", "perf.data").stdout


def test_the_table_of_libc_has_only_known_types():
    folder = ROOT / "src/record/prototypes"
    types = set(re.findall(r'\{ "(\w+)", VALUE_', (folder / "libc_prototypes.c").read_text()))
    lines = re.findall('^"(.*)",', (folder / "libc_prototypes.inc").read_text(), re.M)
    assert lines
    for result, _, *arguments in map(str.split, lines):
        assert result in {*types, "void"}
        assert all(word == "..." or word.split(":")[0] in types and ":" in word
                   for word in arguments)


def test_values_need_no_debug_data_when_shown(ptflow):
    program = ptflow.install(compile_fixture("values/types.c", "-Wl,--build-id"))
    record(ptflow, "take_line", program)
    run("strip", "--strip-debug", program)
    assert "length=15" in ptflow("show", "perf.data").stdout


@pytest.mark.parametrize("flag", ["-gdwarf-2", "-gdwarf-4", "-flto"])
def test_other_forms_of_dwarf_give_the_same(ptflow, flag):
    def values(*flags):
        calls = calls_of(record(ptflow, "take_*", compile_fixture("values/types.c", *flags)))
        return [(call["args"], call.get("ret")) for call in calls]

    assert values("-O2", flag) == values("-O0") != []


def test_damaged_prototypes_and_values_still_give_json(ptflow):
    record(ptflow, "take_*", compile_fixture("values/types.c", "-O0"))
    whole = (ptflow.folder / "perf.data").read_bytes()
    # After the magic: the kind, the key and the size. An event's own header stays whole.
    records = re.finditer(rb"PTFL(?:\x29\0\0\0....|(\x05)\0\0\0\x28\0\0\0)(....)", whole, re.S)
    places = [found.end() + 16 + at for found in records
              for at in range(24 if found[1] else 0, int.from_bytes(found[2], "little"))]
    chance = random.Random(1)
    for _ in range(20):
        damaged = bytearray(whole)
        for place in chance.sample(places, 60):
            damaged[place] = chance.choice([0, 1, 15, 255, chance.randrange(256)])
        (ptflow.folder / "damaged.data").write_bytes(damaged)
        assert any(event.get("name") == "take_line" for event in ptflow.events("damaged.data"))
        assert "take_line(" in ptflow("show", "damaged.data").stdout


def test_mistakes_are_explained(ptflow):
    assert "checksum" in ptflow("record", "--args", "cheksum", hot(), 1, 1).stderr
    refused = ptflow("record", "--args", "f", "--engine=step", "true", status=None)
    assert refused.returncode and "needs the translate engine" in refused.stderr
