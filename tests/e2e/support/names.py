"""Recording the programs of fixtures/names, and reading the names of what they called."""

from pathlib import Path
from typing import Dict, Iterable, List, Optional, Tuple

import pytest

from .paths import syscalls_with_paths
from .process import Event, Ptflow, Result, run

ENGINES = {"step": ("--engine=step", "--from=wanted"), "ptrace": ("--engine=ptrace",)}
both_engines = pytest.mark.parametrize("engine", ENGINES)


def record(ptflow: Ptflow, engine: str, *command: object) -> Result:
    return ptflow("record", *ENGINES[engine], *command)


def marks(events: Iterable[Event]) -> List[Tuple[str, List[Optional[str]]]]:
    """The text of each mark, with the frames that were open below `wanted`."""
    return [(call["args"][0], call["path"][call["path"].index("wanted") + 1:])
            for call in syscalls_with_paths(events)
            if call["name"] == "access" and "wanted" in call["path"]]


def addresses(program: Path) -> Dict[str, int]:
    """The defined symbols, according to nm."""
    lines = run("nm", "--defined-only", program).stdout.splitlines()
    return {name: int(value, 16) for value, _, name in map(str.split, lines)}


def build_id(program: Path) -> str:
    return run("readelf", "-n", program).stdout.split("Build ID:")[1].split()[0]
