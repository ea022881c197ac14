#include "perfdata/record_layouts.h"
#include "record/perf/ring_merge.h"

#include <glib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { RINGS = 5, RING_SIZE = 1024 };

struct bench {
	struct perf_event_mmap_page pages[RINGS];
	uint64_t words[RINGS][RING_SIZE / 8];
	struct data_ring rings[RINGS];
	struct ring_merge *merge;
	uint64_t produced, delivered;
};

static int set_up(void **state)
{
	struct bench *bench = g_new0(struct bench, 1);
	struct data_ring *rings[RINGS];
	for (unsigned i = 0; i < RINGS; i++) {
		bench->rings[i] = (struct data_ring){ &bench->pages[i],
						      (const uint8_t *)bench->words[i], RING_SIZE };
		rings[i] = &bench->rings[i];
	}
	bench->merge = ring_merge_create(rings, RINGS);
	*state = bench;
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;
	ring_merge_destroy(bench->merge);
	g_free(bench);
	return 0;
}

/* Times count the records. A sample has its time near the start, any other near the end. */
static void produce(struct bench *bench, unsigned ring, bool is_sample, size_t extra_words)
{
	union {
		struct ring_sample sample;
		uint64_t words[16];
	} record = { .words = { 0 } };
	size_t count = sizeof(record.sample) / 8 + extra_words;
	record.sample.header.type = is_sample ? PERF_RECORD_SAMPLE : PERF_RECORD_COMM;
	record.sample.header.size = (uint16_t)(count * 8);
	record.words[is_sample ? offsetof(struct ring_sample, time) / 8 : count - 3] =
		++bench->produced;
	record.words[count - 1] = ring;
	for (size_t i = 0; i < count; i++, bench->pages[ring].data_head += 8)
		bench->words[ring][bench->pages[ring].data_head % RING_SIZE / 8] = record.words[i];
}

static void expect_next(const struct perf_event_header *record, uint64_t time, unsigned ring,
			void *context)
{
	struct bench *bench = context;
	assert_int_equal(time, ++bench->delivered);
	assert_int_equal(((const uint64_t *)record)[record->size / 8 - 1], ring);
}

static void test_records_arrive_in_time_order_wherever_they_wrap(void **state)
{
	struct bench *bench = *state;
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int round = 0; round < 1000; round++) {
		for (int left = g_rand_int_range(random, 0, 9); left; left--)
			produce(bench, (unsigned)g_rand_int_range(random, 0, RINGS),
				g_rand_boolean(random), (size_t)g_rand_int_range(random, 0, 8));
		assert_true(ring_merge_drain(bench->merge, expect_next, bench));
		assert_int_equal(bench->delivered, bench->produced);
		for (unsigned i = 0; i < RINGS; i++)
			assert_int_equal(bench->pages[i].data_tail, bench->pages[i].data_head);
	}
}

static void test_a_corrupt_ring_is_refused(void **state)
{
	struct bench *bench = *state;
	bench->pages[2].data_head = 64;
	assert_false(ring_merge_drain(bench->merge, expect_next, bench));
	bench->pages[2].data_head = RING_SIZE + 8;
	assert_false(ring_merge_drain(bench->merge, expect_next, bench));
	assert_int_equal(bench->delivered, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			test_records_arrive_in_time_order_wherever_they_wrap, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_a_corrupt_ring_is_refused, set_up, tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
