"""Reads ptflow's --help, the one source of its man pages and completions."""

import re
import subprocess
from dataclasses import dataclass, field
from typing import Dict, List, Optional

FLAG = re.compile(r"  (?:-(\w), |    )--([\w-]+)(\[=\S+\]| \S+)?  +(\S.*)")
# The help of a flag whose value has one of these names ends with the words that it takes.
CHOICE_VALUES = {"GROUP", "KEY", "LEVEL", "LIST", "NAME", "STYLE", "WHEN"}
VALUE_KINDS = {"FILE": "file", "OTHER": "file", "DIR": "folder", "PID,...": "pid"}


@dataclass
class Flag:
    letter: Optional[str]
    name: str
    value: str  # As the help has it: empty, `FILE` or `[=ERRNO]`.
    help: str

    @property
    def kind(self) -> str:
        """What follows the flag: none, optional, choice, file, folder, pid or text."""
        if not self.value:
            return "none"
        if self.value.startswith("["):
            return "optional"
        return "choice" if self.value in CHOICE_VALUES else VALUE_KINDS.get(self.value, "text")

    @property
    def choices(self) -> List[str]:
        """From a help such as `with PT: fine, normal (the default) or coarse`."""
        listing = re.sub(r" \(.*?\)", "", self.help).split(": ")[-1]
        words = re.split(r",? or |, ", listing)
        if len(words) < 2 or not all(re.fullmatch(r"[a-z][a-z0-9-]*", word) for word in words):
            raise ValueError(f"the help of --{self.name} must end with its choices: {self.help}")
        return words


@dataclass
class Command:
    subcommand: str  # Empty for ptflow itself.
    summary: str
    usages: List[str] = field(default_factory=list)
    paragraphs: List[str] = field(default_factory=list)
    subcommands: Dict[str, str] = field(default_factory=dict)
    groups: Dict[str, List[Flag]] = field(default_factory=dict)
    examples: List[str] = field(default_factory=list)

    @property
    def page(self) -> str:
        return f"ptflow-{self.subcommand}".rstrip("-")

    @property
    def flags(self) -> List[Flag]:
        return [flag for group in self.groups.values() for flag in group]

    @property
    def operand(self) -> str:
        """What follows the flags: command, recording or none."""
        found = re.search(r"COMMAND|RECORDING", self.usages[0])
        return found[0].lower() if found else "none"


def parse_flag(line: str) -> Flag:
    found = FLAG.fullmatch(line)
    if not found:
        raise ValueError(f"not the help of a flag: {line!r}")
    return Flag(found[1], found[2], (found[3] or "").strip(), found[4])


def read_command(program: str, subcommand: str, summary: str) -> Command:
    text = subprocess.check_output([program, *subcommand.split(), "--help"], encoding="utf-8")
    usage, *blocks = text.rstrip().split("\n\n")
    command = Command(subcommand, summary)
    command.usages = [line.strip() for line in usage.removeprefix("Usage:").splitlines()]
    for block in blocks:
        title, *lines = block.splitlines()
        if title == "Examples:":
            command.examples = [line.strip() for line in lines]
        elif title == "Subcommands:":
            command.subcommands = dict(line.split(maxsplit=1) for line in lines)
        elif re.fullmatch(r"\w+:", title):
            command.groups[title[:-1]] = [parse_flag(line) for line in lines]
        else:
            command.paragraphs.append(block)
    return command


def read_commands(program: str) -> List[Command]:
    """ptflow itself, then each subcommand."""
    main = read_command(program, "", "show every call, return and syscall of a program")
    return [main, *(read_command(program, *entry) for entry in main.subcommands.items())]
