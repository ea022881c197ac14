"""Servers that count as redis does for INCR, and a client that keeps one busy."""

import contextlib
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Iterator, Optional, Sequence, Tuple

from .process import TIMEOUT_SECONDS
from .tracee import wait_until

# A server's command takes its port as the last argument.
REDIS = ("redis-server", "--bind", "127.0.0.1", "--save", "", "--port")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(command: Sequence[object], folder: Path) -> Iterator[Tuple[int, int]]:
    """Yields the server's pid and its loopback port."""
    with socket.socket() as holder:
        # Only a server that asks for this port by number can get it.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        with subprocess.Popen([*map(str, command), str(port)], cwd=folder,
                              stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as server:
            try:
                wait_until(lambda: server.poll() is not None or is_listening(port))
                yield server.pid, port
            finally:
                server.kill()


class Client:
    """Within `with`, it asks without pause and checks each answer."""

    def __init__(self, port: int) -> None:
        self.count = 0
        # In seconds. It may be reset.
        self.longest_wait = 0.0
        self.failure: Optional[str] = None
        self._port = port
        self._is_over = False
        self._thread = threading.Thread(target=self._ask)

    def _ask(self) -> None:
        try:
            with socket.create_connection(("127.0.0.1", self._port), TIMEOUT_SECONDS) as link, \
                    link.makefile("rb") as answers:
                while not self._is_over and not self.failure:
                    start = time.perf_counter()
                    link.sendall(b"INCR count\r\n")
                    answer = answers.readline()
                    self.longest_wait = max(self.longest_wait, time.perf_counter() - start)
                    self.count += 1
                    if answer != b":%d\r\n" % self.count:
                        self.failure = f"answer {self.count} is {answer!r}"
        except OSError as error:
            self.failure = str(error)

    def await_answer(self) -> None:
        count = self.count
        wait_until(lambda: self.failure or self.count > count)
        assert not self.failure, self.failure

    def __enter__(self) -> "Client":
        self._thread.start()
        self.await_answer()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True
        self._thread.join()
        assert not self.failure, self.failure
