#include "perfdata/writer.h"

#include "perfdata/writer_features.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static struct perfdata_writer *start(int fd)
{
	static const uint64_t ids[] = { 7, 8 };
	struct perfdata_writer_event event = { "e", { .size = 200 }, ids, G_N_ELEMENTS(ids) };
	return perfdata_writer_create(fd, "the file", "engine", &event, 1, 0);
}

static void read_at(int fd, uint64_t offset, void *ret, size_t size)
{
	assert_int_equal(pread(fd, ret, size, (off_t)offset), size);
}

static struct perfdata_header header_of(int fd)
{
	struct perfdata_header header;
	read_at(fd, 0, &header, sizeof(header));
	return header;
}

static struct perfdata_section feature_of(int fd, enum perfdata_feature feature)
{
	struct perfdata_header header = header_of(fd);
	assert_true((header.features[0] >> feature) & 1);
	int before = __builtin_popcountll(header.features[0] & ((1ULL << feature) - 1));
	struct perfdata_section place;
	read_at(fd, header.data.offset + header.data.size + before * sizeof(place), &place,
		sizeof(place));
	return place;
}

static void test_the_header_is_complete_only_at_the_end(G_GNUC_UNUSED void **state)
{
	int fd = memfd_create("recording", 0);
	g_autoptr(PerfdataWriter) writer = start(fd);
	assert_true(perfdata_writer_end_round(writer, NULL));
	uint64_t size = perfdata_writer_size(writer);
	assert_int_equal(lseek(fd, 0, SEEK_END), size);

	struct perfdata_header header = header_of(fd);
	assert_int_equal(header.data.size, 0);
	assert_int_equal(header.attr_size, 144);
	uint32_t type_and_size[2];
	read_at(fd, header.attrs.offset, type_and_size, sizeof(type_and_size));
	assert_int_equal(type_and_size[1], 128);
	struct extension_record first;
	read_at(fd, header.data.offset, &first, sizeof(first));
	assert_int_equal(first.kind, EXTENSION_MANIFEST);

	/* An idle round adds nothing. */
	assert_true(perfdata_writer_end_round(writer, NULL));
	assert_true(perfdata_writer_finish(writer, NULL));
	assert_int_equal(header_of(fd).data.size, size - header.data.offset);
	close(fd);
}

static void test_a_long_extension_is_split(G_GNUC_UNUSED void **state)
{
	enum { SIZE = 300001 };
	g_autofree uint8_t *payload = g_malloc(SIZE);
	g_autofree uint8_t *joined = g_malloc0(SIZE);
	for (size_t i = 0; i < SIZE; i++)
		payload[i] = i % 251;
	int fd = memfd_create("recording", 0);
	g_autoptr(PerfdataWriter) writer = start(fd);
	uint64_t offset = perfdata_writer_size(writer);
	perfdata_writer_add_extension(writer, EXTENSION_IMAGE, 64, payload, SIZE);
	uint64_t end = perfdata_writer_size(writer);
	assert_true(perfdata_writer_finish(writer, NULL));

	while (offset < end) {
		struct extension_record record;
		read_at(fd, offset, &record, sizeof(record));
		assert_int_equal(record.header.size, sizeof(record) + (record.size + 7) / 8 * 8);
		assert_int_equal(record.total, SIZE);
		read_at(fd, offset + sizeof(record), joined + record.offset, record.size);
		offset += record.header.size;
	}
	assert_memory_equal(joined, payload, SIZE);
	close(fd);
}

static void test_trace_is_joined_padded_at_its_end_and_indexed(G_GNUC_UNUSED void **state)
{
	int fd = memfd_create("recording", 0);
	g_autoptr(PerfdataWriter) writer = start(fd);
	char text[] = "deabc";
	const struct iovec pieces[] = { { text + 2, 3 }, { text, 2 } };
	perfdata_writer_add_auxtrace(writer, (struct perfdata_auxtrace){ .offset = 21 }, pieces);
	assert_true(perfdata_writer_finish(writer, NULL));

	uint64_t index[3];
	read_at(fd, feature_of(fd, PERFDATA_FEATURE_AUXTRACE).offset, index, sizeof(index));
	assert_true(index[0] == 1 && index[2] == 48);
	struct {
		struct perfdata_auxtrace chunk;
		char bytes[8];
	} record;
	read_at(fd, index[1], &record, sizeof(record));
	assert_int_equal(record.chunk.header.type, PERFDATA_RECORD_AUXTRACE);
	assert_true(record.chunk.size == 8 && record.chunk.offset == 21);
	assert_memory_equal(record.bytes, "abcde\0\0", 8);
	close(fd);
}

static void test_build_ids_add_up_and_other_features_replace(G_GNUC_UNUSED void **state)
{
	int fd = memfd_create("recording", 0);
	g_autoptr(PerfdataWriter) writer = start(fd);
	for (uint8_t i = 0; i < 3; i++) {
		perfdata_writer_add_feature(writer, PERFDATA_FEATURE_BUILD_ID,
					    perfdata_encode_build_id("/a", &i, 1));
		perfdata_writer_add_feature(writer, PERFDATA_FEATURE_NRCPUS,
					    perfdata_encode_cpu_counts(i, i));
	}
	assert_true(perfdata_writer_finish(writer, NULL));
	assert_int_equal(feature_of(fd, PERFDATA_FEATURE_BUILD_ID).size, 3 * (36 + 64));
	uint32_t counts[2];
	read_at(fd, feature_of(fd, PERFDATA_FEATURE_NRCPUS).offset, counts, sizeof(counts));
	assert_int_equal(counts[0], 2);
	close(fd);
}

static void test_a_failed_write_sticks(G_GNUC_UNUSED void **state)
{
	int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
	g_autoptr(PerfdataWriter) writer = start(fd);
	g_autoptr(GError) error = NULL;
	assert_false(perfdata_writer_end_round(writer, &error));
	assert_non_null(strstr(error->message, "cannot write the file: No space left"));
	assert_false(perfdata_writer_finish(writer, NULL));
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_header_is_complete_only_at_the_end),
		cmocka_unit_test(test_a_long_extension_is_split),
		cmocka_unit_test(test_trace_is_joined_padded_at_its_end_and_indexed),
		cmocka_unit_test(test_build_ids_add_up_and_other_features_replace),
		cmocka_unit_test(test_a_failed_write_sticks),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
