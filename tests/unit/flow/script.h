/*
 * Runs the flow on a timeline that is written as text: steps, parted by commas.
 *
 *   start F            the program starts in F, which has no frame
 *   call F [@N]        a call from site N, by default 1, of the running function
 *   ret F [@N]         a return to just after site N of F
 *   jump F             a direct jump to the start of F
 *   goto F [@N]        an indirect jump to just after site N of F; @0 is its start
 *   interrupt          the trace stops at site 1 of the running function
 *   trap               it stops for a syscall instruction there
 *   enter F            it starts again at the start of F
 *   resume F [@N]      it starts again just after site N of F
 *   gap                an overflow
 *   sync F             the trace is picked up in the middle of F
 *   sys NAME [PATH|FD] [= RESULT]    a syscall record
 *   fork N, thread N   the running thread makes thread N, in a new process; thread N runs
 *   wait N             N nanoseconds pass; every other step takes one
 *
 * Names give roles: `F@plt`, `F.cold`, `binder`, `setjmp`, `longjmp` and `swapcontext`. `libc_F`
 * lies in libc.so.6. In every function, site 9 is the landing pad for the call at site 8.
 *
 * In the result, `F(` is a call and `)` a return. A frame_kind comes before the one and after the
 * other, as in `tail:F(` and `)unwound`, and `?` marks a guess. `[N]` is a change of thread.
 */
#pragma once

#include "flow/flow.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The result is to be freed. Fails the test if depths are wrong or frames do not nest. */
char *script_run(const char *text, struct flow_filter filter);

/* Any further arguments initialize a flow_filter. */
#define assert_flow(script, expected, ...)                                               \
	do {                                                                             \
		g_autofree char *actual = script_run(                                    \
			script, (struct flow_filter){ .renumbers = true, __VA_ARGS__ }); \
		assert_string_equal(actual, expected);                                   \
	} while (0)
