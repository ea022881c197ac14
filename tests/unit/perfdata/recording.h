/* Small recordings, written to memory and read back. */
#pragma once

#include "perfdata/reader.h"
#include "perfdata/writer_records.h"

#include <sys/mman.h>
#include <unistd.h>

enum { EVENT_ID = 7 };

struct recording {
	int fd;
	struct perfdata_writer *writer;
};

static inline struct recording recording_start_at_level(const char *engine, int level)
{
	const struct perfdata_writer_event event = {
		.name = "dummy",
		.attr = { .sample_type = PERFDATA_WRITER_SAMPLE_TYPE, .sample_id_all = 1 },
		.ids = &(uint64_t){ EVENT_ID },
		.id_count = 1,
	};
	int fd = memfd_create("recording", 0);
	return (struct recording){ fd, perfdata_writer_create(fd, "it", engine, &event, 1, level) };
}

static inline struct recording recording_start(const char *engine)
{
	return recording_start_at_level(engine, 0);
}

/* Returns the size of the file. */
static inline uint64_t recording_finish(struct recording recording)
{
	g_assert_true(perfdata_writer_finish(recording.writer, NULL));
	perfdata_writer_destroy(recording.writer);
	return (uint64_t)lseek(recording.fd, 0, SEEK_END);
}

/* Reads it all, and appends the names in its COMM records. NULL if it does not open. */
static inline struct perfdata_file *recording_read(struct recording recording, GString *names,
						   GError **error)
{
	struct perfdata_file *file = perfdata_file_open_fd(recording.fd, "it", error);
	if (!file)
		return NULL;
	struct perfdata_reader *reader = perfdata_reader_create(file, NULL);
	for (struct perfdata_record record; perfdata_reader_next(reader, &record);) {
		if (names && record.type == PERF_RECORD_COMM)
			g_string_append(names, record.comm);
	}
	perfdata_reader_destroy(reader);
	return file;
}
