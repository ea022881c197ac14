"""The synthetic recordings that several test files share."""

from .synthetic import Settings, Thread

ONE_THREAD = [Thread(100, 100, rounds=40)]
# Two processes, at different addresses, on fewer CPUs than threads.
FOUR_THREADS = [Thread(100, 100, rounds=33), Thread(100, 101, rounds=21),
                Thread(100, 102, rounds=17), Thread(200, 200, rounds=25)]

MODES = {
    "per-cpu-mtc": Settings(),
    "per-cpu-tsc": Settings(timing="tsc"),
    "one-cpu": Settings(cpus=1),
    "many-cpus": Settings(cpus=7),
    "noretcomp": Settings(compress_returns=False),
    "user-ip": Settings(user_ip=True),
    "dense-psbs": Settings(psb_period=8, user_ip=True),
    "one-psb": Settings(psb_period=1 << 30),
    "many-interrupts": Settings(interrupt_period=5),
    "per-thread-mtc": Settings(per_thread=True),
    "per-thread-tsc": Settings(per_thread=True, timing="tsc"),
    "per-thread-untimed": Settings(per_thread=True, timing=None),
}
