"""`ptflow record` with the syscalls engine: the file, against stock perf and strace."""

import os
import re
import resource
import shutil
import stat
import struct
from collections import defaultdict
from pathlib import Path

import pytest

from support.needs import needs_strace, perf_event_paranoid
from support.perf import needs_perf_tracepoints, perf
from support.process import NOBODY, run
from support.scenes import WITHOUT_BPF, needs_fallback

pytestmark = needs_perf_tracepoints

RECORD = ("record", "--engine=syscalls")
DD = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "status=none")
MMAP2, EXTENSION = 10, 65


def records(path):
    """(type, body) of each record of a complete file."""
    data = path.read_bytes()
    offset, size = struct.unpack_from("<QQ", data, 40)
    end = offset + size
    while offset < end:
        kind, _, size = struct.unpack_from("<IHH", data, offset)
        yield kind, data[offset + 8:offset + size]
        offset += size


def entries_by_thread(path):
    threads = defaultdict(list)
    script = perf("script", "-i", path, "-F", "tid,event,trace").stdout
    for tid, number in re.findall(r"(\d+) +raw_syscalls:sys_enter: NR (\d+)", script):
        threads[tid].append(int(number))
    return threads


@needs_strace
def test_a_grandchild_makes_the_syscalls_that_strace_sees(ptflow, tmp_path):
    command = ("timeout", "100", "timeout", "100", "ls", "/")
    ptflow(*RECORD, "-o", "a.data", *command)
    run("strace", "-ff", "-n", "-o", tmp_path / "strace", *command)
    theirs = [[int(number) for number in re.findall(r"^\[ *(\d+)\] \w+\(", log.read_text(), re.M)]
              for log in tmp_path.glob("strace.*")]
    ours = list(entries_by_thread(tmp_path / "a.data").values())
    assert len(ours) == len(theirs) == 3
    # The leaf is the one process that waits for no signal, and so always does the same.
    assert max(ours, key=len) == max(theirs, key=len)


def test_perf_reads_the_header_and_the_build_ids(ptflow, tmp_path):
    ptflow(*RECORD, "ls")
    recording = tmp_path / "perf.data"
    assert stat.S_IMODE(recording.stat().st_mode) == 0o600
    header = perf("report", "--header-only", "-i", recording).stdout
    assert re.search(r"cmdline : \S*ptflow record --engine=syscalls ls", header)
    assert re.search(r"cpuid : \w+,\d+,\d+,\d+", header)
    listed = dict(line.split()[::-1]
                  for line in perf("buildid-list", "-i", recording).stdout.splitlines())
    assert any("libc.so" in path for path in listed)
    for path, build_id in listed.items():
        assert f"Build ID: {build_id}" in run("readelf", "-n", path).stdout


def test_code_is_identified_before_it_is_mapped(ptflow, tmp_path):
    ptflow(*RECORD, "ls")
    announced = b""
    mapped = []
    for kind, body in records(tmp_path / "perf.data"):
        if kind == EXTENSION:
            announced += body
        elif kind == MMAP2:
            mapped.append(body[64:].split(b"\0")[0])
            assert mapped[-1] + b"\0" in announced
    assert b"[vdso]" in mapped and b"[vdso]\0\x7fELF" in announced


def test_an_earlier_recording_is_kept(ptflow, tmp_path):
    (tmp_path / "perf.data").write_text("earlier")
    ptflow(*RECORD, "true")
    assert (tmp_path / "perf.data.old").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["perf.data", "perf.data.old"]


@pytest.mark.parametrize("command, status, message", [
    ("no-such-command", 127, "no-such-command: command not found"),
    ("./missing", 127, "No such file"),
    ("./script", 127, "interpreter is missing"),
    ("./perf.data", 126, "Permission denied"),
])
def test_a_command_that_cannot_run_destroys_nothing(ptflow, tmp_path, command, status, message):
    (tmp_path / "perf.data").write_text("earlier")
    (tmp_path / "script").write_text("#!/no/such/shell\n")
    (tmp_path / "script").chmod(0o755)
    assert message in ptflow(*RECORD, command, status=status).stderr
    assert (tmp_path / "perf.data").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["perf.data", "script"]


@pytest.mark.parametrize("options, message", [
    (("-o", "missing/a.data"), "cannot create missing/a.data"),
    (("-o", "/dev/full"), "No space left"),
    (("-m", "lots"), "bad ring size"),
    (("-e", "intel_pt//u"), "is for the pt engine"),
])
def test_a_bad_option_is_found_before_the_command_runs(ptflow, tmp_path, options, message):
    result = ptflow(*RECORD, *options, "touch", "ran", status=None)
    assert result.returncode != 0 and message in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_failed_write_is_an_error_and_spares_the_command(ptflow, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    result = ptflow(*RECORD, "sh", "-c", '"$@"; echo finished', "sh", *DD, "count=5000",
                    status=None, preexec_fn=limit_file_size)
    assert result.returncode > 0 and "cannot write perf.data: File too large" in result.stderr
    assert result.stdout == "finished\n"


def test_no_mount_is_left_behind(ptflow):
    script = 'cat /proc/mounts >before; "$@" cat /proc/mounts >during; cat /proc/mounts >after'
    run("unshare", "--mount", "sh", "-ec", "umount -at tracefs; " + script, "sh", ptflow.path,
        *RECORD, cwd=ptflow.folder)
    tables = {(ptflow.folder / name).read_text() for name in ("before", "during", "after")}
    assert len(tables) == 1 and "tracefs" not in tables.pop()


def test_an_ordinary_user_is_told_the_cause_and_remedy(user_ptflow):
    if perf_event_paranoid() < 0:
        pytest.skip("this machine lets anyone use tracepoints")
    result = user_ptflow(*RECORD, "touch", "ran", status=None)
    assert result.returncode
    assert re.fullmatch(r"ptflow: no syscall tracepoints \(.+\); run as root.*\n", result.stderr)
    assert not (user_ptflow.folder / "ran").exists()


@needs_fallback
def test_rings_shrink_to_the_locked_memory_limit(ptflow, tmp_path):
    """The BPF program's own rings are not locked memory."""
    if perf_event_paranoid() < 0:
        pytest.skip("perf_event_paranoid lifts the limit")
    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < 4 << 20:
        pytest.skip("needs 4 MiB of locked memory")
    result = run("prlimit", f"--memlock={4 << 20}", "setpriv", "--bounding-set=-ipc_lock",
                 *WITHOUT_BPF, ptflow.path, *RECORD, "-m", "16M", "true", cwd=tmp_path)
    assert re.search(r"rings are \d+ KiB, not 16384 KiB", result.stderr)
    assert entries_by_thread(tmp_path / "perf.data")


def test_an_empty_trace_is_no_success(ptflow, tmp_path):
    program = ptflow.install(Path(shutil.which("id")))
    os.chown(program, NOBODY, NOBODY)
    program.chmod(0o4755)
    if run(program, "-u").stdout != f"{NOBODY}\n":
        pytest.skip("set-user-ID has no effect here")
    result = ptflow(*RECORD, program, "-u", status=None)
    assert result.stdout == f"{NOBODY}\n"
    assert result.returncode != 0 and "nothing was recorded" in result.stderr
