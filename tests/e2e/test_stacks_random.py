"""Seeded random call trees with non-local exits, against the depths that they report."""

import random

import pytest

from support.build import FIXTURES, compile_fixture
from support.compare import of_type
from support.reports import FRAME_POINTERS, misplaced, reports, root_depth

BUILDS = [["-O0"], ["-O2"], ["-O2", "-static"], ["-O2", "-fcf-protection", "-fno-plt"]]
PRELUDE = f"""
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>
#include "{FIXTURES}/fibers/report.h"

static sigjmp_buf targets[1000];
static void (*volatile next)();
static volatile bool yes = true;
struct Guard {{ FRAME ~Guard() {{ report(0); }} }};
FRAME static void handler(int) {{ report(0); next(); report(0); }}

/* Its inner activations have no handler around their calls. */
FRAME static void recurse(void (*callee)(), int levels, bool catches) {{
    if (catches)
        try {{ recurse(callee, levels, false); }} catch (int) {{ report(0); }}
    else if (levels)
        recurse(callee, levels - 1, false);
    else
        callee();
    report(0);
}}

/* Stepping is slow, so the unwinder does its first-time work before main. */
__attribute__((constructor)) static void prepare() {{
    struct sigaction action = {{}};
    action.sa_handler = handler;
    action.sa_flags = SA_NODEFER;
    sigaction(SIGUSR1, &action, nullptr);
    try {{ throw 0; }} catch (int) {{}}
}}
"""


class Generator:
    """Writes one function for each node, so that no longjmp has several targets to choose from."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.functions = []
        self.nodes = self.targets = 0
        self.throws_left = 2

    def source(self):
        calls = ""
        while self.nodes < 80:
            calls += f"{self.function(1, [], False)[0]}(); report(0); "
        return "\n".join([PRELUDE, *self.functions, f"int main() {{ report_root(0); {calls}}}"])

    def function(self, depth, targets, may_throw):
        """Returns its name and how it is left: None, "throw", or the number of a setjmp."""
        self.nodes += 1
        name, body, leaves = f"f{self.nodes}", "report(0); ", None
        for _ in range(self.random.choice([1, 1, 2, 3]) if depth < 7 else 0):
            statement, leaves = self.statement(depth, targets, may_throw)
            body += f"{statement} report(0); "
            if leaves is not None:
                break
        else:
            ending, leaves = self.ending(depth, targets, may_throw)
            body += ending
        self.functions.append(f"FRAME static void {name}() {{ {body} }}")
        return name, leaves

    def statement(self, depth, targets, may_throw):
        kind = self.random.choice(["call", "pointer", "setjmp", "try", "rethrow", "guard",
                                   "signal", "recursion", "recursive try"])
        if kind == "setjmp":
            target = self.targets = self.targets + 1
            callee, leaves = self.function(depth + 1, [*targets, target], may_throw)
            return (f"if (!sigsetjmp(targets[{target}], {target % 2})) {callee}();",
                    None if leaves == target else leaves)
        # A longjmp may skip no destructor, and an exception may not leave a handler.
        callee, leaves = self.function(depth + 1, [] if kind == "guard" else targets,
                                       "try" in kind or (may_throw and kind != "signal"))
        return {
            "call": f"{callee}();",
            "pointer": f"next = {callee}; next();",
            "try": f"try {{ {callee}(); }} catch (int) {{ report(0); }}",
            "rethrow": f"try {{ {callee}(); }} catch (...) {{ report(0); throw; }}",
            "guard": f"{{ Guard guard; {callee}(); }}",
            "recursion": f"recurse({callee}, 2, false);",
            "recursive try": f"recurse({callee}, 1, true);",
            "signal": f"next = {callee}; bare_syscall(SYS_kill, getpid(), SIGUSR1);",
        }[kind], None if "try" in kind and leaves == "throw" else leaves

    def ending(self, depth, targets, may_throw):
        kind = self.random.choice(["return", "tail", "indirect tail", "longjmp", "throw"])
        if kind == "longjmp" and targets:
            target = self.random.choice(targets)
            return f"if (yes) siglongjmp(targets[{target}], 1);", target
        if kind == "throw" and may_throw and self.throws_left:
            self.throws_left -= 1
            return "if (yes) throw 1;", "throw"
        if "tail" in kind and depth < 10:
            callee, leaves = self.function(depth + 1, targets, may_throw)
            return f"{callee}();" if kind == "tail" else f"next = {callee}; next();", leaves
        return "", None


@pytest.mark.parametrize("seed", range(len(BUILDS)))
def test_every_report_stands_at_its_depth(ptflow, seed):
    generator = Generator(seed)
    source = ptflow.folder / "tree.cpp"
    source.write_text(generator.source())
    program = compile_fixture(str(source), *FRAME_POINTERS, "-g0", *BUILDS[seed % len(BUILDS)])
    ptflow("record", "--engine=step", "--from", "main", program)
    events = ptflow.events("perf.data")
    assert not of_type(events, "gap")
    assert {"signal", "unwound"} <= {event.get("kind") for event in events}
    found = reports(events)
    assert len(found) > generator.nodes
    assert misplaced(found, {0: root_depth(found, 0)}) == []
    assert not [report for report in found if report.uncertain]
