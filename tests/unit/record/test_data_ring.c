#include "record/perf/data_ring.h"

#include <glib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

enum { RING_SIZE = 256 };

struct bench {
	struct perf_event_mmap_page page;
	uint64_t words[RING_SIZE / 8];
};

static struct data_ring ring_of(struct bench *bench)
{
	return (struct data_ring){ &bench->page, (const uint8_t *)bench->words, RING_SIZE };
}

static void produce(struct bench *bench, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bench->words)[bench->page.data_head++ % RING_SIZE] =
			((const uint8_t *)bytes)[i];
}

static void collect(const struct perf_event_header *record, void *seen)
{
	g_byte_array_append(seen, (const uint8_t *)record, record->size);
}

static void test_records_arrive_whole_wherever_they_wrap(G_GNUC_UNUSED void **state)
{
	struct bench bench = { 0 };
	struct data_ring ring = ring_of(&bench);
	g_autoptr(GByteArray) sent = g_byte_array_new();
	g_autoptr(GByteArray) seen = g_byte_array_new();
	for (uint64_t i = 0; i < 200; i++) {
		struct {
			struct perf_event_header header;
			uint64_t body[4];
		} record = { { PERF_RECORD_SAMPLE, 0, sizeof(record) }, { i, ~i, i * 3, i * 5 } };
		produce(&bench, &record, sizeof(record));
		collect(&record.header, sent);
		if (i % 5 == 4)
			assert_true(data_ring_drain(&ring, collect, seen));
	}
	assert_int_equal(bench.page.data_tail, bench.page.data_head);
	assert_int_equal(seen->len, sent->len);
	assert_memory_equal(seen->data, sent->data, sent->len);
}

static void test_a_record_runs_on_into_its_overhang(G_GNUC_UNUSED void **state)
{
	enum { SEGMENT_BITS = 6, SEGMENT = 1 << SEGMENT_BITS, OVERHANG = 40 };
	struct perf_event_mmap_page page = { 0 };
	uint64_t words[RING_SIZE / SEGMENT][(SEGMENT + OVERHANG) / 8];
	struct data_ring ring = { &page, (const uint8_t *)words, RING_SIZE, SEGMENT_BITS,
				  OVERHANG };
	g_autoptr(GByteArray) sent = g_byte_array_new();
	g_autoptr(GByteArray) seen = g_byte_array_new();
	for (uint64_t i = 0; i < 200; i++) {
		struct {
			struct perf_event_header header;
			uint64_t body[4];
		} record = { { PERF_RECORD_SAMPLE, 0, sizeof(record) }, { i, ~i, i * 3, i * 5 } };
		size_t at = page.data_head % RING_SIZE;
		memcpy(&words[at / SEGMENT][at % SEGMENT / 8], &record, sizeof(record));
		page.data_head += sizeof(record);
		collect(&record.header, sent);
		if (i % 5 == 4)
			assert_true(data_ring_drain(&ring, collect, seen));
	}
	assert_int_equal(seen->len, sent->len);
	assert_memory_equal(seen->data, sent->data, sent->len);
}

static void test_an_impossible_size_stops_the_drain(G_GNUC_UNUSED void **state)
{
	static const uint16_t sizes[] = { 0, 4, 12, 24 };
	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		struct bench bench = { 0 };
		struct data_ring ring = ring_of(&bench);
		struct perf_event_header headers[2] = { { PERF_RECORD_SAMPLE, 0, sizes[i] } };
		produce(&bench, headers, sizeof(headers));
		g_autoptr(GByteArray) seen = g_byte_array_new();
		assert_false(data_ring_drain(&ring, collect, seen));
		assert_int_equal(seen->len, 0);
	}
}

static void test_the_clock_counts_only_when_vouched_for(G_GNUC_UNUSED void **state)
{
	struct bench bench = { .page = { .time_shift = 31, .time_mult = 7, .time_zero = 9 } };
	struct data_ring ring = ring_of(&bench);
	assert_int_equal(data_ring_read_clock(&ring).mult, 0);
	bench.page.cap_user_time_zero = 1;
	struct data_ring_clock clock = data_ring_read_clock(&ring);
	assert_true(clock.valid && clock.shift == 31 && clock.mult == 7 && clock.zero == 9);
	bench.page.lock = 1;
	assert_false(data_ring_read_clock(&ring).valid);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_records_arrive_whole_wherever_they_wrap),
		cmocka_unit_test(test_a_record_runs_on_into_its_overhang),
		cmocka_unit_test(test_an_impossible_size_stops_the_drain),
		cmocka_unit_test(test_the_clock_counts_only_when_vouched_for),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
