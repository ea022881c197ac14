"""The pt engine on running targets, on the simulated device."""

import struct

from support.needs import needs_perf, needs_root
from support.replay import long_run, replay
from support.targets import Attachee, scratch_cgroup

AUXTRACE_INFO_FOR_PT = struct.pack("<IHHI", 70, 0, 160, 1)
SWITCH_MODE_OFFSET = 16 + 7 * 8
PT = "--engine=pt"


def switch_mode(done):
    data = done.output.read_bytes()
    return data[data.index(AUXTRACE_INFO_FOR_PT) + SWITCH_MODE_OFFSET]


@needs_perf
def test_a_running_process(ptflow):
    with Attachee(ptflow) as target:
        done = replay(ptflow, long_run(), PT, "-p", target.pid)
    assert done.device.logged("played") == [{"pid": str(target.pid)}]
    assert switch_mode(done) == 2
    done.assert_nothing_is_missing()
    done.assert_perf_decodes_the_same()


@needs_root
@needs_perf
def test_a_cgroup(ptflow):
    with scratch_cgroup() as cgroup, Attachee(ptflow) as target:
        cgroup.take(target.pid)
        done = replay(ptflow, long_run(), PT, "-G", cgroup.name)
    assert switch_mode(done) == 3
    done.assert_nothing_is_missing()
    done.assert_perf_decodes_the_same()


@needs_root
def test_two_cgroups_cannot_share_the_device(ptflow):
    with scratch_cgroup() as cgroup, Attachee(ptflow) as one, Attachee(ptflow) as two:
        first, second = cgroup.child("a"), cgroup.child("b")
        first.take(one.pid)
        second.take(two.pid)
        done = replay(ptflow, long_run(), PT, "-G", f"{first.name},{second.name}", status=1)
    assert "only one cgroup" in done.result.stderr
