"""A model of processors and a scheduler: it runs threads and notes what was traced and true."""

import errno
import random
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from typing import Dict, List, Optional, Sequence, Tuple

from .packets import FUP, MTC_PERIOD, TIP, TIP_PGD, Encoder
from .program import PAGE, Interpreter, Program, branches_program
from .records import KERNEL_TEXT, Context, Source, nanoseconds

FIRST_TSC = 10**12
INIT = 1
INSTRUCTION_CYCLES, KERNEL_CYCLES, SWITCH_CYCLES = 10, 1000, 5000
WAKE_CYCLES = 20000
SYSCALL_NAMES = {3: "close", 39: "getpid", 60: "exit", 257: "openat"}
ARGUMENT_REGISTERS = ("rdi", "rsi", "rdx", "r10", "r8", "r9")


@dataclass(frozen=True)
class Settings:
    cpus: int = 2
    per_thread: bool = False  # a ring for each thread rather than for each CPU
    pinned: bool = False
    timing: Optional[str] = "mtc"  # "tsc", or None with per-thread rings
    mtc_period: int = MTC_PERIOD
    # What a switch does to the trace: "restart" it, "nothing" as between related threads, or
    # "wake" an idle core, whose timestamp comes well before it.
    switch: str = "restart"
    compress_returns: bool = True
    psb_period: int = 512  # bytes
    interrupt_period: int = 150  # instructions, on average; every other interrupt switches
    tracepoints: bool = True
    user_ip: bool = False  # tracepoint samples hold the user's instruction pointer
    kernel: bool = False  # kernel code is traced too
    anonymous_plugin: bool = False  # the page of `plugin`, called in round 20, has no file
    seed: int = 1
    ranges: Sequence[Tuple[str, str]] = ()  # address filters, each from one symbol up to another


@dataclass(frozen=True)
class Fault:
    """Begins in the loop of `spin` in a round (they count down), and lasts `length` instructions.

    "overflow" and "truncated" drop packets; "lost" drops tracepoint samples; "mismatch" writes
    one packet that the code contradicts, which spoils the trace until the next PSB.
    """
    kind: str
    round: int
    length: int = 200


@dataclass(frozen=True)
class Thread:
    """A thread whose tid is its pid starts a process, and is listed before its other threads.

    One that has the tid of an earlier one starts when that has ended.
    """
    pid: int
    tid: int
    rounds: int = 30
    faults: Sequence[Fault] = ()
    program: Optional[Program] = None
    head_start: int = 0  # instructions run before the recording attaches


@dataclass
class Truth:
    """One thing that a thread did."""
    event: str  # call, return, tail, syscall, interrupt, enable, or gap with its kind as name
    name: str
    source: int
    target: int
    depth: int  # as in jsonl; _start, which nothing calls, is no frame
    time_ns: int
    cpu: int
    hidden: bool  # a fault may keep it from a decoder
    nr: int = 0
    args: Sequence[int] = ()
    ret: Optional[int] = None
    duration_ns: Optional[int] = None
    sampled: bool = True  # the syscall's tracepoints were recorded


@dataclass
class Ring:
    index: int
    cpu: int  # -1 on a per-thread ring
    tid: int
    encoder: Encoder
    records: List[Tuple[int, bytes]] = field(default_factory=list)  # with their TSC
    heads: List[Tuple[int, int]] = field(default_factory=list)  # TSC, bytes that can be read
    spoiled: bool = False


@dataclass
class Run:
    settings: Settings
    rings: List[Ring]
    programs: List[Program]
    truth: Dict[int, List[Truth]]  # by tid, one life after the other


class Task:
    """A thread being run, a time slice at a time."""

    def __init__(self, thread: Thread, settings: Settings, ring: Ring, life: int) -> None:
        self.thread, self.settings, self.ring = thread, settings, ring
        self.program = thread.program or branches_program()
        shift = life << 38 if thread.tid == thread.pid else 0
        self.core = Interpreter(self.program, 0x555500000000 + shift + (thread.pid << 16),
                                thread.rounds)
        self.truth: List[Truth] = []
        self.cpu = 0
        self.ready_at = FIRST_TSC
        self.exited = self.must_exec = False
        self.depth = 0
        self.planned = {fault.round: fault for fault in thread.faults}
        self.fault: Optional[Fault] = None
        self.fault_left = 0
        self.samples_lost = 0
        self.blocked_in: Optional[Truth] = None
        self.random = random.Random(settings.seed << 32 | thread.tid)
        for _ in range(thread.head_start):
            self.depth += {"call": 1, "ret": -1}.get(
                self.core.instruction_at(self.core.ip).mnemonic, 0)
            self.core.step()

    @property
    def encoder(self) -> Encoder:
        return self.ring.encoder

    @property
    def context(self) -> Context:
        return Context(self.thread.pid, self.thread.tid, self.cpu, self.ring.index,
                       self.encoder.tsc, self.settings.timing is not None)

    def is_traced(self, address: int) -> bool:
        symbols = self.program.symbols
        return not self.settings.ranges or any(
            symbols[first] <= address - self.core.base < symbols[end]
            for first, end in self.settings.ranges)

    def write(self, record: bytes) -> None:
        self.ring.records.append((self.encoder.tsc, record))

    def note(self, event: str, name: str, source: int = 0, target: int = 0) -> Truth:
        self.truth.append(Truth(event, name, source, target, self.depth,
                                nanoseconds(self.encoder.tsc), self.cpu,
                                self.encoder.muted or self.ring.spoiled))
        return self.truth[-1]

    def announce_process(self, tids: Sequence[int]) -> None:
        program, base = self.program, self.core.base
        self.write(self.context.comm(program.path.name, by_exec=not self.thread.head_start))
        self.write(self.context.mmap(base + program.text_address, program.text_size,
                                     program.text_offset, str(program.path)))
        if self.settings.anonymous_plugin:
            page = base + program.symbols["plugin"]
            self.write(self.context.mmap(page, PAGE, page, "//anon"))
        for tid in tids:
            self.write(self.context.new_thread(tid))

    def succeed(self, earlier: "Task") -> None:
        """Takes over the id of a task that has just ended."""
        self.ring, self.cpu = earlier.ring, earlier.cpu
        self.encoder.advance(KERNEL_CYCLES)
        self.must_exec = self.thread.tid == self.thread.pid
        self.write(self.context.birth(INIT if self.must_exec else self.thread.pid))
        self.ready_at = self.encoder.tsc

    def run_slice(self) -> None:
        if self.must_exec:
            self.announce_process([])
            self.must_exec = False
        self._switch_in()
        while True:
            self._leave_kernel()
            self._run_until_kernel()
            self.encoder.advance(KERNEL_CYCLES)
            odds = 0.1 if self.blocked_in else 0.5
            if self.exited or (not self.fault and self.random.random() < odds):
                break
        self._switch_out()

    def _switch_in(self) -> None:
        if not self.encoder.data:
            self.write(self.context.trace_start())
            self.encoder.synchronize(None)
        elif self.settings.switch != "nothing":
            self.encoder.timestamp()
        if self.settings.switch == "wake":
            self.encoder.advance(WAKE_CYCLES)
            self.write(replace(self.context, pid=0, tid=0).switch(out=True))
        if self.settings.kernel:
            self.encoder.enable(KERNEL_TEXT + 0x800)
        self.encoder.advance(KERNEL_CYCLES)
        if not self.settings.per_thread:
            self.write(self.context.switch(out=False))
        self.encoder.advance(KERNEL_CYCLES)

    def _switch_out(self) -> None:
        if self.exited:
            self.write(self.context.exit())
        elif not self.settings.per_thread:
            self.write(self.context.switch(out=True))
        if self.settings.switch == "wake":
            self.write(replace(self.context, pid=0, tid=0).switch(out=False))
        if self.settings.kernel:
            self.encoder.address(FUP, KERNEL_TEXT + 0x900)
            self.encoder.address(TIP_PGD, None)
        self._publish(truncated=False)
        self.ready_at = self.encoder.tsc

    def _publish(self, truncated: bool) -> None:
        self.encoder.flush()
        start, end = self.ring.heads[-1][1] if self.ring.heads else 0, len(self.encoder.data)
        self.write(self.context.aux(start, end - start, truncated))
        self.ring.heads.append((self.encoder.tsc, end))

    def _enter_kernel(self, address: int) -> None:
        if self.settings.kernel:
            self.encoder.address(TIP, KERNEL_TEXT)
            for taken in (True, False, True):
                self.encoder.condition(taken)
            self.encoder.address(TIP, KERNEL_TEXT + 0x400)
        elif self.is_traced(address):
            self.encoder.address(TIP_PGD, None)

    def _leave_kernel(self) -> None:
        if call := self.blocked_in:
            results = {"close": -errno.EBADF, "getpid": self.thread.pid, "openat": -errno.ENOENT}
            call.ret = results[call.name]
            call.duration_ns = nanoseconds(self.encoder.tsc) - call.time_ns
            self._sample(call, Source.SYS_EXIT, [call.ret])
            self.blocked_in = None
        self.encoder.advance(KERNEL_CYCLES)
        if self.settings.kernel:
            self.encoder.address(TIP, self.core.ip)
        elif self.is_traced(self.core.ip):
            self.encoder.enable(self.core.ip)
        self.note("enable", self.core.instruction_at(self.core.ip).function, target=self.core.ip)

    def _sample(self, call: Truth, source: Source, values: Sequence[int]) -> None:
        if self.fault and self.fault.kind == "lost":
            self.samples_lost += 1
            call.sampled = False
        elif self.settings.tracepoints:
            user_ip = self.core.ip if self.settings.user_ip else None
            self.write(self.context.tracepoint(source, call.nr, values, user_ip))

    def _run_until_kernel(self) -> None:
        while not self.blocked_in:
            self._execute()
            if self.blocked_in:
                return
            if self.fault:
                self._continue_fault(self.fault)
            elif len(self.encoder.data) - self.encoder.last_psb >= self.settings.psb_period:
                self.encoder.synchronize(self.core.ip if self.is_traced(self.core.ip) else None)
                self.ring.spoiled = False
            elif self.random.random() * self.settings.interrupt_period < 1:
                self.note("interrupt", "", self.core.ip)
                if self.is_traced(self.core.ip):
                    self.encoder.address(FUP, self.core.ip)
                self._enter_kernel(self.core.ip)
                return

    def _execute(self) -> None:
        source = self.core.ip
        instruction = self.core.instruction_at(source)
        self.encoder.advance(INSTRUCTION_CYCLES)
        taken = self.core.step()
        target = self.core.ip
        callee = self.core.instruction_at(target).function
        is_inside = self.is_traced(source) and self.is_traced(target)
        if instruction.mnemonic == "call":
            self.note("call", callee, source, target)
            self.depth += 1
            if is_inside:
                self.encoder.call(source + instruction.size)
        elif instruction.mnemonic == "ret":
            self.depth -= 1
            self.note("return", instruction.function, source, target)
            if is_inside:
                self.encoder.ret(target)
        elif instruction.mnemonic == "jmp" and callee != instruction.function:
            self.note("tail", callee, source, target).depth -= 1
        elif instruction.mnemonic == "syscall":
            self._begin_syscall(source)
        elif taken is not None and is_inside:
            self.encoder.condition(taken)
            if instruction.function == "spin" and self.core.registers["rcx"] == 10:
                self._begin_fault()
        if not is_inside:
            self._cross_range(source, target)
        elif instruction.mnemonic in ("call", "jmp") and instruction.operands == ["rax"]:
            self.encoder.address(TIP, target)
        if callee == "plugin" and self.settings.anonymous_plugin:
            self.note("gap", "no-code")
            self.ring.spoiled = True

    def _cross_range(self, source: int, target: int) -> None:
        if self.is_traced(source):
            self.encoder.leave_range(target)
        elif self.is_traced(target):
            self.encoder.enable(target)

    def _begin_syscall(self, source: int) -> None:
        self._enter_kernel(source)
        self.encoder.advance(KERNEL_CYCLES)
        number = self.core.registers["rax"]
        call = self.blocked_in = self.note("syscall", SYSCALL_NAMES[number], source)
        call.nr, call.args = number, [self.core.registers[name] for name in ARGUMENT_REGISTERS]
        self._sample(call, Source.SYS_ENTER, call.args)
        self.exited = call.name == "exit"

    def _begin_fault(self) -> None:
        fault = self.planned.get(self.core.registers["r12"])
        if not fault:
            return
        self.note("gap", fault.kind)
        self.encoder.flush()
        if fault.kind == "mismatch":
            self.encoder.address(TIP, self.core.ip)
            self.ring.spoiled = True
            return
        if fault.kind == "truncated":
            self._publish(truncated=True)
        self.fault, self.fault_left = fault, fault.length
        self.encoder.muted = fault.kind != "lost"

    def _continue_fault(self, fault: Fault) -> None:
        self.fault_left -= 1
        if self.fault_left > 0:
            return
        self.encoder.flush()
        self.fault, self.encoder.muted = None, False
        if fault.kind == "overflow":
            self.encoder.end_overflow(self.core.ip)
        elif fault.kind == "truncated":
            self.encoder.synchronize(self.core.ip)
        else:
            self.write(self.context.lost(self.samples_lost))
            self.samples_lost = 0


def _create_rings(threads: Sequence[Thread], settings: Settings) -> List[Ring]:
    owners = ([(-1, thread.tid) for thread in threads] if settings.per_thread else
              [(cpu, threads[0].tid) for cpu in range(settings.cpus)])
    return [Ring(index, cpu, tid,
                 Encoder(settings.timing, settings.compress_returns, settings.mtc_period))
            for index, (cpu, tid) in enumerate(owners)]


def simulate(threads: Sequence[Thread], settings: Settings = Settings()) -> Run:
    """Runs the threads to their ends, round-robin, each slice on a CPU drawn by lot."""
    assert settings.timing or settings.per_thread, "only time tells threads apart on a CPU"
    rings = _create_rings(threads, settings)
    lives: Dict[int, List[Task]] = defaultdict(list)
    for thread in threads:
        lives[thread.tid].append(Task(thread, settings, rings[0], len(lives[thread.tid])))
    heirs = {task: heir for line in lives.values() for task, heir in zip(line, line[1:])}
    tasks = [line[0] for line in lives.values()]
    rings[0].encoder.tsc = FIRST_TSC
    for task in tasks:
        if task.thread.tid == task.thread.pid:
            task.announce_process([other.thread.tid for other in tasks
                                   if other.thread.pid == task.thread.pid != other.thread.tid])

    idle_at = [FIRST_TSC] * settings.cpus
    lots = random.Random(settings.seed)
    queue = deque(enumerate(tasks))
    while queue:
        index, task = queue.popleft()
        task.cpu = index % settings.cpus if settings.pinned else lots.randrange(settings.cpus)
        task.ring = rings[index if settings.per_thread else task.cpu]
        start = max(idle_at[task.cpu], task.ready_at) + SWITCH_CYCLES
        if settings.switch == "nothing" and task.encoder.data:
            task.encoder.advance(start - task.encoder.tsc)
        task.encoder.tsc = start
        task.run_slice()
        idle_at[task.cpu] = task.ready_at
        if not task.exited:
            queue.append((index, task))
        elif task in heirs:
            heirs[task].succeed(task)
            queue.append((index, heirs[task]))
    programs = dict.fromkeys(task.program for line in lives.values() for task in line)
    return Run(settings, rings, list(programs),
               {tid: [truth for task in line for truth in task.truth]
                for tid, line in lives.items()})
