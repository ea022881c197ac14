"""The recordings of every format version so far still open, and show all that they did."""

import pytest

from support.kept_recordings import FOLDER, current_folder, engines, file_name
from support.paths import syscalls_with_paths
from support.process import parse_jsonl

RECORDINGS = sorted(FOLDER.glob("v*/*.data"))
each_recording = pytest.mark.parametrize(
    "recording", RECORDINGS, ids=lambda path: f"{path.parent.name}-{path.stem}")


def test_the_current_version_has_one_of_each_engine():
    assert [engine for engine in engines()
            if current_folder() / file_name(engine) not in RECORDINGS] == []


@each_recording
@pytest.mark.parametrize("decoder", ["fast", "libipt"])
def test_jsonl_has_lost_and_changed_nothing(ptflow, recording, decoder):
    """Keys and kinds of event may have been added, but no gap."""
    expected = parse_jsonl(recording.with_suffix(".jsonl").read_text())
    kinds = {"gap", *(event["event"] for event in expected)}
    shown = [event for event in ptflow.events(recording, f"--decoder={decoder}")
             if event["event"] in kinds]
    assert len(shown) == len(expected)
    assert [{key: new[key] for key in old if key in new}
            for new, old in zip(shown, expected)] == expected


@each_recording
def test_callindent_has_every_line_in_order(ptflow, recording):
    result = ptflow("show", "--format=callindent", recording)
    remaining = iter(result.stdout.splitlines())
    expected = recording.with_suffix(".callindent").read_text().splitlines()
    assert expected and [line for line in expected if line not in remaining] == []
    # All that is said is what the recorder noted.
    plain = ptflow.folder / "plain.data"
    ptflow("export", "--format=perf", "-o", plain, recording)
    assert [line for line in result.stderr.splitlines()
            if line.removeprefix("ptflow: ").encode() not in plain.read_bytes()] == []


@each_recording
def test_the_other_outputs_name_the_bundled_code(ptflow, recording):
    for command in (["show"], ["report", "--top=all"], ["export", "--format=folded"]):
        assert "load_config" in ptflow(*command, recording).stdout
    assert f"version {recording.parent.name[1:]}\n" in ptflow("info", recording).stdout


@each_recording
def test_the_expected_output_is_what_the_program_does(recording):
    events = parse_jsonl(recording.with_suffix(".jsonl").read_text())
    opens = [call for call in syscalls_with_paths(events) if call["name"] == "openat"]
    assert opens and all(call["errno"] == "ENOENT" and "load_config" in call["path"]
                         for call in opens)
    assert not [event for event in events if event["event"] == "gap"]
