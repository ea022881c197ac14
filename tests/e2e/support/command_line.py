"""Shell commands that call ptflow, read by the flags that its --help lists."""

import functools
import getopt
import re
import shlex
from typing import Dict, List, NamedTuple, Optional, Tuple

from .build import PTFLOW
from .process import run

TOKEN = re.compile(r"""\d?[|&;<>]+|(?:'[^']*'|"[^"]*"|[^\s|&;<>'"])+""")
OPERATOR = re.compile(r"\d?[|&;<>]+")
HELP_LINE = re.compile(r"^  (?:-(\w), |    )--([\w-]+)( \S|\[)?", re.M)


class Flag(NamedTuple):
    letter: str
    name: str
    needs_value: bool = False
    allows_value: bool = False


@functools.lru_cache(maxsize=None)
def _help(subcommand: str) -> str:
    return run(PTFLOW, *subcommand.split(), "--help").stdout


def subcommands() -> List[str]:
    """With "" for `ptflow COMMAND`."""
    names = re.findall(r"^  ([a-z]+)  ", _help(""), re.M)
    assert "record" in names, "the layout of --help has changed"
    return ["", *names]


def flags_of(subcommand: str) -> List[Flag]:
    listed = [Flag(letter, name, value.startswith(" "), bool(value))
              for letter, name, value in HELP_LINE.findall(_help(subcommand))]
    return list(dict.fromkeys([*listed, Flag("h", "help"), Flag("V", "version")]))


class Call(NamedTuple):
    """One use of ptflow in a shell command."""
    before: str
    subcommand: str
    options: List[Tuple[str, Optional[str]]]  # by their long names
    operands: List[str]
    after: str

    @property
    def records(self) -> bool:
        return self.subcommand in ("", "record")

    @property
    def values(self) -> Dict[str, Optional[str]]:
        return dict(self.options)

    def arguments(self) -> List[str]:
        return [*self.subcommand.split(),
                *(f"--{name}" if value is None else f"--{name}={value}"
                  for name, value in self.options)]

    def with_values(self, **values: object) -> "Call":
        """Changes those of the options that are given."""
        return self._replace(options=[(name, str(values[name]) if name in values else value)
                                      for name, value in self.options])

    def for_shell(self) -> str:
        """Quoted, so that ptflow gets exactly the options that this object shows."""
        operands = ["--", *self.operands] if self.operands else []
        return f"{self.before} ptflow {shlex.join([*self.arguments(), *operands])} {self.after}"


def _parse(subcommand: str, words: List[str]) -> Tuple[List[Tuple[str, Optional[str]]], List[str]]:
    flags = flags_of(subcommand)
    by_spelling = {spelling: flag for flag in flags
                   for spelling in (f"-{flag.letter}", f"--{flag.name}")}
    # Python's getopt has no optional values, so each such flag is given an empty one.
    optional = [f"--{flag.name}" for flag in flags if flag.allows_value and not flag.needs_value]
    parse = getopt.getopt if subcommand in ("", "record") else getopt.gnu_getopt
    pairs, operands = parse(
        [f"{word}=" if word in optional else word for word in words],
        "".join(flag.letter + ":" * flag.needs_value for flag in flags if flag.letter),
        list({flag.name + "=" * flag.allows_value for flag in flags}))
    return [(by_spelling[spelling].name, value or None) for spelling, value in pairs], operands


def find_calls(command: str) -> List[Call]:
    """Raises getopt.GetoptError for a flag that ptflow does not list."""
    tokens = TOKEN.findall(command)
    calls = []
    for start, token in enumerate(tokens):
        previous = tokens[start - 1] if start else ";"
        is_command = (OPERATOR.fullmatch(previous) or previous == "sudo" or "=" in previous)
        if token != "ptflow" or not is_command:
            continue
        end = next((i for i in range(start, len(tokens)) if OPERATOR.fullmatch(tokens[i])),
                   len(tokens))
        words = shlex.split(" ".join(tokens[start + 1:end]))
        subcommand = words.pop(0) if words and words[0] in subcommands() else ""
        calls.append(Call(" ".join(tokens[:start]), subcommand, *_parse(subcommand, words),
                          " ".join(tokens[end:])))
    return calls
