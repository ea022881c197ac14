"""--from and --count with the step engine, as an ordinary user."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.paths import syscalls_with_paths
from support.process import TIMEOUT_SECONDS, parse_jsonl, run
from support.tracee import as_user, install_tracee, select, status_field, wait_until

RECORD = ("record", "--engine=step", "--from")
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
# The first takes debug registers, and the second int3.
PATTERNS = pytest.mark.parametrize("pattern", ["wanted", "want*"])


def install(ptflow, *flags):
    return ptflow.install(compile_fixture("from_cases.c", "-pthread", "-ldl", *flags))


def trace(ptflow, function, case, *options, flags=(), status=0):
    ptflow(*RECORD, function, *options, install(ptflow, *flags), case, status=status)
    events = ptflow.events("perf.data")
    assert not select(events, "gap")
    return events


def marks(events):
    return [call["args"][0] for call in select(events, "syscall", "access")]


def paths(events):
    return [call["path"] for call in syscalls_with_paths(events) if call["name"] == "access"]


@pytest.mark.parametrize("flags", [(), ("-static",), ("-m32",)], ids=str)
def test_each_call_is_traced_under_its_callers(user_ptflow, flags):
    events = trace(user_ptflow, "wanted", "thrice", flags=flags)
    assert marks(events) == ["/1", "/2", "/3"]
    for path in paths(events):
        assert path[0] == "_start"
        assert path[path.index("main"):][:4] == ["main", "thrice", "wanted", "mark"]
    assert len(select(events, "return", "wanted")) == 3


def test_the_tree_names_a_thread_once(user_ptflow):
    result = user_ptflow("--engine=step", "--from=wanted", install(user_ptflow), "thrice")
    assert result.stderr.count("took  from_cases[") == 1


@PATTERNS
def test_after_the_count_the_command_runs_on_untraced(user_ptflow, pattern):
    events = trace(user_ptflow, pattern, "outlast", "--count=2", status=7)
    assert marks(events) == ["/1", "/2"]


def test_a_glob_may_match_more_functions_than_there_are_debug_registers(user_ptflow):
    assert marks(trace(user_ptflow, "want*", "several")) == ["/a", "/b", "/c", "/1", "/2", "/3"]


@PATTERNS
def test_any_thread_may_enter(user_ptflow, pattern):
    events = trace(user_ptflow, pattern, "threads")
    assert sorted(marks(events)) == ["/1", "/2", "/3"]
    assert len({call["tid"] for call in select(events, "syscall")}) == 3
    assert all(path[-4:-1] == ["work", "wanted", "mark"] for path in paths(events))


def test_threads_started_during_a_call_are_traced(user_ptflow):
    assert sorted(marks(trace(user_ptflow, "threads", "threads"))) == [
        "/1", "/2", "/3", *["/outside"] * 3]


@PATTERNS
def test_a_forked_child_may_enter(user_ptflow, pattern):
    events = trace(user_ptflow, pattern, "forks")
    assert marks(events) == ["/1", "/2", "/3", "/4"]
    assert len({call["pid"] for call in select(events, "syscall")}) == 2


def test_a_child_does_not_inherit_the_callers_of_an_earlier_call(user_ptflow):
    user_ptflow(*RECORD, "write", "sh", "-c", "echo; (exit 0); echo")
    events = user_ptflow.events("perf.data")
    [fork] = select(events, "fork")
    assert len(select(events, "syscall", "write")) == 2
    assert not [call for call in select(events, "call") if call["pid"] == fork["pid"]]


def test_an_exec_ends_a_call(user_ptflow):
    user_ptflow(*RECORD, "execve", "env", install(user_ptflow), "thrice")
    calls = select(user_ptflow.events("perf.data"), "syscall")
    assert [(call["name"], call["ret"]) for call in calls] == [("execve", 0)]


@pytest.mark.parametrize("count, depths", [(1, [3, 2, 1]), (2, [3, 2, 1, 1])])
def test_recursive_calls_belong_to_the_outermost(user_ptflow, count, depths):
    events = trace(user_ptflow, "descend", "recursion", f"--count={count}")
    assert [path.count("descend") for path in paths(events)] == depths


def test_longjmp_ends_a_call(user_ptflow):
    assert marks(trace(user_ptflow, "leap", "jump")) == ["/1"]


def test_a_handler_on_a_higher_stack_does_not_end_a_call(user_ptflow):
    assert marks(trace(user_ptflow, "interrupted", "handler")) == ["/2", "/1"]


def test_a_library_may_be_loaded_later_and_again(user_ptflow):
    user_ptflow.install(compile_fixture("from_plugin.c", "-shared", "-fPIC"))
    events = trace(user_ptflow, "plugin_work", "plugin")
    assert marks(events) == ["/plugin"] * 2
    assert all(path[path.index("main"):][:3] == ["main", "plugin", "plugin_work"]
               for path in paths(events))


def callees_of_measure(events):
    calls = select(events, "call")
    return [callee["name"] for caller, callee in zip(calls, calls[1:])
            if caller["name"] == "measure"]


@pytest.mark.parametrize("flag", ["-Wl,-z,lazy", "-Wl,-z,now", "-static"])
def test_an_ifunc_is_traced_in_the_function_that_it_chose(user_ptflow, flag):
    [name] = callees_of_measure(trace(user_ptflow, "strlen", "measure", flags=[flag]))
    assert name.startswith("__strlen_")


def test_main_of_a_stripped_program(user_ptflow):
    (user_ptflow.folder / "only").mkdir(mode=0o755)
    (user_ptflow.folder / "only/file").touch()
    result = user_ptflow("--engine=step", "--from", "main", "--format=jsonl", "ls", "only",
                         env={"PATH": os.defpath, "LD_BIND_NOW": "1"})
    assert result.stdout == "file\n"
    calls = syscalls_with_paths(parse_jsonl(result.stderr))
    assert all("main" in call["path"] for call in calls)
    assert any(call["name"] == "getdents64" and "readdir" in str(call["path"]) for call in calls)


@pytest.mark.parametrize("name, complaint", [
    ("wnated", "no function matches 'wnated'; the nearest are: wanted"),
    ("descend", "descend was found, but never entered")])
def test_no_call_is_an_error(user_ptflow, name, complaint):
    assert complaint in user_ptflow(*RECORD, name, install(user_ptflow), "thrice", status=1).stderr


@pytest.mark.parametrize("options, remedy", [
    (["--from=", "--engine=step"], "needs the name of a function"),
    (["--count=1", "--engine=step"], "name it with --from"),
    (["--count=0", "--from=main", "--engine=step"], "--count")])
def test_usage_errors(ptflow, options, remedy):
    result = ptflow(*options, "echo", "ran", status=2)
    assert remedy in result.stderr and not result.stdout


class Server:
    """The fixture's `serve` case, and the ptflow that is attached to it."""

    def __init__(self, ptflow, start):
        self.ptflow, self.start = ptflow, start
        self.process = start(as_user(ptflow, install(ptflow), "serve"))
        assert self.process.stdout.read(1) == b"."

    def ask(self, request=b"?"):
        self.process.stdin.write(request)
        assert self.process.stdout.read(1) == request

    def attach(self, *arguments):
        self.tracer = self.start([*self.ptflow.command, *RECORD, *arguments,
                                  "-p", str(self.process.pid)])
        self.await_line(b"Ctrl-C stops")

    def await_line(self, text):
        assert any(text in line for line in self.tracer.stderr)

    def events(self):
        assert self.tracer.wait(TIMEOUT_SECONDS) == 0, self.tracer.stderr.read()
        return self.ptflow.events("perf.data")

    def assert_unharmed(self):
        assert status_field(self.process.pid, "TracerPid") == "0"
        self.ask()
        self.process.stdin.close()
        assert self.process.wait(TIMEOUT_SECONDS) == 0


@pytest.fixture
def server(user_ptflow):
    if YAMA.exists() and int(YAMA.read_text()):
        pytest.skip("Yama forbids attaching")
    started = []

    def start(command):
        started.append(subprocess.Popen(
            command, cwd=user_ptflow.folder, bufsize=0, start_new_session=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)))
        return started[-1]

    yield Server(user_ptflow, start)
    for process in started:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@PATTERNS
def test_with_a_process_the_count_ends_the_recording(server, pattern):
    server.attach(pattern, "--count=2")
    for _ in range(3):
        server.ask()
    events = server.events()
    assert [path[path.index("main"):][:3] for path in paths(events)] == [
        ["main", "serve", "wanted"]] * 2
    server.assert_unharmed()


def test_an_ifunc_that_was_resolved_before_attaching(server):
    server.attach("strlen", "--count=1")
    server.ask()
    [name] = callees_of_measure(server.events())
    assert name.startswith("__strlen_")


@PATTERNS
@pytest.mark.parametrize("request_byte", [b"?", b"f"], ids=["process", "forked child"])
def test_ctrl_c_leaves_no_breakpoint(server, pattern, request_byte):
    server.attach(pattern)
    server.ask(request_byte)
    server.tracer.send_signal(signal.SIGINT)
    assert marks(server.events()) == ["/1"]
    server.assert_unharmed()


def test_ctrl_c_in_the_middle_of_a_call(server):
    server.attach("read")
    server.ask()
    wait_until(lambda: status_field(server.process.pid, "State") == "S")
    server.tracer.send_signal(signal.SIGINT)
    assert select(server.events(), "syscall", "read")
    server.assert_unharmed()


def test_with_a_process_a_wrong_name_is_told_at_once(server):
    server.attach("wnated")
    server.await_line(b"the nearest are: wanted")
    server.tracer.send_signal(signal.SIGINT)
    assert server.tracer.wait(TIMEOUT_SECONDS) == 1
    server.assert_unharmed()


def test_without_perf_events_ptrace_sets_and_clears_the_breakpoints(user_ptflow):
    result = run(*as_user(user_ptflow, install_tracee(user_ptflow), "deny-perf", user_ptflow.path,
                          *RECORD, "wanted", "--count=2", install(user_ptflow), "outlast"),
                 cwd=user_ptflow.folder, status=7)
    assert "so ptrace sets them" in result.stderr
    assert marks(user_ptflow.events("perf.data")) == ["/1", "/2"]
