/* More code runs than one graph has room for. */
#include "decoder/graph.h"
#include "tests/unit/decoder/bench.h"

enum {
	BASE = 0x400000,
	/* A round is four blocks: a condition, a call, and the callee's condition and return. */
	ROUND_BLOCKS = 4,
	ROUND_SIZE = 16,
	ROUNDS_PER_PERIOD = 4000,
	PERIODS = GRAPH_MAX_BLOCKS / ROUND_BLOCKS / ROUNDS_PER_PERIOD + 3,
	ROUNDS = PERIODS * ROUNDS_PER_PERIOD,
	CALL_OFFSET = 2,
	CALLEE_OFFSET = 9,
	RETURN_OFFSET = 11,
};

static const uint8_t round_code[ROUND_SIZE] = {
	0x74, 0x00,		      /* jz to the next instruction */
	0xe8, 0x02, 0x00, 0x00, 0x00, /* call the callee */
	0xeb, 0x07,		      /* jmp to the next round */
	0x74, 0x00, 0xc3,	      /* the callee: jz, ret */
};

static struct code_owner whole_file(const struct code_file *file, G_GNUC_UNUSED uint64_t offset)
{
	return (struct code_owner){ file, 0, file->size };
}

static const void *only_space(void *file, G_GNUC_UNUSED uint64_t time,
			      G_GNUC_UNUSED uint64_t address)
{
	return file;
}

static bool only_mapping(void *context, G_GNUC_UNUSED const void *space,
			 G_GNUC_UNUSED uint64_t address, struct code_mapping *ret)
{
	const struct code_file *file = context;

	*ret = (struct code_mapping){ BASE, BASE + file->size, 0, file };
	return true;
}

static void write_period(struct bench *bench, unsigned first_round)
{
	const uint8_t six_taken = 0xfe;
	uint64_t start = BASE + (uint64_t)first_round * ROUND_SIZE;

	g_byte_array_set_size(bench->trace, 0);
	bench_write(bench, (struct pt_packet){ .type = ppt_psb });
	bench_write(bench, (struct pt_packet){ .type = ppt_psbend });
	bench_write_ip(bench, ppt_tip_pge, start);
	for (unsigned round = 0; round < ROUNDS_PER_PERIOD; round += 2)
		g_byte_array_append(bench->trace, &six_taken, 1);
	bench_write_ip(bench, ppt_fup, start + (uint64_t)ROUNDS_PER_PERIOD * ROUND_SIZE);
	bench_write_ip(bench, ppt_tip_pgd, 0);
}

static void check_period(const struct branch_batch *batch, unsigned first_round)
{
	assert_int_equal(batch->count, 2 * ROUNDS_PER_PERIOD + 2);
	for (size_t i = 0; i < ROUNDS_PER_PERIOD; i++) {
		const struct branch *call = &batch->branches[1 + 2 * i];
		uint64_t round = BASE + (first_round + i) * ROUND_SIZE;

		assert_true(call[0].kind == BRANCH_CALL && call[0].from == round + CALL_OFFSET &&
			    call[0].to == round + CALLEE_OFFSET);
		assert_true(call[1].kind == BRANCH_RETURN &&
			    call[1].from == round + RETURN_OFFSET &&
			    call[1].to == call[0].from + call[0].size);
	}
	assert_int_equal(batch->branches[batch->count - 1].kind, BRANCH_INTERRUPT);
}

/* Returns how many bytes of trace were left to libipt. */
static uint64_t decode_period(struct decoder *decoder, struct bench *bench, struct code_file *file,
			      unsigned period)
{
	const struct code_source code = { file, only_space, only_mapping };
	uint64_t before = decoder_get_counts(decoder).libipt_bytes;
	struct branch_batch batch = { 0 };

	write_period(bench, period * ROUNDS_PER_PERIOD);
	decoder_decode(decoder, &(struct segment){ bench->trace->data, bench->trace->len }, &code,
		       &batch);
	check_period(&batch, period * ROUNDS_PER_PERIOD);
	branch_batch_deinit(&batch);
	return decoder_get_counts(decoder).libipt_bytes - before;
}

static void test_only_the_period_that_fills_it_is_left_to_libipt(G_GNUC_UNUSED void **state)
{
	size_t size = (size_t)(ROUNDS + 1) * ROUND_SIZE;
	g_autofree uint8_t *bytes = g_malloc(size);
	struct code_file file = { bytes, size, NULL, whole_file };
	struct bench *bench = bench_create();
	struct decoder_cache *cache = decoder_cache_create();
	struct decoder *first = decoder_create(&bench->config, DECODER_FAST, cache);
	struct decoder *second = decoder_create(&bench->config, DECODER_FAST, cache);
	unsigned slow_periods = 0;

	for (size_t offset = 0; offset < size; offset += ROUND_SIZE)
		memcpy(bytes + offset, round_code, ROUND_SIZE);
	assert_int_equal(decode_period(second, bench, &file, 0), 0);
	for (unsigned period = 0; period < PERIODS; period++)
		slow_periods += decode_period(first, bench, &file, period) > 0;
	assert_int_equal(slow_periods, 1);

	/* What the other decoder remembers of the shared graph means nothing in its own. */
	assert_int_equal(decode_period(second, bench, &file, PERIODS - 1), 0);
	assert_int_equal(decode_period(second, bench, &file, 0), 0);
	decoder_destroy(first);
	decoder_destroy(second);
	decoder_cache_destroy(cache);
	bench_destroy(bench);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_the_period_that_fills_it_is_left_to_libipt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
