"""Usage: embed.py NAME FILE. Prints a C definition of the string NAME with the text of FILE."""

import sys
from pathlib import Path

name, path = sys.argv[1:]
print(f"static const char {name}[] =")
for line in Path(path).read_bytes().splitlines(keepends=True):
    print('"' + "".join(f"\\{byte:03o}" for byte in line) + '"')
print(";")
