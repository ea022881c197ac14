"""What is copied of a syscall's memory: long data, and its forms in text and JSON."""

import random

import pytest

from support.needs import needs_root, needs_strace
from support.process import run

ENGINES = ["ptrace", "translate", pytest.param("syscalls", marks=needs_root)]
PYTHON = ("/usr/bin/python3", "-ISc")
MIB = 1 << 20


def calls(ptflow, *names):
    return [event for event in ptflow.events("perf.data")
            if event["event"] == "syscall" and event["name"] in names]


def ascii_noise(size):
    return "".join(random.Random(size).choices("abcdefghijklmnopqrstuvwxyz", k=size))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("flags", [[], ["-z"], ["-S", "-m", "16M"]])
def test_a_mebibyte_is_kept_whole(ptflow, engine, flags):
    if engine == "translate" and "-S" in flags:
        flags = ["-y"]
    data = ascii_noise(MIB + 1)
    (ptflow.folder / "in").write_text(data)
    ptflow("record", f"--engine={engine}", "-s", "1M", *flags,
           "dd", "if=in", "of=out", "bs=2M", "count=1", "status=none")
    read, write = calls(ptflow, "read", "write")[-2:]
    assert read["args"][1] == write["args"][1] == data[:MIB]
    assert read["decoded"][1] == write["decoded"][1] == {"cut": data[:MIB]}


@pytest.mark.parametrize("engine", ENGINES)
def test_all_iovecs_and_a_long_argv_are_kept(ptflow, engine):
    word = ascii_noise(30000)
    ptflow("record", f"--engine={engine}", "-s", "64K", *PYTHON,
           "import os; os.writev(1, [b'%d' % n for n in range(1024)])", word)
    writev, = calls(ptflow, "writev")
    assert [part["iov_base"] for part in writev["decoded"][1]] == list(map(str, range(1024)))
    assert writev["args"][1] == "0"
    assert calls(ptflow, "execve")[0]["decoded"][1][-1] == word


SCENE = """
import array, os, select, socket
a, b = socket.socketpair()
a.sendmsg([b"x" * 40], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [1]))])
poller = select.poll()
poller.register(a, select.POLLIN)
poller.register(b, select.POLLIN)
poller.poll(0)
socket.create_server(("127.0.0.1", 0)).getsockname()
os.stat("/dev/null")
os.waitpid(os.fork() or os._exit(3), 0)
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_decoded_has_values(ptflow, engine):
    ptflow("record", f"--engine={engine}", *PYTHON, SCENE)
    last = {call["name"]: call for call in
            calls(ptflow, "sendmsg", "poll", "bind", "newfstatat", "stat", "wait4", "socketpair")}
    a, b = last["socketpair"]["decoded"][3]
    assert last["sendmsg"]["decoded"] == [a, {
        "msg_name": None, "msg_namelen": 0,
        "msg_iov": [{"iov_base": {"cut": "x" * 32}, "iov_len": 40}], "msg_iovlen": 1,
        "msg_control": [{"cmsg_len": 20, "cmsg_level": "SOL_SOCKET", "cmsg_type": "SCM_RIGHTS",
                         "cmsg_data": [1]}],
        "msg_controllen": 24, "msg_flags": "0"}, "0"]
    assert last["poll"]["decoded_ret"] == {"ready": [{"fd": b, "revents": "POLLIN"}]}
    assert last["bind"]["decoded"][1] == {"sa_family": "AF_INET", "sin_port": 0,
                                          "sin_addr": "127.0.0.1"}
    status = (last.get("stat") or last["newfstatat"])["decoded"][-2]
    assert (status["st_mode"], status["st_rdev"]) == ("S_IFCHR|0666", "makedev(0x1, 0x3)")
    assert status["st_nlink"] == 1
    assert last["wait4"]["decoded"][1] == {"exited": 3}


@needs_strace
@pytest.mark.parametrize("flag", ["-x", "-xx"])
def test_hex_strings_are_those_of_strace(ptflow, flag):
    command = (*PYTHON, r"import os; os.write(2, b'text\n'); os.write(2, b'a\1b')")
    run("strace", flag, "-e", "write", "-o", "peer", *command, cwd=ptflow.folder)
    ptflow(flag, "--format=flat", "-e", "write", "-o", "ours", *command)

    def strings(name):
        return (ptflow.folder / name).read_text().split('"')[1::2]

    assert strings("ours") == strings("peer") != []


@pytest.mark.parametrize("engine", ENGINES)
def test_path_finds_descriptors_in_select_and_far_into_poll(ptflow, engine):
    (ptflow.folder / "wanted").touch()
    script = ("import os, select\n"
              "others = [os.open('/dev/null', 0) for _ in range(100)]\n"
              "wanted = os.open('wanted', 0)\n"
              "for fds in others, others + [wanted]:\n"
              "    select.select(fds, [], [], 0)\n"
              "    poller = select.poll()\n"
              "    list(map(poller.register, fds))\n"
              "    poller.poll(0)\n")
    ptflow(f"--engine={engine}", "--format=flat", "-o", "trace", "-P", "wanted", *PYTHON, script)
    lines = (ptflow.folder / "trace").read_text().splitlines()
    assert [line.split()[1].split("(")[0] for line in lines if "= 101 " in line or "= 100 " in line
            ] in (["pselect6", "poll"], ["select", "poll"])


UNTOUCHED = """
import ctypes, mmap, struct
libc = ctypes.CDLL(None)
def untouched(*numbers):
    with open("time", "w+b") as file:
        file.write(struct.pack("qq", *numbers))
        file.flush()
        return (ctypes.c_char * 16).from_buffer(mmap.mmap(file.fileno(), 16, mmap.MAP_PRIVATE))
libc.syscall(23, 0, None, None, None, untouched(0, 1000))
both = untouched(1 << 9, 0)
libc.syscall(14, 0, both, both, 8)
"""


@needs_root
def test_memory_that_the_call_overwrites_is_not_read_late(ptflow):
    ptflow("record", "--engine=syscalls", *PYTHON, UNTOUCHED)
    select, = calls(ptflow, "select")
    timeout, added = select["decoded"][4], calls(ptflow, "rt_sigprocmask")[-1]["decoded"][1]
    assert timeout == {"tv_sec": 0, "tv_usec": 1000} or timeout == hex(select["args"][4])
    assert added == ["SIGUSR1"] or added[:2] == "0x"
