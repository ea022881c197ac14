"""Call stacks through non-local exits, tail calls and signals, against the stack pointer."""

import pytest

from support.build import FIXTURES, compile_fixture
from support.depths import trace_scene
from support.needs import succeeds
from support.process import run

BIND_NOW = "-Wl,-z,now"
BUILDS = ["-O0", "-O2", "-O2 -static", "-O0 -static stripped", "-O2 stripped"]


def trace(ptflow, source, case, build, **options):
    flags = [word for word in build.split() if word != "stripped"]
    program = compile_fixture(f"stacks/{source}", BIND_NOW, *flags)
    return trace_scene(ptflow, program, case, stripped="stripped" in build, **options)


def trace_true(ptflow, source, case, build):
    """Also checks that every frame has its true depth, and that none is a guess."""
    scene = trace(ptflow, source, case, build)
    assert scene.openings == scene.truth
    assert not [event for event in scene.events if event.get("uncertain")]
    assert not scene.names("call", "inferred")
    return scene


@pytest.mark.parametrize("build", [*BUILDS, "-O2 -D_FORTIFY_SOURCE=2"])
@pytest.mark.parametrize("case", ["plain", "masked", "builtin"])
def test_a_long_jump_unwinds_the_frames_it_leaves(ptflow, case, build):
    unwound = trace_true(ptflow, "long_jumps.c", case, build).names("return", "unwound")
    assert unwound.count("descend") == (0 if "stripped" in build else 1 + 2 + 3)
    assert len(unwound) >= 9


@pytest.mark.parametrize("build", BUILDS)
def test_a_long_jump_resumes_the_activation_that_called_setjmp(ptflow, build):
    trace_true(ptflow, "long_jumps.c", "recursive", build)


@pytest.mark.parametrize("build", ["-O0", "-O2 -static stripped"])
def test_the_stack_pointer_chooses_among_several_activations(ptflow, build):
    trace_true(ptflow, "long_jumps.c", "outermost", build)


@pytest.mark.parametrize("build", ["-O0", "-O2 -static stripped"])
def test_of_several_activations_the_innermost_is_taken_as_a_guess(ptflow, build):
    scene = trace(ptflow, "long_jumps.c", "innermost", build, branches_only=True)
    assert scene.openings == scene.truth
    unwound = [event for event in scene.events if event.get("kind") == "unwound"]
    assert unwound and all(event.get("uncertain") for event in unwound)


@pytest.mark.parametrize("build", ["-O0", "-O2 -static stripped"])
def test_a_later_return_corrects_a_wrong_guess(ptflow, build):
    scene = trace(ptflow, "long_jumps.c", "outermost", build, branches_only=True)
    errors = [ours.depth - true.depth for ours, true in zip(scene.openings, scene.truth)]
    # The resumed activation, its caller and scene() each make one more call.
    assert errors == [0] * (len(scene.truth) - 3) + [3, 0, 0]


@pytest.mark.parametrize("case, build, left", [
    ("destructors", "-O0", ["thrower", "guarded", "guarded"]),
    ("destructors", "-O2 -static stripped", []),
    ("rethrow", "-O2", ["thrower", "pass_on"]),
    ("recursive", "-O2 -static", ["thrower", "catch_at_two", "catch_at_two"]),
    ("recursive", "-O0 stripped", []),
])
def test_an_exception_unwinds_to_its_handler(ptflow, case, build, left):
    unwound = trace_true(ptflow, "exceptions.cpp", case, build).names("return", "unwound")
    names = [name.split("(")[0] for name in unwound if name]
    assert [name for name in names if name in left] == left
    assert len(unwound) >= 4


@pytest.mark.skipif(not succeeds("rustc", "--version"), reason="needs rustc")
def test_a_rust_panic_unwinds_to_catch_unwind(ptflow, tmp_path_factory):
    program = tmp_path_factory.mktemp("rust") / "panic"
    run("rustc", "-O", FIXTURES / "stacks/panic.rs", "-o", program)
    scene = trace_scene(ptflow, program)
    assert scene.openings == scene.truth
    assert any("guarded" in name for name in scene.names("return", "unwound") if name)


@pytest.mark.parametrize("case, build", [
    ("exits", "-O0"),
    ("exits", "-O2 -static -fexceptions"),
    ("cancels_itself", "-O2 -fexceptions"),
    ("is_cancelled", "-O2 -static"),
])
def test_a_thread_unwinds_to_its_cleanup_handler(ptflow, case, build):
    scene = trace_true(ptflow, "thread_exits.c", case, f"{build} -pthread")
    assert case in scene.names("return", "unwound")
    assert "clean_up" in scene.names("call")


@pytest.mark.parametrize("build", ["-O2", "-O2 -static stripped", "-O2 -mindirect-branch=thunk",
                                   "-O2 -mindirect-branch=thunk-inline"])
def test_a_tail_call_replaces_its_caller(ptflow, build):
    scene = trace_true(ptflow, "transfers.c", "tails", f"{build} -fcf-protection=none")
    tails = [call for call in scene.events if (call["event"], call.get("kind")) == ("call", "tail")]
    assert [call["depth"] for call in tails] == [1] * 6
    if "stripped" not in build:
        assert [call["name"] for call in tails] == ["pong", "ping"] * 3


@pytest.mark.parametrize("build", ["-O0", "-O2", "-O2 stripped"])
@pytest.mark.parametrize("case", ["cold", "table", "own_address"])
def test_a_branch_within_a_function_is_not_a_call(ptflow, case, build):
    assert not trace_true(ptflow, "transfers.c", case, build).names("call", "tail")


@pytest.mark.parametrize("binding", ["-Wl,-z,lazy", BIND_NOW, "-fno-plt"])
def test_a_library_call_is_one_frame(ptflow, binding):
    scene = trace_true(ptflow, "transfers.c", "library", f"-O2 {binding}")
    calls = [(call["name"], call.get("kind")) for call in scene.events
             if call["event"] == "call" and call["depth"] == 1]
    assert calls == [("getpgrp", None)] * 2 + [("jump_to_library", None), ("getppid", "tail")] * 2


@pytest.mark.parametrize("build", [
    "-O0 -mindirect-branch=thunk",
    "-O2 -mindirect-branch=thunk-inline",
    "-O2 -mfunction-return=thunk",
    "-O0 -mfunction-return=thunk-inline",
    "-O2 -mindirect-branch=thunk -mfunction-return=thunk -static stripped",
])
def test_a_retpoline_leaves_no_frame(ptflow, build):
    scene = trace_true(ptflow, "transfers.c", "indirect", f"{build} -fcf-protection=none")
    assert [event.get("kind") for event in scene.events if event["depth"] >= 0] == [None] * 8
    if "stripped" not in build:
        assert scene.names("call") == ["indirect", "leaf", "leaf", "leaf"]


@pytest.mark.parametrize("build", ["-O0", "-O2 stripped"])
def test_push_and_return_is_a_tail_call(ptflow, build):
    scene = trace_true(ptflow, "transfers.c", "push_and_return", build)
    assert len(scene.names("call", "tail")) == 1


@pytest.mark.parametrize("build", ["-O0", "-O2", "-O2 -static stripped"])
@pytest.mark.parametrize("case, handlers", [
    ("nested", ["on_outer", "on_inner"]),
    ("alternate", ["on_outer", "on_inner"]),
    ("escape", ["on_outer", "on_escape"]),
    ("alternate_escape", ["on_outer", "on_escape"]),
    ("interrupted", ["on_inner"]),
    ("handled_fault", ["on_fault"]),
    ("page_fault", []),
])
def test_a_handler_is_a_frame_above_the_interrupted_code(ptflow, case, handlers, build):
    scene = trace_true(ptflow, "signals.c", case, build)
    assert bool(scene.names("return", "unwound")) == ("escape" in case)
    if "stripped" not in build:
        assert scene.names("call", "signal") == handlers
