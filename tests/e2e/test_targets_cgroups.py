"""-G and --all-cgroups, on cgroups that the tests create."""

import re
import subprocess
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.needs import needs_perf, needs_root
from support.perf import perf
from support.process import run
from support.targets import (Attachee, mark_of, marks, path_to_mark, recording, scratch_cgroup,
                             with_and_without_bpf)

pytestmark = needs_root
SYSCALLS = "--engine=syscalls"


@pytest.fixture
def cgroup():
    with scratch_cgroup() as made:
        yield made


def cgroups_of_marks(events):
    return [(event["tid"], event["cgroup"]) for event in events if mark_of(event)]


@with_and_without_bpf
def test_members_are_traced_while_they_are_members(ptflow, cgroup, launcher):
    inside, outside = cgroup.child("in"), cgroup.child("out")
    with Attachee(ptflow) as old, Attachee(ptflow) as new:
        inside.child("below").take(old.pid)
        outside.take(new.pid)
        with recording(ptflow, SYSCALLS, "-G", inside.name, launcher=launcher) as messages:
            new.ask("t")
            child = old.ask("f")
            inside.take(new.pid)
            new.ask("m")
            outside.take(old.pid)
            old.ask("m")
        assert bool(launcher) == any("pointers are shown" in line for line in messages)
    events = ptflow.events("perf.data")
    assert marks(events) == [(child, 4), (new.pid, 1)]
    assert {event["pid"] for event in events} <= {old.pid, child, new.pid}
    assert path_to_mark(events, 1)[-4:] == ["main", "obey", "mark", "close"]
    assert f"attachee[{new.pid}]" in ptflow("show").stdout


@needs_perf
@with_and_without_bpf
@pytest.mark.parametrize("mapped_while_outside", [False, True])
def test_injected_code_is_caught(ptflow, cgroup, launcher, mapped_while_outside):
    inside, outside = cgroup.child("in"), cgroup.child("out")
    with Attachee(ptflow) as victim:
        inside.take(victim.pid)
        with recording(ptflow, SYSCALLS, "-G", inside.name, launcher=launcher):
            (outside if mapped_while_outside else inside).take(victim.pid)
            victim.wait_until_blocked()
            with subprocess.Popen([compile_fixture("injector.c"), str(victim.pid)],
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE) as injector:
                page = int(injector.stdout.readline())
                inside.take(victim.pid)
            assert injector.returncode == 0
            victim.ask("m")
    assert marks(ptflow.events("perf.data")) == [(victim.pid, 5), (victim.pid, 1)]
    script = perf("script", "--show-mmap-events", "-i", ptflow.folder / "perf.data").stdout
    assert re.search(rf"MMAP2 .*\[{page:#x}\(.*//anon\n(.*\n)*.*NR 3 \(3ed,", script)


def test_names_may_be_relative_full_nested_and_repeated(ptflow, cgroup):
    first, second = cgroup.child("a"), cgroup.child("b c")
    below = first.child("below")
    with Attachee(ptflow) as one, Attachee(ptflow) as two:
        below.take(one.pid)
        second.take(two.pid)
        with recording(ptflow, SYSCALLS, "-G", f"{below.name},{first.name[1:]}/", "-G", first.name,
                       f"--cgroup={second.directory}") as messages:
            one.ask("m")
            two.ask("m")
    assert "ptflow: recording 2 cgroups; Ctrl-C stops\n" in messages
    assert marks(ptflow.events("perf.data")) == [(one.pid, 1), (two.pid, 1)]


def test_a_command_is_not_moved(ptflow, cgroup):
    result = ptflow("record", SYSCALLS, "-G", cgroup.name, "cat", "/proc/self/cgroup")
    assert result.stdout == Path("/proc/self/cgroup").read_text()
    assert "idle" in result.stderr


@with_and_without_bpf
def test_ptflow_leaves_itself_out_of_its_own_cgroup(ptflow, cgroup, launcher):
    run(*launcher, "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup.directory,
        *ptflow.command, "record", SYSCALLS, "-G", cgroup.name, "sleep", "0.1", cwd=ptflow.folder)
    assert set(re.findall(r"(\S+)\[\d+\]$", ptflow("show").stdout, re.M)) == {"sleep"}
    assert len({event["pid"] for event in ptflow.events("perf.data")}) == 1


def test_a_missing_cgroup_is_named(ptflow, cgroup):
    for name in f"{cgroup.name}/missing", cgroup.directory / "missing":
        assert (f"no such cgroup: {name}; there is no directory {cgroup.directory}/missing" in
                ptflow("-G", name, status=1).stderr)


@pytest.mark.parametrize("engine", [SYSCALLS, "--engine=ptrace"])
@with_and_without_bpf
def test_all_cgroups_names_the_cgroup_of_each_task(ptflow, cgroup, engine, launcher):
    first, second = cgroup.child("first"), cgroup.child("second")
    with Attachee(ptflow) as one, Attachee(ptflow) as two:
        first.take(one.pid)
        second.take(two.pid)
        with recording(ptflow, engine, "--all-cgroups", "-p", f"{one.pid},{two.pid}",
                       launcher=launcher):
            one.ask("m")
            child = two.ask("f")
            later = cgroup.child("later")
            later.take(one.pid)
            one.ask("m")
    assert cgroups_of_marks(ptflow.events("perf.data")) == [
        (one.pid, first.name), (child, second.name), (one.pid, later.name)]
    assert marks(ptflow.events("perf.data", "--cgroup", second.name)) == [(child, 4)]


def test_a_cgroup_that_is_gone_at_once_still_has_its_name(ptflow, cgroup):
    script = ('cd "$0" && mkdir brief && sh -c "echo 0 >brief/cgroup.procs; exec true" && '
              'rmdir brief')
    ptflow("record", SYSCALLS, "--all-cgroups", "sh", "-c", script, cgroup.directory)
    assert f"{cgroup.name}/brief" in {event.get("cgroup") for event in ptflow.events("perf.data")}
