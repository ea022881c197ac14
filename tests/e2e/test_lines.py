"""--lines and --inline, with debug data of every form."""

import re
import shutil
from pathlib import Path

import pytest

from support.build import FIXTURES, compile_fixture
from support.needs import needs_program
from support.paths import syscalls_with_paths
from support.process import run

SOURCE = FIXTURES / "inlined.c"
BOTH = ("--lines", "--inline")


def line_of(comment):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line)


# Name, whether it is inlined, depth below `scene`, and the line of the call.
TO_SYSCALL = [
    ("outer", True, 1, line_of("calls outer")),
    ("inner", True, 2, line_of("calls inner")),
    ("real", False, 3, line_of("calls real")),
    ("ask_kernel", True, 4, line_of("calls ask_kernel")),
]
EVERY_CALL = TO_SYSCALL + [
    ("count", True, 2, line_of("calls count first")),
    ("count", True, 1, line_of("calls count again")),
]


def calls_in_scene(events):
    first, last = [i for i, event in enumerate(events) if event.get("name") == "scene"]
    return [(event["name"], event.get("kind") == "inline",
             event["depth"] - events[first]["depth"], event.get("line"))
            for event in events[first + 1:last] if event["event"] == "call"]


def build(folder, *flags, compiler="gcc", name="inlined"):
    """Static, so that the C library's debug data is not read."""
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    run(compiler, "-g", "-O1", *flags, "-c", SOURCE, "-o", f"{name}.o", cwd=folder)
    run(compiler, "-static", *flags, f"{name}.o", "-o", name, cwd=folder)
    return folder / name


def build_with_dwz(folder):
    program = build(folder)
    run("dwz", "-m", "shared.debug", program, build(folder, "-O2", name="twin"), cwd=folder)
    return program


def step(ptflow, program):
    ptflow("record", "--engine=step", "--from", "scene", program)
    return ptflow("show", "--format=jsonl", *BOTH)


def assert_whole(result):
    assert calls_in_scene(result.events) == EVERY_CALL
    assert {event["file"] for event in result.events if "file" in event} == {str(SOURCE)}
    assert "debug data" not in result.stderr


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("gcc", "-O0"), ("gcc", "-gz=zlib"),
    ("gcc", "-gz=zlib-gnu"), ("gcc", "-gdwarf-4 -gsplit-dwarf"), ("gcc", "-gsplit-dwarf"),
    ("gcc", "-flto"), ("clang", "-gdwarf-5"), ("clang", "-gsplit-dwarf")])
def test_each_form_of_debug_data(ptflow, tmp_path, compiler, flags):
    assert_whole(step(ptflow, build(tmp_path, *flags.split(), compiler=compiler)))


def test_debug_data_in_a_linked_file(ptflow, tmp_path):
    program = build(tmp_path)
    run("objcopy", "--only-keep-debug", program, tmp_path / "inlined.debug")
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=inlined.debug", program, cwd=tmp_path)
    assert_whole(step(ptflow, program))


@needs_program("dwz")
def test_dwz(ptflow, tmp_path):
    assert_whole(step(ptflow, build_with_dwz(tmp_path)))


def assert_falls_back(result, cause):
    assert [call[:3] for call in calls_in_scene(result.events)] == [("real", False, 1)]
    warnings = [line for line in result.stderr.splitlines() if "debug data" in line]
    assert len(warnings) == 1 and cause in warnings[0]


@needs_program("dwz")
def test_missing_dwz_file(ptflow, tmp_path):
    program = build_with_dwz(tmp_path)
    (tmp_path / "shared.debug").unlink()
    assert_falls_back(step(ptflow, program), "shared.debug is missing")


def test_missing_dwo_file(ptflow, tmp_path):
    program = build(tmp_path, "-gsplit-dwarf")
    (tmp_path / "inlined.dwo").unlink()
    assert_falls_back(step(ptflow, program), "inlined.dwo is missing")


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev"])
def test_damaged_debug_data(ptflow, tmp_path, section):
    program = build(tmp_path)
    (tmp_path / "junk").write_bytes(b"\xfe" * 500)
    run("objcopy", f"--update-section={section}=junk", program, cwd=tmp_path)
    assert_falls_back(step(ptflow, program), "cannot read all debug data of inlined")


def test_no_debug_data(ptflow, tmp_path):
    assert_falls_back(step(ptflow, build(tmp_path, "-g0")), "build with -g")


def test_each_flag_alone_and_the_tree(ptflow, tmp_path):
    events = step(ptflow, build(tmp_path)).events
    assert calls_in_scene(ptflow.events("perf.data", "--lines")) == [
        ("real", False, 1, line_of("calls real"))]
    assert calls_in_scene(ptflow.events("perf.data", "--inline")) == [
        (*call[:3], None) for call in EVERY_CALL]
    # A load, an addition and a store.
    assert [event["instructions"] for event in events
            if event["event"] == "return" and event["name"] == "count"] == [3, 3]
    tree = ptflow("show", *BOTH).stdout
    assert f"count();  <inlined>  at inlined.c:{line_of('calls count again')}\n" in tree


def test_sampled_call_path(ptflow, tmp_path):
    ptflow("record", "--engine=ptrace", build(tmp_path))
    events = ptflow.events("perf.data", *BOTH)
    assert calls_in_scene(events) == TO_SYSCALL
    paths = {call["name"]: call["path"] for call in syscalls_with_paths(events)}
    assert paths["getppid"][-5:] == ["scene", "outer", "inner", "real", "ask_kernel"]


def without_inlining(events):
    return [{key: value for key, value in event.items() if key != "depth"}
            for event in events if event.get("kind") != "inline"]


@pytest.mark.parametrize("scene", ["threads", "forks", "faults"])
def test_real_frames_and_jobs_change_nothing(ptflow, scene):
    program = compile_fixture("stepped.c", "-static", "-pthread", "-w", "-O2")
    ptflow("record", "--engine=step", "--from", "main", program, scene, status=None)
    events = ptflow.events("perf.data", "--inline", "-j1")
    assert events == ptflow.events("perf.data", "--inline", "-j4")
    assert without_inlining(events) == without_inlining(ptflow.events("perf.data"))
    assert syscalls_with_paths(events)


def code_mapping(maps, name):
    """The path and load address of a library, from the text of /proc/PID/maps."""
    start, path = re.search(rf"^(\w+)-\w+ \S+ 0+ .* (\S+/{name})$", maps, re.M).groups()
    return path, int(start, 16)


def chains_by_elfutils(path, addresses):
    """For each address, (function, file's base name, line) from the innermost frame outwards."""
    text = run("eu-addr2line", "-a", "-f", "-i", "-e", path, *map(hex, addresses)).stdout
    return [[(name, Path(file).name, int(line)) for name, file, line in
             re.findall(r"^(\S+).*\n(\S+?):(\d+)(?::\d+)?$", block, re.M)]
            for block in re.split(r"^0x[0-9a-f]+\n", text, flags=re.M)[1:]]


@needs_program("eu-addr2line")
def test_the_c_library_agrees_with_elfutils(ptflow):
    maps = ptflow("record", "--engine=step", "--from", "setlocale", "cat", "/proc/self/maps",
                  env={"LC_ALL": "C.UTF-8", "PATH": "/usr/bin:/bin"}).stdout
    libc, base = code_mapping(maps, r"libc\.so\.6")
    build_id = re.search(r"Build ID: (..)(\w+)", run("readelf", "-n", libc).stdout)
    if not Path("/usr/lib/debug/.build-id/{}/{}.debug".format(*build_id.groups())).exists():
        pytest.skip("needs libc6-dbg")

    ours, stack = {}, []
    for event in ptflow.events("perf.data", "--names=raw", *BOTH):
        if event["event"] == "return":
            stack.pop()
        if event["event"] != "call":
            continue
        offset = int(event["from"] or "0", 16) - base
        if "kind" not in event and 0 <= offset < Path(libc).stat().st_size:
            chain, site = [], event
            for frame in reversed(stack):
                is_inlined = frame.get("kind") == "inline"
                chain.append((frame["name"] if is_inlined else None,
                              Path(site.get("file", "??")).name, site.get("line", 0)))
                if not is_inlined:
                    break
                site = frame
            ours[offset] = chain
        stack.append(event)

    assert len(ours) > 100 and sum(len(chain) > 1 for chain in ours.values()) > 10
    # A real function has aliases, among which elfutils chooses otherwise.
    theirs = [[*chain[:-1], (None, *chain[-1][1:])] for chain in chains_by_elfutils(libc, ours)]
    assert list(ours.values()) == theirs
