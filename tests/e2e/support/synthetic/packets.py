"""The PT packets that one processor writes, after the Intel SDM, volume 3."""

from collections import deque
from typing import Deque, List, Optional

TIP, TIP_PGE, TIP_PGD, FUP = 0x0D, 0x11, 0x01, 0x1D
PSB, PSBEND, OVF = b"\x02\x82" * 8, b"\x02\x23", b"\x02\xf3"
MODE_64_BIT = b"\x99\x01"
CORE_BUS_RATIO = 24
CYCLES_PER_CRYSTAL_TICK = 100
MTC_PERIOD = 3


class Encoder:
    """`timing` is "mtc", "tsc" or None. While `muted`, packets are dropped."""

    def __init__(self, timing: Optional[str], compress_returns: bool,
                 mtc_period: int = MTC_PERIOD) -> None:
        self.cycles_per_mtc = CYCLES_PER_CRYSTAL_TICK << mtc_period
        self.timing = timing
        self.compress_returns = compress_returns
        self.data = bytearray()
        self.tsc = 0
        self.muted = False
        self.last_psb = 0
        self._last_ip = 0
        self._conditions: List[bool] = []
        self._returns: Deque[int] = deque(maxlen=64)

    def flush(self) -> None:
        if self._conditions and not self.muted:
            bits = 1
            for taken in self._conditions:
                bits = bits << 1 | taken
            self.data.append(bits << 1)
        self._conditions.clear()

    def _write(self, packet: bytes) -> None:
        self.flush()
        if not self.muted:
            self.data += packet

    def advance(self, cycles: int) -> None:
        before, self.tsc = self.tsc, self.tsc + cycles
        if self.timing == "mtc":
            for count in range(before // self.cycles_per_mtc, self.tsc // self.cycles_per_mtc):
                self._write(bytes([0x59, (count + 1) & 0xFF]))

    def timestamp(self) -> None:
        if self.timing:
            self._write(b"\x19" + (self.tsc % 2**56).to_bytes(7, "little"))
        if self.timing == "mtc":
            crystal, cycles = divmod(self.tsc, CYCLES_PER_CRYSTAL_TICK)
            self._write(b"\x02\x73" + (crystal & 0xFFFF | cycles << 24).to_bytes(5, "little"))
        self._write(bytes([0x02, 0x03, CORE_BUS_RATIO, 0]))

    def address(self, opcode: int, ip: Optional[int]) -> None:
        if ip is None:
            self._write(bytes([opcode]))
            return
        changed = ip ^ self._last_ip
        form, size = (1, 2) if changed < 2**16 else (2, 4) if changed < 2**32 else (3, 6)
        self._write(bytes([form << 5 | opcode]) + ip.to_bytes(8, "little")[:size])
        self._last_ip = ip

    def condition(self, taken: bool) -> None:
        self._conditions.append(taken)
        if len(self._conditions) == 6:
            self.flush()

    def call(self, return_address: int) -> None:
        self._returns.append(return_address)

    def ret(self, target: int) -> None:
        if self.compress_returns and self._returns and self._returns.pop() == target:
            self.condition(True)
        else:
            # Decoders differ on whether this pops their stack, so nothing older is used again.
            self._returns.clear()
            self.address(TIP, target)

    def enable(self, ip: int) -> None:
        self._write(MODE_64_BIT)
        self.address(TIP_PGE, ip)

    def leave_range(self, target: int) -> None:
        self._returns.clear()
        self.address(TIP_PGD, target)

    def synchronize(self, ip: Optional[int]) -> None:
        """Writes a PSB+. `ip` is the next instruction, or None while tracing is off."""
        self._restart(PSB)
        self.last_psb = len(self.data)
        self._write(MODE_64_BIT)
        if ip is not None:
            self.address(FUP, ip)
        self._write(PSBEND)

    def end_overflow(self, ip: int) -> None:
        self._restart(OVF)
        self.address(FUP, ip)

    def _restart(self, packet: bytes) -> None:
        self._write(packet)
        self._last_ip = 0
        self._returns.clear()
        self.timestamp()
