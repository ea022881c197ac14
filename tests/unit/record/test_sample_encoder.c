#include "record/sink/sample_encoder.h"

#include "perfdata/sample_tail.h"
#include "record/sink/sample_events.h"
#include "tests/unit/symbols/workbench.h"

#include <string.h>

/* In 64-bit words. An entry's size leaves out its addresses. */
enum { CHAIN_LENGTH_AT = 6, ENTRY_WORDS = 17, EXIT_WORDS = 9 };

struct bench {
	struct call_path path;
	union sample_buffer sample;
};

static const uint64_t *encode(struct bench *bench, const struct observation *observation)
{
	sample_encode(observation, &bench->path, &bench->sample);
	assert_int_equal(bench->sample.header.type, PERF_RECORD_SAMPLE);
	assert_int_equal(bench->sample.header.size % 8, 0);
	return &bench->sample.alignment;
}

static void a_plain_entry_has_no_tail(void **state)
{
	struct bench *bench = *state;
	bench->path = (struct call_path){ 2, true, { 0x1000, 0x2000 } };
	struct observation entry = { 99, 1, 2, 3, .call = { .nr = 257, .args = { 1, [5] = 6 } } };
	const uint64_t expected[] = { SAMPLE_EVENTS_ENTER_ID,
				      0x1000,
				      1 | 2UL << 32,
				      99,
				      3,
				      3,
				      PERF_CONTEXT_USER,
				      0x1000,
				      0x2000,
				      68 | (uint64_t)SAMPLE_EVENTS_ENTER_TYPE << 32,
				      2 | 257UL << 32,
				      1UL << 32,
				      0,
				      0,
				      0,
				      0,
				      6UL << 32,
				      0 };
	assert_memory_equal(encode(bench, &entry) + 1, expected, sizeof(expected));
	assert_int_equal(bench->sample.header.size, sizeof(expected) + 8);
}

static void an_exit_carries_its_abi_and_captures(void **state)
{
	struct bench *bench = *state;
	struct observation exit = { .is_exit = true };
	encode(bench, &exit);
	assert_int_equal(bench->sample.header.size, EXIT_WORDS * 8);

	const uint8_t batch[] = { 3, 0, 1, SYSCALL_CAPTURE_CUT, 'a', 'b', 'c' };
	exit.call.abi = SYSCALL_ABI_I386;
	exit.captures = (struct capture_batch){ batch, sizeof(batch), 1 };
	const uint8_t tail[16] = { 'P', 'T', SAMPLE_TAIL_I386, 1, 3, 0, 1, SYSCALL_CAPTURE_CUT, 'a',
				   'b', 'c' };
	assert_memory_equal(encode(bench, &exit) + EXIT_WORDS, tail, sizeof(tail));
	assert_int_equal(bench->sample.header.size, EXIT_WORDS * sizeof(uint64_t) + sizeof(tail));
}

static const struct sample_tail *tail_of_entry(const uint64_t *words)
{
	const struct sample_tail *tail =
		(const void *)(words + ENTRY_WORDS + words[CHAIN_LENGTH_AT] - 1);
	assert_int_equal(tail->magic, SAMPLE_TAIL_MAGIC);
	return tail;
}

static void a_path_that_does_not_fit_is_cut_before_a_marker(void **state)
{
	struct bench *bench = *state;
	bench->path.count = CALL_PATH_MAX;
	bench->path.is_complete = true;
	const uint64_t *words = encode(bench, &(struct observation){ 0 });
	assert_int_equal(bench->sample.header.size, sizeof(bench->sample));
	assert_int_equal(tail_of_entry(words)->flags, SAMPLE_TAIL_STACK_CUT);

	uint64_t length = words[CHAIN_LENGTH_AT];
	bench->path.addresses[length - 2] = PERF_CONTEXT_USER;
	assert_int_equal(encode(bench, &(struct observation){ 0 })[CHAIN_LENGTH_AT], length - 1);
}

static void frames_give_way_to_a_full_batch(void **state)
{
	static const uint8_t bytes[CAPTURE_BATCH_BYTES];
	struct bench *bench = *state;
	bench->path.count = CALL_PATH_MAX;
	struct observation entry = { .captures = { bytes, sizeof(bytes), 1 } };
	const uint64_t *words = encode(bench, &entry);
	assert_true(words[CHAIN_LENGTH_AT] > 100);
	const struct sample_tail *tail = tail_of_entry(words);
	assert_int_equal(tail->flags, SAMPLE_TAIL_STACK_CUT);
	size_t end = (const uint8_t *)(tail + 1) + sizeof(bytes) - bench->sample.bytes;
	assert_in_range(bench->sample.header.size, end, end + 7);
}

static int set_up(void **state)
{
	*state = g_new0(struct bench, 1);
	return 0;
}

static int tear_down(void **state)
{
	g_free(*state);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_plain_entry_has_no_tail),
		TEST(an_exit_carries_its_abi_and_captures),
		TEST(a_path_that_does_not_fit_is_cut_before_a_marker),
		TEST(frames_give_way_to_a_full_batch),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
