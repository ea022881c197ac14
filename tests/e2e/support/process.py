"""Running ptflow and other programs."""

import json
import os
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence

Event = Dict[str, Any]

TIMEOUT_SECONDS = 120
NOBODY = 65534
SANITIZER_REPORTS = ("ERROR: AddressSanitizer", "ERROR: LeakSanitizer", ": runtime error: ",
                     "ThreadSanitizer")


def parse_jsonl(text: str) -> List[Event]:
    return [json.loads(line) for line in text.split("\n") if line]


@dataclass
class Result:
    returncode: int
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="backslashreplace")

    @property
    def events(self) -> List[Event]:
        """Standard output read as jsonl."""
        return parse_jsonl(self.stdout_bytes.decode())


def run(*command: object, status: Optional[int] = 0, input: Optional[bytes] = None,
        timeout: float = TIMEOUT_SECONDS, **popen_options: Any) -> Result:
    """Runs a command in a session of its own, all of which is killed at the timeout.

    The test fails on a sanitizer's report, or unless the exit status is `status` (None for any).
    """
    argv = [str(word) for word in command]
    options: Dict[str, Any] = {
        "stdin": subprocess.DEVNULL if input is None else subprocess.PIPE,
        "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **popen_options}
    with subprocess.Popen(argv, start_new_session=True, **options) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    result = Result(process.returncode, stdout or b"",
                    (stderr or b"").decode(errors="backslashreplace"))
    story = f"{' '.join(argv)} exited with {result.returncode}:\n{result.stderr[-4000:]}"
    assert not any(report in result.stderr for report in SANITIZER_REPORTS), story
    assert status is None or result.returncode == status, story
    return result


class Ptflow:
    """The program under test. Calling it runs it in `folder`, with the options of `run`."""

    def __init__(self, path: Path, folder: Path, launcher: Sequence[str] = ()) -> None:
        self.path = path
        self.folder = folder
        self.command = [*launcher, str(path)]

    def __call__(self, *arguments: object, **options: Any) -> Result:
        options.setdefault("cwd", self.folder)
        return run(*self.command, *arguments, **options)

    def events(self, recording: object, *arguments: object, **options: Any) -> List[Event]:
        """What `ptflow show --format=jsonl` finds in a recording."""
        return self("show", "--format=jsonl", *arguments, recording, **options).events

    def install(self, program: Path) -> Path:
        """Copies a program into `folder`, where an ordinary user can reach it."""
        return Path(shutil.copy(program, self.folder))
