/* Random programs, decoded every way. Set PTFLOW_TEST_SEEDS to try more of them. */
#include "tests/unit/decoder/generator.h"

enum {
	DEFAULT_SEEDS = 128,
	MTC_TICKS = BENCH_TSC_PER_CRYSTAL << BENCH_MTC_PERIOD,
	CORRUPTIONS = 12,
};

struct trial {
	struct generator_options options;
	GRand *random;
	struct bench *bench;
	GArray *truth;
};

/* The seed at hand, named if a test fails. */
static int report_seed(void **state)
{
	unsigned *seed = *state;

	if (*seed)
		print_error("failed with seed %u\n", *seed);
	return 0;
}

static unsigned seed_count(void)
{
	const char *text = g_getenv("PTFLOW_TEST_SEEDS");

	return text ? (unsigned)g_ascii_strtoull(text, NULL, 10) : DEFAULT_SEEDS;
}

static bool one_in(GRand *random, int count)
{
	return g_rand_int_range(random, 0, count) == 0;
}

static struct trial trial_create(unsigned seed)
{
	GRand *random = g_rand_new_with_seed(seed);
	struct trial trial = { .random = random, .bench = bench_create() };
	struct bench *bench = trial.bench;

	trial.options.steps = GENERATOR_MAX_STEPS;
	trial.options.timing = seed % 4;
	trial.options.compresses_returns = seed / 4 % 2;
	trial.options.has_stray_returns = seed / 8 % 2;
	trial.options.uses_long_tnt = one_in(random, 4);
	trial.options.defers_tips = one_in(random, 3);
	trial.options.is_32_bit = one_in(random, 4);
	trial.options.overflows = one_in(random, 5);
	bench->config.has_kernel = one_in(random, 5);
	/* The code straddles a boundary, so that addresses need several kinds of compression. */
	bench->base = trial.options.is_32_bit ? 0x804e000 : 0x7ffeffffe000;
	bench->split = one_in(random, 3) ? 0x1800 : 0;
	if (trial.options.timing == GENERATOR_UNTIMED)
		bench->config.clock.mult = 0;
	trial.truth = generator_run(bench, random, &trial.options);
	return trial;
}

static void trial_destroy(struct trial *trial)
{
	g_array_unref(trial->truth);
	bench_destroy(trial->bench);
	g_rand_free(trial->random);
}

static void check_times(const struct trial *trial, const GArray *branches)
{
	/* Since 2.1, libipt gives the time of a TNT packet as soon as the one before is used up. */
	uint64_t slack = LIBIPT_VERSION >= 0x201 ? MTC_TICKS : 0;

	for (guint i = 0; i < branches->len; i++) {
		const struct branch *truth = &g_array_index(trial->truth, struct branch, i);
		uint64_t time = g_array_index(branches, struct branch, i).time;
		/* The others have no packet of their own, or one that may come late. */
		bool is_timed = truth->kind == BRANCH_ENABLE || truth->kind == BRANCH_SYSCALL ||
				truth->kind == BRANCH_INTERRUPT || truth->kind == BRANCH_RETURN;

		if (trial->options.timing == GENERATOR_UNTIMED)
			assert_int_equal(time, 0);
		else if (trial->options.timing == GENERATOR_TSC || !is_timed)
			assert_in_range(time, 1, truth->time + slack);
		else
			assert_in_range(time, truth->time - MTC_TICKS, truth->time + slack);
	}
}

static void test_methods_give_the_truth(void **state)
{
	unsigned *seed = *state;

	for (*seed = seed_count(); *seed; --*seed) {
		struct trial trial = trial_create(*seed);
		struct bench_result fast;
		struct bench_result libipt;

		bench_save_code(trial.bench);
		bench_decode(trial.bench, &fast, &libipt);
		bench_assert_same(trial.truth, fast.branches);
		check_times(&trial, fast.branches);
		check_times(&trial, libipt.branches);
		if (!trial.options.overflows && !trial.bench->config.has_kernel)
			assert_int_equal(fast.counts.libipt_bytes, 0);
		bench_result_deinit(&fast);
		bench_result_deinit(&libipt);
		trial_destroy(&trial);
	}
}

static void test_methods_agree_on_crossings(void **state)
{
	unsigned *seed = *state;

	for (*seed = seed_count() / 2; *seed; --*seed) {
		struct trial trial = trial_create(*seed);
		g_autoptr(GArray) others = g_array_new(false, false, sizeof(struct branch));
		struct bench_result fast;
		struct bench_result libipt;

		trial.bench->config.reports_crossings = true;
		bench_save_code(trial.bench);
		bench_decode(trial.bench, &fast, &libipt);
		for (guint i = 0; i < fast.branches->len; i++) {
			const struct branch *branch =
				&g_array_index(fast.branches, struct branch, i);

			if (branch->kind != BRANCH_CROSSING)
				g_array_append_vals(others, branch, 1);
		}
		assert_true(others->len < fast.branches->len);
		bench_assert_same(trial.truth, others);
		if (!trial.options.overflows && !trial.bench->config.has_kernel)
			assert_int_equal(fast.counts.libipt_bytes, 0);
		bench_result_deinit(&fast);
		bench_result_deinit(&libipt);
		trial_destroy(&trial);
	}
}

static void corrupt(GRand *random, uint8_t *bytes, size_t size)
{
	for (int i = 0; i < CORRUPTIONS; i++) {
		uint8_t *byte = bytes + g_rand_int_range(random, 0, (int)size);

		*byte ^= one_in(random, 2) ? 1U << g_rand_int_range(random, 0, 8)
					   : g_rand_int(random);
	}
}

static void test_methods_agree_on_damage(void **state)
{
	unsigned *seed = *state;
	unsigned gaps = 0;

	for (*seed = seed_count(); *seed; --*seed) {
		struct trial trial = trial_create(*seed);
		GByteArray *trace = trial.bench->trace;
		struct bench_result fast;
		struct bench_result libipt;

		trial.bench->config.reports_crossings = *seed % 3 == 0;
		if (one_in(trial.random, 3))
			corrupt(trial.random, trial.bench->code, BENCH_CODE_SIZE);
		else
			corrupt(trial.random, trace->data, trace->len);
		g_byte_array_set_size(trace,
				      trace->len - (guint)g_rand_int_range(trial.random, 0, 99));
		bench_save_code(trial.bench);
		bench_decode(trial.bench, &fast, &libipt);
		for (guint i = 0; i < fast.branches->len; i++)
			gaps += g_array_index(fast.branches, struct branch, i).kind == BRANCH_GAP;
		bench_result_deinit(&fast);
		bench_result_deinit(&libipt);
		trial_destroy(&trial);
	}
	assert_true(gaps > seed_count());
}

int main(void)
{
	unsigned seed = 0;
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate_setup_teardown(test_methods_give_the_truth, NULL,
							 report_seed, &seed),
		cmocka_unit_test_prestate_setup_teardown(test_methods_agree_on_crossings, NULL,
							 report_seed, &seed),
		cmocka_unit_test_prestate_setup_teardown(test_methods_agree_on_damage, NULL,
							 report_seed, &seed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
