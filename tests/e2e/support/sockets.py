"""What -yy should show of fixtures/socket_kinds.c."""

import re
from typing import Iterator, List


def descriptors(trace: str) -> List[str]:
    """The text of each descriptor that fsync was called on, in strace's layout."""
    return re.findall(r"fsync\(\d+<(.*)>\) ", trace)


def expected_descriptors(output: str, hosts: List[str]) -> List[str]:
    """From what the program printed: its pid, then the inode and port of each socket it shows."""
    pid, *lines = output.splitlines()
    inodes: Iterator[str] = iter(line.split()[0] for line in lines)
    ports: Iterator[str] = iter(line.split()[1] for line in lines if line.split()[1] != "0")
    texts = []
    for host in hosts:
        version, address = ("v6", f"[{host}]") if ":" in host else ("", host)
        for protocol, shown in (("TCP", 4), ("UDP", 3)):
            inode, *_ = (next(inodes) for _ in range(shown))
            server, *_, client = (f"{address}:{next(ports)}" for _ in range(shown - 1))
            accepted = [f"{server}->{client}"] if protocol == "TCP" else []
            texts += [f"{protocol}{version}:[{ends}]"
                      for ends in (inode, server, *accepted, f"{client}->{server}")]
    for protocol, name, accepts in (("UNIX-STREAM", '"a socket"', True),
                                    ("UNIX", '"datagrams"', False),
                                    ("UNIX", f'@"{int(pid):09}"', True)):
        server, *_, peer, client = (next(inodes) for _ in range(3 + accepts))
        accepted = [f"{peer}->{client},{name}"] if accepts else []
        texts += [f"{protocol}:[{ends}]"
                  for ends in (server, f"{server},{name}", *accepted, f"{client}->{peer}")]
    first, second, netlink, _ = inodes
    return [*texts, f"UNIX-STREAM:[{first}->{second}]", f"UNIX-STREAM:[{second}->{first}]",
            f"NETLINK:[{netlink}]", f"NETLINK:[ROUTE:{pid}]", "/dev/null<char 1:3>", "/"]
