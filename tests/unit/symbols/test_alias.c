#include "symbols/alias.h"
#include "tests/unit/symbols/workbench.h"

static void assert_better(struct extent better, struct extent worse)
{
	if (!alias_is_better(&better, &worse) || alias_is_better(&worse, &better))
		fail_msg("%s should win over %s", better.symbol, worse.symbol);
}

static void prefers_the_documented_spelling(G_GNUC_UNUSED void **state)
{
	static const char *const pairs[][2] = {
		{ "malloc", "__libc_malloc" }, { "fopen@@GLIBC_2.2.5", "fopen64" },
		{ "sigaction", "__sigact" },   { "_exit", "_Exit" },
		{ "strchr", "index" },	       { "memcmp", "bcmp" },
		{ "strtol", "strtoq" },	       { "current_name@@V2", "old@V1" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
		assert_better((struct extent){ .symbol = pairs[i][0] },
			      (struct extent){ .symbol = pairs[i][1] });
}

static void prefers_what_programs_can_link_to(G_GNUC_UNUSED void **state)
{
	struct extent exported = { .symbol = "exported" };
	assert_better(exported, (struct extent){ .symbol = "own", .is_local = true });
	assert_better(exported, (struct extent){ .symbol = "old", .is_obsolete = true });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(prefers_the_documented_spelling),
		cmocka_unit_test(prefers_what_programs_can_link_to),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
