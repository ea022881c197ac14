#include "record/perf/aux_ring.h"

#include <glib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static void test_a_wrapped_span_comes_in_two_pieces(G_GNUC_UNUSED void **state)
{
	uint8_t bytes[] = "de---abc";
	struct perf_event_mmap_page page = { .aux_tail = 21, .aux_head = 26 };
	struct aux_ring ring = { &page, bytes, 8 };
	struct aux_span span;
	assert_true(aux_ring_peek(&ring, &span));
	assert_int_equal(span.offset, 21);
	assert_int_equal(span.pieces[0].iov_len, 3);
	assert_memory_equal(span.pieces[0].iov_base, "abc", 3);
	assert_int_equal(span.pieces[1].iov_len, 2);
	assert_memory_equal(span.pieces[1].iov_base, "de", 2);

	/* What arrives meanwhile stays unread. */
	page.aux_head = 27;
	aux_ring_release(&ring, &span);
	assert_int_equal(page.aux_tail, 26);
}

static void test_a_ring_holds_its_size_and_no_more(G_GNUC_UNUSED void **state)
{
	uint8_t bytes[8] = { 0 };
	struct perf_event_mmap_page page = { .aux_tail = 8, .aux_head = 16 };
	struct aux_ring ring = { &page, bytes, sizeof(bytes) };
	struct aux_span span;
	assert_true(aux_ring_peek(&ring, &span));
	assert_int_equal(span.pieces[0].iov_len, 8);
	assert_int_equal(span.pieces[1].iov_len, 0);
	page.aux_head = 17;
	assert_false(aux_ring_peek(&ring, &span));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_wrapped_span_comes_in_two_pieces),
		cmocka_unit_test(test_a_ring_holds_its_size_and_no_more),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
