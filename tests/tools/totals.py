"""Counts the cases in meson's testlog.json. Fails if a case failed, or if there was none."""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Iterator, List, Tuple

Case = Tuple[str, str]  # passed, failed or skipped; and the reason for a skip


def tap_cases(output: str) -> Iterator[Case]:
    for line in output.splitlines():
        if re.match(r"not ok\b", line):
            yield "failed", ""
        elif skip := re.match(r"ok\b.*?# *SKIP\S* *(.*)", line, re.IGNORECASE):
            yield "skipped", skip[1]
        elif re.match(r"ok \d", line):
            yield "passed", ""


def program_cases(result: str, output: str) -> List[Case]:
    """A program that crashed or timed out counts as a failed case, unless it reported one."""
    cases = list(tap_cases(output))
    verdict = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}.get(result, "failed")
    if not cases or (verdict == "failed" and ("failed", "") not in cases):
        cases.append((verdict, ""))
    return cases


def main(log: Path) -> int:
    if not log.exists():
        print(f"no test ran: {log} is missing\n0 passed, 1 failed, 0 skipped")
        return 1
    with log.open() as lines:
        cases = [case for entry in map(json.loads, lines)
                 for case in program_cases(entry["result"], entry.get("stdout") or "")]
    reasons = Counter(reason for verdict, reason in cases if verdict == "skipped")
    for reason, count in reasons.most_common():
        print(f"skipped {count}: {reason or 'no reason given'}")
    totals = Counter(verdict for verdict, _ in cases)
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] or not cases else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
