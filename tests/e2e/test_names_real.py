"""Names in the distribution's own programs, with elfutils as the witness."""

import functools
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from support.names import build_id
from support.needs import needs_perf, needs_program
from support.perf import perf
from support.process import run
from support.tracee import select

pytestmark = [needs_perf, needs_program("eu-addr2line")]

MAPPING = re.compile(r"\[(\w+)\((\w+)\) @ (\w+) .*\]: r-xp (/.*)")
SEGMENT = re.compile(r"LOAD +(\w+) (\w+) \w+ \w+ \w+ R E")
# elfutils takes this label in ld.so for a function, though it is within _start's unwind entry.
LABEL_INSIDE_FUNCTION = ("_start", "_dl_start_user")


@functools.lru_cache(maxsize=None)
def names_by_start(path):
    """Every function symbol of the file and of its installed debug file."""
    identity = build_id(path)
    debug = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    names = defaultdict(set)
    for line in run("readelf", "-Ws", path, *filter(Path.exists, [debug])).stdout.splitlines():
        words = line.split()
        if len(words) > 7 and words[3] in ("FUNC", "IFUNC", "NOTYPE") and words[6] != "UND":
            names[int(words[1], 16)].add(words[7].split("@")[0])
    return names


def names_by_file(recording, events):
    """For each file, the name given to each link-time address at which a frame was seen."""
    calls = select(events, "call")
    # A return address lies past its function if the call was the last instruction.
    returns = {call.get("returns_to") for call in calls}
    seen = {int(place, 16) - (place in returns): call["name"]
            for call in calls if (place := call.get("seen_at") or call["to"])}
    script = perf("script", "-i", recording, "--show-mmap-events", "-F", "pid").stdout
    files = defaultdict(dict)
    for *numbers, path in MAPPING.findall(script):
        start, size, offset = (int(number, 0) for number in numbers)
        code_offset, code_address = SEGMENT.search(run("readelf", "-Wl", path).stdout).groups()
        shift = offset - start + int(code_address, 16) - int(code_offset, 16)
        files[path].update({address + shift: name for address, name in seen.items()
                            if start <= address < start + size})
    return {path: names for path, names in files.items() if names}


def stub_ranges(path):
    rows = re.findall(r"\.i?plt\S* +PROGBITS +(\w+) \w+ (\w+)", run("readelf", "-WS", path).stdout)
    return [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in rows]


def witness(option, path, addresses):
    lines = run("eu-addr2line", option, "-e", path,
                input="".join(f"{at:#x}\n" for at in addresses).encode()).stdout.splitlines()
    assert len(lines) == 2 * len(addresses)
    return lines[::2]


def compare(path, names):
    """Returns how many names the witness confirms, and those that it contradicts."""
    stubs = stub_ranges(path)
    names = {at: name for at, name in names.items() if not any(at in stub for stub in stubs)}
    # -f gives the innermost function, which may be an inlined one, and -S the symbol around it.
    functions, symbols = (witness(option, path, names) for option in ["-f", "-S"])
    confirmed, wrong = 0, []
    for (address, name), function, symbol in zip(names.items(), functions, symbols):
        symbol, _, distance = symbol.partition("+")
        if (name, symbol) == LABEL_INSIDE_FUNCTION:
            continue
        aliases = names_by_start(path).get(address - int(distance or "0", 16), set())
        is_known = symbol.split("@")[0] in aliases
        if name == function or is_known and name in aliases:
            confirmed += 1
        elif is_known or not (name in (None, "main") or Path(path).name in name):
            wrong.append((path, hex(address), name, function, symbol))
    return confirmed, wrong


@pytest.mark.parametrize("options, command", [
    ("--engine=ptrace", "git --version"),
    ("--engine=ptrace", "gdb --version"),
    ("--engine=ptrace", "/usr/bin/python3 -c pass"),
    ("--engine=step --from=opendir", "ls /"),
    ("--engine=step --from=getenv --count=3", "bash -c :"),
])
def test_names_agree_with_elfutils(ptflow, options, command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command.split()[0]}")
    ptflow("record", *options.split(), *command.split())
    files = names_by_file(ptflow.folder / "perf.data", ptflow.events("perf.data", "--names=raw"))
    results = [compare(path, names) for path, names in files.items()]
    assert [case for _, wrong in results for case in wrong] == []
    assert sum(confirmed for confirmed, _ in results) >= 3
