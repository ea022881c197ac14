"""`--format=callindent` beside the perf script command whose columns it promises."""

import re

import pytest

from support.needs import needs_perf
from support.perf import normalize_flags, perf
from support.scenarios import MODES
from support.synthetic import Thread, simulate, write_recording

pytestmark = needs_perf

PROCESSES = [Thread(100, 100, rounds=18), Thread(200, 200, rounds=7)]
HEAD = r"(?P<comm> *\S+) +(?P<pid>\d+)(?P<cpu> \[\d+\])?(?P<time> +\d+\.\d+:)? +"
BRANCH = re.compile(HEAD + r"(?P<flags>tr strt(?: jmp)?|tr end(?:  \w+)?|call|return) .*?"
                    r"(?P<source>[0-9a-f]+) (?P<caller>\S+) => +(?P<target>[0-9a-f]+) "
                    r"(?P<callee>\S+)")
TRACEPOINT = re.compile(HEAD + r"(?P<event>raw_syscalls:\w+): +(?P<trace>NR .*)")


def parse(text):
    lines = [BRANCH.fullmatch(line) or TRACEPOINT.fullmatch(line) or line
             for line in text.splitlines()]
    assert [line for line in lines if isinstance(line, str)] == []
    return lines


def content(line):
    """All but the indented name, which is ptflow's own, and a branch's estimated time."""
    if line.re is TRACEPOINT:
        return line.group("comm", "cpu", "time", "event", "trace")
    return (*line.group("comm", "cpu", "source", "caller", "target", "callee"),
            normalize_flags(line["flags"]))


def columns(line):
    return (line.end("pid"), line.span("cpu"), line.span("time"),
            line.start("event" if line.re is TRACEPOINT else "flags"))


def both_outputs(ptflow, mode, *options):
    recording = write_recording(simulate(PROCESSES, MODES[mode]), ptflow.folder / "perf.data")
    clock = "time,cpu," if MODES[mode].timing else ""
    theirs = perf("script", "-i", recording, "--itrace=cr", "-F",
                  f"trace:{clock}comm,pid,event,trace", "-F",
                  f"hw:{clock}callindent,comm,pid,sym,ip,addr,flags")
    ours = ptflow("show", "--format=callindent", *options)
    # Some releases of perf print a column for an unknown CPU.
    return parse(ours.stdout), parse(theirs.stdout.replace(" [-01]", ""))


@pytest.mark.parametrize("decoder", ["--decoder=fast", "--decoder=libipt"])
@pytest.mark.parametrize("mode", ["per-cpu-mtc", "noretcomp", "dense-psbs", "per-thread-mtc"])
def test_each_process_has_the_lines_of_perf_in_order(ptflow, mode, decoder):
    ours, theirs = both_outputs(ptflow, mode, decoder)
    for pid in ("100", "200"):
        expected = [content(line) for line in theirs if line["pid"] == pid]
        assert len(expected) > 100
        assert [content(line) for line in ours if line["pid"] == pid] == expected


def test_an_untimed_file_has_the_lines_of_perf(ptflow):
    # perf prints all the tracepoints of an untimed file before its branches.
    ours, theirs = ([content(line) for line in
                     sorted(lines, key=lambda line: (line["pid"], line.re is BRANCH))]
                    for lines in both_outputs(ptflow, "per-thread-untimed"))
    assert ours == theirs != []


@pytest.mark.parametrize("mode", ["one-cpu", "per-thread-untimed"])
def test_the_columns_are_those_of_perf(ptflow, mode):
    ours, theirs = both_outputs(ptflow, mode)
    assert set(map(columns, ours)) == set(map(columns, theirs))


def test_a_call_is_indented_by_four_for_each_level(ptflow):
    ours, _ = both_outputs(ptflow, "one-cpu")
    indents = {line["callee"]: line.string.index(line["callee"]) for line in ours
               if line.re is BRANCH and line["flags"] == "call"}
    assert [indents[name] - indents["main"] for name in ("load_config", "close_nothing")] == [4, 8]
