"""--no-libs, --source, --skip and --no-syscalls, on programs full of the standard library."""

import re
import shutil

import pytest

from support.build import FIXTURES, PTFLOW, compile_fixture
from support.compare import of_type
from support.process import Ptflow, run

OWN = {"process_order", "price_of", "is_cheaper", "line_total", "core::discount",
       "core::round_down", "print_receipt"}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")
    Ptflow(PTFLOW, folder)("record", "--calls", compile_fixture("orders.cpp"))
    return folder / "perf.data"


def order(ptflow, recording, *flags):
    return ptflow.events(recording, "--from=process_order", *flags)


def called(events):
    """Less the lambda and Item's members, which the compiler names or writes."""
    return {call["name"] for call in of_type(events, "call")
            if not call["name"].startswith(("process_order(", "process_order::", "Item::"))}


def test_the_order_function_fits_on_a_screen(ptflow, recording):
    assert ptflow("show", "--from=process_order", "--unfold", recording).stdout.count("\n") > 400
    tree = ptflow("show", "--from=process_order", "--no-libs", recording).stdout
    assert all(f"{name}(" in tree for name in OWN - {"core::round_down"} | {"std::sort"})
    assert len(tree.splitlines()) <= 60
    assert max(map(len, tree.splitlines())) <= 120


def test_no_libs_keeps_what_the_program_calls(ptflow, recording):
    """By the debug data, every call left is made by the program's code, or is a callback."""
    def place(call):
        return call["from"], call["to"]
    calls = of_type(order(ptflow, recording, "--lines"), "call")
    own = set(map(place, of_type(order(ptflow, recording, "--source=orders.*"), "call")))
    boilerplate = re.compile(r"__gnu_cxx::|std::vector<.*>::(begin|end)$")
    expected = [place(call) for call in calls if not boilerplate.match(call["name"])
                if place(call) in own or call.get("file", "").startswith(str(FIXTURES))]
    for style in ("short", "full", "raw"):
        shown = of_type(order(ptflow, recording, "--no-libs", f"--names={style}"), "call")
        assert list(map(place, shown)) == expected


@pytest.mark.parametrize("flag, expected", [
    ("orders.cpp", OWN - {"line_total"}),
    ("./orders.cpp", OWN - {"line_total"}),
    ("orders.h", {"line_total"}),
    ("orders.cpp, orders.h", OWN),
    ("fixtures/*.h", {"line_total"}),
    ("fixtures/", OWN),
    (f"{FIXTURES}/*", OWN),
])
def test_source(ptflow, recording, flag, expected):
    events = order(ptflow, recording, "--source", flag)
    assert called(events) == expected
    assert "write" in {event["name"] for event in of_type(events, "syscall")}


def test_an_inlined_function_has_its_own_source(ptflow, recording):
    events = order(ptflow, recording, "--inline", "--source=orders.h")
    assert called(events) == {"line_total", "count_of"}


def test_a_source_that_matches_nothing_is_named(ptflow, recording):
    said = ptflow("show", "--source=orders.h,order.cpp", recording).stderr
    assert "'order.cpp'; the nearest files are: orders.cpp" in said and "'orders.h'" not in said
    ptflow("record", "--engine=ptrace", compile_fixture("orders.cpp", "-g0"))
    assert "build with -g" in ptflow("show", "--source=orders.cpp").stderr


def test_skip_keeps_callees(ptflow, recording):
    flags = ("--source=orders.*", "--skip=core::discount,is_cheaper")
    assert called(order(ptflow, recording, *flags)) == OWN - {"core::discount", "is_cheaper"}
    assert "core::round_down" in called(order(ptflow, recording, *flags, "--depth=2"))


def test_a_hide_above_from_does_not_remove_it(ptflow, recording):
    assert order(ptflow, recording, "--hide=main") == order(ptflow, recording) != []


def test_no_syscalls(ptflow, recording):
    everything = order(ptflow, recording)
    frames = of_type(everything, "call", "return")
    assert order(ptflow, recording, "--no-syscalls") == frames != everything


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_no_libs_closes_the_generics_of_rust(ptflow, flags):
    run("rustc", *flags, FIXTURES / "orders.rs", "-o", ptflow.folder / "orders")
    ptflow("record", "--calls", "./orders")
    calls = of_type(ptflow.events("perf.data", "--from=orders::cheapest", "--no-libs"), "call")
    inside = [call["name"] for call in calls if call["depth"] > calls[0]["depth"] + 1]
    assert "orders::price" in inside
    assert all(name.startswith(("orders::", "<orders::")) for name in inside)
