"""The installed completions, typed into real shells."""

import os
import pty
import re
import select
import subprocess
import sys

import pytest

from support.build import ROOT
from support.process import run

sys.path.insert(0, str(ROOT / "packaging"))
from help_text import read_commands  # noqa: E402

# Each shell finds the completion by itself. Ctrl-T prints the line being edited, and empties it.
SHELLS = {
    "bash": (["bash", "--rcfile", ".bashrc", "-i"], r"""
        . /usr/share/bash-completion/bash_completion
        bind -x '"\C-t": printf "<<%s>>" "$READLINE_LINE"; READLINE_LINE='
        """),
    "zsh": (["zsh", "--no-globalrcs", "-i"], r"""
        fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath)
        autoload compinit && compinit -u -D
        tell() { print -rn "<<$BUFFER>>"; BUFFER= }
        zle -N tell && bindkey -e '^T' tell
        """),
}


@pytest.fixture(scope="module", params=SHELLS)
def complete(request, from_clone, tmp_path_factory):
    """Types a line and Tab, and returns what the line has become."""
    command, start_up = SHELLS[request.param]
    home = tmp_path_factory.mktemp(request.param)
    (home / f".{request.param}rc").write_text(start_up + "printf '<<ready>>'\n")
    (home / "crash.data").touch()
    (home / "crate").mkdir()
    (home / "unusual-program").touch(0o755)
    environment = {"HOME": str(home), "PATH": f"{home}:/usr/bin:/bin", "TERM": "dumb",
                   "XDG_DATA_DIRS": str(from_clone / "share")}
    ours, theirs = pty.openpty()

    def read_answer():
        seen = ""
        while not (found := re.search("<<(.*)>>", seen)):
            assert select.select([ours], [], [], 30)[0], seen
            seen += os.read(ours, 4096).decode(errors="replace")
        return found[1].rstrip(" ,/")

    def type_line(line):
        os.write(ours, f"{line}\t\x14".encode())
        return read_answer()

    with subprocess.Popen(["setsid", "--ctty", *command], stdin=theirs, stdout=theirs,
                          stderr=theirs, cwd=home, env=environment) as shell:
        try:
            read_answer()
            yield type_line
        finally:
            shell.kill()
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("typed, added", [
    ("ptflow rec", "ord"),
    ("ptflow unusual-p", "rogram"),
    ("ptflow --unf", "old"),
    ("ptflow record --bun", "dle"),
    ("ptflow show --bun", ""),
    ("ptflow doctor --ver", "sion"),
    ("ptflow --engine=ste", "p"),
    ("ptflow record --engine sy", "scalls"),
    ("ptflow export --format=fl", "amegraph"),
    ("ptflow show --format=fl", "at"),
    ("ptflow show --format=fo", ""),
    ("ptflow report --table=paths,sy", "scalls"),
    ("ptflow show cras", "h.data"),
    ("ptflow show --failed cras", "h.data"),
    ("ptflow show --from cras", ""),
    ("ptflow report --diff cras", "h.data"),
    ("ptflow info --symfs=cra", "te"),
    ("ptflow -yo cras", "h.data"),
    ("ptflow record -o x --trigger syscall:read --engine=step unusual-p", "rogram"),
    ("ptflow record -- unusual-p", "rogram"),
    ("ptflow --engine=step -e read ls --almost", "-all"),
    ("ptflow record ls --bun", ""),
    ("ptflow cat cras", "h.data"),
])
def test_completes(complete, typed, added):
    assert complete(typed) == typed + added


def test_offers_the_choices_that_ptflow_takes(from_clone, tmp_path):
    program = from_clone / "bin/ptflow"
    flags = [(command.subcommand.split(), flag) for command in read_commands(str(program))
             for flag in command.flags if flag.kind == "choice"]
    assert len(flags) > 10
    for subcommand, flag in flags:
        run(program, *subcommand, *(f"--{flag.name}={word}" for word in flag.choices), "--help")
        operand = {"": ["true"], "record": ["true"], "diff": ["good.data", "bad.data"]}.get(
            "".join(subcommand), [])
        refusal = run(program, *subcommand, f"--{flag.name}=?", *operand, status=None,
                      cwd=tmp_path).stderr
        assert all(word in refusal for word in flag.choices), refusal
        if listed := re.search("is not one of (.*);", refusal):
            assert set(re.split(", | or ", listed[1])) == set(flag.choices)
