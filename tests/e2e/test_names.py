"""Names in programs of each language and linkage, from branches and from stack samples."""

import os
import re

import pytest

from support.build import FIXTURES, compile_fixture
from support.names import ENGINES, addresses, both_engines, marks, record
from support.needs import needs_program, succeeds
from support.process import run
from support.tracee import select

IBT = "-fcf-protection=full -Wl,-z,ibtplt"
LINKAGES = [
    "-fPIE -pie -Wl,-z,lazy", "-fno-pie -no-pie -Wl,-z,lazy", "-Wl,-z,now", "-fno-plt",
    f"{IBT} -Wl,-z,lazy", f"{IBT} -Wl,-z,now", "-static", "-static-pie",
    "-m32 -fPIE -pie", "-m32 -fno-pie -no-pie", "-m32 -fno-plt", f"-m32 {IBT}", "-m32 -static",
    *(pytest.param(f"-fuse-ld=lld {flags}", marks=needs_program("ld.lld"))
      for flags in ["-fPIE -pie", "-fno-pie -no-pie -Wl,-z,now", "-static", "-m32"]),
]


def link_caller(flags):
    if any(flag.startswith("-static") for flag in flags):
        return compile_fixture("names/caller.c", str(FIXTURES / "names/library.c"), *flags)
    shared = [flag for flag in flags if "pie" not in flag.lower()]
    library = compile_fixture("names/library.c", "-shared", "-fPIC", *shared)
    return compile_fixture("names/caller.c", str(library), *flags)


@both_engines
@pytest.mark.parametrize("linkage", LINKAGES)
def test_a_call_has_the_known_name_of_the_function_reached(ptflow, engine, linkage):
    record(ptflow, engine, link_caller(linkage.split()))
    events = ptflow.events("perf.data")
    assert not select(events, "gap")
    libc = ["access", "__kernel_vsyscall"] if "-m32" in linkage else ["access"]
    assert marks(events) == 2 * [
        ("/alias", ["known"]), ("/ifunc", ["chosen_variant"]), ("/libc", libc)]


@both_engines
def test_cpp_is_short_full_or_raw(ptflow, engine):
    record(ptflow, engine, compile_fixture("names/mangled.cpp"))
    basket = "shop::Basket<int>"
    for options, path in [
        ((), [f"{basket}::Basket", f"{basket}::operator+="]),
        (("--names=full",), [f"{basket}::Basket()", f"{basket}::operator+=(int const&)"]),
        (("--names=raw",), ["_ZN4shop6BasketIiEC1Ev", "_ZN4shop6BasketIiEpLERKi"]),
    ]:
        assert marks(ptflow.events("perf.data", *options)) == [("/mangled", path)]


@pytest.mark.skipif(not succeeds("rustc", "--version"), reason="needs rustc")
@pytest.mark.parametrize("flags, prefix, short, full", [
    ("-Zunstable-options -Csymbol-mangling-version=legacy", "_ZN",
     "mangled::shop::Basket::add", r"mangled::shop::Basket::add::h[0-9a-f]{16}"),
    ("-Csymbol-mangling-version=v0", "_R",
     "<mangled::shop::Basket>::add", r"<mangled\[[0-9a-f]+\]::shop::Basket>::add"),
], ids=["legacy", "v0"])
def test_rust_is_short_full_or_raw(ptflow, flags, prefix, short, full):
    program = ptflow.folder / "mangled"
    # Asking for the legacy scheme by name is an unstable option.
    run("rustc", *flags.split(), FIXTURES / "names/mangled.rs", "-o", program,
        env={**os.environ, "RUSTC_BOOTSTRAP": "1"})
    raw, = [name for name in addresses(program) if "6Basket3add" in name]
    assert raw.startswith(prefix)
    for engine in ENGINES:
        record(ptflow, engine, program)
        for style, pattern in [("short", re.escape(short)), ("full", full), ("raw", raw)]:
            (_, path), = marks(ptflow.events("perf.data", f"--names={style}"))
            assert re.fullmatch(pattern, path[0]) and path[1:] == ["access"]


@both_engines
@pytest.mark.parametrize("flags", [
    "-fPIE -pie", "-fno-pie -no-pie", "-m32",
    pytest.param("-fuse-ld=lld", marks=needs_program("ld.lld"))])
def test_a_stripped_function_has_its_link_time_address(ptflow, engine, flags):
    whole = compile_fixture("names/private.c", "-rdynamic", *flags.split())
    run("strip", whole, "-o", ptflow.folder / "bare")
    record(ptflow, engine, "./bare")
    assert marks(ptflow.events("perf.data")) == [
        ("/private", [f"bare+{addresses(whole)['private_function']:#x}"])]


@both_engines
def test_a_library_replaces_another_at_the_same_address(ptflow, engine):
    names = ["former", "latter", "former"]
    libraries = [compile_fixture("names/plugin.c", "-shared", "-fPIC", f"-DNAME={name}")
                 for name in names]
    entries = record(ptflow, engine, compile_fixture("names/loader.c", "-ldl"), *libraries).stdout
    if len(set(entries.split())) > 1:
        pytest.skip("the loader did not reuse the address")
    assert marks(ptflow.events("perf.data")) == [("/plugin", ["enter", name]) for name in names]
