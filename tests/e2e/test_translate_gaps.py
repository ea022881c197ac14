"""What cannot be translated runs on correctly, with a gap that names the cause."""

import pytest

from support.build import compile_fixture
from support.paths import syscalls_with_paths
from support.tracee import markers, select
from support.translated import count_calls, install_scenes, record_unnoticed

CAUSES = {
    "sets_gs": "%gs",
    "reads_gs": "%gs",
    "far_return": "far jump",
    "transaction": "hardware transaction",
    "ambiguous_branch": "does not know",
    "foreign_syscall": "i386",
    "shadow_stack": "shadow stack",
    "filter": "filters its syscalls",
    "no_tsc": "time stamp counter",
    "undumpable": "not dumpable",
    "untraced_child": "may not be traced",
    "critical_section": "restartable sequences",
    "fixed_mapping": "addresses that the translator uses",
    "careful_fixed_mapping": "addresses that the translator uses",
    "memory_lock": "locks all its memory",
    "memory_limit": "ulimit -v",
    "memory_file": "through /proc",
    "execute_only": "cannot be read",
    "no_signal_frame": "without a frame",
    "trap_flag": "trap flag",
    "alignment_check": "alignment checks",
    "no_address_space": "no memory",
}


@pytest.mark.parametrize("scene", CAUSES)
def test_all_threads_run_on_untranslated(user_ptflow, scene):
    record_unnoticed(user_ptflow, install_scenes(user_ptflow, "untranslatable"), scene)
    events = user_ptflow.events("perf.data")
    gaps = select(events, "gap")
    assert {gap["reason"] for gap in gaps} == {"untranslated"}
    assert all(CAUSES[scene] in gap["text"] for gap in gaps), gaps

    marks = markers(syscalls_with_paths(events))
    assert sorted(mark["path"][-3:-1] for mark in marks) == [
        ["await_end", "mark"], ["main", "mark"], ["work", "mark"]]
    assert {mark["tid"] for mark in marks} <= {gap["tid"] for gap in gaps}
    # A filter outlasts exec.
    after_exec = events[events.index(select(events, "exec")[-1]):]
    assert count_calls(after_exec)["leaf"] == (scene != "filter")


def test_a_32_bit_program_runs_between_translated_ones(user_ptflow):
    narrow = user_ptflow.install(compile_fixture("stepped.c", "-static", "-pthread", "-w", "-m32"))
    wide = install_scenes(user_ptflow, "code")
    record_unnoticed(user_ptflow, "sh", "-c", f"{narrow} threads; {wide} rewritten")
    events = user_ptflow.events("perf.data")
    gaps = select(events, "gap")
    assert len(gaps) == 4 and all("32-bit" in gap["text"] for gap in gaps)
    assert len([call for call in syscalls_with_paths(events)
                if call["name"] == "write" and {"threads", "say"} <= set(call["path"])]) == 3
    assert count_calls(events)["leaf"] == 5


@pytest.mark.parametrize("limit", ["-v 100000", "-d 100000"])
def test_a_limit_may_leave_no_room_for_the_runtime(user_ptflow, limit):
    program = install_scenes(user_ptflow, "code")
    record_unnoticed(user_ptflow, "sh", "-c", f"ulimit {limit}; exec {program} rewritten")
    [gap] = select(user_ptflow.events("perf.data"), "gap")
    assert "could not be loaded into it: Cannot allocate memory" in gap["text"]
