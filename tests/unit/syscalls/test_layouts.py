"""The structures of the tables lie as the installed headers say, in both ABIs."""

import subprocess
import unittest
from collections import defaultdict
from pathlib import Path

import table_data
from type_data import Types

DATA = Path(table_data.__file__).parent / "data"
FLAGS = {"x86_64": "-m64", "i386": "-m32"}
# Members that the headers name otherwise, or do not have.
UNCHECKED = {"_", "sa_family"}


def assertions(name, struct, c_type):
    """Fields without a fixed size follow the C structure."""
    if all(field.type.size for field in struct.fields) and struct.trait("grows") is None:
        # Newer headers may add to a structure whose end is optional.
        is_partial = struct.fields[-1].is_optional or struct.trait("partial") is not None
        relation = ">=" if is_partial else "=="
        yield f'_Static_assert(sizeof({c_type}) {relation} {struct.size}, "size of {name}");'
    for field in struct.fields:
        if field.name not in UNCHECKED and field.type.size:
            yield (f"_Static_assert(__builtin_offsetof({c_type}, {field.name}) == {field.offset} &&"
                   f" sizeof((({c_type} *)0)->{field.name}) == {field.type.size},"
                   f' "{name}.{field.name}");')


def compile_text(abi, header, lines):
    text = "\n".join([*(f"#include <{name}>" for name in header.split(",")), *lines])
    return subprocess.run(["cc", FLAGS[abi], "-D_GNU_SOURCE", "-fsyntax-only", "-w", "-xc", "-"],
                          input=text, text=True, capture_output=True)


def checks_by_header(abi):
    types = Types(abi, table_data.read_constants(DATA / "constants.txt"), DATA / "structures.txt")
    checks = defaultdict(list)
    for name, struct in types.named.items():
        if checked := struct.trait("checked"):
            checks[checked[0]] += assertions(name, struct, " ".join(checked[1:]))
    return checks


class LayoutTest(unittest.TestCase):
    def check(self, abi):
        if compile_text(abi, "sys/socket.h", []).returncode:
            self.skipTest(f"needs the headers for {abi}")
        checks = checks_by_header(abi)
        self.assertGreater(sum(map(len, checks.values())), 150)
        for header, lines in checks.items():
            with self.subTest(header):
                result = compile_text(abi, header, lines)
                self.assertEqual(result.returncode, 0, result.stderr)

    def test_x86_64(self):
        self.check("x86_64")

    def test_i386(self):
        self.check("i386")


if __name__ == "__main__":
    unittest.main()
