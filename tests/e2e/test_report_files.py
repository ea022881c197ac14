"""`report --table=files` and the process table's arguments, on a program whose I/O is known."""

import pytest

from support.build import compile_fixture
from support.needs import needs_root


def record(ptflow, *flags):
    """Returns the port that the program listened on."""
    program = compile_fixture("file_traffic.c", "-static")
    return int(ptflow("record", *flags, program).stdout)


def files(ptflow, *flags):
    rows = ptflow("report", "--table=files", "--format=jsonl", *flags).events
    return {row["name"]: row for row in rows}


def traffic(row):
    return row["read_bytes"], row["written_bytes"], row["errors"]


@pytest.mark.parametrize("flags", [["--engine=ptrace"], ["--engine=ptrace", "-yy"],
                                   ["--engine=translate"], ["--engine=step"],
                                   pytest.param(["--engine=syscalls"], marks=needs_root)], ids=str)
def test_bytes_and_failures(ptflow, tmp_path, flags):
    port = record(ptflow, *flags)
    rows = files(ptflow)
    folder = f"{tmp_path.resolve()}/" if "-yy" in flags else ""
    assert traffic(rows[folder + "source"]) == (7, 10, 0)
    assert traffic(rows[folder + "copy"]) == (0, 7, 0)
    assert (rows[folder + "missing"]["calls"], rows[folder + "missing"]["errors"]) == (2, 2)
    assert traffic(rows[f"TCP to 127.0.0.1:{port}"]) == (0, 5, 0)
    accepted, = (row for name, row in rows.items() if " from 127.0.0.1:" in name)
    assert traffic(accepted) == (5, 0, 0)
    assert traffic(rows["UNIX to nobody"]) == (0, 0, 1)
    assert len(rows[folder + "source"]["users"]) == 2
    assert len(rows[folder + "copy"]["users"]) == 1
    assert rows["<several descriptors>"]["calls"] == 1
    if not folder:
        assert traffic(rows["<pipe 1>"]) == (3, 3, 0)


def test_filters_do_not_hide_how_a_file_was_opened(ptflow):
    record(ptflow, "--engine=ptrace")
    writes = files(ptflow, "-e", "write")
    assert traffic(writes["source"]) == (0, 10, 0) and "missing" not in writes
    assert writes["source"]["total_ns"] > 0
    assert set(files(ptflow, "--failed=ENOENT")) >= {"missing", "UNIX to nobody"}
    assert traffic(files(ptflow, "--last=1000")["copy"]) == (0, 7, 0)
    text = ptflow("report", "--table=files", "--sort=written", "--top=1").stdout
    assert "  source  (file_traffic[" in text
    assert not files(ptflow, "--diff", "perf.data")


@pytest.mark.parametrize("engine", ["ptrace", "translate",
                                    pytest.param("syscalls", marks=needs_root)])
def test_processes_have_their_arguments(ptflow, engine):
    script = "/bin/true 'a b' c; exit"
    ptflow("record", f"--engine={engine}", "sh", "-c", script)
    rows = ptflow("report", "--table=processes", "--format=jsonl", "-e", "openat").events
    assert [row["arguments"] for row in rows] == [["sh", "-c", script], ["/bin/true", "a b", "c"]]
    assert "  $ /bin/true 'a b' c\n" in ptflow("report", "--table=processes").stdout
