#include "record/engines/pt/pt_diagnosis.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static struct processor parse(const char *vendor, const char *flags)
{
	g_autofree char *text =
		g_strdup_printf("processor\t: 0\nvendor_id\t: %s\ncpu family\t: 6\nmodel\t\t: 61\n"
				"model name\t: Some: name\nstepping\t: 4\nflags\t\t: fpu %s\nvmx "
				"flags\t: intel_pt\n"
				"power management:\n\nprocessor\t: 1\nmodel\t\t: 1\n",
				vendor, flags);
	FILE *file = fmemopen(text, strlen(text), "r");
	struct processor processor;
	processor_parse(file, &processor);
	fclose(file);
	return processor;
}

static void test_cpuinfo_gives_the_first_processor(G_GNUC_UNUSED void **state)
{
	struct processor processor = parse("GenuineIntel", "intel_pts hypervisor");
	assert_string_equal(processor.vendor, "GenuineIntel");
	assert_string_equal(processor.name, "Some: name");
	assert_true(processor.family == 6 && processor.model == 61 && processor.stepping == 4);
	assert_false(processor.has_pt);
	assert_true(processor.is_guest);
}

static void test_absence_is_put_down_to_the_right_cause(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *vendor, *flags, *cause;
	} cases[] = {
		{ "AuthenticAMD", "hypervisor", "AMD" },
		{ "HygonGenuine", "", "HygonGenuine" },
		{ "GenuineIntel", "hypervisor", "virtual machine" },
		{ "GenuineIntel", "hypervisor intel_pt", "the processor has it" },
		{ "GenuineIntel", "", "lacks it" },
		{ "", "", "the kernel has no intel_pt PMU" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct processor processor = parse(cases[i].vendor, cases[i].flags);
		g_autoptr(GError) error = NULL;
		pt_diagnose_absence(&processor, &error);
		assert_non_null(strstr(error->message, cases[i].cause));
	}
}

static void test_silence_is_put_down_to_the_right_cause(G_GNUC_UNUSED void **state)
{
	static const struct {
		struct sink_counts counts;
		const char *cause;
	} cases[] = {
		{ { .trace_starts = 1, .partial = 1 }, "VT-x" },
		{ { .trace_starts = 1, .truncated = 1 }, "no room" },
		{ { .trace_starts = 1, .trace_bytes = 8 }, "no synchronisation point" },
		{ { .trace_starts = 1 }, "records nothing" },
		{ { 0 }, "never starts" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		pt_diagnose_silence(&cases[i].counts, &error);
		assert_non_null(strstr(error->message, cases[i].cause));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cpuinfo_gives_the_first_processor),
		cmocka_unit_test(test_absence_is_put_down_to_the_right_cause),
		cmocka_unit_test(test_silence_is_put_down_to_the_right_cause),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
