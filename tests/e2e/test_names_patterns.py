"""Short names, and the patterns that the recorder's and the reader's flags share."""

import os
import shutil

import pytest

from support.build import FIXTURES, PTFLOW, compile_fixture
from support.needs import succeeds
from support.process import Ptflow, parse_jsonl, run
from support.tracee import select

PATTERNS = {
    "shop::Till::operator*": "star", "Till::operator*": "star", "operator*": "star",
    "operator*=": "star-assign", "operator[]": "index", "Till::operator<": "less",
    "shop::Till::label": "tagged", "shop::Till::label[abi:cxx11]": "tagged", "label": "tagged",
    "total": "total total-const", "Till::total() const": "total-const",
    "shop::Till::total()": "total",
    "twice": "twice-char twice-long", "twice<long>": "twice-long", "twice(char)": "twice-char",
    "int twice<long>(long)": "twice-long",
    "Shelf::put": "put-char put-long", "Shelf<char>::put": "put-char",
    "over": "over-int over-string", "over(int)": "over-int", "_Z4overi": "over-int",
    "over(std::string const&, char)": "over-string",
    "over(const std::string &,char)": "over-string",
    "sum(std::vector<int, std::allocator<int> > const&)": "sum-int",
    "weigh": "weigh", "::weigh": "weigh", "shop::weigh": "shop-weigh",
    "known": "alias", "__known_inside": "alias", "known()": "alias", "__known_in*": "alias",
    "pick": "ifunc", "pick_plain": "ifunc",
    "Till::rename": "method-rename",
    "shop::Shelf::*": "put-char put-long", "Shelf::p*": "put-char put-long",
    "tw?ce*": "twice-char twice-long", "_Z3sum*": "sum-int sum-char",
}


def marks(events):
    return " ".join(call["args"][0][1:] for call in select(events, "syscall", "access")
                    if "ld.so" not in call["args"][0])


def short_names(events):
    """By the mark that the function left."""
    names, stack = {}, []
    for event in events:
        if event["event"] == "call":
            stack[event["depth"]:] = [event]
        elif event["event"] == "syscall" and event["name"] == "access":
            own = [call for call in stack if call["name"] not in ("access", "mark")]
            names[event["args"][0][1:]] = own[-1]["short_name"]
    return names


def kinds(*flags):
    return compile_fixture("names/kinds.cpp", "-std=c++17", "-Wl,-z,now", *flags)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    ptflow = Ptflow(PTFLOW, tmp_path_factory.mktemp("kinds"))
    ptflow("record", "--calls", kinds())
    ptflow("record", "--engine=ptrace", "-o", "paths.data", kinds())
    return ptflow


@pytest.mark.parametrize("recording", ["perf.data", "paths.data"])
def test_short_names_of_cpp_and_c(recorded, recording):
    expected = {
        "star": "shop::Till::operator*", "less": "shop::Till::operator<",
        "tagged": "shop::Till::label",
        "total": "shop::Till::total()", "total-const": "shop::Till::total() const",
        "put-char": "shop::Shelf::put", "twice-long": "twice", "weigh": "weigh",
        "over-int": "over(int)", "over-string": "over(std::string const&, char)",
        "sum-int": "sum(std::vector<int, std::allocator<int> > const&)",
        "alias": "known", "ifunc": "pick",
    }
    assert expected.items() <= short_names(recorded.events(recording)).items()


def test_programs_keep_the_long_name(recorded):
    names = {"shop::Till::label[abi:cxx11]", "twice<long>", "over", "pick_plain"}
    assert names <= {call["name"] for call in select(recorded.events("perf.data"), "call")}
    assert names <= set(recorded("show", "--format=callindent").stdout.split())


@pytest.mark.parametrize("style", ["full", "raw"])
def test_other_styles_are_not_shortened(recorded, style):
    calls = select(recorded.events("perf.data", f"--names={style}"), "call")
    assert calls and all(call["short_name"] == call["name"] for call in calls)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_reader_and_recorder_agree(recorded, ptflow, pattern):
    for recording, style in [("perf.data", "short"), ("perf.data", "raw"), ("paths.data", "full")]:
        events = recorded.events(recording, f"--from={pattern}", f"--names={style}")
        assert marks(events) == PATTERNS[pattern]
    left = marks(recorded.events("perf.data", f"--hide={pattern}")).split()
    assert left == [mark for mark in marks(recorded.events("perf.data")).split()
                    if mark not in PATTERNS[pattern].split()]
    ptflow("record", "--engine=step", f"--from={pattern}", kinds())
    assert marks(ptflow.events("perf.data")) == PATTERNS[pattern]


@pytest.mark.parametrize("pattern, before", [
    ("Till::label", "less"), ("Till::operator[]", "star-assign"), ("twice", "shop-weigh"),
    ("over(int)", "twice-long"), ("pick", "alias")])
def test_trigger(ptflow, pattern, before):
    ptflow("record", "--engine=ptrace", f"--trigger={pattern}", kinds())
    assert marks(ptflow.events("perf.data")).split()[-1] == before


def test_an_exact_name_in_a_library_beats_a_method(recorded, ptflow):
    ptflow("record", "--engine=step", "--from=rename", kinds())
    for events in ptflow.events("perf.data"), recorded.events("perf.data", "--from=rename"):
        assert [call["name"] for call in select(events, "syscall")] == ["rename"]


def test_even_if_the_program_never_calls_it(recorded, ptflow):
    result = ptflow("record", "--engine=step", "--from=sync", kinds(), status=1)
    assert "sync was found, but never entered" in result.stderr
    result = recorded("show", "--from=sync", status=1)
    assert "a closer match exists" in result.stderr and "shop::Till::sync" in result.stderr


def test_a_glob_leaves_internal_aliases_and_mangled_names_alone(recorded):
    """It fits `_init`, but also `__known_inside` and `_ZN4shop4Till4openEv`."""
    shown = marks(recorded.events("paths.data", "--hide=_*n[Ei_]*"))
    assert "alias" in shown and "method-open" in shown


@pytest.mark.parametrize("flags", [(), ("-static",), ("-fno-pie", "-no-pie")], ids=str)
def test_strlen_is_what_its_ifunc_chose(ptflow, flags):
    ptflow("record", "--calls", kinds(*flags))
    events = ptflow.events("perf.data", "--from=wanted")
    chosen = select(events, "call")[-1]
    assert chosen["short_name"] == "strlen" != chosen["name"]
    assert short_names(events)["ifunc"] == "pick"
    calls = select(ptflow.events("perf.data", "--from=strlen"), "call")
    assert chosen["to"] in {call["to"] for call in calls}
    assert {call["short_name"] for call in calls} == {"strlen"}


def test_a_choice_without_a_symbol_has_the_public_name(ptflow):
    shutil.copy(kinds("-rdynamic"), ptflow.folder / "bare")
    run("strip", ptflow.folder / "bare")
    ptflow("record", "--calls", "./bare")
    events = ptflow.events("perf.data", "--from=pick")
    first = select(events, "call")[0]
    assert first["name"].startswith("bare+0x") and first["short_name"] == "pick"
    assert marks(events) == "ifunc"


@pytest.mark.parametrize("pattern, advice", [
    ("twise", "the nearest are: twice"), ("Till::lable", "the nearest are: shop::Till::label"),
    ("over(float)", "the nearest are: over"),
    ("^over$", "not a regular expression"), ("tw.*", "not a regular expression"),
    ("over|twice", "not a regular expression")])
def test_a_miss_gets_advice(recorded, ptflow, pattern, advice):
    assert advice in recorded("show", f"--from={pattern}", status=1).stderr
    assert advice in ptflow("record", "--engine=step", f"--from={pattern}", kinds(),
                            status=1).stderr


@pytest.mark.skipif(not succeeds("rustc", "--version"), reason="needs rustc")
@pytest.mark.parametrize("scheme", ["legacy", "v0"])
def test_rust_has_the_same_names_in_both_schemes(ptflow, scheme):
    run("rustc", "-Zunstable-options", f"-Csymbol-mangling-version={scheme}",
        FIXTURES / "names/generic.rs", "-o", ptflow.folder / "generic",
        env={**os.environ, "RUSTC_BOOTSTRAP": "1"})
    ptflow("record", "--engine=ptrace", "-o", "paths.data", "./generic")
    names = {"put": "generic::shop::Shelf::put", "price": "generic::shop::Shelf::price",
             "twice": "generic::shop::twice"}
    assert short_names(ptflow.events("paths.data", "--from=wanted")) == names
    for mark, name in names.items():
        for pattern in name, name.split("::", 2)[2]:
            assert marks(ptflow.events("paths.data", f"--from={pattern}")) == mark
            ptflow("record", "--engine=step", f"--from={pattern}", "./generic")
            assert marks(ptflow.events("perf.data")) == mark


@pytest.mark.parametrize("options, complaint", [
    (["--hide=twise"], "--hide: no function that was seen matches 'twise'; the nearest are: twice"),
    (["--skip=^tw"], "not a regular expression"),
    (["--from=wanted", "--from=twise"], "--from: no function that was seen matches 'twise'"),
    (["--lib=libx"], "--lib: no file that was seen matches 'libx'; the nearest are: libc"),
    (["--lib=nothing"], "report --by=library")])
def test_each_pattern_that_matches_nothing_is_reported(recorded, options, complaint):
    assert complaint in recorded("show", *options).stderr


def test_a_match_inside_another_is_no_miss(recorded):
    result = recorded("show", "--from=wanted", "--from=twice", "--hide=over", "--lib=libc")
    assert "matches" not in result.stderr


@pytest.mark.parametrize("recording", ["perf.data", "paths.data"])
def test_reports_keep_overloads_and_instances_apart(recorded, recording):
    report = ("report", "--top=all", "--from=wanted", recording)
    rows = parse_jsonl(recorded(*report, "--format=jsonl").stdout)
    assert sorted((row["name"], row["short_name"], row["syscalls"]) for row in rows
                  if row["name"].startswith(("over", "twice"))) == [
        ("over", "over(int)", 1), ("over", "over(std::string const&, char)", 1),
        ("twice<char>", "twice", 1), ("twice<long>", "twice", 1)]
    text = recorded(*report, "--table=functions").stdout
    for name in "over(int)", "twice<char>", "twice<long>", "shop::Till::label":
        assert f"  {name}  (kinds)" in text
    paths = parse_jsonl(recorded(*report, "--table=paths", "--format=jsonl").stdout)
    assert sorted(row["short_path"][1] for row in paths if "over" in row["path"]) == [
        "over(int)", "over(std::string const&, char)"]
    assert "< over(int) < wanted" in recorded(*report, "--table=paths").stdout


def test_the_tree_has_short_names(recorded):
    tree = recorded("show", "--from=wanted").stdout
    for call in "over(int) {", "twice() {", "shop::Till::label() {", "Till::total() const {":
        assert call in tree
