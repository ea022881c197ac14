"""A mistake in the data files stops the build and says where it is."""

import tempfile
import unittest
from pathlib import Path

from generate_tables import format_tables
from table_data import DataError

GOOD = {
    "numbers": "read 0 3\n",
    "signatures": "read fd >buffer:2/ret long\n",
    "structures": "fd number fd 4\nlong number signed word\nhexlong number hex word\n"
                  "offset number signed 8\nbuffer bytes buffer 0 -s\n",
    "constants": "error\n\texact EPERM=1\nsignal\n\texact SIGHUP=1\n",
}

MISTAKES = [
    ("numbers", "read 0\n", "numbers.txt:1: expected a name and two numbers"),
    ("numbers", "read 0 3\nwrite 1 3\n", "numbers.txt:2: i386 number 3 is taken"),
    ("numbers", "read 0 3\nwrite 1 4\n", "write has a number but no line in signatures.txt"),
    ("signatures", "read\nraed\n", "raed has a signature but no line in numbers.txt"),
    ("signatures", "read\nread\n", "signatures.txt:2: read is defined already"),
    ("signatures", "read @nope\n", "signatures.txt:1: constants.txt has no set nope"),
    ("signatures", "read %nope\n", "signatures.txt:1: unknown class %nope"),
    ("signatures", "read offset offset offset fd\n", ":1: more than 6 registers on i386"),
    ("signatures", "read stat\n", "signatures.txt:1: structures.txt has no type stat"),
    ("structures", "pair struct\n\ta=int\n", "structures.txt:2: structures.txt has no type int"),
    ("structures", "pair union\n", "structures.txt:1: expected number, bytes or struct"),
    ("signatures", "read buffer:1\n", "signatures.txt:1: there is no field or argument 1"),
    ("constants", "error\n\tfield 0x3 A=4\n", "constants.txt:2: A could never match"),
]


def generate(files: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, f"{name}.txt").write_text(text)
        return "\n".join(format_tables(Path(folder)))


class GeneratorTest(unittest.TestCase):
    def test_each_abi_gets_its_number(self) -> None:
        x86_64, i386 = generate(GOOD).split("syscall_entries_i386")
        self.assertIn('[0] = { "read"', x86_64)
        self.assertIn('[3] = { "read"', i386)

    def test_mistakes(self) -> None:
        for name, text, message in MISTAKES:
            with self.subTest(message), self.assertRaisesRegex(DataError, message):
                generate({**GOOD, name: text})


if __name__ == "__main__":
    unittest.main()
