"""`report` adds up most calls without frames. A time window, however wide, turns that off."""

import pytest

from support.build import compile_fixture
from support.process import parse_jsonl


@pytest.mark.parametrize("timing", [[], ["--timing=fine"]])
def test_listing_calls_changes_no_figure(ptflow, timing):
    ptflow("record", "--engine=translate", *timing, compile_fixture("call_shapes.c", "-O2"))
    for flags in "--top=all", "--format=jsonl --by=library", "--format=jsonl":
        listed = ptflow("report", *flags.split()).stdout
        assert listed == ptflow("report", *flags.split(), "--time=,100000s").stdout
    calls = {row["name"]: row["calls"] for row in parse_jsonl(listed)}
    assert (calls["wrapper"], calls["ping"], calls["pong"], calls["seldom"]) == (600, 750, 450, 200)
