"""Seeded random x86-64 programs for fixtures/translated/harness.c.

They use every form of branch with flags live across it, rip-relative operands, the red zone, vector
registers, faults and syscalls. All that they compute ends up in their state. Functions named
`counted_N` add to `call_count`.
"""

import random
from typing import Callable, List, Sequence

REGISTERS = ["rax", "rcx", "rdx", "rbx", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 15))]
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
CELLS = 32
FUNCTIONS = 8
# Steps over the red zone, which a call or a push would overwrite.
DOWN, UP = "lea -128(%rsp), %rsp", "lea 128(%rsp), %rsp"


class Generator:
    def __init__(self, seed: int, features: Sequence[str]) -> None:
        self.random = random.Random(seed)
        self.features = features
        self.lines: List[str] = []
        self.data: List[str] = []
        self.labels = 0
        self.instructions = 0
        self.first_callee = 0

    def emit(self, *lines: str) -> None:
        for line in lines:
            if not line.endswith(":") and not line.startswith("."):
                self.lines.append(f".Li{self.instructions}:")
                self.instructions += 1
            self.lines.append(line)

    def label(self) -> str:
        self.labels += 1
        return f".L{self.labels}"

    def register(self) -> str:
        return "%" + self.random.choice(REGISTERS)

    def cell(self) -> str:
        return f"cells+{8 * self.random.randrange(CELLS - 8)}(%rip)"

    def pointer(self, target: str) -> str:
        name = self.label()
        self.data.append(f"{name}: .quad {target}")
        return name

    def arithmetic(self) -> None:
        pick = self.random.choice
        a, b, cell = self.register(), self.register(), self.cell()
        operation = pick(["add", "adc", "sub", "sbb", "xor", "cmp"])
        red = f"-{8 * self.random.randint(1, 16)}(%rsp)"
        self.emit(*pick([
            [f"{operation} {a}, {b}"], [f"{operation} {cell}, {a}"], [f"{operation} {a}, {cell}"],
            [f"{operation}q ${self.random.randrange(1 << 31)}, {cell}"], [f"mov {cell}, {a}"],
            [f"movb ${self.random.randrange(256)}, {cell}"], [f"set{pick(CONDITIONS)} {cell}"],
            [f"cmov{pick(CONDITIONS)} {cell}, {a}"], [f"lea {cell}, {a}"], [f"xchg {a}, {cell}"],
            [f"mov {cell}, %{pick(['ah', 'dh', 'bh', 'sil', 'si', 'edi', 'r12d', 'r13w'])}"],
            [f"imul $1103515245, {cell}, {a}", f"add {b}, {a}"], [f"rcl {a}"],
            [f"mulq {cell}", f"add {a}, {b}"], [f"lock cmpxchg {a}, {cell}"],
            ["lock cmpxchg16b cells(%rip)"], [f"mov {a}, {red}"], [f"adc {red}, {a}"],
            [DOWN, f"pushq {cell}", f"popq {self.cell()}", UP], ["cmc"],
            [DOWN, "pushfq", f"pop {a}", UP, f"and $0xcd5, {a}"],
            [f"lea {cell}, %rsi", "lea cells+64(%rip), %rdi", "mov $9, %ecx", "rep movsb"],
        ]))

    def vector(self) -> None:
        x, y = self.random.choices(range(16), k=2)
        a, b, cell = self.register(), self.register(), self.cell()
        forms = [f"movq {a}, %xmm{x}", f"movq %xmm{x}, {a}", f"movdqu {cell}, %xmm{x}",
                 f"paddq %xmm{x}, %xmm{y}"]
        if "avx2" in self.features:
            forms += [f"vpaddq {cell}, %ymm{x}, %ymm{y}", f"vmovdqu %ymm{x}, {cell}",
                      f"vpalignr $3, {cell}, %ymm{x}, %ymm{y}"]
        if "bmi2" in self.features:
            forms += [f"shlx %rdi, {cell}, %rsi", f"mulx {cell}, {a}, {b}", f"rorx $9, {cell}, {a}",
                      f"pdep {cell}, %r14, %rdi"]
        if "avx512f" in self.features:
            forms += [f"vpaddq {cell}{{1to8}}, %zmm{x + 16}, %zmm{y}",
                      f"vpternlogq $0x96, {cell}, %zmm{x}, %zmm{y + 16}"]
        self.emit(self.random.choice(forms))

    def skip(self) -> None:
        """A forward branch over some instructions."""
        end, a = self.label(), self.register()
        condition = self.random.choice(CONDITIONS)
        is_short = self.random.random() < 0.2
        self.emit(*self.random.choice([
            ["movzbl %cl, %ecx", "rol $63, %rcx", "bswap %rcx", "movzbl %cl, %ecx", f"jrcxz {end}"],
            [f"jecxz {end}"], [f"loope {end}"], [f"loopne {end}"]] if is_short else [
            [f"j{condition} {end}"], [f"j{condition} {end}"], [f"{{disp32}} j{condition} {end}"],
            [f"jmp {end}"], [f"lea {end}(%rip), {a}", f"jmp *{a}"],
            [f"jmp *{self.pointer(end)}(%rip)"],
            [f"lea {end}(%rip), {a}", f"mov {a}, -8(%rsp)", "jmp *-8(%rsp)"],
            ["test %rsp, %rsp", *[f"jz {end}"] * self.random.randint(5, 40), f"jmp {end}"]]))
        self.block(self.random.randint(1, 2 if is_short else 4), branches=not is_short)
        self.emit(f"{end}:")

    def switch(self) -> None:
        first, second, end, table = (self.label() for _ in range(4))
        self.data.append(f"{table}: .quad {first}, {second}")
        self.emit(f"set{self.random.choice(CONDITIONS)} %r9b", "movzbl %r9b, %r9d",
                  f"lea {table}(%rip), %r12", "notrack jmp *(%r12,%r9,8)", f"{first}:")
        self.arithmetic()
        self.emit(f"jmp {end}", f"{second}:")
        self.arithmetic()
        self.emit(f"{end}:")

    def loop(self) -> None:
        top = self.label()
        self.emit(f"mov ${self.random.randint(1, 9)}, %ecx", f"{top}:", f"adc {self.cell()}, %rax",
                  *self.random.choice([[f"loop {top}"], ["dec %ecx", f"jnz {top}"]]))

    def call(self) -> None:
        if self.first_callee >= FUNCTIONS:
            return
        name = f"counted_{self.random.randrange(self.first_callee, FUNCTIONS)}"
        a, after = self.register(), self.label()
        self.emit(DOWN, *self.random.choice([
            [f"call {name}"], [f"call {name}"], [f"lea {name}(%rip), {a}", f"call *{a}"],
            [f"call *{self.pointer(name)}(%rip)"],
            [f"pushq {self.pointer(name)}(%rip)", "call *(%rsp)", f"pop {a}"],
            [f"push {a}", f"push {a}", "call pops_two"], [f"call {after}", f"{after}:", f"pop {a}"],
            [f"lea {after}(%rip), {a}", f"push {a}", "ret", f"{after}:"],
            ["call skips_two", ".byte 0x0f, 0x0b"],
            [f"mov ${self.random.choice([3, 63, 64, 65, 200])}, %ecx", "call recurses"]]), UP)

    def kernel(self) -> None:
        """Rare at run time, since a fault is slow."""
        back, end = self.label(), self.label()
        self.emit("mov rounds(%rip), %r15", "and $255, %r15", f"jnz {end}",
                  f"lea {back}(%rip), %r15", "mov %rsp, %rbp", *self.random.choice([
                      ["ud2"], ["int3"], ["hlt"], ["mov $0, %ebx", "div %rbx"],
                      [f"mov forbidden(%rip), {self.register().replace('bp', 'bx')}"],
                      ["addq $1, forbidden(%rip)"], ["call *forbidden(%rip)"],
                      ["mov $8, %eax", "jmp *(%rax)"], ["lea cells(%rip), %rax", "jmp *%rax"],
                      ["lea forbidden+8(%rip), %rsp", "call counted_0"],
                      ["lea forbidden(%rip), %rsp", "ret"], ["mov $24, %eax", "syscall"]]),
                  f"{back}:", "mov %rbp, %rsp", f"{end}:")

    def block(self, size: int, branches: bool = True) -> None:
        makers: List[Callable[[], None]] = [self.arithmetic] * 12 + [self.vector] * 3
        if branches:
            makers += [self.skip] * 5 + [self.call] * 3 + [self.switch, self.loop, self.kernel]
        for _ in range(size):
            self.random.choice(makers)()

    def function(self, name: str, *body: str) -> None:
        self.emit(f".type {name}, @function", f"{name}:", *body)

    def functions(self) -> None:
        for number in range(FUNCTIONS):
            self.first_callee = number + 1
            # Whatever lies below a new frame is old, but the same in every run.
            self.function(f"counted_{number}", "mov call_count(%rip), %r15", "lea 1(%r15), %r15",
                          "mov %r15, call_count(%rip)")
            self.block(self.random.randint(0, 10))
            self.emit(self.random.choice(["ret", "rep ret"]),
                      f".size counted_{number}, .-counted_{number}")
        self.function("pops_two", "adc 8(%rsp), %rdx", "ret $16")
        self.function("skips_two", "pop %r15", "lea 2(%r15), %r15", "push %r15", "ret")
        self.function("recurses", "jrcxz 1f", "lea -1(%rcx), %rcx", "call recurses", "1:",
                      "adc %rcx, %rax", "ret")

    def program(self, rounds: int) -> str:
        saved = ["rbx", "rbp", "r12", "r13", "r14", "r15"]
        self.emit(".text", ".balign 4096", "program_start:")
        self.function("run_program", *(f"push %{name}" for name in saved),
                      "mov %rsp, own_stack(%rip)", "mov $10, %eax", "lea forbidden(%rip), %rdi",
                      "mov $4096, %esi", "xor %edx, %edx", "syscall", "lea stack_top(%rip), %rsp",
                      *(f"mov ${self.random.getrandbits(63)}, %{name}" for name in REGISTERS),
                      *(f"pxor %xmm{n}, %xmm{n}" for n in range(16)),
                      *(f"vpxorq %zmm{n}, %zmm{n}, %zmm{n}" for n in range(32)
                        if "avx512f" in self.features), "add %rax, %rbx", ".Lround:")
        self.block(150)
        self.emit("decq rounds(%rip)", "jnz .Lround",
                  *(f"mov %{name}, registers+{8 * i}(%rip)" for i, name in enumerate(REGISTERS)),
                  *(f"movq %xmm{n}, registers+{128 + 8 * n}(%rip)" for n in range(16)),
                  "mov own_stack(%rip), %rsp", *(f"pop %{name}" for name in reversed(saved)), "ret")
        self.functions()
        cells = ", ".join(str(self.random.getrandbits(63)) for _ in range(CELLS))
        return "\n".join([
            ".globl run_program, program_start, program_end, boundaries",
            ".globl state_start, state_end, call_count", *self.lines, "program_end:",
            ".data", *self.data, f"rounds: .quad {rounds}", "own_stack: .quad 0",
            "call_count: .quad 0", "boundaries:",
            *(f".long .Li{n} - program_start" for n in range(self.instructions)), ".long -1",
            ".balign 4096", "forbidden: .skip 4096", "state_start:", f"cells: .quad {cells}",
            "registers: .skip 256", ".skip 16384", "stack_top:", "state_end:",
            '.section .note.GNU-stack, "", @progbits', ""])


def generate(seed: int, features: Sequence[str], rounds: int) -> str:
    """Assembly for a processor with these flags of /proc/cpuinfo."""
    return Generator(seed, features).program(rounds)
