"""A shell with job control, to type at."""

import os
import pty
import select as io
import signal

from .process import TIMEOUT_SECONDS, Ptflow
from .tracee import as_user


def heed_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_DFL)


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self, ptflow: Ptflow) -> None:
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            heed_signals()
            os.chdir(ptflow.folder)
            command = as_user(ptflow, "bash", "--norc", "--noediting", "+o", "history", "-i")
            os.execvp(command[0], command)
        self.unread = b""

    def type(self, keys: str, *answers: str) -> None:
        os.write(self.terminal, keys.encode())
        for answer in answers:
            while answer.encode() not in self.unread:
                assert io.select([self.terminal], [], [], TIMEOUT_SECONDS)[0], self.unread
                self.unread += os.read(self.terminal, 4096)
            self.unread = self.unread.split(answer.encode(), 1)[1]

    def close(self) -> None:
        os.close(self.terminal)
        os.waitpid(self.pid, 0)
