"""Usage: man_pages.py PTFLOW VERSION MANUAL_FOLDER PAGE.1..."""

import re
import sys
from pathlib import Path
from typing import Iterator, List

from help_text import Command, Flag, read_commands


def escape(text: str) -> str:
    """So that what is copied from the page is what the shell needs."""
    names = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti"}
    escaped = "".join(names.get(c, c) if c.isascii() else rf"\[u{ord(c):04X}]" for c in text)
    return re.sub(r"^\.", r"\\&.", escaped, flags=re.MULTILINE)


def with_placeholders(text: str) -> str:
    return re.sub(r"\b[A-Z]+\b", r"\\fI\g<0>\\fR", escape(text))


def flag_entry(flag: Flag) -> str:
    spellings = [f"-{flag.letter}"] * bool(flag.letter) + [f"--{flag.name}"]
    heading = ", ".join(rf"\fB{escape(spelling)}\fR" for spelling in spellings)
    gap = "" if flag.kind in ("none", "optional") else " "
    return f".TP\n{heading}{gap}{with_placeholders(flag.value)}\n{escape(flag.help)}"


def synopsis(command: Command) -> Iterator[str]:
    yield ".SH SYNOPSIS\n.nf"
    for usage in command.usages:
        yield re.sub(r"^ptflow( [a-z]+)?", r"\\fB\g<0>\\fR", with_placeholders(usage))
    yield ".fi"


def page(command: Command, commands: List[Command], version: str, manual: str) -> Iterator[str]:
    yield f'.TH {escape(command.page.upper())} 1 "" "ptflow {version}" "ptflow manual"'
    yield ".nr HY 0\n.nh\n.ad l"  # A hyphenated flag could not be searched for.
    yield f".SH NAME\n{escape(command.page)} \\- {escape(command.summary)}"
    yield from synopsis(command)
    yield ".SH DESCRIPTION\n" + "\n.PP\n".join(map(escape, command.paragraphs))
    if command.subcommands:
        yield ".SH SUBCOMMANDS"
        for name, summary in command.subcommands.items():
            yield f".TP 9\n.B {name}\n{escape(summary)}"
    yield ".SH OPTIONS"
    for title, flags in command.groups.items():
        if title != "Options":
            yield f".SS {title}"
        yield from map(flag_entry, flags)
    yield ".SH EXAMPLES\n.EX\n" + "\n".join(map(escape, command.examples)) + "\n.EE"
    if not command.subcommand:
        yield Path(__file__).with_name("ptflow.man").read_text().rstrip()
    others = [other.page for other in commands if other is not command] + ["perf", "strace"]
    yield ".SH SEE ALSO\n" + ",\n".join(f".BR {escape(name)} (1)" for name in others)
    yield f".PP\nThe full manual begins at\n.IR {escape(manual)}/README.md ."


def main(program: str, version: str, manual: str, *outputs: str) -> None:
    commands = read_commands(program)
    paths = {Path(output).stem: Path(output) for output in outputs}
    if set(paths) != {command.page for command in commands}:
        sys.exit("packaging/meson.build and ptflow --help list different subcommands")
    for command in commands:
        paths[command.page].write_text("\n".join(page(command, commands, version, manual)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
