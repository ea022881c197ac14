"""What abbreviated a long flag in a release means that flag for good."""

import re

import pytest

from support.command_line import flags_of

CAPTURE = ("pid tid cgroup all-cpus cpu duration all-cgroups event string-limit decode-fds engine "
           "from count snapshot snapshots trigger filter timing mmap-pages ")
DISPLAY = "output format unfold by-thread deltatime color "
READING = "names lines inline symfs decoder jobs "
FILTERS = "failed path slower hide depth lib no-libs time last "
READER = "input from count tid pid cgroup event " + READING + FILTERS
# For each release, the flags of each subcommand.
RELEASES = [{
    "": CAPTURE + DISPLAY + READING + FILTERS,
    "record": CAPTURE + "output bundle",
    "show": READER + DISPLAY + "no-pager",
    "report": READER + "output format table by sort top diff",
    "export": READER + "output format",
    "browse": READER,
    "info": "input symfs",
    "doctor": "",
}]


def fitting(prefix, names):
    return [name for name in names if name.startswith(prefix)]


@pytest.mark.parametrize("subcommand, released",
                         [pair for release in RELEASES for pair in release.items()],
                         ids=lambda text: text[:6])
def test_released_abbreviations_keep_their_meaning(ptflow, subcommand, released):
    names = [*released.split(), "help", "version"]
    today = {flag.name: flag for flag in flags_of(subcommand)}
    for name in names:
        unique = [name[:end] for end in range(1, len(name)) if fitting(name[:end], names) == [name]]
        for prefix in {*unique[:1], *(p for p in unique if len(fitting(p, today)) > 1)}:
            # A wrong use makes ptflow say which flag it understood.
            word = f"--{prefix}" if today[name].needs_value else f"--{prefix}=?"
            complaint = ptflow(*subcommand.split(), word, status=2).stderr
            assert re.match(f"ptflow: --{name}[: ]", complaint), (word, complaint)


def test_an_abbreviation_takes_its_value_in_either_form(ptflow):
    trace = ptflow("--en", "ptrace", "--st=2", "--u", "-e", "write", "echo", "hello").stderr
    assert 'write(1, "he"..., 6)' in trace


def test_an_ambiguous_abbreviation_lists_its_meanings(ptflow):
    complaint = ptflow("record", "--all", status=2).stderr
    assert "--all may mean --all-cpus or --all-cgroups" in complaint
