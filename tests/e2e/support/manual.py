"""The manual's pages, taken apart: docs/development.md says what counts as an example."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, List, NamedTuple, Set

from .build import ROOT

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
INDENTED = re.compile(r"(?<=\n\n)(?: {4,}\S.*\n)+")
SPAN = re.compile(r"`([^`]+)`")
# `ptflow show [RECORDING]` and `ptflow -p PID` are patterns, and cannot be run.
PLACEHOLDER = re.compile(r"\.\.\.|\[|(?<![-\w])(?!E[A-Z]+\b)[A-Z]+\b")


class Example(NamedTuple):
    page: str
    command: str
    shown: str = ""  # the output that the page gives


def _commands(block: str) -> List[str]:
    """A line that is indented, or ends a loop, belongs to the one before."""
    commands = re.split(r"\n(?!\s|done\b)", textwrap.dedent(block).replace("\\\n", " ").strip())
    return [re.sub(r"\s+# .*", "", command).strip() for command in commands
            if not command.startswith("#")]


@dataclass(frozen=True)
class Page:
    name: str
    text: str

    @property
    def folder(self) -> Path:
        return (ROOT / self.name).parent

    @property
    def prose(self) -> str:
        return INDENTED.sub("", FENCED.sub("", self.text))

    def spans(self) -> List[str]:
        """What the prose and the tables have in backquotes."""
        return [" ".join(span.replace("\\|", "|").split()) for span in SPAN.findall(self.prose)]

    def links(self) -> List[str]:
        return re.findall(r"\]\(([^)]+)\)", SPAN.sub("", self.prose))

    def anchors(self) -> Set[str]:
        """As GitHub makes them."""
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", self.prose, re.M)}

    def examples(self) -> Iterator[Example]:
        for language, block in FENCED.findall(self.text):
            if language in ("sh", "bash", "shell"):
                yield from (Example(self.name, command) for command in _commands(block))
                continue
            for session in re.split(r"^\$ ", textwrap.dedent(block), flags=re.M)[1:]:
                command, _, shown = session.partition("\n")
                yield Example(self.name, command, shown)
        for block in INDENTED.findall(FENCED.sub("", self.text)):
            yield from (Example(self.name, command) for command in _commands(block))
        for span in self.spans():
            words = span.split()
            if (words[0] == "ptflow" and (len(words) > 2 or re.search("[-/]", span))
                    and not PLACEHOLDER.search(span)):
                yield Example(self.name, span)


def read_page(path: Path) -> Page:
    return Page(str(path.resolve().relative_to(ROOT)), path.read_text())


def pages() -> List[Page]:
    return [read_page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]
