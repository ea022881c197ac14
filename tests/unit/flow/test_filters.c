/* What each member of a flow_filter leaves. script.h explains the notation. */
#include "flow/path_patterns.h"
#include "script.h"

#include <errno.h>

#define NAMES(...) ((char *[]){ __VA_ARGS__, NULL })

static const char program[] =
	"start main, call load, call libc_fopen, call libc_open, sys open /a = -2, "
	"ret libc_fopen, ret load, ret main, call serve, call log, wait 100, "
	"sys write 1, ret serve, call parse, ret serve, ret main, call log, ret main";

static struct syscall_selection selection_of(const char *text)
{
	struct syscall_selection selection;
	assert_true(syscall_selection_parse(text, &selection, NULL));
	return selection;
}

static GArray *list_of(int number)
{
	return g_array_append_vals(g_array_new(false, false, sizeof(number)), &number, 1);
}

static void no_filter_shows_everything(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "load( libc_fopen( libc_open( open ) ) ) serve( "
			     "log( write ) parse( ) ) log( )");
}

static void from_shows_whole_calls(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "log( write ) log( )", .from = NAMES("log"));
	assert_flow(program, "log( write )", .from = NAMES("log"), .from_count = 1);
	assert_flow("start main, call a, call a, ret a, call b, ret a, ret main, call b",
		    "a( a( ) b( ) )", .from = NAMES("a"));
}

static void from_shows_a_child_while_the_call_lasts(G_GNUC_UNUSED void **state)
{
	assert_flow("start main, call a, fork 2, thread 2, ret main, call b, ret main, "
		    "thread 1, ret main, thread 2, call c",
		    "a( [2] FORK inferred:a( ) b( ) [1] )", .from = NAMES("a"));
}

static void hidden_calls_take_their_contents_along(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "serve( parse( ) )", .hidden = NAMES("lo*"));
}

static void hiding_applies_below_from_and_not_above(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "log( write ) log( )", .hidden = NAMES("serve"), .from = NAMES("log"));
	assert_flow(program, "serve( parse( ) )", .hidden = NAMES("log"), .from = NAMES("serve"));
	assert_flow(program, "", .hidden = NAMES("log"), .from = NAMES("log"));
	assert_flow(
		"start main, call h, call a, call h, call a, ret h, ret a, call b, ret a, ret h, "
		"call c, ret h, ret main, call d, ret main",
		"a( b( ) ) d( )", .hidden = NAMES("h"), .from = NAMES("a"), .keeps_callers = true);
}

static void skipped_calls_leave_their_contents(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "load( open ) log( write ) parse( ) log( )",
		    .skipped = NAMES("serve", "libc_*"));
	assert_flow(program, "log( write ) parse( )", .skipped = NAMES("serve"),
		    .from = NAMES("serve"), .depth = 1);
}

static void hidden_syscalls_still_select_frames(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "log( ) log( )", .hides_syscalls = true, .from = NAMES("log"));
	assert_flow(program, "load( libc_fopen( libc_open( ) ) )", .hides_syscalls = true,
		    .wants_failures = true);
}

static void a_tail_call_is_inside_its_caller(G_GNUC_UNUSED void **state)
{
	static const char wrapper[] =
		"start main, call libc_api, jump libc_work, wait 100, ret main, call b, ret main";
	assert_flow(wrapper, "libc_api( tail:libc_work( ) )tail", .from = NAMES("libc_api"));
	assert_flow(wrapper, "libc_api( tail:libc_work( ) )tail", .slower = 50);
	assert_flow(wrapper, "b( )", .hidden = NAMES("libc_api"));
	assert_flow(wrapper, "libc_api( )tail b( )", .hides_library_internals = true);
	assert_flow(wrapper, "libc_api( )tail b( )", .depth = 1);
}

static void depth_counts_shown_frames_and_keeps_syscalls(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "load( open ) serve( write ) log( )", .depth = 1);
	assert_flow(program, "libc_fopen( open )", .depth = 1, .from = NAMES("libc_fopen"));
}

static void libraries_are_selected_or_closed(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "libc_fopen( libc_open( open ) ) write", .libraries = NAMES("libc"));
	assert_flow(program, "open write", .libraries = NAMES("lib"));
	assert_flow("start main, call libc_qsort, call libc_merge, call compare, "
		    "ret libc_merge, ret libc_qsort, ret main",
		    "libc_qsort( compare( ) )", .hides_library_internals = true);
}

static void selected_syscalls_bring_their_callers(G_GNUC_UNUSED void **state)
{
	g_autoptr(GArray) other_error = list_of(EPERM);
	assert_flow(program, "serve( log( write ) )", .selects_syscalls = true,
		    .selection = selection_of("write"));
	assert_flow(program, "load( libc_fopen( libc_open( open ) ) )", .wants_failures = true);
	assert_flow(program, "", .wants_failures = true, .errors = other_error);
}

static void a_path_is_followed_through_its_descriptors(G_GNUC_UNUSED void **state)
{
	struct path_patterns *paths = path_patterns_create();
	path_patterns_add(paths, "a");
	assert_flow("sys open /etc/a = 3, sys open /etc/b = 4, sys read 3, sys write 4, "
		    "sys dup 3 = 5, sys close 3, sys write 3, fork 2, thread 2, sys fsync 5",
		    "open read dup close [2] fsync", .paths = paths);
	path_patterns_destroy(paths);
}

static void slower_keeps_slow_calls_and_their_callers(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "serve( log( ) )", .slower = 102);
	assert_flow(program, "serve( )", .slower = 103);
}

static void threads_are_selected_and_gaps_always_shown(G_GNUC_UNUSED void **state)
{
	g_autoptr(GArray) second = list_of(2);
	assert_flow("start main, call a, thread 2, start main, call b, ret main, thread 1, gap",
		    "[2] b( ) [1] GAP", .tids = second);
}

static void a_time_range_infers_the_frames_at_its_edges(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "inferred:serve( inferred:log( write ) parse( )inferred )inferred",
		    .start_time = 50, .end_time = 111);
}

static void last_counts_only_recorded_events(G_GNUC_UNUSED void **state)
{
	assert_flow(program, "inferred:serve( parse( ) ) log( )", .last = 5);
	assert_flow("start main, call a, call b, call c",
		    "inferred:a( b( c( )inferred )inferred )inferred", .last = 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_filter_shows_everything),
		cmocka_unit_test(from_shows_whole_calls),
		cmocka_unit_test(from_shows_a_child_while_the_call_lasts),
		cmocka_unit_test(hidden_calls_take_their_contents_along),
		cmocka_unit_test(hiding_applies_below_from_and_not_above),
		cmocka_unit_test(skipped_calls_leave_their_contents),
		cmocka_unit_test(hidden_syscalls_still_select_frames),
		cmocka_unit_test(a_tail_call_is_inside_its_caller),
		cmocka_unit_test(depth_counts_shown_frames_and_keeps_syscalls),
		cmocka_unit_test(libraries_are_selected_or_closed),
		cmocka_unit_test(selected_syscalls_bring_their_callers),
		cmocka_unit_test(a_path_is_followed_through_its_descriptors),
		cmocka_unit_test(slower_keeps_slow_calls_and_their_callers),
		cmocka_unit_test(threads_are_selected_and_gaps_always_shown),
		cmocka_unit_test(a_time_range_infers_the_frames_at_its_edges),
		cmocka_unit_test(last_counts_only_recorded_events),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
