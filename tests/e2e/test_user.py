"""-u, which runs the command as another user."""

import grp
import pwd

import pytest

from support.needs import needs_root
from support.process import NOBODY, run
from support.tracee import select

STATUS = ("grep", "-E", "^(Uid|Gid|Groups|CapPrm|CapEff|NoNewPrivs)", "/proc/self/status")


def member_of_groups():
    """A user with supplementary groups, if the machine has one."""
    members = {name for group in grp.getgrall() for name in group.gr_mem}
    users = [user for user in pwd.getpwall() if user.pw_uid and user.pw_name in members]
    return users[0] if users else pwd.getpwuid(NOBODY)


@needs_root
@pytest.mark.parametrize("flags", [["--engine=auto"], ["--engine=ptrace"], ["--engine=translate"],
                                   ["--engine=step", "--from=exit"]], ids=lambda flags: flags[0])
def test_the_command_has_the_ids_and_groups_of_the_user(ptflow, flags):
    user = member_of_groups()
    expected = run("setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--init-groups",
                   *STATUS).stdout
    assert ptflow("record", *flags, "-u", user.pw_name, *STATUS).stdout == expected
    events = ptflow.events("perf.data")
    assert select(events, "syscall", "exit_group")
    assert not select(events, "syscall", "setresuid")
    assert not [gap for gap in select(events, "gap") if "untranslated" in str(gap)]


@needs_root
def test_numbers(ptflow):
    assert ptflow("-u", NOBODY, "id", "-u").stdout == f"{NOBODY}\n"
    assert ptflow("-u", "4711:815", "sh", "-c", "id -u; id -G").stdout == "4711\n815\n"


@needs_root
@pytest.mark.parametrize("name", ["no-such-user", "", "1:", "4294967295:1"])
def test_an_unknown_user(ptflow, name):
    assert f"there is no user '{name}'" in ptflow("-u", name, "true", status=2).stderr


@needs_root
def test_it_needs_a_command(ptflow):
    with_own_pid = ("sh", "-c", f"{ptflow.path} -u root -p $$")
    assert "-u says whom a command runs as" in run(*with_own_pid, status=2).stderr


@needs_root
def test_the_command_does_not_run_if_the_ids_are_refused(ptflow):
    result = run("setpriv", "--bounding-set=-setuid", ptflow.path, "--engine=ptrace", "-u", NOBODY,
                 "echo", "ran", status=1)
    assert "cannot run echo as that user" in result.stderr and not result.stdout


def test_only_root_may(user_ptflow):
    assert "only root can" in user_ptflow("-u", "root", "true", status=2).stderr
