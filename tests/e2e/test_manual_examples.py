"""Runs every command example of the manual, on programs and processes of the test's own."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import threading

import pytest

from support.build import FIXTURES, PTFLOW, ROOT, compile_fixture
from support.command_line import find_calls
from support.manual import pages
from support.needs import succeeds
from support.perf import PERF
from support.process import TIMEOUT_SECONDS, run
from support.replay import device_for, short_run
from support.scenes import needs_bpf
from support.targets import scratch_cgroup

if b"__asan_init" in PTFLOW.read_bytes():
    pytest.skip("the manual's examples run only without sanitizers", allow_module_level=True)

EXAMPLES = {example.command: example for page in pages() for example in page.examples()}
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
REQUESTS = b"GET\n" * 20
OPTIONAL_PROGRAMS = {"git", "jq", "less", "make", "node", "objdump", "perl", "python3", "setpriv"}
INSTALLERS = {"apt", "apt-get", "dpkg", "dpkg-buildpackage", "man", "sudo"}
# The other commands that may run, since they only read, and what each must print.
READERS = {"perf": r" call +.* main", "objdump": r"file format elf", "for": r"\A(\w+ \d+\n)*\Z"}
# The share of the words in a page's output that the real output must have. The rest may differ
# with the engine, the distribution's libraries and the machine.
SHARE_OF_WORDS = 0.6
# What each subcommand or format must print.
TREE = r"(?m)^# +time +took.*\n(.*\n)*.*(\w\(.*\)|main > )"
OUTPUTS = {
    "": TREE, "show": TREE, "tree": TREE,
    "report": r"(?mi)^.*calls.*\n.*\d.*\w",
    "info": r"engine +\w+\nformat .*version \d",
    "browse": r"(?s)\?: help.*main",
    "diff": r"The runs part in",
    "doctor": r"auto takes \w+",
    "jsonl": r'(?m)^\{"\w+":.*\}$',
    "flat": r"(?m)^\d+ +\w+\(.*\) += .* /\* \w+ \*/$",
    "summary-only": r"calls +errors +total .* syscall\n +\d",
    "callindent": r" call +.* main",
    "flamegraph": r"(?is)<!doctype html>.*main",
    "folded": r"(?m);main;.* \d+$",
    "chrome": r'(?s)"traceEvents".*"main"',
    "perfetto": r"(?s)\A\n.*main",
    "help": r"Usage: ptflow",
    "version": r"ptflow \d",
}


@pytest.fixture(scope="module")
def props(tmp_path_factory):
    """What the examples take for granted in their folder."""
    folder = tmp_path_factory.mktemp("props")
    shutil.copy(compile_fixture("demo.c", "-static"), folder / "app")
    shutil.copy(compile_fixture("manual/server.c"), folder / "server")
    (folder / "app.js").write_text("console.log(6 * 7)\n")
    (folder / "Makefile").write_text("all:\n\ttouch made\n")
    for name, function in (("perf.data", "main"), ("old.data", "load_config")):
        run(PTFLOW, "record", "--engine=step", "--from", function, "-o", name, "./app", cwd=folder)
    for name in ("new.data", "app.data"):
        shutil.copy(folder / "perf.data", folder / name)
    run(PTFLOW, "record", "--engine=translate", "-o", "ls.data", "ls", "-l", cwd=folder)
    run(PTFLOW, "record", "--engine=ptrace", "-o", "tar.data", "sh", "-c",
        "tar cf - server | gzip -1 >h.tgz", cwd=folder)
    (folder / "in.txt").write_text("hello\n")
    for name, status in (("good.data", 0), ("bad.data", 1)):
        run(PTFLOW, "record", "--engine=ptrace", "-o", name, "cat", "in.txt", cwd=folder,
            status=status)
        (folder / "in.txt").unlink(missing_ok=True)

    (folder / "bin").mkdir()
    (folder / "bin/ptflow").symlink_to(PTFLOW)
    (folder / "bin/perf").write_text(
        f'#!/bin/sh\nPATH={SYSTEM_PATH} exec {shlex.join(PERF)} "$@"\n')
    (folder / "bin/perf").chmod(0o755)
    return folder


@pytest.fixture
def environment(props, tmp_path):
    shutil.copytree(props, tmp_path, symlinks=True, dirs_exist_ok=True)
    return {"PATH": f"{tmp_path}/bin:{SYSTEM_PATH}", "HOME": str(tmp_path), "LC_ALL": "C"}


def is_system_wide(call):
    return bool({"all-cpus", "cpu"} & set(call.values))


def needs_tracepoints(call):
    return call.records and (call.values.get("engine") == "syscalls" or
                             bool({"cgroup", "all-cgroups"} & set(call.values)))


def needs_pt(call):
    return (call.values.get("engine") == "pt" or {"filter", "timing"} & set(call.values) or
            any(name == "event" and "intel_pt/" in value for name, value in call.options))


def check_without_running(command, calls):
    """With --help, ptflow checks the values of its options and goes no further."""
    for call in calls:
        harmless = [option for option in call.options if option[0] not in ("all-cpus", "cpu")]
        if "$" not in command:
            run(PTFLOW, *call._replace(options=[("help", None), *harmless]).arguments())
    program = next(word for word in shlex.split(command) if "=" not in word)
    assert ("/" in program or program in {"ptflow", *OPTIONAL_PROGRAMS, *INSTALLERS} or
            succeeds("bash", "-c", 'command -v "$0"', program)), f"what is {program}?"
    for task in re.findall(r"\./dev (\w+)", command):
        assert re.search(rf"^  {task}\b", run(ROOT / "dev", "help").stdout, re.M)


def reason_to_skip(command, calls):
    words = set(command.split())
    missing = [name for name in OPTIONAL_PROGRAMS & words
               if not shutil.which(name, path=SYSTEM_PATH)]
    reasons = {
        "it traces the whole machine, as only the qemu suite may":
            any(map(is_system_wide, calls)) or re.search(r"\bperf (?!script)", command),
        "it asks a server on the network": "://" in command,
        "it builds, tests or installs": "sudo" in words or not (
            calls or command.split()[0] in READERS),
        f"needs {', '.join(missing)}": missing,
        needs_bpf.kwargs["reason"]: needs_bpf.args[0] and any(map(needs_tracepoints, calls)),
        "needs perf": "perf" in words and not succeeds("perf", "version"),
        "needs root and a mount namespace": "setpriv" in words and PERF[0] != "unshare",
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


@contextlib.contextmanager
def running_server(folder):
    with subprocess.Popen([folder / "server"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            yield server
        finally:
            server.kill()


def run_on_server(call, folder, environment):
    """Aims the example at a server of our own, which gets its requests once ptflow has attached."""
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(scratch_cgroup()) if "cgroup" in call.values else None
        server = stack.enter_context(running_server(folder))
        if cgroup:
            cgroup.take(server.pid)
        aimed = call.with_values(pid=server.pid, tid=server.pid, cgroup=cgroup and cgroup.name)
        shell = stack.enter_context(subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", aimed.for_shell()], cwd=folder, env=environment,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True))
        watchdog = threading.Timer(TIMEOUT_SECONDS, os.killpg, (shell.pid, signal.SIGKILL))
        watchdog.start()
        stack.callback(watchdog.cancel)
        output = ""
        for line in shell.stdout:
            output += line
            if line.startswith("ptflow: recording "):
                server.communicate(REQUESTS)
                if cgroup:
                    os.killpg(shell.pid, signal.SIGTERM)
        assert shell.wait() == 0, output
        return output


def run_in_shell(command, folder, environment, keys=REQUESTS):
    return run("bash", "-o", "pipefail", "-c", f"ulimit -c 0; {command} && :", cwd=folder,
               env=environment, input=keys, status=None)


def run_call(call, ptflow, environment):
    """The output, once the exit status has been found to be that of the command untraced, or 0."""
    if call.records and {"pid", "tid", "cgroup"} & set(call.values):
        return run_on_server(call, ptflow.folder, environment)
    status, command, keys = 0, call.for_shell(), REQUESTS
    if call.records and call.operands:
        status = run_in_shell(shlex.join(call.operands), ptflow.folder, environment).returncode
        assert status not in (126, 127), "the example's command does not exist"
    if call.records and needs_pt(call):
        app = compile_fixture("demo.c", str(FIXTURES / "manual/await_replay.c"))
        shutil.copy(app, ptflow.folder / "app")
        environment = {**device_for(ptflow, short_run()).environment, **environment}
    if call.subcommand == "diff" and call.operands:
        status = 1
    if "setpriv" in call.before:
        mount = "mount -t tracefs none /sys/kernel/tracing 2>/dev/null"
        command = shlex.join(["unshare", "--mount", "sh", "-c", f"{mount}; {command}"])
    if call.subcommand == "browse":
        if "built without" in ptflow("browse", status=1).stderr:
            pytest.skip("needs a build with ncursesw")
        command, keys = f"TERM=xterm script -qec {shlex.quote(command)} /dev/null", b"q"
    result = run_in_shell(command, ptflow.folder, environment, keys)
    assert result.returncode == status, result.stderr[-2000:]
    return result.stdout + result.stderr


def file_written(call, folder):
    name = call.values.get("output", "perf.data" if call.subcommand == "record" else "-")
    return None if name == "-" else folder / name


def check_output(call, output, ptflow):
    values, file = call.values, file_written(call, ptflow.folder)
    kind = next((name for name in ("help", "version", "summary-only") if name in values),
                values.get("format") or call.subcommand)
    if kind == "export":
        kind = {".html": "flamegraph", ".pftrace": "perfetto"}[file.suffix]
    if kind == "record":
        kinds = {event["event"] for event in ptflow.events(file)}
        assert kinds & {"call", "syscall"}
        assert ("snapshot" in kinds) == bool({"snapshot", "trigger"} & set(values))
        return
    text = file.read_bytes().decode(errors="replace") if file else output
    assert re.search(OUTPUTS[kind], text), text[:2000]


def check_likeness(shown, output):
    expected, actual = (set(re.findall(r"\b[A-Za-z_]\w+", text)) for text in (shown, output))
    assert len(expected & actual) >= SHARE_OF_WORDS * len(expected), expected - actual


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=lambda example: " ".join(
    f"{example.page} {example.command}".split()))
def test_example(example, ptflow, environment):
    command = example.command
    if os.geteuid() == 0:
        command = command.replace("sudo ptflow ", "ptflow ")
    calls = find_calls(command)
    if reason := reason_to_skip(command, calls):
        check_without_running(command, calls)
        pytest.skip(reason)
    if not calls:
        (ptflow.folder / "src").symlink_to(ROOT / "src")
        result = run_in_shell(command, ptflow.folder, environment, keys=None)
        assert (result.returncode, result.stderr) == (0, "")
        assert re.search(READERS[command.split()[0]], result.stdout)
        return
    assert len(calls) == 1, "give each use of ptflow a line of its own"
    if file := file_written(calls[0], ptflow.folder):
        file.unlink(missing_ok=True)
    output = run_call(calls[0], ptflow, environment)
    check_output(calls[0], output, ptflow)
    check_likeness(example.shown, output)


@pytest.mark.parametrize("command", [
    "ptflow -a", "ptflow record -ya true", "A=1 ptflow --cpu=0 | less", "ptflow --all-cp true",
    "perf record -e intel_pt//u -o - | ptflow show -", "sh -c 'ptflow -a'"])
def test_no_example_traces_the_whole_machine(command):
    assert reason_to_skip(command, find_calls(command))
