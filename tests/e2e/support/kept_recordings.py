"""The recordings that every later ptflow must open. Run as a module, it makes the missing ones."""

import os
import re
import shutil
import socket
import sys
from pathlib import Path
from typing import List

from .build import FIXTURES, PTFLOW, ROOT, compile_fixture
from .device import Device
from .process import run
from .synthetic import Program, Settings, Thread, simulate, write_recording

FOLDER = FIXTURES / "recordings"
FORMATS = ("jsonl", "callindent")
# A tmpfs covers it, in a private mount namespace.
STAGE = Path("/mnt")
HOST_NAME = "sample"
BARE = ("-g0", "-nostdlib", "-fno-ident", "-fno-stack-protector", "-Wl,--build-id")
SAMPLE_STATUS = 3
# A further recording by `translate`, with the kinds of record that the plain ones lack.
EXTRAS = "extras"


def current_folder() -> Path:
    header = (ROOT / "src/perfdata/extension.h").read_text()
    version, = re.findall(r"EXTENSION_FORMAT_VERSION = (\d+)", header)
    return FOLDER / f"v{version}"


def engines() -> List[str]:
    refusal = run(PTFLOW, "record", "--engine=none", "true", status=2).stderr
    return re.findall(r", (\w+)", refusal.partition("one of auto")[2])


def file_name(engine: str) -> str:
    return "pt-simulated.data" if engine == "pt" else f"{engine}.data"


def _record(engine: str) -> Path:
    preload = str(compile_fixture("recordings/hide_machine.c", "-shared", "-fPIC"))
    environment = {"PATH": f"{PTFLOW.parent}:/usr/bin:/bin", "LD_PRELOAD": preload}
    command: List[object]
    flags = [f"--engine={engine}"]
    if engine == "pt":
        built = compile_fixture("branches.S", *BARE, "-static-pie")
        program = Program(Path(shutil.copy(built, STAGE)))
        threads = [Thread(100, tid, rounds=2, program=program) for tid in (100, 101)]
        source = write_recording(simulate(threads, Settings(cpus=2)), STAGE / "simulated.data")
        device = Device(STAGE, source, cpus=2)
        environment = {**device.environment, **environment,
                       "LD_PRELOAD": f"{preload} {device.environment['LD_PRELOAD']}"}
        command, status = device.command(), 0
    else:
        build = [*BARE, "-static"]
        if engine == EXTRAS:
            flags = ["--engine=translate", "--args=*", "-s", "16K"]
            build += ["-DEXTRAS", "-g", f"-ffile-prefix-map={ROOT}=.", "-Wl,--build-id=none"]
        shutil.copy(compile_fixture("recordings/sample.c", *build), STAGE)
        command, status = [STAGE / "sample"], SAMPLE_STATUS
    run("ptflow", "record", *flags, "--bundle", "-z", "-o", file_name(engine),
        *command, cwd=STAGE, env=environment, status=status)
    return STAGE / file_name(engine)


def _keep(recording: Path) -> None:
    current_folder().mkdir(exist_ok=True)
    kept = Path(shutil.copyfile(recording, current_folder() / recording.name))
    for name in FORMATS:
        shown = run(PTFLOW, "show", f"--format={name}", kept)
        kept.with_suffix(f".{name}").write_bytes(shown.stdout_bytes)
    print(f"made {kept}")


def main() -> None:
    if sys.argv[1:] != ["--unshared"]:
        os.execvp("unshare", ["unshare", "--mount", "--uts", sys.executable, "-B", "-m",
                              "support.kept_recordings", "--unshared"])
    if os.readlink("/proc/self/ns/uts") == os.readlink(f"/proc/{os.getppid()}/ns/uts"):
        sys.exit("run this without arguments")
    socket.sethostname(HOST_NAME)
    run("mount", "-t", "tmpfs", "none", STAGE)
    for engine in (*engines(), EXTRAS):
        if not (current_folder() / file_name(engine)).exists():
            _keep(_record(engine))


if __name__ == "__main__":
    main()
