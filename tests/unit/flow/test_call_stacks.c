/* Call stacks from branches. script.h explains the notation. */
#include "script.h"

static void frames_nest_and_close_at_the_end(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, call b, ret a, call c", "a( b( ) c( )inferred )inferred");
}

static void a_tail_call_takes_over_the_return_address(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, jump b, jump c, ret main",
		    "a( tail:b( tail:c( ) )tail )tail");
	assert_flow("start main, call a, call a @2, call a @2, jump b, "
		    "ret a @2, ret a @2, ret main",
		    "a( a( a( tail:b( ) )tail ) )");
}

static void a_loop_of_tail_calls_adds_no_depth(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, jump b, jump a, jump b, jump a, jump c, ret main",
		    "a( tail:b( )tail tail:a( )tail tail:b( )tail tail:a( tail:c( ) )tail )tail");
	assert_flow("start main, call a, jump b, jump c, jump d, jump b, ret main",
		    "a( tail:b( tail:c( tail:d( )tail )tail tail:b( ) )tail )tail");
	/* Each real frame has its own chain. */
	assert_flow("start main, call a, jump b, call c, jump a, ret b, ret main",
		    "a( tail:b( c( tail:a( ) )tail ) )tail");
}

static void a_tail_caller_ends_as_its_callee_does(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, jump b", "a( tail:b( )inferred )inferred");
	assert_flow("start main, call setjmp @2, ret main @2, call a, jump longjmp, goto main @2",
		    "setjmp( ) a( tail:longjmp( )unwound )unwound");
}

static void jumps_within_a_function_open_nothing(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, jump a.cold, call b, ret a.cold, jump a, ret main",
		    "a( b( ) )");
}

static void a_call_through_a_stub_is_named_after_its_target(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call f@plt, jump g, ret main", "g( )");
	assert_flow("start main, call f@plt, jump binder, call fixup, "
		    "ret binder, jump g, ret main",
		    "g( fixup( ) )");
	assert_flow("start main, call f@plt", "f@plt( )inferred");
}

static void returns_without_calls_open_their_frames_at_the_start(G_GNUC_UNUSED void **state)
{
	assert_flow("sync c, call x, ret c, ret b, ret a, call y, ret a",
		    "inferred:a( inferred:b( inferred:c( x( ) ) ) y( ) )inferred");
}

static void a_return_past_frames_unwinds_them(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, call b, call c, ret a", "a( b( c( )unwound ) )inferred");
	/* The address is not the one that was pushed, but lies in the same caller. */
	assert_flow("start main, call a, call b, call c, ret a @2",
		    "a( b( c( )unwound ) )inferred");
}

static void longjmp_goes_to_the_frame_that_called_setjmp(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, call setjmp @2, ret a @2, call a, "
		    "call longjmp, goto a @2, call z",
		    "a( setjmp( ) a( longjmp( )unwound )unwound z( )inferred )inferred");
}

static void longjmp_ignores_a_setjmp_whose_frame_has_returned(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, call setjmp @2, ret a @2, call a, call setjmp @2, "
		    "ret a @2, ret a, call b, call longjmp, goto a @2, call z",
		    "a( setjmp( ) a( setjmp( ) ) b( longjmp( )unwound "
		    ")unwound z( )inferred )inferred");
}

static void longjmp_into_a_recursion_is_a_guess_that_a_return_corrects(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, call setjmp @2, ret a @2, call a, call setjmp @2, "
		    "ret a @2, call longjmp, goto a @2, ret main",
		    "a( setjmp( ) a( setjmp( ) longjmp( )unwound? )unwound? )?");
}

static void longjmp_without_a_seen_setjmp_goes_to_the_open_function(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, call b, call longjmp, goto a @2, call z",
		    "a( b( longjmp( )unwound )unwound z( )inferred )inferred");
}

static void an_exception_stops_at_the_call_that_has_a_landing_pad(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, call a @8, call throw, goto a @9, call z",
		    "a( a( throw( )unwound )unwound z( )inferred )inferred");
	assert_flow("start main, call a, call a @8, call throw @8, goto a @9, ret a @8, ret main",
		    "a( a( throw( )unwound ) )");
}

static void a_signal_handler_is_a_frame(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, interrupt, enter handler, "
		    "ret restorer, trap, resume a, ret main",
		    "a( signal:handler( ) )");
	assert_flow("start main, call a, interrupt, enter handler, jump b, "
		    "ret restorer, trap, resume a, ret main",
		    "a( signal:handler( tail:b( ) )tail )");
	assert_flow("start main, call a, interrupt, resume a, trap, resume a, ret main", "a( )");
}

static void a_signal_may_come_straight_after_a_sigreturn(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, interrupt, enter one, jump b, ret restorer, trap, "
		    "enter two, call throw, goto a @2, call z",
		    "a( signal:one( tail:b( ) )tail signal:two( throw( )unwound "
		    ")unwound z( )inferred )inferred");
}

static void longjmp_leaves_a_signal_handler(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, call setjmp @2, ret a @2, trap, "
		    "enter handler, call longjmp, goto a @2, call z",
		    "a( setjmp( ) signal:handler( longjmp( )unwound "
		    ")unwound z( )inferred )inferred");
}

static void a_gap_keeps_the_frames_that_later_returns_confirm(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, call b, gap, sync b, ret a, ret main", "a( b( GAP ) )");
	assert_flow("start main, call a, call b, gap, gap, sync d, ret c, ret a @2, ret main",
		    "a( b( GAP )inferred inferred:c( inferred:d( ) ) )");
	/* The call site is the same, and the function is not. */
	assert_flow("start main, call a, call b, gap, sync c, ret a, ret main",
		    "a( b( GAP )inferred inferred:c( ) )");
}

static void returns_after_the_next_gap_count_too(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, gap, sync b, call c, gap, "
		    "sync c, ret b, ret a @2, ret main",
		    "a( GAP inferred:b( c( GAP ) ) )");
}

static void a_gap_in_a_recursion_changes_the_fewest_frames(G_GNUC_UNUSED void **state)
{
	/* Either open call of a fits the one return that follows. */
	assert_flow("start main, call a, call a, call a, call b @2, gap, sync a, ret a, call c",
		    "a( a( a( b( GAP )inferred ) c( )inferred )inferred )inferred");
	assert_flow("start main, call a, call a, call a, gap, sync a, ret a, ret main",
		    "a( a( a( GAP )inferred ) )");
}

static void a_gap_that_no_return_explains_is_marked(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, gap, sync z", "a( GAP inferred:z(? )inferred )inferred");
	assert_flow("start main, call a, call b, gap, sync a", "a( b( GAP )inferred? )inferred");
}

static void a_fiber_gets_its_frames_back(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, call swapcontext, goto work @0, call swapcontext, "
		    "ret a, call swapcontext @2, ret work",
		    "a( swapcontext( )fiber )fiber fiber:work( swapcontext( ) )fiber fiber:a( "
		    "swapcontext( ) )fiber fiber:work( )inferred");
}

static void a_child_process_inherits_the_stack(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, fork 2, thread 2, ret main, thread 1, ret main",
		    "a( [2] FORK inferred:a( ) [1] )");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_nest_and_close_at_the_end),
		cmocka_unit_test(a_tail_call_takes_over_the_return_address),
		cmocka_unit_test(a_loop_of_tail_calls_adds_no_depth),
		cmocka_unit_test(a_tail_caller_ends_as_its_callee_does),
		cmocka_unit_test(jumps_within_a_function_open_nothing),
		cmocka_unit_test(a_call_through_a_stub_is_named_after_its_target),
		cmocka_unit_test(returns_without_calls_open_their_frames_at_the_start),
		cmocka_unit_test(a_return_past_frames_unwinds_them),
		cmocka_unit_test(longjmp_goes_to_the_frame_that_called_setjmp),
		cmocka_unit_test(longjmp_ignores_a_setjmp_whose_frame_has_returned),
		cmocka_unit_test(longjmp_into_a_recursion_is_a_guess_that_a_return_corrects),
		cmocka_unit_test(longjmp_without_a_seen_setjmp_goes_to_the_open_function),
		cmocka_unit_test(an_exception_stops_at_the_call_that_has_a_landing_pad),
		cmocka_unit_test(a_signal_handler_is_a_frame),
		cmocka_unit_test(a_signal_may_come_straight_after_a_sigreturn),
		cmocka_unit_test(longjmp_leaves_a_signal_handler),
		cmocka_unit_test(a_gap_keeps_the_frames_that_later_returns_confirm),
		cmocka_unit_test(returns_after_the_next_gap_count_too),
		cmocka_unit_test(a_gap_in_a_recursion_changes_the_fewest_frames),
		cmocka_unit_test(a_gap_that_no_return_explains_is_marked),
		cmocka_unit_test(a_fiber_gets_its_frames_back),
		cmocka_unit_test(a_child_process_inherits_the_stack),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
