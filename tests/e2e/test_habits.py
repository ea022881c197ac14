"""The flat format and the flags that strace's users type, checked against strace."""

import datetime
import os
import re
import shutil
import signal
import time

import pytest

from support.kept_recordings import FOLDER
from support.process import parse_jsonl, run

SCRIPT = "cat /no/such/file /; kill -SEGV $$"
ENGINES = ["auto", "ptrace", "translate", "step"]
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")


def trace(ptflow, *arguments, **options):
    """The flat lines."""
    ptflow("--engine=ptrace", "--format=flat", "-o", "ours", *arguments, status=None, **options)
    return (ptflow.folder / "ours").read_text().splitlines()


def strace(ptflow, *arguments):
    run("strace", "-f", "-o", "theirs", *arguments, status=None, cwd=ptflow.folder)
    return (ptflow.folder / "theirs").read_text().splitlines()


def names(lines):
    return sorted(re.findall(r"^\d+ +(\w+)\(", "\n".join(lines), re.M))


def bare(line):
    return re.sub(r"^\d+ +| /\* [^/]* \*/$", "", line)


@needs_strace
@pytest.mark.parametrize("flags", [[], ["-T"], ["-tt"], ["-tttT"], ["-r"], ["-ttr"]])
def test_the_layout_is_that_of_strace(ptflow, flags):
    def shapes(lines):
        return [re.sub(r"\d", "0", re.sub(r"^\d+ +| /\* \S+ \*/$| +(?== )", "", line))
                for line in lines]

    arguments = [*flags, "--trace=chdir,exit_group", "sh", "-c", "cd /; cd /no/such; exit 3"]
    ours, theirs = trace(ptflow, *arguments), strace(ptflow, *arguments)
    assert len(ours) == 4 and shapes(ours) == shapes(theirs)
    assert ours[0].index("= ") == theirs[0].index("= ")


@pytest.mark.parametrize("engine, caller, path", [
    ("pt-simulated", "load_config", "main > load_config"),
    ("ptrace", "system_call", "_start > run > load_config > system_call")])
def test_the_caller_is_a_comment(ptflow, engine, caller, path):
    flags = ["show", "--format=flat", "-e", "openat", FOLDER / f"v1/{engine}.data"]
    assert f"ENOENT (No such file or directory) /* {caller} */\n" in ptflow(*flags).stdout
    assert f" /* {path} */\n" in ptflow(*flags, "-k").stdout


def test_signals_and_ends(ptflow):
    lines = [bare(line) for line in trace(ptflow, "-e", "none,kill", "sh", "-c", SCRIPT)]
    assert "+++ exited with 1 +++" in lines
    assert re.fullmatch(r"--- SIGSEGV {si_signo=SIGSEGV, si_code=SI_USER, si_pid=\d+, .*} ---",
                        lines[-2])
    assert lines[-1].startswith("+++ killed by SIGSEGV ")


def test_a_blocked_call_is_unfinished_and_resumed(ptflow):
    text = "\n".join(trace(ptflow, "-e", "clock_nanosleep", "sleep", "2"))
    assert re.search(r"clock_nanosleep\(.* <unfinished \.\.\.>.*\n"
                     r"\d+ +<\.\.\. clock_nanosleep resumed>.*\) = 0", text)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_time_of_day(ptflow, engine):
    before = time.time()
    printed = float(ptflow("record", f"--engine={engine}", "date", "+%s.%N",
                           env={"PATH": os.environ["PATH"]}).stdout)
    after = time.time()
    write, = [event for event in ptflow.events("perf.data", "-ttt", "-e", "write")
              if event["event"] == "syscall"]
    # The two clocks are read one after the other.
    assert printed - 0.1 < float(write["time"]) < after + 1

    zone = {**os.environ, "TZ": "XYZ-2"}
    seconds, fraction = write["time"].split(".")
    day = time.strftime("%H:%M:%S.", time.gmtime(int(seconds) + 2 * 3600)) + fraction
    for name in ["tree", "flat", "callindent", "jsonl"]:
        flags = ["show", f"--format={name}", "-e", "write"]
        assert write["time"] in ptflow(*flags, "-ttt").stdout
        assert day in ptflow(*flags, "-tt", env=zone).stdout
    started = re.search(r"^started +(.*)", ptflow("info", env=zone).stdout, re.M)[1]
    assert before - 1 < datetime.datetime.strptime(started, "%Y-%m-%d %H:%M:%S %z").timestamp() \
        <= after


def test_an_old_recording_has_no_time_of_day(ptflow):
    recording = FOLDER / "v1/ptrace.data"
    assert "has no time of day" in ptflow("show", "-tt", recording, status=1).stderr
    assert "started    not recorded\n" in ptflow("info", recording).stdout


@needs_strace
@pytest.mark.parametrize("flags", [
    ["-Z"], ["-e", "status=failed"], ["--status=unfinished"], ["-e", "status=!successful"],
    ["--successful-only", "-e", "openat"], ["-e", "/^open"], ["-e", "trace=/^(read|close)$"],
    ["--trace", "%fstat"], ["-e", "%%stat"], ["-e", "%stat,%lstat,%%statfs,close"],
    ["-P", "/etc/passwd", "-e", "openat"], ["-qkvT", "-e", "close"]])
def test_selects_what_strace_does(ptflow, flags):
    arguments = [*flags, "ls", "-l", "/etc/passwd", "/no/such/file"]
    ours = names(trace(ptflow, "-f", *arguments))
    assert ours and ours == names(strace(ptflow, *arguments))


@pytest.mark.parametrize("value, shown", [
    ("all", ["SIGCHLD", "SIGSEGV"]), ("none", []), ("!SIGCHLD", ["SIGSEGV"]),
    ("chld", ["SIGCHLD"]), ("11, Int", ["SIGSEGV"])])
def test_signal(ptflow, value, shown):
    lines = trace(ptflow, "-e", f"signal={value}", "sh", "-c", SCRIPT)
    assert re.findall(r"--- (\w+)", "\n".join(lines)) == shown and "kill" in names(lines)


def test_failed_leaves_errors_out_and_says_how_the_program_died(ptflow):
    text = "\n".join(trace(ptflow, "--failed=!ENOENT,ECHILD", "sh", "-c", SCRIPT))
    assert "EISDIR" in text and "ENOENT" not in text and ") = 0" not in text
    assert "+++ killed by SIGSEGV" in text


def test_summary(ptflow):
    flags = ["--engine=ptrace", "-e", "chdir", "sh", "-c", "cd /; cd /no/such; exit 3"]
    row, = parse_jsonl(ptflow("-c", "--format=jsonl", "-o-", *flags, status=3).stdout)
    assert (row["name"], row["calls"], row["errors"]) == ("chdir", 2, 1)
    text = ptflow("-fcw", *flags, status=3).stderr
    assert "chdir" in text and "chdir(" not in text


@pytest.mark.parametrize("engine", ENGINES[:3])
def test_environment(ptflow, engine):
    result = ptflow(f"--engine={engine}", "-E", "A=b=c", "-E", "GONE", "-E", "TMPDIR=/no/such",
                    "sh", "-c", "echo $A ${GONE-unset} $KEPT",
                    env={**os.environ, "GONE": "1", "KEPT": "kept"})
    assert result.stdout == "b=c unset kept\n"


@pytest.mark.parametrize("engine", ENGINES[:3])
def test_a_command_reads_the_output_and_is_waited_for(ptflow, engine):
    ptflow(f"--engine={engine}", "-o", "|sleep 0.3; grep -c 'killed by' >count", "sh", "-c", SCRIPT,
           status=-signal.SIGSEGV, stdout=None, stderr=None)
    assert (ptflow.folder / "count").read_text() == "1\n"


def test_show_prints_to_a_command(ptflow):
    recording = FOLDER / "v1/ptrace.data"
    assert ptflow("show", "-o", "|cat", recording).stdout == ptflow("show", recording).stdout


def test_jsonl_has_the_call_as_printed(ptflow):
    ptflow("record", "--engine=ptrace", "-e", "chdir", "sh", "-c", "cd /no/such", status=None)
    assert [event["text"] for event in ptflow.events("perf.data")
            if event["event"] == "syscall"] == ['chdir("/no/such") = -1 ENOENT']


# The ptrace engine cannot trace a whole machine, whatever the parser does.
@pytest.mark.parametrize("arguments", [["-a", "40", "cat"], ["-fa", "40", "-p", "1"],
                                       ["-a40", "cat"]])
@pytest.mark.parametrize("subcommand", [[], ["record"]])
def test_a_column_is_refused(ptflow, subcommand, arguments):
    assert "no flag sets a column" in ptflow(*subcommand, "--engine=ptrace", *arguments,
                                             status=2).stderr


@pytest.mark.parametrize("arguments, advice", [
    ("-ff true", "--by-thread"), ("-t true", "-tt"), ("-C true", "'report'"),
    ("-D 3 true", "--depth"), ("--inject=read true", "no equivalent"),
    ("-e inject=read:error=EIO true", "no equivalent"), ("-ttX true", "no equivalent"),
    ("record -c true", "ptflow -c"), ("record -tt true", "show -tt"),
    ("record -e status=failed true", "when printing"), ("--trace", "needs a value"),
    ("-tte", "needs a value"), ("--quiet=all true", "takes no value"),
    ("-e /( true", "regular expression"), ("--signal=x true", "SIGCHLD"),
    ("--failed=EIO,!EPERM true", "whole list"), ("--failed=EIO --failed=!EPERM true", "not both"),
    ("-E =x true", "NAME=VALUE"), ("--nonsense true", "unknown option --nonsense;")])
def test_advice(ptflow, arguments, advice):
    assert advice in ptflow(*arguments.split(), status=2).stderr


def test_a_subcommand_of_uftrace(ptflow):
    assert "ptflow show" in ptflow("replay", status=127).stderr
