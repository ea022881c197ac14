"""Boots a kernel under QEMU's software emulation, with ptflow and the scenarios in its initramfs.

The guest has no disk and no network. Its results come back as an archive on a serial port.
"""

import os
import re
import shutil
import stat
import subprocess
import tarfile
from pathlib import Path
from typing import Dict, Iterable, List, Optional

from support.build import BUILD, PTFLOW, compile_fixture
from support.process import run

HERE = Path(__file__).resolve().parent
KERNEL = Path(os.environ.get("PTFLOW_KERNEL", BUILD / "guest/vmlinuz"))
QEMU = "qemu-system-x86_64"
TIMEOUT_SECONDS = 540
SCENARIOS = re.findall(r"^scenario_(\w+)\(\)", (HERE / "scenarios.sh").read_text(), re.M)

Files = Dict[str, bytes]


def libraries(program: Path) -> List[str]:
    return re.findall(r"(/\S+) \(0x", run("ldd", program, status=None).stdout)


def obstacle() -> Optional[str]:
    """Why the guest cannot be booted here."""
    for program in (QEMU, "busybox", "setpriv"):
        if not shutil.which(program):
            return f"needs {program}"
    if not KERNEL.exists():
        return "needs a guest kernel: run ./dev test on Debian, or set PTFLOW_KERNEL"
    if any("libasan" in library for library in libraries(PTFLOW)):
        return "the guest is too slow for a build with sanitizers"
    return None


def guest_files() -> Files:
    programs = [PTFLOW, Path(shutil.which("setpriv") or ""),
                *map(compile_fixture, ("demo.c", "guest/resident.c", "guest/inject.c",
                                       "socket_kinds.c"))]
    busybox = Path(shutil.which("busybox") or "")
    sources = {"/init": HERE / "init.sh", "/scenarios.sh": HERE / "scenarios.sh",
               "/bin/busybox": busybox, "/bin/sh": busybox}
    sources.update({f"/usr/bin/{program.name}": program for program in programs})
    sources.update({library: Path(library)
                    for program in (*programs, busybox) for library in libraries(program)})
    files = {name: source.read_bytes() for name, source in sources.items()}
    return {**files, "/scenarios": "".join(f"{name}\n" for name in SCENARIOS).encode()}


def cpio_member(name: str, mode: int, content: bytes = b"") -> bytes:
    """One member of a "newc" archive, owned by root whoever makes it."""
    path = name.lstrip("/").encode() + b"\0"
    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(path), 0)
    header = b"070701" + b"".join(b"%08x" % field for field in fields) + path
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))


def initramfs(files: Files, empty_folders: Iterable[str]) -> bytes:
    folders = {str(folder) for name in files for folder in Path(name).parents} - {"/"}
    return b"".join([
        *(cpio_member(name, stat.S_IFDIR | 0o755) for name in sorted({*folders, *empty_folders})),
        *(cpio_member(name, stat.S_IFREG | 0o755, content) for name, content in files.items()),
        cpio_member("TRAILER!!!", 0)])


def boot(folder: Path) -> Files:
    """Runs every scenario, and returns the files that they left, as "SCENARIO/NAME"."""
    image, console, results = (folder / name for name in ("initramfs", "console", "results.tgz"))
    image.write_bytes(initramfs(guest_files(), ("/dev", "/proc", "/sys", "/tmp", "/out")))
    try:
        run(QEMU, "-accel", "tcg", "-smp", 2, "-m", 1024, "-nodefaults", "-nic", "none",
            "-display", "none", "-no-reboot", "-kernel", KERNEL, "-initrd", image,
            "-append", "console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests",
            "-serial", f"file:{console}", "-serial", f"file:{results}", timeout=TIMEOUT_SECONDS)
        with tarfile.open(results) as archive:
            return {os.path.normpath(member.name): content.read() for member in archive
                    if (content := archive.extractfile(member))}
    except (subprocess.TimeoutExpired, tarfile.TarError, EOFError) as error:
        raise AssertionError(f"the guest gave no results ({error}). Its console:\n"
                             + console.read_text(errors="replace")[-4000:]) from None
    finally:
        image.unlink()
