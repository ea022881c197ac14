"""What the ptrace engine records for an ordinary user, with strace as the witness."""

import os
import re
import signal
from collections import Counter

import pytest

from support.needs import needs_perf, needs_pt, needs_root, needs_strace, perf_event_paranoid
from support.perf import perf
from support.process import NOBODY, run
from support.tracee import RECORD, as_user, install_tracee, markers, record, select

# LeakSanitizer needs ptrace itself.
NO_LEAK_CHECK = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}


@pytest.fixture
def tracee(user_ptflow):
    return install_tracee(user_ptflow)


def calls_by_thread(events):
    threads = {}
    for event in select(events, "syscall"):
        if event["args"] is not None:
            threads.setdefault(event["tid"], []).append((event["name"], event.get("errno")))
    return sorted(threads.values(), key=str)


def strace_calls_by_thread(ptflow, *command):
    run(*as_user(ptflow, "strace", "-ff", "-o", "strace", *command), cwd=ptflow.folder)
    pattern = re.compile(r"^(\w+)\(.*\) += (?:-1 (E\w+)|\? (E\w+))?", re.MULTILINE)
    return sorted(([(name, error or restart or None) for name, error, restart in
                    pattern.findall(path.read_text())]
                   for path in ptflow.folder.glob("strace.*")), key=str)


def path_at(events, wanted):
    frames = []
    for event in events:
        if event is wanted:
            return frames
        if event["tid"] == wanted["tid"] and event["event"] == "call":
            frames.append(event["name"])
        elif event["tid"] == wanted["tid"] and event["event"] == "return":
            frames.pop()


@needs_strace
@pytest.mark.parametrize("flags", [(), ("-m32",)])
@pytest.mark.parametrize("case", ["family", "buffers"])
def test_calls_and_errors_match_strace(user_ptflow, case, flags):
    tracee = install_tracee(user_ptflow, *flags)
    ours = calls_by_thread(record(user_ptflow, tracee, case))
    assert ours and ours == strace_calls_by_thread(user_ptflow, tracee, case)


@needs_strace
def test_a_real_program_matches_strace(user_ptflow):
    command = ("ls", "-l", "/usr")
    assert calls_by_thread(record(user_ptflow, *command)) == \
        strace_calls_by_thread(user_ptflow, *command)


def test_only_the_exec_that_succeeds_is_shown_and_no_environment(user_ptflow):
    environment = {**os.environ, "PATH": "/missing:/usr/bin:/bin", "SECRET": "hunter2"}
    first = select(record(user_ptflow, "true", "a b", "", env=environment), "syscall")[0]
    assert (first["name"], first["ret"]) == ("execve", 0)
    assert first["args"][0].endswith("bin/true")
    assert '["true", "a b", ""]' in user_ptflow("show").stdout
    assert b"hunter2" not in (user_ptflow.folder / "perf.data").read_bytes()


def test_children_signals_and_exits_pair_up(user_ptflow, tracee):
    events = record(user_ptflow, tracee, "family")
    forked, vforked = (event["pid"] for event in select(events, "fork"))
    parent = events[0]["pid"]
    made = [e for e in select(events, "syscall") if e["name"] in ("clone", "vfork") and e["args"]
            is not None]
    assert [e["ret"] for e in made] == [forked, vforked]
    assert [(e["pid"], e["status"], e["comm"]) for e in select(events, "exit")] == \
        [(forked, 5, "tracee"), (vforked, 0, "true"), (parent, 0, "tracee")]
    assert [e["from_pid"] for e in select(events, "signal", "SIGUSR1")] == [parent]
    assert [e["ret"] for e in select(events, "syscall", "rt_sigreturn")] == [0]


def test_call_paths_reach_main_in_a_child_and_in_a_handler(user_ptflow, tracee):
    events = record(user_ptflow, tracee, "family")
    marker, = markers(events)
    assert path_at(events, marker)[-4:-1] == ["main", "family", "mark"]
    write, = select(events, "syscall", "write")
    assert {"_start", "family", "handle", "say"} <= set(path_at(events, write))
    assert not marker.get("stack_cut") and not write.get("stack_cut")


def test_exec_by_a_thread_that_is_not_the_leader(user_ptflow, tracee):
    events = record(user_ptflow, tracee, "exec-in-thread")
    call = select(events, "syscall", "execve")[1]
    assert call["tid"] != call["pid"] and (call["args"][0], call["ret"]) == ("/bin/true", 0)
    last = select(events, "exit")[-1]
    assert (last["tid"], last["comm"], last["status"]) == (call["pid"], "true", 0)


def test_renames(user_ptflow, tracee):
    assert [e["comm"] for e in markers(record(user_ptflow, "-e", "access", tracee, "rename"))] == \
        ["by-file", "by-prctl"]


@pytest.mark.parametrize("flags", [(), ("-m32",)])
def test_buffers_and_descriptors(user_ptflow, flags):
    user_ptflow(*RECORD, "-y", "-s", "8", install_tracee(user_ptflow, *flags), "buffers")
    text = user_ptflow("show").stdout
    for pattern in (r'write\(4<pipe:\[\d+\]>, "01234567"\.\.\., 10\) = 10',
                    r'read\(3<pipe:\[\d+\]>, "01234567"\.\.\., 64\) = 10',
                    r'writev\(.*iov_base="first", iov_len=5}, {iov_base="second".*}\], 2\) = 11',
                    r'readv\(.*iov_base="firstsec"\.\.\., iov_len=\d+}\], 1\) = 11',
                    r'AT_FDCWD</.+>, "/dev/null", O_RDONLY\) = 5</dev/null>',
                    r"close\(5</dev/null>\)",
                    r'access\("/edge", F_OK\)', r"access\(0x\w+000, F_OK\) = -1 EFAULT"):
        assert re.search(pattern, text), pattern


@pytest.mark.parametrize("refusal", [None, "old-kernel", "deny-readv"])
def test_int_80_in_a_64_bit_program(user_ptflow, tracee, refusal):
    if run(tracee, "int80", status=None).returncode == -signal.SIGSEGV:
        pytest.skip("needs a kernel with i386 emulation")
    launcher = [tracee, refusal] if refusal else []
    run(*as_user(user_ptflow, *launcher, user_ptflow.path, *RECORD, tracee, "int80"),
        cwd=user_ptflow.folder)
    calls = select(user_ptflow.events("perf.data"), "syscall", "access")[-2:]
    assert [(e["args"][0], e.get("abi"), e["errno"]) for e in calls] == \
        [("/low", "i386", "ENOENT"), ("/marker", None, "ENOENT")]


def test_a_selection_holds_in_a_grandchild(user_ptflow, tracee):
    events = record(user_ptflow, "-e", "access", "sh", "-c", f"{tracee} family; true")
    assert {e["name"] for e in select(events, "syscall")} == {"access"}
    marker, = markers(events)
    assert "mark" in path_at(events, marker)


def test_each_of_200_busy_threads_is_served(user_ptflow, tracee):
    calls = Counter(e["tid"] for e in select(record(user_ptflow, tracee, "crowd"), "syscall",
                                             "getppid"))
    assert len(calls) == 200 and min(calls.values()) >= 50


def test_a_crash(user_ptflow, tracee):
    events = record(user_ptflow, tracee, "crash", status=-signal.SIGSEGV)
    assert [e["address"] for e in select(events, "signal", "SIGSEGV")] == ["0x1230"]
    assert select(events, "exit")[0]["signal"] == "SIGSEGV"


@needs_perf
def test_perf_reads_the_recording(user_ptflow, tracee):
    calls = [e for e in select(record(user_ptflow, tracee, "family"), "syscall")
             if e["args"] is not None]
    script = perf("script", "-f", "-i", user_ptflow.folder / "perf.data").stdout
    assert [int(nr) for nr in re.findall(r"sys_enter: NR (\d+)", script)] == \
        [e["nr"] for e in calls]
    assert re.search(r" family\+0x\w+ \(.*tracee\)", script)


def test_auto_says_in_one_line_why_it_took_ptrace(user_ptflow):
    if perf_event_paranoid() < 0 or not needs_pt.args[0]:
        pytest.skip("this machine may give an ordinary user a better engine")
    said = user_ptflow("record", "true").stderr
    assert re.match(r"ptflow: no Intel PT \(.+\) and no syscall tracepoints \(.+\); "
                    r"tracing syscalls only, with ptrace", said)
    assert select(user_ptflow.events("perf.data"), "syscall", "exit_group")


@pytest.mark.parametrize("refusal", ["deny-ptrace", "kill-ptrace"])
def test_a_seccomp_filter_is_named(user_ptflow, tracee, refusal):
    result = run(*as_user(user_ptflow, tracee, refusal, user_ptflow.path, *RECORD, "touch", "ran"),
                 cwd=user_ptflow.folder, status=1, env=NO_LEAK_CHECK)
    assert re.fullmatch(r"ptflow: no ptrace \(a seccomp filter.*SYS_PTRACE\n", result.stderr)
    assert not (user_ptflow.folder / "ran").exists()


def test_a_command_that_is_traced_already(user_ptflow):
    result = user_ptflow(*RECORD, "-o", "outer.data", user_ptflow.path, *RECORD, "true", status=1,
                         env=NO_LEAK_CHECK)
    assert "the command is already traced by process" in result.stderr


@pytest.mark.parametrize("flags", [("-a",), ("-C", "0"), ("-G", "/")])
def test_wide_targets_are_refused(user_ptflow, flags):
    result = user_ptflow(*RECORD, *flags, "touch", "ran", status=None)
    assert result.returncode and not (user_ptflow.folder / "ran").exists()
    if "-G" not in flags:
        assert "-a, -C and -G need the pt or syscalls engine" in result.stderr


@needs_root
def test_lost_privileges_are_reported(user_ptflow, tracee):
    os.chown(tracee, NOBODY - 1, NOBODY)
    tracee.chmod(0o4755)
    if run(*as_user(user_ptflow, tracee, "identity")).stdout != f"{NOBODY - 1}\n":
        pytest.skip("set-user-ID has no effect here")
    result = user_ptflow(*RECORD, tracee, "identity")
    assert result.stdout == f"{NOBODY}\n"
    assert "tracee is set-user-ID, but runs without its privileges" in result.stderr


def test_unreadable_memory_is_reported(user_ptflow, tracee):
    assert "is not dumpable" in user_ptflow(*RECORD, tracee, "undumpable").stderr
    call = select(user_ptflow.events("perf.data"), "syscall", "access")[-1]
    assert isinstance(call["args"][0], int) and call["stack_cut"]
