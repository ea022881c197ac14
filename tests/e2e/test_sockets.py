"""-yy, against what the program knows of its sockets, and against strace."""

import re
import shutil
import socket
import sys

import pytest

from support.build import compile_fixture
from support.needs import needs_root, needs_strace
from support.process import run
from support.sockets import descriptors, expected_descriptors

ENGINES = ["ptrace", "translate", "step", pytest.param("syscalls", marks=needs_root)]
FLAGS = ["-yy", "-e", "fsync", "-o", "trace"]


@pytest.fixture(scope="module")
def hosts():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return ["127.0.0.1"]
    return ["127.0.0.1", "::1", "::ffff:127.0.0.1"]


def assert_all_described(folder, output, hosts):
    assert descriptors((folder / "trace").read_text()) == expected_descriptors(output, hosts)


@needs_strace
def test_strace_shows_what_is_expected(tmp_path, hosts):
    output = run("strace", *FLAGS, compile_fixture("socket_kinds.c"), *hosts, cwd=tmp_path).stdout
    assert_all_described(tmp_path, output, hosts)


@pytest.mark.parametrize("engine", ENGINES)
def test_each_kind_of_socket(ptflow, engine, hosts):
    output = ptflow(f"--engine={engine}", "--format=flat", *FLAGS,
                    compile_fixture("socket_kinds.c"), *hosts).stdout
    assert_all_described(ptflow.folder, output, hosts)


@pytest.mark.parametrize("engine", ["ptrace", "translate"])
def test_without_privileges(user_ptflow, engine, hosts):
    program = shutil.copy(compile_fixture("socket_kinds.c"), user_ptflow.folder)
    output = user_ptflow(f"--engine={engine}", "--format=flat", *FLAGS, program, *hosts).stdout
    assert_all_described(user_ptflow.folder, output, hosts)


def test_where_pidfd_getfd_is_forbidden(ptflow, hosts):
    output = run(compile_fixture("without_getfd.c"), ptflow.path, "--engine=ptrace",
                 "--format=flat", *FLAGS, compile_fixture("socket_kinds.c"), *hosts,
                 cwd=ptflow.folder).stdout
    assert_all_described(ptflow.folder, output, hosts)


@needs_root
@pytest.mark.parametrize("engine", ["ptrace", "translate", "syscalls"])
def test_addresses_in_another_namespace_from_a_thread(ptflow, engine, hosts):
    if len(hosts) == 1 or run("unshare", "-n", "true", status=None).returncode:
        pytest.skip("needs IPv6 and network namespaces")
    addresses = ["::", "1::", "1:0:0:2::3", "1::2:0:0:3:4", "1:0:2:3:40:500:6000:abcd"]
    script = f"""if True:
        import os, socket, threading
        def bind():
            for address in {addresses}:
                with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as end:
                    end.setsockopt(socket.SOL_IP, 15, 1)  # IP_FREEBIND
                    end.bind((address, 7))
                    os.fchown(end.fileno(), -1, -1)
        threading.Thread(target=bind).start()"""
    ptflow(f"--engine={engine}", "-yy", "-e", "fchown", "--format=flat", "-o", "trace",
           "unshare", "-n", sys.executable, "-S", "-c", script)
    assert re.findall(r"<UDPv6:\[\[(.*)\]:7\]>", (ptflow.folder / "trace").read_text()) == addresses


@pytest.mark.parametrize("engine", ["ptrace", pytest.param("syscalls", marks=needs_root)])
def test_one_y_shows_only_links(ptflow, engine):
    ptflow(f"--engine={engine}", "--format=flat", "-y", *FLAGS[1:],
           compile_fixture("socket_kinds.c"))
    *sockets, device, _ = descriptors((ptflow.folder / "trace").read_text())
    assert {re.sub(r"\d+", "0", text) for text in sockets} == {"socket:[0]"}
    assert device == "/dev/null"


def test_path_finds_a_device(ptflow):
    ptflow("--engine=ptrace", "--format=flat", "--path=/dev/null", *FLAGS,
           compile_fixture("socket_kinds.c"))
    assert descriptors((ptflow.folder / "trace").read_text()) == ["/dev/null<char 1:3>"]
