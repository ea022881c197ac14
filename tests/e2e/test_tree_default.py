"""What the default tree leaves out, and what it must never leave out."""

import functools
import http.server
import os
import re
import shutil
import threading

import pytest

from support.build import compile_fixture
from support.process import run

ENGINES = ["--engine=ptrace", "--calls"]
CLIENT = "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"


def scenes():
    return compile_fixture("tree_scenes.c", "-O0", "-pthread")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def untimed(ptflow, *flags):
    return ptflow("show", "--no-time", *flags).stdout


@pytest.fixture
def url(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize("command", [
    ["ls", "-l", "/usr/bin"], ["git", "status"], ["curl", "-s", "--noproxy", "*", "URL"],
    ["/usr/bin/python3", "-c", CLIENT, "URL"]], ids=lambda command: os.path.basename(command[0]))
def test_everyday_programs_take_little_more_than_a_line_a_syscall(ptflow, url, command):
    need(command[0])
    if command[0] == "git":
        run("git", "init", "-q", cwd=ptflow.folder)
    ptflow("record", "--engine=ptrace", *[url if word == "URL" else word for word in command])
    syscalls = sum(event["event"] == "syscall" for event in ptflow.events("perf.data"))
    lines = ptflow("show").stdout.splitlines()
    print(f"{len(lines)} lines for {syscalls} syscalls")
    assert len(lines) <= 1.4 * syscalls
    starts = [match.end() for line in lines if (match := re.match(r".{24} *(?=\w+\()", line))]
    assert starts and max(starts) <= 32


def test_a_path_is_one_line_and_going_back_is_none(ptflow):
    ptflow("record", "--engine=ptrace", scenes())
    text = untimed(ptflow)
    assert re.search(r"""
  main > paths
    close\(1001\) = -1 EBADF
(    > load > \w+
(      \w+\(.*\n)+)+    close\(1002\) = -1 EBADF
  main > descend > \.\.\.
    close\(1003\) = -1 EBADF
""", text), text
    assert not re.search(r"\(\) \{|^ *[?}]|__libc_start", text, re.M)
    assert untimed(ptflow, "--unfold").count("descend() {") == 501


def test_a_path_gives_its_lines(ptflow):
    ptflow("record", "--engine=ptrace", scenes())
    assert re.search(r"paths at tree_scenes.c:\d+ > close at tree_scenes.c:\d+\n *close\(1001",
                     untimed(ptflow, "--lines"))


def test_nameless_frames_collapse(ptflow, tmp_path):
    need("strip")
    run("strip", "-o", tmp_path / "bare", scenes())
    ptflow("record", "--engine=ptrace", "./bare")
    text = untimed(ptflow)
    assert re.search(r"^  main > \.\.\.\n    close\(1001", text, re.M) and "+0x" not in text


def test_the_c_library_shows_its_syscalls_and_callbacks_alone(ptflow):
    ptflow("record", "--calls", scenes())
    text = untimed(ptflow)
    assert re.search(r"<start-up, \d+ syscalls folded>\n  main\(\) \{\n", text)
    assert re.search(r" fopen\w*\(\) \{\n( {10}\w+\(.*\) = .*\n)+ +\} fopen", text), text
    assert re.search(r" qsort\(\) \{\n +compare\(\);  x \d\n +\} qsort\n", text), text
    for flags in (["--unfold"], ["--from", "fopen"], ["--lib", "libc"]):
        assert "malloc()" in untimed(ptflow, *flags)
    assert "malloc()" not in text


@pytest.mark.parametrize("compiler, name, source, callback, inside", [
    ("g++", "a.cpp", """#include <algorithm>
     static bool before(int a, int b) { return a < b; }
     int main() { int a[] = {3, 1, 2}; std::sort(a, a + 3, before); }""",
     r"std::sort.*\{\n +before\(\);", "__insertion_sort"),
    ("rustc", "a.rs", """fn key(x: &i32) -> i32 { *x }
     fn main() { let mut a = [3, 1, 2]; a.sort_by_key(key); println!("{:?}", a); }""",
     r"sort_by_key.*\{\n +a::key\(\);", "core::fmt::write")], ids=["C++", "Rust"])
def test_standard_libraries_inside_the_program_are_closed(ptflow, tmp_path, compiler, name, source,
                                                          callback, inside):
    need(compiler)
    (tmp_path / name).write_text(source)
    run(compiler, "-o", "a", name, cwd=tmp_path)
    ptflow("record", "--calls", "./a")
    text = untimed(ptflow)
    assert re.search(callback, text), text
    assert inside not in text and inside in untimed(ptflow, "--unfold")


@pytest.mark.parametrize("engine", ENGINES)
def test_the_start_up_line_counts_what_it_folds(ptflow, engine):
    ptflow("record", engine, scenes())
    [count] = re.findall(r"<start-up, (\d+) syscalls folded>", untimed(ptflow))
    before_main = untimed(ptflow, "--unfold").split("now running")[1].split(" main() {")[0]
    assert int(count) == before_main.count(") = ") > 5


@pytest.mark.parametrize("engine", ENGINES)
def test_a_missing_library_is_not_folded_away(ptflow, tmp_path, engine):
    (tmp_path / "a.c").write_text("int main(void) { return 0; }")
    run("cc", "-shared", "-o", "libgone.so", "a.c", cwd=tmp_path)
    run("cc", "-o", "a", "a.c", "-Wl,--no-as-needed", "-L.", "-lgone", cwd=tmp_path)
    (tmp_path / "libgone.so").unlink()
    text = ptflow(engine, "./a", status=127).stderr
    assert re.search(r'libgone.so", .* = -1 ENOENT', text) and "folded" not in text


@pytest.mark.parametrize("engine", ENGINES)
def test_a_failing_constructor_is_not_folded_away(ptflow, engine):
    text = ptflow(engine, "env", "FAIL_EARLY=1", scenes(), status=3).stderr
    assert re.search(r'prepare\b(.*\n){1,3}.*"/no/such/setting".* = -1 ENOENT', text), text


@pytest.mark.parametrize("engine", ENGINES)
def test_the_search_for_a_locale_folds_unless_it_fails(ptflow, engine):
    if not os.path.isdir("/usr/lib/locale/C.utf8"):
        pytest.skip("needs the C.UTF-8 locale as files")
    found = ptflow(engine, "env", "LC_ALL=C.UTF-8", scenes(), "locale").stderr
    assert re.search(r"setlocale\(\);  <\d\d+ syscalls folded>", found.split("now running")[-1])
    assert "LC_CTYPE" not in found
    missing = ptflow(engine, "env", "LC_ALL=xx_YY", scenes(), "locale", status=1).stderr
    assert re.search(r"xx_YY/LC_.* = -1 ENOENT", missing)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_outlier_breaks_a_run(ptflow, engine):
    ptflow("record", engine, scenes(), "outlier")
    text = ptflow("show", "--by-thread").stdout
    [slow] = re.findall(r"\d{3} ms +read\(.*", text)
    assert slow.endswith("= 1")
    assert re.search(r"x \d+, mean ~?[\d.]+ [num]s, slowest ~?[\d.]+ [num]s", text)
    assert " x 40\n" in untimed(ptflow, "--by-thread")
    everything = ptflow("show", "--slower", "1ns").stdout
    assert everything.count('"x", 1) = 1') == 40 and not re.search("  x \\d|folded", everything)


def test_each_line_names_its_thread(ptflow):
    ptflow("record", "--engine=ptrace", "sh", "-c", "/bin/echo a | cat")
    lines = ptflow("show").stdout.splitlines()
    assert [line.startswith("#") for line in lines] == [True] * 2 + [False] * (len(lines) - 2)
    assert all(re.match(r".{24}(sh|echo|cat)\[\d+\] ", line) for line in lines[2:])
    assert any(re.search(r"cat\[\d+\] +read\(0, \"a", line) for line in lines)


def test_live_lines_name_their_threads_once_there_are_two(ptflow):
    text = ptflow("--engine=ptrace", "-o", "-", "sh", "-c", "/bin/true; /bin/true").stdout
    lines = text[text.rindex("\n", 0, text.index("+++ new child")) + 1:].splitlines()
    assert all(re.match(r".{24}(sh|true)\[\d+\] ", line) for line in lines)


def test_a_program_is_named_as_it_was_run(ptflow, tmp_path):
    (tmp_path / "alias").symlink_to(scenes())
    ptflow("record", "--engine=ptrace", "./alias")
    text = ptflow("show").stdout
    assert re.findall(r"took  (.*)\[", text) == ["alias"] and scenes().name not in text


def test_the_choice_of_engine_is_explained_once(ptflow):
    if "no Intel PT" not in ptflow("record", "true").stderr:
        pytest.skip("needs a machine without Intel PT")
    assert "no Intel PT" not in ptflow("show").stderr + ptflow("report").stderr
    assert "no Intel PT" in ptflow("info").stdout


@pytest.mark.parametrize("engine", ENGINES)
def test_no_time_drops_the_columns_and_nothing_else(ptflow, engine):
    ptflow("record", engine, scenes())
    timed = ptflow("show", "--unfold").stdout.splitlines()
    assert [line[22:] for line in timed if line[0] != "#"] == [
        line for line in untimed(ptflow, "--unfold").splitlines() if line[0] != "#"]


def test_a_slow_syscall_has_its_path_live(ptflow):
    text = ptflow("--engine=ptrace", "--slower", "100ms", scenes(), "outlier").stderr
    assert re.search(r"main > outlier > serve\n.* ms .* read\(", text), text


@pytest.mark.parametrize("engine", ENGINES)
def test_what_from_names_is_not_folded_into_the_start_up(ptflow, engine):
    text = ptflow(engine, "--from", "_dl_map_object", scenes()).stderr
    assert re.search(r'openat\(.*libc.so', text), text


def test_paths_remain_without_their_syscalls(ptflow):
    ptflow("record", "--engine=ptrace", scenes())
    text = untimed(ptflow, "--no-syscalls")
    assert "main > descend" in text and "1003" not in text


def test_an_overload_has_one_pair_of_parentheses(ptflow, tmp_path):
    need("g++")
    (tmp_path / "a.cpp").write_text("""struct S { void f() const {} void f(int) {}
        void operator()() {} }; int main() { S s; s.f(); s.f(1); s(); }""")
    run("g++", "-o", "a", "a.cpp", cwd=tmp_path)
    text = ptflow("--calls", "--no-time", "./a").stderr
    assert re.search(r"S::f\(\)( const)?;\n +S::f\(int\);\n +S::operator\(\)\(\);", text), text
