#include "record/engines/pt/pt_terms.h"

#include "record/core/error.h"
#include "scratch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define PMU "bus/event_source/devices/intel_pt/"
#define MODERN "mtc=1 psb_cyc=1 ptwrite=0 mtc_periods=249 psb_periods=3f cycle_thresholds=3fff"
#define BROADWELL "mtc=0 psb_cyc=0 ptwrite=0 mtc_periods=0 psb_periods=0 cycle_thresholds=0"

/* `files` is a list of NAME=TEXT. */
static void write_files(const char *sysfs, const char *folder, const char *files)
{
	g_auto(GStrv) pairs = g_strsplit(files, " ", -1);
	for (char **pair = pairs; *pair; pair++) {
		g_auto(GStrv) halves = g_strsplit(*pair, "=", 2);
		g_autofree char *name = g_strconcat(PMU, folder, halves[0], NULL);
		g_autofree char *text = g_strconcat(halves[1], "\n", NULL);
		assert_true(scratch_write(sysfs, name, text));
	}
}

static void make_pmu(const char *sysfs, const char *caps, struct pt_pmu *ret)
{
	write_files(sysfs, "", "type=11 tsc_art_ratio=200:2 max_nonturbo_ratio=24");
	write_files(sysfs, "format/",
		    "pt=config:0 cyc=config:1 mtc=config:9 tsc=config:10 noretcomp=config:11 "
		    "ptw=config:12 branch=config:13 mtc_period=config:14-17 "
		    "cyc_thresh=config:19-22 psb_period=config:24-27 notnt=config:55");
	write_files(sysfs, "caps/", caps);
	g_setenv("SYSFS_PATH", sysfs, true);
	assert_true(pt_pmu_init(ret));
}

static void test_the_pmu_is_read_from_sysfs_path(void **state)
{
	struct pt_pmu pmu;
	g_setenv("SYSFS_PATH", *state, true);
	assert_false(pt_pmu_init(&pmu));
	pt_pmu_deinit(&pmu);

	make_pmu(*state, MODERN, &pmu);
	assert_true(pmu.type == 11 && pmu.nominal_ratio == 24);
	assert_true(pmu.tsc_numerator == 200 && pmu.tsc_denominator == 2);
	assert_int_equal(pt_pmu_cap(&pmu, "mtc_periods", 0), 0x249);
	assert_int_equal(pt_pmu_term_mask(&pmu, "mtc_period"), 0x3c000);
	pt_pmu_deinit(&pmu);
}

static void test_configs_are_those_of_perf(void **state)
{
	static const struct {
		const char *caps, *event;
		uint64_t config;
	} cases[] = {
		{ MODERN, "intel_pt//u", 0x300e601 },
		{ MODERN, "intel_pt//", 0x300e601 },
		{ MODERN, "intel_pt/noretcomp/u", 0x300ee01 },
		{ MODERN, "intel_pt/cyc=1,cyc_thresh=0xa,mtc_period=9/u", 0x3526603 },
		{ MODERN, "intel_pt/tsc=0,mtc=0,psb_period=0/u", 0xe001 },
		{ MODERN, "intel_pt/config=0x400/u", 0x400 },
		{ MODERN " mtc_periods=240 psb_periods=3", "intel_pt//u", 0x101a601 },
		{ BROADWELL, "intel_pt//u", 0x2401 },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct pt_pmu pmu;
		make_pmu(*state, cases[i].caps, &pmu);
		uint64_t config = 0;
		assert_true(pt_terms_to_config(&pmu, cases[i].event, &config, NULL));
		assert_int_equal(config, cases[i].config);
		pt_pmu_deinit(&pmu);
	}
}

static void test_bad_terms_are_explained(void **state)
{
	static const struct {
		const char *caps, *event, *message;
	} cases[] = {
		{ MODERN, "intel_pt", "write it as" },
		{ MODERN, "intel_pt/cyc", "write it as" },
		{ MODERN, "intel_pt//k", "only user space" },
		{ MODERN, "intel_pt/cyc=/u", "bad term" },
		{ MODERN, "intel_pt/cyc,,tsc/u", "bad term" },
		{ MODERN, "intel_pt/../u", "bad term" },
		{ MODERN, "intel_pt/cycles/u", "it has branch, cyc, cyc_thresh," },
		{ MODERN, "intel_pt/cyc=2/u", "at most 1" },
		{ MODERN, "intel_pt/mtc_period=4/u", "it allows 0, 3, 6, 9" },
		{ MODERN, "intel_pt/ptw/u", "lacks the intel_pt term ptw" },
		{ MODERN, "intel_pt/branch=0/u", "pt and branch" },
		{ MODERN, "intel_pt/notnt/u", "cannot be decoded" },
		{ BROADWELL, "intel_pt/cyc/u", "lacks the intel_pt term cyc" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct pt_pmu pmu;
		make_pmu(*state, cases[i].caps, &pmu);
		uint64_t config = 0;
		g_autoptr(GError) error = NULL;
		assert_false(pt_terms_to_config(&pmu, cases[i].event, &config, &error));
		assert_true(g_error_matches(error, RECORD_ERROR, RECORD_ERROR_USAGE));
		assert_non_null(strstr(error->message, cases[i].message));
		pt_pmu_deinit(&pmu);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_the_pmu_is_read_from_sysfs_path,
						scratch_create, scratch_destroy),
		cmocka_unit_test_setup_teardown(test_configs_are_those_of_perf, scratch_create,
						scratch_destroy),
		cmocka_unit_test_setup_teardown(test_bad_terms_are_explained, scratch_create,
						scratch_destroy),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
