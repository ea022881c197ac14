"""The compiler compares each name in constants.txt with its value in the installed headers."""

import os
import re
import subprocess
import unittest
from pathlib import Path

import table_data
from table_data import Constant

CONSTANTS = Path(table_data.__file__).parent / "data/constants.txt"
# The C library's headers clash with the kernel's, so they only fill in what those lack.
KERNEL_HEADERS = """
    asm/ioctls.h asm/prctl.h asm/ptrace-abi.h asm/socket.h asm/termios.h linux/bpf.h
    linux/capability.h linux/errno.h linux/eventpoll.h linux/fadvise.h linux/falloc.h
    linux/fanotify.h linux/fcntl.h linux/fiemap.h linux/fs.h linux/futex.h linux/if_packet.h
    linux/if_tun.h linux/in.h linux/in6.h linux/inotify.h linux/io_uring.h linux/ioprio.h
    linux/kcmp.h linux/keyctl.h linux/kvm.h linux/landlock.h linux/loop.h linux/magic.h
    linux/membarrier.h linux/memfd.h linux/mempolicy.h linux/mman.h linux/module.h linux/mount.h
    linux/msg.h linux/net.h linux/netlink.h linux/nsfs.h linux/openat2.h linux/perf_event.h
    linux/personality.h linux/poll.h linux/prctl.h linux/ptrace.h linux/random.h linux/reboot.h
    linux/resource.h linux/sched.h linux/seccomp.h linux/securebits.h linux/sem.h linux/shm.h
    linux/signal.h linux/sockios.h linux/stat.h linux/tcp.h linux/time.h linux/timerfd.h
    linux/timex.h linux/tls.h linux/udp.h linux/userfaultfd.h linux/wait.h linux/xattr.h
    linux/aio_abi.h linux/close_range.h linux/pidfd.h""".split()
LIBRARY_HEADERS = """
    errno.h fcntl.h net/if.h net/if_arp.h netinet/in.h netinet/tcp.h netinet/udp.h sched.h
    sys/eventfd.h sys/mount.h sys/signalfd.h sys/socket.h sys/stat.h sys/statvfs.h sys/swap.h
    unistd.h""".split()
# The sets whose values count from a higher bit.
SHIFTS = {"high_capabilities": 32}
# The headers give these other values on x86-64.
I386_ONLY = {("F_GETLK64", 12), ("F_SETLK64", 13), ("F_SETLKW64", 14), ("BLKGETSIZE64", 0x80041272)}
# The headers of Linux 6.1 define no member of these.
PRIVATE_SETS = {"dumpable", "futex_flags", "syslog_action"}


def compile_checks(headers: list[str], checks: list[str]) -> tuple[set[str], set[str]]:
    """Returns the conditions that are false, and those that use an unknown name."""
    source = [*(f"#include <{header}>" for header in headers), '#line 1 "checks"',
              *(f'void f{index}(void) {{ _Static_assert({check}, "differs"); }}'
                for index, check in enumerate(checks))]
    # clang would stop after 20 errors, and only it knows the flag.
    is_clang = b"clang" in subprocess.check_output(["cc", "--version"])
    flags = ["-D_GNU_SOURCE", "-w", "-fsyntax-only", *["-ferror-limit=0"] * is_clang]
    errors = subprocess.run(["cc", *flags, "-xc", "-"],
                            input="\n".join(source), text=True, capture_output=True,
                            env={**os.environ, "LC_ALL": "C"}).stderr
    found = re.findall(r"^checks:(\d+):\d+: error: (.*)", errors, re.M)
    assert "fatal error" not in errors, errors
    false = {checks[int(line) - 1] for line, message in found if "differs" in message}
    return false, {checks[int(line) - 1] for line, _ in found} - false


def condition(set_name: str, member: Constant) -> str:
    value = member.value << SHIFTS.get(set_name, 0)
    cast = "unsigned long long" if value >> 32 else "unsigned"
    return f"({cast})({member.name.replace('1<<', '1ULL<<')}) == {value:#x}"


class ConstantsTest(unittest.TestCase):
    def test_the_compiler_tells_wrong_from_unknown(self) -> None:
        checks = ["EPERM == 1", "EPERM == 2", "ENOSUCH == 1"]
        self.assertEqual(compile_checks(["errno.h"], checks), ({checks[1]}, {checks[2]}))

    def test_values(self) -> None:
        sets = {name: [condition(name, member) for member in members
                       if (member.name, member.value) not in I386_ONLY]
                for name, members in table_data.read_constants(CONSTANTS).items()}
        checks = unknown = {check for members in sets.values() for check in members}
        for headers in (["stddef.h", *KERNEL_HEADERS], LIBRARY_HEADERS):
            false, unknown = compile_checks(headers, sorted(unknown))
            self.assertEqual(false, set())
        # The table may be newer than the headers.
        self.assertLess(len(unknown), len(checks) / 10, sorted(unknown))
        self.assertLessEqual({name for name in sets if unknown.issuperset(sets[name])},
                             PRIVATE_SETS)


if __name__ == "__main__":
    unittest.main()
