#include "recording.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static struct perfdata_writer_trailer at(uint64_t time)
{
	return (struct perfdata_writer_trailer){
		.pid = 10, .tid = 11, .time = time, .cpu = 3, .id = EVENT_ID
	};
}

/* Returns where the record starts. */
static uint64_t add_name(struct recording recording, const char *name, uint64_t time)
{
	uint64_t offset = perfdata_writer_size(recording.writer);
	struct perfdata_writer_trailer trailer = at(time);
	union perfdata_built_record room;
	perfdata_writer_add_record(recording.writer,
				   perfdata_build_comm(name, false, &trailer, &room));
	return offset;
}

/* The names a, b and c, finished. `ret` gets their offsets, and that of their end. */
static struct recording three_names(uint64_t ret[4])
{
	struct recording recording = recording_start("engine");
	ret[0] = add_name(recording, "a", 1);
	ret[1] = add_name(recording, "b", 2);
	ret[2] = add_name(recording, "c", 3);
	ret[3] = perfdata_writer_size(recording.writer);
	recording_finish(recording);
	return recording;
}

static void overwrite(struct recording recording, uint64_t offset, const void *bytes, size_t size)
{
	assert_int_equal(pwrite(recording.fd, bytes, size, (off_t)offset), size);
}

static struct perfdata_file *read_expecting(struct recording recording, const char *expected)
{
	g_autoptr(GString) names = g_string_new(NULL);
	struct perfdata_file *file = recording_read(recording, names, NULL);
	assert_non_null(file);
	assert_string_equal(names->str, expected);
	return file;
}

static void assert_refused(struct recording recording, const char *cause)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(PerfdataFile) file = recording_read(recording, NULL, &error);
	assert_false(file && perfdata_file_check_supported(file, &error));
	assert_non_null(strstr(error->message, cause));
}

static void test_a_record_comes_back_as_written(G_GNUC_UNUSED void **state)
{
	struct recording recording = recording_start("engine");
	struct proc_mapping mapping = { .start = 0x1000,
					.size = 0x2000,
					.offset = 0x3000,
					.protection = PROT_EXEC,
					.path = "/bin/app" };
	struct perfdata_writer_trailer trailer = at(99);
	union perfdata_built_record room;
	perfdata_writer_add_record(recording.writer,
				   perfdata_build_mmap(&mapping, &trailer, &room));
	recording_finish(recording);

	g_autoptr(PerfdataFile) file = perfdata_file_open_fd(recording.fd, "it", NULL);
	struct perfdata_reader *reader = perfdata_reader_create(file, NULL);
	struct perfdata_record record;
	assert_true(perfdata_reader_next(reader, &record));
	const uint64_t found[] = { record.type,	     record.pid,	 record.tid,
				   record.cpu,	     record.time,	 record.mmap.start,
				   record.mmap.size, record.mmap.offset, record.mmap.is_user_code };
	const uint64_t expected[] = { PERF_RECORD_MMAP2, 10, 11, 3, 99, 0x1000, 0x2000, 0x3000, 1 };
	assert_memory_equal(found, expected, sizeof(expected));
	assert_string_equal(record.mmap.path, "/bin/app");
	assert_false(perfdata_reader_next(reader, &record));
	assert_false(file->is_cut_short);
	perfdata_reader_destroy(reader);
	close(recording.fd);
}

static void test_long_extensions_are_joined_and_unknown_ones_skipped(G_GNUC_UNUSED void **state)
{
	struct recording recording = recording_start("engine");
	g_autofree char *note = g_strdup_printf("%0200000d", 1);
	perfdata_writer_add_extension(recording.writer, EXTENSION_NOTE, 0, note, strlen(note));
	perfdata_writer_add_extension(recording.writer, EXTENSION_TRAITS + 1, 0, "new", 3);
	add_name(recording, "a", 1);
	recording_finish(recording);

	g_autoptr(PerfdataFile) file = read_expecting(recording, "a");
	/* A second pass adds nothing. */
	struct perfdata_reader *reader = perfdata_reader_create(file, NULL);
	assert_true(perfdata_reader_next(reader, &(struct perfdata_record){ 0 }));
	perfdata_reader_destroy(reader);
	assert_string_equal(file->metadata.engine_name, "engine");
	assert_int_equal(file->metadata.notes->len, 1);
	assert_string_equal(file->metadata.notes->pdata[0], note);
	close(recording.fd);
}

static void
test_records_are_sorted_across_one_round_and_ties_keep_their_order(G_GNUC_UNUSED void **state)
{
	struct recording recording = recording_start("engine");
	add_name(recording, "c", 30);
	add_name(recording, "a", 10);
	assert_true(perfdata_writer_end_round(recording.writer, NULL));
	add_name(recording, "d", 30);
	add_name(recording, "b", 20);
	recording_finish(recording);
	perfdata_file_close(read_expecting(recording, "abcd"));
	close(recording.fd);
}

/* Rings take turns, as in a recording, and a record's name is its place in the file. */
static void assert_rounds_come_in_order(int level, struct task_pool *pool)
{
	enum { ROUNDS = 6, RINGS = 7, ROUND_TIME = 2000 };
	struct recording recording = recording_start_at_level("engine", level);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint64_t written = 0;
	for (uint64_t round = 0; round < ROUNDS; round++) {
		for (int ring = 0; ring < RINGS; ring++) {
			uint64_t time = round * ROUND_TIME + 1;
			for (int left = g_rand_int_range(random, 0, 900); left--;) {
				g_autofree char *name =
					g_strdup_printf("%" G_GUINT64_FORMAT, written++);
				add_name(recording, name,
					 time += (uint64_t)g_rand_int_range(random, 0, 5));
			}
		}
		assert_true(perfdata_writer_end_round(recording.writer, NULL));
	}
	recording_finish(recording);

	g_autoptr(PerfdataFile) file = perfdata_file_open_fd(recording.fd, "it", NULL);
	for (int pass = 0; pass < 2; pass++) {
		struct perfdata_reader *reader = perfdata_reader_create(file, pool);
		uint64_t count = 0;
		uint64_t last = 0;
		for (struct perfdata_record record; perfdata_reader_next(reader, &record);
		     count++) {
			uint64_t rank =
				record.time * written + g_ascii_strtoull(record.comm, NULL, 10);
			assert_true(rank > last);
			last = rank;
		}
		assert_int_equal(count, written);
		perfdata_reader_destroy(reader);
	}
	close(recording.fd);
}

static void test_large_rounds_come_in_order_however_they_are_gathered(G_GNUC_UNUSED void **state)
{
	g_autoptr(TaskPool) pool = task_pool_create(2);
	for (int level = 0; level < 2; level++) {
		assert_rounds_come_in_order(level, NULL);
		assert_rounds_come_in_order(level, pool);
	}
}

static void test_every_cut_is_noticed_and_keeps_the_whole_records(G_GNUC_UNUSED void **state)
{
	uint64_t offsets[4];
	struct recording recording = three_names(offsets);
	g_autoptr(PerfdataFile) whole = read_expecting(recording, "abc");
	for (uint64_t size = whole->size; size--;) {
		assert_int_equal(ftruncate(recording.fd, (off_t)size), 0);
		if (size < whole->data_start) {
			assert_refused(recording, size ? "cut short" : "is empty");
			continue;
		}
		char expected[] = "abc";
		expected[(size >= offsets[1]) + (size >= offsets[2]) + (size >= offsets[3])] = '\0';
		g_autoptr(PerfdataFile) file = read_expecting(recording, expected);
		assert_true(file->is_cut_short);
	}
	close(recording.fd);
}

static void test_reading_stops_at_a_record_of_no_size(G_GNUC_UNUSED void **state)
{
	uint64_t offsets[4];
	struct recording recording = three_names(offsets);
	overwrite(recording, offsets[1] + offsetof(struct perf_event_header, size), "\0", 2);
	g_autoptr(PerfdataFile) file = read_expecting(recording, "a");
	assert_int_equal(file->damage_offset, offsets[1]);
	close(recording.fd);
}

static void test_a_record_too_short_for_its_fields_is_skipped(G_GNUC_UNUSED void **state)
{
	struct recording recording = recording_start("engine");
	perfdata_writer_add_record(recording.writer,
				   &(struct perf_event_header){ PERF_RECORD_COMM, 0, 8 });
	add_name(recording, "a", 1);
	recording_finish(recording);

	g_autoptr(PerfdataFile) file = read_expecting(recording, "a");
	struct perfdata_reader *reader = perfdata_reader_create(file, NULL);
	assert_true(perfdata_reader_next(reader, &(struct perfdata_record){ 0 }));
	assert_int_equal(perfdata_reader_malformed(reader), 1);
	perfdata_reader_destroy(reader);
	close(recording.fd);
}

static void test_a_file_that_cannot_be_read_is_refused_with_the_cause(G_GNUC_UNUSED void **state)
{
	uint64_t offsets[4];
	struct recording recording = three_names(offsets);
	g_autoptr(PerfdataFile) file = read_expecting(recording, "abc");
	overwrite(recording, file->data_start + offsetof(struct extension_record, key), "\143", 1);
	assert_refused(recording, "has format version 99");
	overwrite(recording, offsetof(struct perfdata_header, attrs.size), "\377\377\377", 3);
	assert_refused(recording, "damaged in its header");
	overwrite(recording, 0, "2ELIFREP", 8);
	assert_refused(recording, "big-endian");
	overwrite(recording, 0, "#!", 2);
	assert_refused(recording, "is not a recording");
	close(recording.fd);
}

static void test_what_packs_too_well_for_a_reader_is_partly_stored(G_GNUC_UNUSED void **state)
{
	enum { COUNT = 100, SIZE = 1 << 19 };
	g_autofree uint8_t *zeros = g_malloc0(SIZE);
	struct recording recording = recording_start_at_level("engine", 1);
	const struct iovec pieces[2] = { { zeros, SIZE } };
	for (int i = 0; i < COUNT; i++) {
		perfdata_writer_add_auxtrace(recording.writer, (struct perfdata_auxtrace){ 0 },
					     pieces);
		perfdata_writer_add_extension(recording.writer, EXTENSION_PERF_MAP, 1, zeros, SIZE);
	}
	add_name(recording, "a", 1);
	assert_in_range(recording_finish(recording), 1, 2 * SIZE);

	g_autoptr(PerfdataFile) file = read_expecting(recording, "a");
	assert_true(perfdata_file_check_supported(file, NULL));
	assert_int_equal(file->metadata.chunks->len, COUNT);
	close(recording.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_record_comes_back_as_written),
		cmocka_unit_test(test_long_extensions_are_joined_and_unknown_ones_skipped),
		cmocka_unit_test(
			test_records_are_sorted_across_one_round_and_ties_keep_their_order),
		cmocka_unit_test(test_large_rounds_come_in_order_however_they_are_gathered),
		cmocka_unit_test(test_every_cut_is_noticed_and_keeps_the_whole_records),
		cmocka_unit_test(test_reading_stops_at_a_record_of_no_size),
		cmocka_unit_test(test_a_record_too_short_for_its_fields_is_skipped),
		cmocka_unit_test(test_a_file_that_cannot_be_read_is_refused_with_the_cause),
		cmocka_unit_test(test_what_packs_too_well_for_a_reader_is_partly_stored),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
