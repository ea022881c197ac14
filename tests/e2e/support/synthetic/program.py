"""An ELF program as binutils describes it, and an interpreter for fixtures/branches.S."""

import functools
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, List, Optional

from ..build import compile_fixture

PAGE = 4096
WORD_MASK = 2**64 - 1


@dataclass(frozen=True)
class Instruction:
    mnemonic: str
    operands: List[str]
    size: int
    function: str


def _output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True,
                                   env={"LC_ALL": "C", "PATH": "/usr/bin:/bin"})


class Program:
    """Addresses here are those of the file, before it is loaded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.symbols: Dict[str, int] = {}
        self.instructions: Dict[int, Instruction] = {}
        function = ""
        for line in _output("objdump", "-dw", "-Mintel", path).splitlines():
            if label := re.fullmatch(r"(\w+) <(\w+)>:", line):
                function = label[2]
                self.symbols[function] = int(label[1], 16)
            elif code := re.match(r" *(\w+):\t([\w ]+)\t(\w+) *([^ ]*)", line):
                self.instructions[int(code[1], 16)] = Instruction(
                    code[3], code[4].split(","), len(code[2].split()), function)

        headers = _output("readelf", "-lnW", path)
        self.build_id = bytes.fromhex(re.findall(r"Build ID: (\w+)", headers)[0])
        text = re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", headers)[0]
        self.text_offset, self.text_address, size = (int(field, 16) for field in text)
        self.text_size = -(-size // PAGE) * PAGE


@functools.lru_cache(maxsize=None)
def branches_program(build_id: str = "sha1") -> Program:
    return Program(compile_fixture("branches.S", "-nostdlib", "-static-pie",
                                   f"-Wl,--build-id={build_id}"))


class Interpreter:
    """One thread's registers and stack, with the program loaded at `base`."""

    def __init__(self, program: Program, base: int, argc: int) -> None:
        self.program = program
        self.base = base
        self.ip = base + program.symbols["_start"]
        self.registers: Dict[str, int] = defaultdict(int)
        self.stack = [argc]
        self.zero = False

    def instruction_at(self, address: int) -> Instruction:
        return self.program.instructions[address - self.base]

    def step(self) -> Optional[bool]:
        """Runs one instruction; a syscall does nothing. Tells whether a condition held."""
        instruction = self.instruction_at(self.ip)
        self.ip += instruction.size
        mnemonic, first = instruction.mnemonic, instruction.operands[0]
        if mnemonic in ("je", "jne"):
            taken = self.zero == (mnemonic == "je")
            if taken:
                self.ip = self._target(first)
            return taken
        if mnemonic == "call":
            self.stack.append(self.ip)
        if mnemonic in ("call", "jmp"):
            self.ip = self._target(first)
        elif mnemonic == "ret":
            self.ip = self.stack.pop()
        elif mnemonic != "syscall":
            self._compute(mnemonic, re.sub("^e", "r", first), instruction.operands[-1])
        return None

    def _target(self, operand: str) -> int:
        return self.registers[operand] if operand[0] == "r" else self.base + int(operand, 16)

    def _compute(self, mnemonic: str, register: str, source: str) -> None:
        if mnemonic == "mov":
            self.registers[register] = int(source, 16)
        elif mnemonic == "lea":
            base, offset = source.strip("[]").split("+")
            origin = self.ip if base == "rip" else self.registers[base]
            self.registers[register] = (origin + int(offset, 16)) & WORD_MASK
        elif mnemonic == "pop":
            self.registers[register] = self.stack.pop()
        elif mnemonic == "dec":
            self.registers[register] -= 1
            self.zero = self.registers[register] == 0
        elif mnemonic == "test":
            self.zero = self.registers[register] & int(source, 16) == 0
        elif mnemonic == "cmp":
            self.zero = self.registers[register] == int(source, 16)
        else:
            raise NotImplementedError(mnemonic)
