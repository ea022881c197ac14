#include "tests/unit/decoder/notation.h"

static size_t start_of(const char *trace)
{
	struct bench *bench = bench_create();

	notation_read_trace(bench, trace);

	size_t start = segment_find_start(bench->trace->data, bench->trace->len);
	bench_destroy(bench);
	return start;
}

static uint64_t time_of(const char *trace, struct trace_clock clock)
{
	struct bench *bench = bench_create();

	notation_read_trace(bench, trace);
	bench->config.clock = clock;

	struct segment segment = { bench->trace->data, bench->trace->len };
	uint64_t time = segment_start_time(&segment, &bench->config);
	bench_destroy(bench);
	return time;
}

static void test_find_start(void **state G_GNUC_UNUSED)
{
	assert_int_equal(segment_find_start(NULL, 0), 0);
	assert_int_equal(start_of("psb"), 0);
	assert_int_equal(start_of("pad tnt:1 pad psb psbend psb"), 3);
	assert_int_equal(start_of("tip:82028202 psb psbend"), 5);
	assert_int_equal(start_of("tsc:1 tsc:2 raw:02 raw:82 raw:02"), 19);
}

static void test_start_time(void **state G_GNUC_UNUSED)
{
	const struct trace_clock clock = { .zero = 7, .mult = 3, .shift = 1 };

	assert_int_equal(time_of("psb tsc:100 psbend tsc:200", clock), 7 + 0x180);
	assert_int_equal(time_of("psb psbend tsc:200", clock), 0);
	assert_int_equal(time_of("psb tsc:100 psbend", (struct trace_clock){ .zero = 7 }), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_find_start),
		cmocka_unit_test(test_start_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
