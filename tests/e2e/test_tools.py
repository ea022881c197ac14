"""The tools that judge the project must themselves be able to fail."""

import json
import sys

import pytest

from support.build import ROOT
from support.process import run

TOOLS = ROOT / "tests/tools"


@pytest.mark.parametrize("result, output, totals, status", [
    ("OK", "1..2\nok 1 a\nok 2 b # SKIP needs root\n", "1 passed, 0 failed, 1 skipped", 0),
    ("OK", "1..1\nok 1 - a\n# ok - tests\n", "1 passed, 0 failed, 0 skipped", 0),
    ("OK", "a program without TAP\n", "1 passed, 0 failed, 0 skipped", 0),
    ("ERROR", "ok 1 a\nnot ok 2 b\n1..2\n", "1 passed, 1 failed, 0 skipped", 1),
    ("ERROR", "1..3\nok 1 a\n", "1 passed, 1 failed, 0 skipped", 1),
    ("TIMEOUT", "", "0 passed, 1 failed, 0 skipped", 1),
])
def test_totals(tmp_path, result, output, totals, status):
    log = tmp_path / "testlog.json"
    log.write_text(json.dumps({"result": result, "stdout": output}) + "\n")
    report = run(sys.executable, TOOLS / "totals.py", log, status=status)
    assert report.stdout.splitlines()[-1] == totals


def test_tap_reports_every_outcome(tmp_path):
    cases = tmp_path / "test_cases.py"
    cases.write_text("import pytest\n"
                     "@pytest.fixture\n"
                     "def broken(): yield; raise OSError\n"
                     "def test_good(): print('not ok')\n"
                     "def test_bad(): assert False\n"
                     "def test_skip(): pytest.skip('needs luck')\n"
                     "def test_teardown(broken): pass\n")
    report = run(sys.executable, ROOT / "tests/e2e/support/tap.py", cases, status=1)
    assert report.stdout.splitlines() == ["ok 1 test_good", "not ok 2 test_bad",
                                          "ok 3 test_skip # SKIP needs luck",
                                          "not ok 4 test_teardown", "1..4"]


def test_a_skipped_unit_case_is_no_failure():
    cmocka = "# skipped: needs root\nnot ok 1 # SKIP a\nnot ok 2 - b\nnot ok 3 # SKIP c\n"
    report = run("env", "CMOCKA_MESSAGE_OUTPUT=TAP", TOOLS / "cmocka_skips.sh", "sh", "-c",
                 "cat; exit 3", input=cmocka.encode(), status=3)
    assert report.stdout == "ok 1 a # SKIP needs root\nnot ok 2 - b\nok 3 c # SKIP \n"


def test_layers_point_one_way(tmp_path):
    (tmp_path / "src/flow").mkdir(parents=True)
    (tmp_path / "src/flow/stack.c").write_text('#include "timeline/a.h"\n#include "view/b.h"\n')
    report = run(sys.executable, TOOLS / "layers.py", tmp_path, status=1)
    assert report.stderr == f"{tmp_path}/src/flow/stack.c:2: flow/ may not include view/\n"


@pytest.mark.parametrize("folder, allowed, refused", [
    ("record/sink", "record/core", "record/ptrace"),  # a cycle: ptrace/ includes sink/
    ("record/sink/code", "record/core", "record/sink"),
    ("record/engines/step", "record/engines", "record/engines/ptrace"),
    ("record/engines/syscalls", "record/perf", "record/engines/pt"),
])
def test_the_recorder_has_no_cycle_and_no_engine_includes_another(tmp_path, folder, allowed,
                                                                  refused):
    source = tmp_path / "src" / folder / "a.c"
    source.parent.mkdir(parents=True)
    source.write_text(f'#include "{allowed}/a.h"\n#include "{refused}/b.h"\n')
    report = run(sys.executable, TOOLS / "layers.py", tmp_path, status=1)
    assert report.stderr == f"{source}:2: {folder}/ may not include {refused}/\n"
