"""Usage: completions.py PTFLOW BASH_OUTPUT ZSH_OUTPUT. Fills in completion.bash and .zsh."""

import re
import shlex
import sys
from pathlib import Path
from typing import Dict, Iterable, Iterator, List

from help_text import Command, Flag, read_commands

ZSH_ACTIONS = {"file": "_files", "folder": "_files -/", "pid": "_sequence _pids"}
ZSH_OPERANDS: Dict[str, List[str]] = {
    "command": ["(-)1:command:_command_names -e", "*::argument:_normal"],
    "recording": ["1:recording:_files"],
    "none": [],
}


def pattern(command: Command) -> str:
    return command.subcommand or "''"


def bash_tables(commands: List[Command]) -> Iterator[str]:
    yield f"subcommands=({' '.join(commands[0].subcommands)})"
    yield "case $1 in"
    for command in commands:
        yield f"{pattern(command)})\n\t\toperand={command.operand}\n\t\tkinds=("
        for flag in command.flags:
            kind = " ".join(["choice", *flag.choices]) if flag.kind == "choice" else flag.kind
            letter = f"[-{flag.letter}]='{kind}' " if flag.letter else ""
            yield f"\t\t{letter}[--{flag.name}]='{kind}'"
        yield "\t) ;;"
    yield "esac"


def zsh_specs(flag: Flag) -> Iterator[str]:
    description = "[" + re.sub(r"[][:\\]", r"\\\g<0>", flag.help) + "]"
    action = ZSH_ACTIONS.get(flag.kind, " ")
    if flag.kind == "choice":
        action = "_sequence compadd - " + " ".join(flag.choices) if flag.value == "LIST" \
            else f"({' '.join(flag.choices)})"
    value = f":{flag.value.strip('[=]')}:{action}"
    short, long, value = {"none": ("", "", ""), "optional": ("-", "=-", ":" + value)}.get(
        flag.kind, ("+", "=", value))
    if flag.letter:
        yield f"*-{flag.letter}{short}{description}{value}"
    yield f"*--{flag.name}{long}{description}{value}"


def zsh_tables(commands: List[Command]) -> Iterator[str]:
    yield "subcommands=("
    for name, summary in commands[0].subcommands.items():
        yield "\t" + shlex.quote(f"{name}:{summary}")
    yield ")\n\tcase $1 in"
    for command in commands:
        specs = [spec for flag in command.flags for spec in zsh_specs(flag)]
        yield f"{pattern(command)})\n\t\tspecs=("
        yield from ("\t\t" + shlex.quote(spec) for spec in specs + ZSH_OPERANDS[command.operand])
        yield "\t) ;;"
    yield "esac"


def fill(template: str, tables: Iterable[str], output: str) -> None:
    text = Path(__file__).with_name(template).read_text()
    Path(output).write_text(text.replace(": @TABLES@", "\n\t".join(tables)), encoding="utf-8")


def main(program: str, bash_output: str, zsh_output: str) -> None:
    commands = read_commands(program)
    fill("completion.bash", bash_tables(commands), bash_output)
    fill("completion.zsh", zsh_tables(commands), zsh_output)


if __name__ == "__main__":
    main(*sys.argv[1:])
