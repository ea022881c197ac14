"""Seeds for fuzz_options.c: a value of each shape, for each flag."""

from typing import Iterator

RUNS = 3000
OPTIONS = ["-max_len=256"]

LINES = """\
pid=1, 2 3|tid=44|cgroup=a/b, c|cpu=0-3, 8
duration=1.5ms|slower=500\u00b5s|time=20 us, 2min|last=10|depth=3
event=trace=!futex,%file ?old*|event=all|failed=enoent, 13|failed|path=/etc/*
event=intel_pt/cyc,cyc_thresh=2,mtc_period=0x3,config=1/u|timing=fine|engine=pt
event=intel_pt//|timing=coarse|mmap-pages=4MiB, 1.5 k
string-limit=4K|mmap-pages=,16|snapshots=3|snapshot|engine=step
from=std::vector<int, a>::push_*|count=2|hide=a,b|lib=libc, libm|from=git+0x1f
trigger=syscall:openat,read=ENOENT|trigger=main.c:42|trigger=a::b
filter=filter * @ libc, stop 0x2000 / 16|event=intel_pt/noretcomp/u
filter=tracestop true+0x2* #2 / true* #9 @ true"""


def seeds() -> Iterator[bytes]:
    for line in LINES.splitlines():
        yield line.replace("|", "\0").encode()
