#include "decoder/shapes.h"
#include "tests/unit/decoder/bench.h"

enum { SAMPLES = 100000, VARIANTS = 3 };

static void expect_same(struct shapes *shapes, const uint8_t *bytes, size_t size,
			enum pt_exec_mode mode)
{
	struct instruction expected = instruction_decode(bytes, size, mode);
	struct instruction found = shapes_decode(shapes, bytes, size);

	assert_int_equal(found.kind, expected.kind);
	assert_int_equal(found.size, expected.size);
	assert_int_equal(found.displacement, expected.displacement);
}

/* Each random instruction comes again with its tail changed, so that it meets what was kept. */
static void compare_with_zydis(enum pt_exec_mode mode)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(mode);
	struct shapes *shapes = shapes_create(mode);
	uint8_t bytes[pt_max_insn_size];

	for (int sample = 0; sample < SAMPLES; sample++) {
		for (int variant = 0; variant < VARIANTS; variant++) {
			for (size_t i = variant ? g_rand_int_range(random, 1, 5) : 0;
			     i < sizeof(bytes); i++)
				bytes[i] = (uint8_t)g_rand_int(random);
			expect_same(shapes, bytes, sizeof(bytes), mode);
		}
		expect_same(shapes, bytes, g_rand_int_range(random, 1, 8), mode);
	}
	shapes_destroy(shapes);
}

static void test_64_bit_code(void **state G_GNUC_UNUSED)
{
	compare_with_zydis(ptem_64bit);
}

static void test_32_bit_code(void **state G_GNUC_UNUSED)
{
	compare_with_zydis(ptem_32bit);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_64_bit_code),
		cmocka_unit_test(test_32_bit_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
