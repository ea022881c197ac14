"""Checks that each folder of the product includes only the folders that it may depend on."""

import re
import sys
from pathlib import Path
from typing import Dict, Iterator, Set

MAY_INCLUDE: Dict[str, Set[str]] = {
    "decoder": set(),
    "symbols": set(),
    "perfdata": set(),
    "syscalls": set(),
    "record": {"decoder", "symbols", "perfdata", "syscalls"},
    "timeline": {"decoder", "symbols", "perfdata", "syscalls"},
    "flow": {"decoder", "symbols", "syscalls", "timeline"},
    "view": {"decoder", "symbols", "syscalls", "timeline", "flow"},
    "cli": {"decoder", "symbols", "perfdata", "syscalls", "record", "timeline", "flow", "view"},
}


def violations(root: Path) -> Iterator[str]:
    for folder in [root / "decoder", root / "symbols", *sorted(root.glob("src/*/"))]:
        if folder.name not in MAY_INCLUDE:
            yield f"{folder}: not a known layer; add it to {__file__}"
            continue
        forbidden = {*MAY_INCLUDE, "tests", "src", ".."} - MAY_INCLUDE[folder.name] - {folder.name}
        for source in sorted(folder.rglob("*.[ch]")):
            for number, line in enumerate(source.read_text().splitlines(), 1):
                include = re.match(r'\s*#\s*include\s*["<]([^/">]+)/', line)
                if include and include[1] in forbidden:
                    yield f"{source}:{number}: {folder.name}/ may not include {include[1]}/"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
