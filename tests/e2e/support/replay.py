"""Synthetic runs for the simulated device to replay, and what ptflow should then show."""

import functools
from pathlib import Path
from typing import Any, List, NamedTuple, Optional, Sequence, Tuple

from .device import Device
from .perf import perf_branches
from .process import Event, Ptflow, Result
from .synthetic import Run, Settings, Thread, Truth, simulate, write_recording

SOURCE = "source.data"
FIRST_PID = 100
LONG_THREADS = (Thread(FIRST_PID, FIRST_PID, rounds=500), Thread(FIRST_PID, 101, rounds=400),
                Thread(200, 200, rounds=300))

Step = Tuple[Any, ...]


@functools.lru_cache(maxsize=None)
def long_run() -> Run:
    """Enough trace to go round small rings several times."""
    return simulate(LONG_THREADS, Settings(user_ip=True))


@functools.lru_cache(maxsize=None)
def short_run() -> Run:
    return simulate([Thread(FIRST_PID, FIRST_PID, rounds=10)], Settings(cpus=1))


def steps_shown(events: Sequence[Event], tid: int) -> List[Step]:
    """A thread's syscalls, and the call and return instructions that it ran."""
    return [("syscall", event["name"], event["ret"]) if event["event"] == "syscall" else
            (event["event"], event["name"], int(event["from"], 16), int(event["to"], 16))
            for event in events if event["tid"] == tid and "kind" not in event and
            event["event"] in ("call", "return", "syscall")]


def steps_true(truth: Sequence[Truth]) -> List[Step]:
    return [("syscall", step.name, step.ret) if step.event == "syscall" else
            (step.event, step.name, step.source, step.target)
            for step in truth if step.event in ("call", "return", "syscall")]


def branches(steps: Sequence[Step]) -> List[Step]:
    return [step for step in steps if step[0] != "syscall"]


def syscalls(steps: Sequence[Step]) -> List[Step]:
    return [step for step in steps if step[0] == "syscall"]


def is_subsequence(part: Sequence[Step], whole: Sequence[Step]) -> bool:
    """Whether the steps of `part` all ran, in this order."""
    remaining = iter(whole)
    return all(step in remaining for step in part)


class Replay(NamedTuple):
    """One run of `ptflow record` on the device."""
    ptflow: Ptflow
    run: Run
    device: Device
    result: Result

    @property
    def source(self) -> Path:
        return self.ptflow.folder / SOURCE

    @property
    def output(self) -> Path:
        return self.ptflow.folder / "perf.data"

    def tid(self, original: int) -> int:
        """The real command and the run's first process exchange their numbers."""
        command = int(self.device.logged("played")[0]["pid"])
        return {FIRST_PID: command, command: FIRST_PID}.get(original, original)

    def source_events(self) -> List[Event]:
        """The events of the recording that was replayed, with tasks numbered as in the output."""
        numbers = {tid: self.tid(tid) for tid in self.run.truth}
        return [{key: numbers.get(value, value) if key.endswith(("pid", "tid")) else value
                 for key, value in event.items()}
                for event in self.ptflow.events(self.source)]

    def events(self, *arguments: object) -> List[Event]:
        return self.ptflow.events(self.output, *arguments)

    def threads(self, *arguments: object) -> List[Tuple[List[Step], List[Step]]]:
        """For each thread, what is shown and what is true."""
        events = self.events(*arguments)
        return [(steps_shown(events, self.tid(tid)), steps_true(truth))
                for tid, truth in self.run.truth.items()]

    def assert_nothing_is_missing(self) -> None:
        assert [event for event in self.events() if event["event"] == "gap"] == []
        for shown, true in self.threads():
            assert branches(shown) == branches(true)

    def assert_perf_decodes_the_same(self) -> None:
        source, output = perf_branches(self.source), perf_branches(self.output)
        assert len(output) == len(source) > 0
        for tid in self.run.truth:
            renamed = self.tid(tid)
            assert ([branch[1:] for branch in output if branch.tid == renamed] ==
                    [branch[1:] for branch in source if branch.tid == tid])


def device_for(ptflow: Ptflow, run: Run, **scenario: Any) -> Device:
    source = write_recording(run, ptflow.folder / SOURCE)
    scenario.setdefault("cpus", run.settings.cpus)
    return Device(ptflow.folder, source, **scenario)


def replay(ptflow: Ptflow, run: Run, *options: object, command: Sequence[object] = (),
           status: Optional[int] = 0, **scenario: Any) -> Replay:
    device = device_for(ptflow, run, **scenario)
    result = ptflow("record", *options, "--", *device.command(*command), env=device.environment,
                    status=status)
    return Replay(ptflow, run, device, result)
