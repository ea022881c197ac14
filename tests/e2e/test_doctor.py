"""`ptflow doctor` on this machine, under restrictions, and on the simulated PT device."""

import os
import re
import signal
import subprocess
from typing import NamedTuple

import pytest

from support.build import PTFLOW
from support.device import AMD, BROADWELL, GUEST, Device
from support.needs import needs_program
from support.process import NOBODY, Ptflow, run
from support.replay import device_for, short_run
from support.scenes import WITHOUT_BPF, needs_bpf, needs_fallback
from support.tracee import as_user, install_tracee

NO_LEAK_CHECK = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}


class Row(NamedTuple):
    works: bool
    text: str


def rows_of(result):
    assert result.stderr == ""
    table = result.stdout.split("\n\n")[0]
    return {label: Row(verdict == "yes", " ".join(text.split())) for label, verdict, text in
            re.findall(r"^(\S.*?) +(yes|no) {4,}(.*(?:\n .*)*)", table, re.MULTILINE)}


def choice_of(result):
    return result.stdout.splitlines()[-1]


def test_every_engine_has_a_row(ptflow):
    names = ptflow("--engine=?", "true", status=2).stderr.split("auto, ")[1].split("\n")[0]
    assert set(rows_of(ptflow("doctor"))) == {
        *re.findall(r"\w+", names.split(";")[0]), "syscalls, no BPF", "ptrace -p"}


@pytest.mark.parametrize("who", ["ptflow", "user_ptflow"])
def test_the_verdicts_are_those_of_real_recordings(request, who):
    ptflow = request.getfixturevalue(who)
    result = ptflow("doctor")
    rows = rows_of(result)
    rows["syscalls"] = max(rows["syscalls"], rows["syscalls, no BPF"])
    for engine in ("pt", "syscalls", "ptrace"):
        status = ptflow("record", f"--engine={engine}", "true", status=None).returncode
        assert rows[engine].works == (status == 0), engine
    [taken] = re.findall(r"(\w+) engine\)", ptflow("record", "true").stderr)
    assert choice_of(result) == f"auto takes {taken}."


@needs_bpf
@needs_fallback
def test_root_has_both_sources_of_syscalls(ptflow):
    rows = rows_of(ptflow("doctor"))
    assert rows["syscalls"] == Row(True, "saw the syscall under its call path")
    assert rows["syscalls, no BPF"].works and "note: pointers" in rows["syscalls, no BPF"].text
    assert rows["ptrace -p"].works


@needs_fallback
def test_the_fallback_does_not_pass_for_bpf(ptflow):
    result = run(*WITHOUT_BPF, ptflow.path, "doctor")
    rows = rows_of(result)
    assert not rows["syscalls"].works and "BPF" in rows["syscalls"].text
    assert rows["syscalls, no BPF"].works


@needs_program("strip")
def test_a_stripped_copy_works_for_a_user_and_leaves_nothing(user_ptflow):
    run("strip", user_ptflow.path)
    folder = user_ptflow.folder
    rows = rows_of(user_ptflow("doctor", env={**os.environ, "TMPDIR": folder, "HOME": folder}))
    assert rows["ptrace"] == Row(True, "saw the syscall under its call path")
    assert rows["step"] == Row(True, "saw each call and return, and the syscall")
    assert not rows["syscalls"].works and "fix: " in rows["syscalls"].text
    assert os.listdir(folder) == ["ptflow"]


def test_an_ignored_sigchld_does_no_harm(ptflow):
    result = ptflow("doctor", env=NO_LEAK_CHECK,
                    preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert rows_of(result)["ptrace"].works


@pytest.mark.parametrize("refusal", ["deny-ptrace", "kill-ptrace"])
def test_a_filter_on_ptrace(user_ptflow, refusal):
    tracee = install_tracee(user_ptflow)
    result = run(*as_user(user_ptflow, tracee, refusal, user_ptflow.path, "doctor"),
                 env=NO_LEAK_CHECK, status=None)
    rows = rows_of(result)
    for label in ("ptrace", "ptrace -p", "step"):
        assert not rows[label].works
        assert re.search("seccomp.*fix: .*--cap-add SYS_PTRACE", rows[label].text)
    any_works = any(row.works for row in rows.values())
    assert result.returncode == (0 if any_works else 1)
    assert choice_of(result).startswith("auto takes" if any_works else "auto fails")


@needs_bpf
@pytest.mark.parametrize("refusal, fix, choice", [
    ("deny-perf", "--cap-add PERFMON", "auto takes ptrace."),
    ("kill-perf", "seccomp=unconfined", "auto fails: a seccomp filter kills the recorder.")])
def test_a_filter_on_perf_events(ptflow, refusal, fix, choice):
    result = run(install_tracee(ptflow), refusal, ptflow.path, "doctor", cwd=ptflow.folder)
    rows = rows_of(result)
    for label in ("syscalls", "syscalls, no BPF"):
        assert not rows[label].works and re.search(f"seccomp.*fix: .*{fix}", rows[label].text)
    assert rows["ptrace"].works
    assert choice_of(result) == choice
    assert os.listdir(ptflow.folder) == ["tracee"]


def as_stranger(capabilities):
    """A user that no other test shares the kernel's allowance of locked memory with."""
    return ["setpriv", f"--reuid={NOBODY - 2}", f"--regid={NOBODY}", "--clear-groups",
            f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]


@needs_bpf
@needs_program("prlimit")
def test_a_low_limit_on_locked_memory(user_ptflow):
    """Another recording has used up the allowance, so only RLIMIT_MEMLOCK is left."""
    user_ptflow.folder.chmod(0o755)
    holder = [*as_stranger("+sys_admin,+ipc_lock"), user_ptflow.path, "--engine=syscalls",
              "-o", os.devnull, "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env=NO_LEAK_CHECK) as process:
        assert process.stdout.readline() == b"\n"
        low, raised = (run("prlimit", f"--memlock={limit}", *as_stranger("+sys_admin"),
                           user_ptflow.path, "doctor", env=NO_LEAK_CHECK) for limit in (0, 8 << 20))
    row = rows_of(low)["syscalls"]
    assert not row.works and re.search("locked-memory.*fix: .*prlimit --memlock", row.text)
    assert choice_of(low) == "auto takes ptrace."
    assert rows_of(raised)["syscalls"].works


@pytest.mark.parametrize("scenario, expected", [
    ({"processor": AMD}, "AMD.*fix: .*Intel"),
    ({"processor": GUEST}, "virtual machine.*fix: run on the host"),
    ({"processor": BROADWELL, "vmx": "always"}, "VT-x.*fix: .*sudo modprobe -r kvm_intel"),
    ({"open_error": "EBUSY"}, "busy.*fix: .*sudo find /proc"),
    ({"paranoid": 3}, "paranoid is 3 fix: .*sudo sysctl kernel.perf_event_paranoid=2"),
    ({"locked_kb": 8}, "locked-memory.*fix: .*sudo prlimit --memlock"),
], ids=["amd", "guest", "vt-x", "busy", "paranoid", "locked-memory"])
def test_why_pt_does_not_work(ptflow, scenario, expected):
    result = ptflow("doctor", env=Device(ptflow.folder, children=1, **scenario).environment)
    row = rows_of(result)["pt"]
    assert not row.works and re.search(expected, row.text)
    assert re.fullmatch(r"auto takes (syscalls|ptrace)\.", choice_of(result))


def step_recording(folder, function):
    Ptflow(PTFLOW, folder)("record", "--engine=step", "--from", function, "-o", "source.data",
                           PTFLOW, "doctor", "--self-test")
    return folder / "source.data"


def doctor_replaying(ptflow, function="self_test_run", **scenario):
    device = Device(ptflow.folder, step_recording(ptflow.folder, function), children=1, **scenario)
    return ptflow("doctor", env=device.environment)


@needs_fallback
def test_a_true_trace_passes(ptflow):
    result = doctor_replaying(ptflow)
    assert rows_of(result)["pt"].works, result.stdout
    assert choice_of(result) == "auto takes pt."


def test_a_true_trace_passes_without_tracepoints_and_says_so(ptflow):
    row = rows_of(doctor_replaying(ptflow, paranoid=2))["pt"]
    assert row.works and "note: tracing calls without syscall names" in row.text


def test_a_trace_that_lacks_calls_fails(ptflow):
    result = doctor_replaying(ptflow, "ptflow_test_outer")
    row = rows_of(result)["pt"]
    assert not row.works and "the recording is wrong" in row.text
    assert choice_of(result).startswith("auto takes pt, which fails")


def test_syscalls_alone_do_not_pass_for_a_trace(ptflow):
    result = doctor_replaying(ptflow, vmx="0-100")
    row = rows_of(result)["pt"]
    assert not row.works and "VT-x" in row.text
    assert choice_of(result).startswith("auto takes pt, which fails")


def test_the_trace_of_another_program_fails(ptflow):
    device = device_for(ptflow, short_run(), children=1)
    row = rows_of(ptflow("doctor", env=device.environment))["pt"]
    assert not row.works and "shows none of that" in row.text


def test_an_empty_trace_fails(ptflow):
    row = rows_of(ptflow("doctor", env=Device(ptflow.folder, children=1).environment))["pt"]
    assert not row.works and "nothing was recorded" in row.text


def test_usage(ptflow):
    assert "Usage: ptflow doctor" in ptflow("doctor", "--help").stdout
    assert "unexpected argument 'pt'" in ptflow("doctor", "pt", status=2).stderr
