"""Checks that each folder of the product includes only the folders that it may depend on."""

import re
import sys
from pathlib import Path
from typing import Dict, Iterator, List, Set

# Each folder, and those that it builds on. It may include them and all that they may include.
# A folder can name only earlier ones, so there is no cycle.
BUILDS_ON: Dict[str, List[str]] = {
    "base": [],
    "decoder": ["base"],
    "symbols": ["base"],
    "perfdata": ["base"],
    "syscalls": ["base"],
    "values": ["syscalls"],
    "runtime": ["values"],
    "record/core": ["decoder", "symbols", "perfdata", "syscalls"],
    "record/prototypes": ["record/core", "runtime"],
    "record/target": ["record/core"],
    "record/sink/code": ["record/core"],
    "record/sink/snapshot": ["record/core"],
    "record/sink": ["record/target", "record/sink/code", "record/sink/snapshot"],
    "record/synth": ["record/sink", "runtime"],
    "record/perf/bpf": ["record/sink"],
    "record/perf": ["record/perf/bpf"],
    "record/ptrace": ["record/sink"],
    "record/breakpoints": ["record/ptrace"],
    "record/trigger": ["record/breakpoints"],
    "record/engines": ["record/synth", "record/perf", "record/trigger"],
    "record/engines/pt": ["record/engines"],
    "record/engines/syscalls": ["record/engines"],
    "record/engines/ptrace": ["record/engines"],
    "record/engines/step": ["record/engines"],
    "record/engines/translate": ["record/engines", "record/prototypes"],
    "record/session": ["record/engines/pt"],
    "timeline": ["decoder", "symbols", "perfdata", "values"],
    "flow": ["timeline"],
    "view": ["flow"],
    "view/report": ["view"],
    "view/export": ["view"],
    "view/browse": ["view"],
    "view/diff": ["view"],
    "cli": ["record/session", "view/diff", "view/report", "view/export", "view/browse"],
}
# What a folder must not know, though those that it builds on do.
HIDDEN: Dict[str, Set[str]] = {"flow": {"perfdata"}}


def permissions() -> Dict[str, Set[str]]:
    allowed: Dict[str, Set[str]] = {}
    for folder, bases in BUILDS_ON.items():
        allowed[folder] = {folder}.union(*(allowed[base] for base in bases))
        allowed[folder] -= HIDDEN.get(folder, set())
    return allowed


def violations(root: Path) -> Iterator[str]:
    allowed = permissions()
    for top in ["decoder", "symbols", "runtime", "src"]:
        for source in sorted((root / top).rglob("*.[chS]")):
            folder = source.parent.relative_to(root).as_posix().removeprefix("src/")
            if folder not in allowed:
                yield f"{source}: {folder}/ is not a known layer; add it to {__file__}"
                continue
            for number, line in enumerate(source.read_text().splitlines(), 1):
                include = re.match(r'\s*#\s*include\s*"([^"]+)/[^/"]+"', line)
                if include and include[1] not in allowed[folder]:
                    yield f"{source}:{number}: {folder}/ may not include {include[1]}/"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
