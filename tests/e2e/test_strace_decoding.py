"""Whatever strace decodes for ordinary programs, every engine decodes too."""

import functools
import os
import re
import shutil
import socket
import sys
import tempfile

import pytest

from support.build import BUILD, FIXTURES, PTFLOW, compile_fixture
from support.needs import needs_strace
from support.process import run
from support.scenes import needs_bpf
from support.strace_comparison import differences, undecoded
from support.strace_syntax import parse_trace

pytestmark = needs_strace

EVERYDAY = FIXTURES / "everyday"
PATH = os.environ["PATH"] + ":/usr/sbin"
SYSCALLS = pytest.param("syscalls", marks=needs_bpf)

# What strace decodes and we do not. docs/limits.md states the same list.
STATED = re.compile("|".join([
    r"^getrandom 0|^mount 4|:TCP_FASTOPEN_KEY 3",
    r"^(rt_)?sigreturn 0",
    r"^clone3 0\.after",
    r"^msg(snd|rcv) 1\.mtext",
    r"^mincore 2",
    r"^rseq 0",
    r"^set_thread_area (0\.(?!base_addr)|note)",
    r"\.(ipi6?_ifindex|sll_ifindex|sll_protocol)",
    r"^time note",
]))

# Where we differ on purpose: we show capabilities from 32 on as fields of their own and timeouts
# as structures, and leave out what waitid does not write.
DELIBERATE = re.compile(r"^capget 1\.|:SO_RCVTIMEO 3|^waitid 2\.si_[us]time")

# From other spellings of the same facts, mostly those of older straces, to ours.
SPELLINGS = [
    (r"(ioctl\(-?\d+, )(?:\w+ or )+", r"\1"),
    (r"data=\{u32=\d+, u64=(\d+)\}", lambda match: f"data={int(match[1]):#x}"),
    (r"\] => \[", " => "),
    (r"(sched_[gs]et(?:param|scheduler)\(.*)\[(\d+)\]", r"\1{sched_priority=\2}"),
    (r"(c_.flag=),", r"\g<1>0,"),
    (r"\bSO_(\w+)_OLD\b", r"SO_\1"),
    (r"cmsg_type=SO_", "cmsg_type=SCM_"),
    (r"UTIME_\w+", r"{tv_nsec=\g<0>}"),
    (r"child_stack=", "stack="),
    (r"child_tidptr=", "child_tid="),
    (r'sin6_flowinfo=htonl\(0\), inet_pton\(AF_INET6, (".*?"), &sin6_addr\), sin6_scope_id=0',
     r"sin6_addr=\1"),
    (r"(mbind\(.*)\[0x0+1\]", r"\1[0]"),
    (r"(io_submit\(.*?\[)(\{.*\})\]", r"\1{iocb=\2}]"),
    (r"(IOPRIO_CLASS_\w+,) ", r"\1"),
    (r"sa_data=(\w\w(?::\w\w)+)",
     lambda match: f"sa_data=[{match[1].replace('00', '0').replace(':', ', ')}]"),
]

# The numbers that differ between two runs of calls.c.
VARYING = re.compile("|".join([
    r"\.(sin_port|f_(blocks|files|[bf]free|bavail)|ru_\w+|tms_\w+|(shm|msg)_\w*time)\b",
    r"^(sysinfo|times?|gettimeofday|clock_gettime|timerfd_gettime\w*|getcpu) ",
    r"^ioctl:TIOCGPTN 2", r"cmsg_data\.tv_", r"(select6?|ppoll)(_time64)? note.*tv_",
]))


def trace(tracer, command):
    """The calls of a command that runs in an empty folder, and what it printed."""
    with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile("r") as log:
        words = (["strace", "-f"] if tracer == "strace" else
                 [PTFLOW, f"--engine={tracer}", "--format=flat"])
        result = run(*words, "-o", log.name, *command, cwd=folder,
                     env={"PATH": PATH, "HOME": folder, "LC_ALL": "C"})
        with open(log.name) as lines:
            text = lines.read()
    for pattern, ours in SPELLINGS if tracer == "strace" else []:
        text = re.sub(pattern, ours, text)
    return parse_trace(text, repeats_arguments=tracer != "strace"), result.stdout


@functools.lru_cache(maxsize=None)
def strace(*command):
    return trace("strace", command)[0]


def check(findings):
    report = [f"{place}\n{example}" for place, example in sorted(findings.items())
              if not STATED.search(place) and not DELIBERATE.search(place)]
    if report:
        pytest.fail("\n\n".join(report), pytrace=False)


def require(*programs):
    for program in programs:
        if not shutil.which(program, path=PATH):
            pytest.skip(f"needs {program}")


@pytest.fixture(scope="module")
def port():
    """A loopback port, held so that only a server which asks for it by number can get it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture(scope="module", params=["redis", "nginx", "tools", "python", "node", "java", "go"])
def command(request, port, tmp_path_factory):
    """A command that prints "served"."""
    built = tmp_path_factory.mktemp(request.param)
    if request.param == "redis":
        require("redis-server", "redis-cli")
        return "sh", EVERYDAY / "redis.sh", port
    if request.param == "nginx":
        require("nginx", "curl")
        return "sh", EVERYDAY / "nginx.sh", port
    if request.param == "tools":
        require("bash", "git")
        return "bash", EVERYDAY / "tools.sh"
    if request.param == "python":
        return sys.executable, "-S", EVERYDAY / "server.py"
    if request.param == "node":
        require("node")
        return "node", EVERYDAY / "server.js"
    if request.param == "java":
        require("java", "javac")
        run("javac", "-J-XX:TieredStopAtLevel=1", "-d", built, EVERYDAY / "Server.java")
        return "java", "-Xint", "-cp", built, "Server"
    require("go")
    run("go", "build", "-o", built / "server", EVERYDAY / "server.go",
        env={**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"})
    return (built / "server",)


@pytest.mark.parametrize("engine", [SYSCALLS, "ptrace", "translate"])
def test_real_programs(command, engine):
    ours, output = trace(engine, command)
    theirs = strace(*command)
    assert output == "served\n"
    names = {call.name for call in theirs}
    assert len(names & {call.name for call in ours}) > max(20, 0.8 * len(names))
    check(undecoded(theirs, ours))


@pytest.mark.parametrize("engine, bits", [
    pytest.param("syscalls", 64, marks=needs_bpf), ("ptrace", 64), ("translate", 64), ("step", 64),
    pytest.param("syscalls", 32, marks=needs_bpf), ("ptrace", 32)])
def test_every_value_of_a_fixed_program(engine, bits):
    if bits == 32 and " m32-mpers" not in run("strace", "-V").stdout:
        pytest.skip("needs a strace that knows 32-bit structures")
    program = compile_fixture("everyday/calls.c", "-static", f"-m{bits}")
    ours, _ = trace(engine, [program])
    assert len(ours) > 250
    assert [call.result for call in ours if "IPC_RMID" in call.line] == ["0"] * 3
    check(differences(strace(program), ours, VARYING))


def test_a_key_in_a_socket_option_is_not_recorded(ptflow):
    ptflow("record", "--engine=ptrace", compile_fixture("everyday/calls.c", "-static", "-m64"))
    recording = (ptflow.folder / "perf.data").read_bytes()
    assert b"reno" in recording and b"sixteen-byte-key" not in recording


@pytest.mark.parametrize("theirs, ours, places", [
    ('f({a=[{b="x, }"}]}) = 0', "f({a=[{b=0x1000}]}) = 0 /* main */", ["f 0.a.*.b"]),
    ("f(A|B, [4 => 2]) = 0", "f(A|0x2, 0x1000) = 0", ["f 0", "f 1"]),
    ("ioctl(1, A, [1]) = 0", "ioctl(1, 0x5401, 0x1000) = 0", ["ioctl:0x5401 1"]),
    ("f(0x1000 /* 2 vars */, 3) = 0", "f(0x2000, 4) = 0", []),
    ("f(1, {a=1}) = 0", "f(1) = 0", ["f 1"]),
    ("f([1]) = 1", "f(0x1000) = -1 EINTR (Interrupted system call)", []),
])
def test_the_search_for_bare_numbers(theirs, ours, places):
    assert sorted(undecoded(parse_trace(f"1 {theirs}", False),
                            parse_trace(f"2 {ours}", True))) == places


@pytest.mark.parametrize("ours, places", [
    ("f({a=1, b=2, c=3}, [4 => 2]) = 1 (in [3])", []),
    ("f({a=2}, [4 => 3]) = 1 (in [4])", ["f 0.a", "f 0.b", "f 1.*.after", "f note.*.*"]),
    ("f({a=1, b=2}, [4 => 2], 0) = 1", ["f 2", "f note"]),
])
def test_the_comparison_of_values(ours, places):
    theirs = "1 f({a=1, b=2, ...},  <unfinished ...>\n1 <... f resumed>[4 => 2]) = 1 (in [3])"
    assert sorted(differences(parse_trace(theirs, False), parse_trace(f"2 {ours}", True),
                              VARYING)) == places
