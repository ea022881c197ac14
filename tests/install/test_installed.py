"""Each installation does the main job, far from the sources, and is complete."""

import os
import re
import shutil

import pytest

from support.build import ROOT, compile_fixture
from support.needs import needs_root
from support.process import Ptflow, run

SUBCOMMANDS = re.findall(r'"(\w+)", command_', (ROOT / "src/cli/main.c").read_text())
VERSION = re.search(r"version: '(.*)'", (ROOT / "meson.build").read_text())[1]


@pytest.fixture
def ptflow(prefix, tmp_path):
    return Ptflow(prefix / "bin/ptflow", tmp_path)


@pytest.fixture
def minimal(from_tarball, tmp_path):
    return Ptflow(from_tarball / "bin/ptflow", tmp_path)


def read_page(prefix, name):
    result = run("man", "--warnings", "-M", prefix / "share/man", name,
                 env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C.UTF-8"})
    assert result.stderr == ""
    return " ".join(result.stdout.split())


def test_traces_records_and_converts(ptflow):
    demo = ptflow.install(compile_fixture("demo.c"))
    trace = ptflow(demo).stderr
    assert re.search(r"load_config(\(\) \{| > )", trace) and "= -1 ENOENT" in trace
    ptflow("record", "--engine=step", "--from=load_config", demo)
    calls = [event["name"] for event in ptflow.events("perf.data") if event["event"] == "call"]
    assert calls.count("read_file") == 2
    assert "read_file" in ptflow("report").stdout
    assert "read_file" in ptflow("export", "--format=flamegraph").stdout


def test_doctor_finds_its_own_functions(ptflow):
    assert re.search(r"^step +yes", ptflow("doctor").stdout, re.MULTILINE)


def test_version(ptflow):
    assert ptflow("--version").stdout.startswith(f"ptflow {VERSION}\nlibipt 2.")


@pytest.mark.parametrize("subcommand", ["", *SUBCOMMANDS])
def test_man_page_says_all_that_help_does(prefix, ptflow, subcommand):
    text = ptflow(*subcommand.split(), "--help").stdout
    assert f"ptflow {subcommand}" in text.split("\nExamples:\n")[1]
    page = read_page(prefix, f"ptflow-{subcommand}".rstrip("-"))
    for line in text.removeprefix("Usage:").splitlines():
        assert line.endswith(":") or " ".join(line.split()) in page


def test_completions_and_manual_are_there(prefix):
    assert (prefix / "share/bash-completion/completions/ptflow").is_file()
    assert len(list(prefix.glob("share/zsh/*/_ptflow"))) == 1
    manual = prefix / "share/doc/ptflow"
    links = re.findall(r"\]\((docs/[^#)]*|LICENSE)", (manual / "README.md").read_text())
    assert links and [link for link in links if not (manual / link).is_file()] == []


def test_package(deb, from_deb):
    assert run("dpkg-deb", "--field", deb, "Version").stdout.strip() == VERSION
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    assert all(name in depends for name in ["libipt", "libzydis", "libbpf", "libncursesw"])
    assert "-" not in run(from_deb / "bin/ptflow", "--version").stdout.split("features:")[1]
    assert (from_deb / "share/zsh/vendor-completions/_ptflow").is_file()


def test_minimal_build_links_nothing_optional(minimal):
    assert "features: -bpf -debuginfod -lzma -ncurses\n" in minimal("--version").stdout
    needed = run("readelf", "--dynamic", minimal.path).stdout
    assert "libipt" in needed and not re.search("bpf|debuginfod|lzma|curses|cmocka", needed)


def test_minimal_build_names_ncurses(minimal):
    assert "built without ncursesw" in minimal("browse", status=1).stderr


def test_minimal_build_names_bpf(minimal):
    assert "built without BPF" in minimal("doctor").stdout


@needs_root
def test_minimal_build_records_tracepoints(minimal):
    trace = minimal("--engine=syscalls", compile_fixture("demo.c")).stderr
    assert "built without BPF" in trace and re.search(r"load_config(\(\) \{| > )", trace)


def test_minimal_build_names_debuginfod(minimal, tmp_path):
    run("strip", "-o", tmp_path / "demo", compile_fixture("demo.c"))
    environment = {**os.environ, "DEBUGINFOD_URLS": tmp_path.as_uri()}
    assert "built without libdebuginfod" in minimal("./demo", env=environment).stderr


def test_minimal_build_names_lzma(minimal, tmp_path):
    shutil.copy(compile_fixture("demo.c"), tmp_path / "symbols")
    run("xz", "-0", "--keep", "symbols", cwd=tmp_path)
    run("objcopy", "--strip-all", "--add-section=.gnu_debugdata=symbols.xz", "symbols", "demo",
        cwd=tmp_path)
    assert "built without liblzma" in minimal("./demo").stderr
