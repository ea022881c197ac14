"""--path, against strace -P and then beyond it."""

import re

import pytest

from support.build import compile_fixture
from support.needs import needs_root, needs_strace
from support.process import parse_jsonl, run

ENGINES = ["ptrace", "translate", pytest.param("syscalls", marks=needs_root)]


def make_files(folder):
    (folder / "d/sub").mkdir(parents=True, exist_ok=True)
    for name in ("wanted", "other", "sub/[id].js"):
        (folder / "d" / name).write_text("text\n")


def shell(script):
    return ["sh", "-c", script]


def traced(ptflow, *arguments):
    make_files(ptflow.folder)
    ptflow("--format=jsonl", "-o", "trace", *arguments)
    events = parse_jsonl((ptflow.folder / "trace").read_text())
    return [event for event in events if event["event"] == "syscall"]


def straced(ptflow, *arguments):
    make_files(ptflow.folder)
    run("strace", "-f", "-o", "peer", *arguments, cwd=ptflow.folder)
    return re.findall(r"^\d+ +(\w+)\(", (ptflow.folder / "peer").read_text(), re.MULTILINE)


def names(events):
    return [event["name"] for event in events]


@needs_strace
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("selection", [[], ["-e", "lseek"], ["-e", "poll"]])
def test_descriptors_match_as_with_strace(ptflow, engine, selection):
    command = shell(f"exec {compile_fixture('path_uses.c', '-D_GNU_SOURCE')} < d/wanted")
    expected = straced(ptflow, "-P", "d/wanted", *selection, *command)
    found = traced(ptflow, f"--engine={engine}", "--path=d/wanted", *selection, *command)
    assert names(found) == expected != []


@needs_strace
@pytest.mark.parametrize("path, command", [
    ("d/wanted", shell("echo yes > d/wanted; echo no")),
    ("d/wanted", shell("exec 5< d/wanted; cat <&5; cat d/other")),
    ("d/sub", ["ls", "-l", "d/sub"]),
])
def test_programs_match_as_with_strace(ptflow, path, command):
    expected = straced(ptflow, "-P", path, *command)
    assert names(traced(ptflow, "--engine=ptrace", "--path", path, *command)) == expected != []


@pytest.mark.parametrize("engine", ENGINES)
def test_a_descriptor_that_was_open_before(ptflow, engine):
    make_files(ptflow.folder)
    script = f'"$0" --engine={engine} -o trace --path=wanted -e read cat < d/wanted | cat'
    run(*shell(script), ptflow.path, cwd=ptflow.folder)
    assert 'read(0, "text\\n", ' in (ptflow.folder / "trace").read_text()


@pytest.mark.parametrize("flags, descriptor", [([], "1"), (["-y"], "1<{}/out>")])
def test_descriptors_show_their_paths_only_with_y(ptflow, flags, descriptor):
    shown = ptflow("--engine=ptrace", *flags, "--path=out", "-e", "write",
                   *shell("echo yes > out; echo no")).stderr
    writes = re.findall(r"write\((.*), 4\)", shown)
    assert writes == [f'{descriptor.format(ptflow.folder)}, "yes\\n"']
    assert '"no' not in shown


@pytest.mark.parametrize("glob, removed", [
    ("{}/d/wanted", ["wanted"]), ("./d/wanted", ["wanted"]), ("{}/d//sub/../wanted", ["wanted"]),
    ("link/wanted", ["wanted"]), ("link/w*", ["wanted"]), ("w?nted", ["wanted"]),
    ("sub/*.js", ["[id].js"]), ("d/sub/[id].js", ["[id].js"]), ("[id].js", ["[id].js"]),
    ("d/sub/", ["[id].js", "sub"]), ("d/sub", ["[id].js", "sub"]),
    ("./wanted", []), ("ub/*.js", []), ("/wanted", []),
])
def test_a_path_beside_a_directory_is_resolved(ptflow, glob, removed):
    (ptflow.folder / "link").symlink_to("d")
    found = traced(ptflow, "--engine=ptrace", "--path", glob.format(ptflow.folder), "-e",
                   "unlinkat", "rm", "-r", "d")
    assert [event["args"][1] for event in found] == removed


def test_a_relative_path_counts_from_the_programs_directory(ptflow):
    found = traced(ptflow, "--engine=ptrace", "--path", ptflow.folder / "d/new", "-e", "mkdir",
                   *shell("mkdir new; cd d/sub; mkdir new ../new"))
    assert [event["args"][0] for event in found] == ["../new"]


def test_a_recording_without_y_is_followed_through_directories(ptflow):
    make_files(ptflow.folder)
    ptflow("record", "--engine=ptrace", "rm", "-r", "d")
    events = ptflow.events("perf.data", "--path=d/sub/*", "-e", "unlinkat")
    assert [event["args"][1] for event in events if event["event"] == "syscall"] == ["[id].js"]
