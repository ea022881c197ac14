#include "timeline/live_cutter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define PSB "\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82"
#define PSBEND "\2\x23"
#define FUP "\x3d\x11\x11"
#define ENABLE "\x31\x11\x11"
/* Its address would read as two of DISABLE. */
#define TIP "\x2d\1\1"
#define DISABLE "\1"
#define SIZE(text) (sizeof(text) - 1)
#define ADD(cutter, text) add(cutter, text, SIZE(text))

static void add(struct live_cutter *cutter, const char *bytes, size_t size)
{
	const struct perfdata_chunk chunk = { .bytes = (const uint8_t *)bytes, .size = size };
	live_cutter_add_chunk(cutter, &chunk);
}

static void expect_cut(struct live_cutter *cutter, bool is_final, size_t size, bool is_partial)
{
	struct live_cut cut;
	assert_true(live_cutter_next(cutter, is_final, &cut));
	assert_memory_equal(cut.segment.bytes, PSB, SIZE(PSB));
	assert_int_equal(cut.segment.size, size);
	assert_int_equal(cut.is_partial, is_partial);
}

static void expect_none(struct live_cutter *cutter, bool is_running)
{
	struct live_cut cut;
	assert_false(live_cutter_next(cutter, false, &cut));
	assert_int_equal(live_cutter_is_running(cutter), is_running);
}

static void a_period_comes_again_up_to_each_later_stop(G_GNUC_UNUSED void **state)
{
	struct live_cutter *cutter = live_cutter_create();
	ADD(cutter, PSB PSBEND ENABLE TIP);
	expect_none(cutter, true);
	ADD(cutter, DISABLE);
	expect_cut(cutter, false, SIZE(PSB PSBEND ENABLE TIP DISABLE), true);
	expect_none(cutter, false);
	ADD(cutter, ENABLE TIP);
	expect_none(cutter, true);
	ADD(cutter, DISABLE ENABLE TIP);
	expect_cut(cutter, false, SIZE(PSB PSBEND ENABLE TIP DISABLE ENABLE TIP DISABLE), true);
	expect_none(cutter, true);
	live_cutter_destroy(cutter);
}

static void a_psb_or_the_end_finishes_a_period(G_GNUC_UNUSED void **state)
{
	struct live_cutter *cutter = live_cutter_create();
	ADD(cutter, PSB PSBEND ENABLE TIP TIP PSB FUP PSBEND);
	expect_cut(cutter, false, SIZE(PSB PSBEND ENABLE TIP TIP), false);
	expect_none(cutter, true);
	ADD(cutter, TIP);
	expect_none(cutter, true);
	expect_cut(cutter, true, SIZE(PSB FUP PSBEND TIP), false);
	expect_none(cutter, false);
	live_cutter_destroy(cutter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_period_comes_again_up_to_each_later_stop),
		cmocka_unit_test(a_psb_or_the_end_finishes_a_period),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
