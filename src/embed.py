"""Usage: embed.py FILE OUTPUT. Writes the bytes of FILE as the inside of a C initializer."""

import sys
from pathlib import Path

Path(sys.argv[2]).write_text("".join(f"{byte},\n" for byte in Path(sys.argv[1]).read_bytes()))
