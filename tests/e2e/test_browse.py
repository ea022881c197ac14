"""`ptflow browse`, driven through a tmux server of the test's own."""

import re
import shlex
import shutil
import time

import pytest

from support.build import compile_fixture
from support.compare import of_type
from support.process import run
from support.scenarios import FOUR_THREADS, ONE_THREAD
from support.synthetic import Fault, Program, Settings, Thread, simulate, write_recording

PATIENCE_SECONDS = 30
CURSOR = r"^.{20} > .*"


class Terminal:
    def __init__(self, ptflow):
        self.ptflow = ptflow

    def tmux(self, *arguments, **options):
        # A relative path, since that of a socket must be short.
        return run("tmux", "-f", "/dev/null", "-S", "tmux.socket", *arguments,
                   cwd=self.ptflow.folder, **options).stdout

    def start(self, *arguments, before=""):
        command = shlex.join([*self.ptflow.command, "browse", *map(str, arguments)])
        self.tmux("new-session", "-d", "-x", 120, "-y", 30, "sh", "-c",
                  f"{before} {command}; echo status $?; read line")

    def expect(self, pattern, *keys):
        """Presses the keys, and returns the screen once it matches."""
        if keys:
            self.tmux("send-keys", *keys)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            screen = self.tmux("capture-pane", "-p")
            if re.search(pattern, screen, re.MULTILINE):
                return screen
            assert time.monotonic() < deadline, f"no {pattern} in:\n{screen}"
            time.sleep(0.02)

    def quit(self):
        self.expect("^status 0", "q")


@pytest.fixture
def browsing_ptflow(ptflow):
    if "built without" in ptflow("browse", status=1).stderr:
        pytest.skip("needs a build with ncursesw")
    return ptflow


@pytest.fixture
def terminal(browsing_ptflow):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    terminal = Terminal(browsing_ptflow)
    yield terminal
    terminal.tmux("kill-server", status=None)


def synthesize(ptflow, threads, **settings):
    return write_recording(simulate(threads, Settings(**settings)), ptflow.folder / "perf.data")


def open_demo(ptflow, terminal, *options, engine="ptrace"):
    ptflow("record", f"--engine={engine}", compile_fixture("demo.c", "-static"))
    terminal.start(*options)
    terminal.expect(r"\?: help")


def test_refuses_a_pipe(browsing_ptflow):
    result = browsing_ptflow("browse", status=1)
    assert "needs a terminal" in result.stderr and result.stdout == ""


def test_folds_and_finds(ptflow, terminal):
    open_demo(ptflow, terminal, "--lines")
    terminal.expect(r"\? > +- main\(\)")
    terminal.expect(CURSOR + r"\+ main\(\)  \{\d+\}.*\n(?!.*load_config)", "Enter")
    terminal.expect(CURSOR + r"ptflow-demo.conf.* = -1 ENOENT", "e")
    terminal.expect(r"main > load_config > read_file")
    terminal.expect(r"read_file\(\)  at demo.c:\d+")
    terminal.expect(CURSOR + r"ostype", "s")
    terminal.expect(CURSOR + r"ptflow-demo.conf", "S")
    terminal.expect(CURSOR + r"greet\(\)", "/", "greex", "BSpace", "t", "Enter")
    terminal.expect("^Not found", "/", "GREET", "Enter")
    terminal.expect(CURSOR + r"ostype", "/", "ostype", "Enter")
    terminal.expect(CURSOR + r"ptflow-demo.conf", "/", "o_rdonly", "Enter", "g", "n", "n", "N")
    terminal.quit()


def test_slowest_child_of_inferred_frames_goes_by_their_syscalls(ptflow, terminal):
    open_demo(ptflow, terminal)
    events = ptflow.events("perf.data")
    start, end = (i for i, e in enumerate(events) if e.get("name") == "main")
    depth = events[start]["depth"] + 1
    totals, child = {}, None
    for event in events[start:end]:
        if event["event"] in ("call", "return") and event["depth"] == depth:
            child = event["name"] if event["event"] == "call" else None
        elif event["event"] == "syscall" and child:
            totals[child] = totals.get(child, 0) + (event["duration_ns"] or 0)
    terminal.expect(CURSOR + max(totals, key=totals.get), "c")
    terminal.expect("^Not measured itself")


def test_stepped_frames_are_in_instructions(ptflow, terminal):
    open_demo(ptflow, terminal, engine="step")
    count = next(e["instructions"] for e in of_type(ptflow.events("perf.data"), "return")
                 if e["name"] == "greet")
    terminal.expect(rf" {count} in > +\+ greet\(\)", "c")


def test_filters_apply(ptflow, terminal):
    open_demo(ptflow, terminal, "--from", "load_config", "--failed")
    assert "ostype" not in terminal.expect("ptflow-demo.conf")
    terminal.expect("^Not found", "/", "greet", "Enter")


def test_threads_help_and_resize(ptflow, terminal):
    synthesize(ptflow, FOUR_THREADS)
    terminal.start()
    screens = [terminal.expect("thread 1 of 4")]
    screens += [terminal.expect(f"thread {number} of 4", "t") for number in (2, 3, 4)]
    assert {re.search(r"(\d+)\]  thread", s)[1] for s in screens} == {"100", "101", "102", "200"}
    terminal.expect("thread 3 of 4", "T")
    terminal.expect("slowest child", "?")
    terminal.expect("thread 3 of 4", "x", "s", "s", "s")
    terminal.tmux("resize-window", "-x", 10, "-y", 2)
    terminal.tmux("resize-window", "-x", 40, "-y", 5)
    terminal.expect(r"\A +time.*\$$")
    terminal.expect(CURSOR)
    terminal.quit()


def test_a_folded_frame_shows_its_gap(ptflow, terminal):
    synthesize(ptflow, [Thread(100, 100, 60, [Fault("overflow", 45)])])
    terminal.start()
    terminal.expect(r"  1 gap  ")
    terminal.expect(CURSOR + "!!! gap, overflow", "!")
    terminal.expect(CURSOR + "!!! gap inside", "u", "Enter")


def test_recording_on_standard_input(ptflow, terminal):
    synthesize(ptflow, ONE_THREAD, per_thread=True, timing=None)
    terminal.start("-", before="cat perf.data |")
    terminal.expect(r"^ +- .* > ")
    terminal.quit()


def test_deep_recursion(ptflow, terminal):
    program = Program(compile_fixture("extremes.S", "-nostdlib", "-static-pie", "-Wl,--build-id"))
    synthesize(ptflow, [Thread(100, 100, 100_000, program=program)], psb_period=4096,
               interrupt_period=10**5)
    terminal.start()
    terminal.expect(r"\?: help")
    terminal.expect(CURSOR + r"\[99999\] +recurse\(\)", "/", "leaf", "Enter", "k", "+",
                    "n", "k")
    terminal.expect(CURSOR + r"\[99998\] +- recurse\(\)", "u")
    terminal.quit()


@pytest.mark.parametrize("name", ["dumb", "no-such-terminal"])
def test_a_terminal_that_cannot_draw(ptflow, terminal, name):
    synthesize(ptflow, ONE_THREAD)
    terminal.start(before=f"TERM={name}")
    assert f"terminal of type '{name}'" in terminal.expect("^status 1")


def test_a_call_shows_its_values(ptflow, terminal):
    ptflow("record", "--args", "take_line", compile_fixture("values/types.c", "-O0"))
    terminal.start("--from", "take_line")
    terminal.expect(r"\?: help")
    terminal.expect(r'take_line\(line="GET /index.html", length=15\) = 3',
                    "/", "take_line", "Enter")
    terminal.quit()


def open_requests(ptflow, terminal, *options):
    program = compile_fixture("requests.c", "-O0", "-static")
    ptflow("record", "--engine=step", "--from=main", program)
    terminal.start("--from=main", *options)
    return terminal.expect(r"\+ handle\(\)  \{1\}")


def test_repeats_merge_and_keep_every_call(ptflow, terminal):
    screen = open_requests(ptflow, terminal, "--lines")
    costs = [e["instructions"] for e in of_type(ptflow.events("perf.data"), "return")
             if e["name"] == "handle"]
    assert re.search(rf" {sum(costs[:40])} in +\+ 40 x handle\(\)", screen)
    assert "+ 5 x parse(), note()" in screen and "+ 4 x (many x parse()), note()" in screen
    terminal.expect(CURSOR + r"40 x handle", "c")
    terminal.expect(rf" {max(costs)} in > .*handle\(\).* at requests.c:20", "c")
    terminal.expect("^main$")
    terminal.expect(CURSOR + r"handle\(\).* at requests.c:30", "G")


def test_values_stay_with_their_calls_when_repeats_merge(ptflow, terminal):
    program = compile_fixture("requests.c", "-O0", "-static")
    ptflow("record", "--from=main", "--args=handle", program)
    terminal.start()
    terminal.expect(r"40 x handle[\s\S]*handle\(id=99\) = 100")
    terminal.expect(CURSOR + r"handle\(id=2\) = 3", "/", "handle", "Enter", "n", "n")


def test_a_function_hides_at_a_key(ptflow, terminal):
    before = open_requests(ptflow, terminal)
    terminal.expect("^Outermost calls", "x")
    screen = terminal.expect(r"  41 hidden[\s\S]*^Hidden in every", "j", "x")
    assert "handle" not in screen and re.search(CURSOR + "main", screen, re.MULTILINE)
    terminal.expect("^Not found", "/", "handle", "Enter")
    terminal.expect("^This row is not one function", "j", "x")
    terminal.expect(r"  50 hidden(.*\n)+.* 5 x parse\(\) ", "l", "j", "j", "x", "u", "h")
    terminal.expect(CURSOR + r"4 x \(many x parse\(\)\) ", "G")
    terminal.expect(re.escape(before), "X", "g")


def test_panes_sum_calls_and_lead_to_them(ptflow, terminal):
    before = open_requests(ptflow, terminal)
    returns = of_type(ptflow.events("--from=main"), "return")
    handle = sum(e["instructions"] for e in returns if e["name"] == "handle")
    parse = next(e["instructions"] for e in returns if e["name"] == "parse")
    terminal.expect(rf"report by self, in instructions\n +{handle} +{handle - 43 * parse} +41 +0"
                    " > handle$", "r")
    terminal.expect(rf"by calls.*\n +{70 * parse} +{70 * parse} +70 +0 > parse$", "o", "o")
    terminal.expect(r"callers by total.*\n.* 70 +0 > - parse\n.* 43 +0 +\+ handle\n.* 27 +0 +main$",
                    "w")
    terminal.expect(r"- handle\n.* 43 +0 > +main$", "j", "l")
    terminal.expect(re.escape(before), "q")
    terminal.expect(CURSOR + r"handle\(\)", "j", "w", "Enter")
    terminal.expect("^Its calls are hidden", "x", "Enter")
    terminal.tmux("resize-window", "-x", 10, "-y", 2)
    terminal.tmux("resize-window", "-x", 120, "-y", 30)
    terminal.expect("^status 0", "q", "q")


def test_callers_of_a_syscall(ptflow, terminal):
    open_demo(ptflow, terminal)
    count = sum(e["name"] == "openat" for e in of_type(ptflow.events("perf.data"), "syscall"))
    terminal.expect(rf" {count} +{count} > - openat  <syscall>", "/", "openat", "Enter", "w")
