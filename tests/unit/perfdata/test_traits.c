#include "recording.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static const struct engine_traits hardware = { .sees_every_call = true, .has_errata = true };

/* Without a payload, the file has no EXTENSION_TRAITS. */
static void assert_traits(const char *engine, const void *payload, size_t size,
			  struct engine_traits expected)
{
	struct recording recording = recording_start(engine);
	if (payload)
		perfdata_writer_add_extension(recording.writer, EXTENSION_TRAITS, 0, payload, size);
	recording_finish(recording);
	g_autoptr(PerfdataFile) file = recording_read(recording, NULL, NULL);
	close(recording.fd);
	assert_memory_equal(&file->metadata.traits, &expected, sizeof(expected));
}

static void test_each_trait_keeps_its_byte_and_overrides_the_name(G_GNUC_UNUSED void **state)
{
	static const struct engine_traits by_byte[] = {
		{ .sees_every_call = true },	      { .has_errata = true },
		{ .times_every_switch = true },	      { .has_virtual_cpus = true },
		{ .overflow_means_unstepped = true }, { .has_monotonic_clock = true },
		{ .from_keeps_callers = true },	      { .counts_instructions = true },
		{ .from_records_more = true },
	};
	assert_int_equal(G_N_ELEMENTS(by_byte), sizeof(struct engine_traits));
	for (size_t i = 0; i < G_N_ELEMENTS(by_byte); i++) {
		uint8_t payload[G_N_ELEMENTS(by_byte)] = { 0 };
		payload[i] = 1;
		assert_traits("step", payload, sizeof(payload), by_byte[i]);
	}
}

static void test_older_newer_and_damaged_payloads(G_GNUC_UNUSED void **state)
{
	const uint8_t newer[64] = { 1, 1, [63] = 1 };
	assert_traits("step", "\1\1\1", 2, hardware);
	assert_traits("step", newer, sizeof(newer), hardware);
	assert_traits("step", "\2\377", 2, hardware);
}

static void test_version_1_files_get_theirs_from_the_table(G_GNUC_UNUSED void **state)
{
	assert_traits("pt", NULL, 0, hardware);
	assert_traits("syscalls", NULL, 0, (struct engine_traits){ 0 });
	assert_traits("ptrace", NULL, 0, (struct engine_traits){ .has_monotonic_clock = true });
	assert_traits("step", NULL, 0, (struct engine_traits){ 1, 0, 1, 1, 1, 1, 1, 1 });
}

static void test_a_file_without_a_manifest_is_perfs(G_GNUC_UNUSED void **state)
{
	struct perfdata_metadata metadata;
	perfdata_metadata_init(&metadata);
	assert_false(metadata.is_from_ptflow);
	assert_memory_equal(&metadata.traits, &hardware, sizeof(hardware));
	perfdata_metadata_deinit(&metadata);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_trait_keeps_its_byte_and_overrides_the_name),
		cmocka_unit_test(test_older_newer_and_damaged_payloads),
		cmocka_unit_test(test_version_1_files_get_theirs_from_the_table),
		cmocka_unit_test(test_a_file_without_a_manifest_is_perfs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
