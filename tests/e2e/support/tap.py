"""Runs pytest for meson: TAP on standard output, and pytest's own report on standard error."""

import os
import sys
from typing import Dict, TextIO

import pytest


class TapReporter:
    """Prints one line for each case, once its teardown has had the chance to fail."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.count = 0
        self.verdicts: Dict[str, pytest.TestReport] = {}

    def report(self, report: "pytest.TestReport | pytest.CollectReport") -> None:
        self.count += 1
        name = report.nodeid.split("::", 1)[-1].replace("#", "_")
        line = f"{'not ok' if report.failed else 'ok'} {self.count} {name}"
        if report.skipped:
            skip = report.longrepr
            reason = skip[2] if isinstance(skip, tuple) else getattr(report, "wasxfail", "")
            line += " # SKIP " + " ".join(reason.removeprefix("Skipped:").split())
        print(line, file=self.stream, flush=True)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.report(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "setup" or not report.passed:
            self.verdicts[report.nodeid] = report
        if report.when == "teardown":
            self.report(self.verdicts.pop(report.nodeid))

    def pytest_sessionfinish(self) -> None:
        print(f"1..{self.count}", file=self.stream, flush=True)


def main() -> int:
    del sys.path[0]  # This folder's modules are imported as support.NAME only.
    with os.fdopen(os.dup(1), "w") as stream:
        os.dup2(2, 1)
        reporter = TapReporter(stream)
        status = pytest.main(["-q", *sys.argv[1:]], plugins=[reporter])
    skipped_whole = status == pytest.ExitCode.NO_TESTS_COLLECTED and reporter.count > 0
    return 0 if skipped_whole else int(status)


if __name__ == "__main__":
    sys.exit(main())
