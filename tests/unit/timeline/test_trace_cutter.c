#include "timeline/trace_cutter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { PERIOD = 9001, PERIODS = 6, JUNK = 37, SIZE = JUNK + PERIOD * PERIODS };

/* Junk, then PSBs at odd distances with bytes between them that are never zero. */
static uint8_t *make_stream(void)
{
	uint8_t *bytes = g_malloc(SIZE);
	for (size_t i = 0; i < SIZE; i++) {
		size_t place = (i + PERIOD - JUNK) % PERIOD;
		bytes[i] = place >= 16 ? (uint8_t)(4 + i % 97) : place % 2 ? 0x82 : 0x02;
	}
	return bytes;
}

/* Each chunk is padded with zeros, as perf pads it. */
static struct trace_cutter *cutter_over(const uint8_t *bytes, size_t chunk_size, GPtrArray *kept)
{
	struct trace_cutter *cutter = trace_cutter_create(NULL);
	for (size_t offset = 0; offset < SIZE; offset += chunk_size) {
		size_t size = MIN(chunk_size, SIZE - offset);
		uint8_t *copy = memcpy(g_malloc0(size + 8), bytes + offset, size);
		g_ptr_array_add(kept, copy);
		struct perfdata_chunk chunk = { copy,
						offset + size < SIZE ? (size + 7) / 8 * 8 : size,
						offset };
		trace_cutter_add_chunk(cutter, &chunk, false);
	}
	return cutter;
}

static void segments_are_the_same_however_the_stream_is_chunked(G_GNUC_UNUSED void **state)
{
	g_autofree uint8_t *bytes = make_stream();
	const size_t sizes[] = { 3, 13, 4095, PERIOD + JUNK + 5, SIZE };
	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
		g_autoptr(GByteArray) buffer = g_byte_array_new();
		struct trace_cutter *cutter = cutter_over(bytes, sizes[i], kept);
		struct trace_cut cut;
		for (size_t period = 0; period < PERIODS; period++) {
			assert_true(trace_cutter_next(cutter, buffer, &cut));
			assert_int_equal(cut.segment.size, PERIOD);
			assert_int_equal(cut.segment.lookahead,
					 period + 1 < PERIODS ? SEGMENT_LOOKAHEAD : 0);
			assert_memory_equal(cut.segment.bytes, bytes + JUNK + period * PERIOD,
					    PERIOD + cut.segment.lookahead);
			assert_int_equal(cut.hole, HOLE_NONE);
		}
		assert_false(trace_cutter_next(cutter, buffer, &cut));
		trace_cutter_destroy(cutter);
	}
}

static void a_loss_ends_a_segment_and_the_next_starts_at_a_psb(G_GNUC_UNUSED void **state)
{
	g_autofree uint8_t *bytes = make_stream();
	g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GByteArray) buffer = g_byte_array_new();
	struct trace_cutter *cutter = cutter_over(bytes, 5000, kept);
	trace_cutter_add_loss(cutter, JUNK + 100, HOLE_LOST);
	struct trace_cut cut;
	assert_true(trace_cutter_next(cutter, buffer, &cut));
	assert_int_equal(cut.segment.size, 100);
	assert_int_equal(cut.segment.lookahead, 0);
	assert_int_equal(cut.hole, HOLE_LOST);
	assert_true(trace_cutter_next(cutter, buffer, &cut));
	assert_memory_equal(cut.segment.bytes, bytes + JUNK + PERIOD, PERIOD);
	assert_int_equal(cut.hole, HOLE_NONE);
	trace_cutter_destroy(cutter);
}

/* The first snapshot ends at `seam`, wherever that is in a packet; the second has it all. */
static enum trace_hole hole_at_seam(const uint8_t *bytes, size_t seam, GArray *restarts)
{
	g_autofree uint8_t *first = memcpy(g_malloc0(seam + 8), bytes, seam);
	g_autoptr(GByteArray) buffer = g_byte_array_new();
	struct trace_cutter *cutter = trace_cutter_create(restarts);
	struct perfdata_chunk chunks[] = { { .bytes = first, .size = (seam + 7) / 8 * 8 },
					   { .bytes = bytes, .size = SIZE } };
	trace_cutter_add_chunk(cutter, &chunks[0], true);
	trace_cutter_add_chunk(cutter, &chunks[1], true);
	enum trace_hole hole = HOLE_NONE;
	size_t place = JUNK;
	for (struct trace_cut cut; trace_cutter_next(cutter, buffer, &cut);) {
		assert_memory_equal(cut.segment.bytes, bytes + place, cut.segment.size);
		place += cut.segment.size;
		hole = MAX(hole, cut.hole);
	}
	assert_int_equal(place, SIZE);
	trace_cutter_destroy(cutter);
	return hole;
}

static void snapshots_join_at_any_byte_and_a_restart_is_a_pause(G_GNUC_UNUSED void **state)
{
	g_autofree uint8_t *bytes = make_stream();
	for (size_t psb = JUNK; psb < SIZE; psb += PERIOD) {
		memcpy(bytes + psb + 24, (uint8_t[]){ 0x02, 0x23 }, 2);
		memset(bytes + psb + 40, 0, 10);
	}
	const size_t restart = JUNK + 2 * PERIOD;
	assert_int_equal(hole_at_seam(bytes, restart, NULL), HOLE_PAUSE);
	/* After a TSC packet the trace is whole, and the pause is known by its time. */
	static const uint8_t tsc[] = { 0x19, 7, 6, 5, 4, 3, 2, 1 };
	for (size_t seam = restart - 20; seam < restart + 70; seam++) {
		g_autofree uint8_t *timed = g_memdup2(bytes, SIZE);
		g_autoptr(GArray) restarts = g_array_new(false, false, sizeof(uint64_t));
		memcpy(timed + seam, tsc, sizeof(tsc));
		assert_int_equal(hole_at_seam(timed, seam, restarts), HOLE_NONE);
		assert_int_equal(restarts->len, 1);
		assert_int_equal(g_array_index(restarts, uint64_t, 0), 0x01020304050607);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(segments_are_the_same_however_the_stream_is_chunked),
		cmocka_unit_test(a_loss_ends_a_segment_and_the_next_starts_at_a_psb),
		cmocka_unit_test(snapshots_join_at_any_byte_and_a_restart_is_a_pause),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
