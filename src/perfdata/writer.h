/*
 * Writes perf.data so that it opens at every stage: the header and the attrs come first, features
 * go among the records as they become known, and perf's feature table follows at the end.
 *
 * The first failed write sticks. Later output is dropped, and the calls that take an error
 * report it.
 */
#pragma once

#include "perfdata/extension.h"
#include "perfdata/format.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/uio.h>

/* The largest attr that every perf since 5.13 accepts, whatever our own headers declare. */
enum { PERFDATA_WRITER_ATTR_SIZE = 128 };
/* Features are numbered below this. */
enum { PERFDATA_WRITER_FEATURES = 32 };

struct perfdata_writer_event {
	const char *name;
	struct perf_event_attr attr;
	const uint64_t *ids;
	size_t id_count;
};

/*
 * `fd` is an empty seekable file and stays the caller's. `name` is for error messages.
 * `compression` is a level of zstd, or 0 for a file that perf reads.
 */
struct perfdata_writer *perfdata_writer_create(int fd, const char *name, const char *engine,
					       const struct perfdata_writer_event *events,
					       size_t event_count, int compression);
/* Begins a plain file with `head`, which is all that precedes the records of another. */
struct perfdata_writer *perfdata_writer_create_like(int fd, const char *name, const void *head,
						    size_t size);
void perfdata_writer_destroy(struct perfdata_writer *writer);
typedef struct perfdata_writer PerfdataWriter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfdataWriter, perfdata_writer_destroy)

/* For a file that perf will never read: its index of the trace grows in memory until the end. */
void perfdata_writer_omit_index(struct perfdata_writer *writer);

/* One whole record, which need not be aligned. */
void perfdata_writer_add_bytes(struct perfdata_writer *writer, const void *record, size_t size);
void perfdata_writer_add_record(struct perfdata_writer *writer,
				const struct perf_event_header *record);
/* One chunk of trace, from the two pieces of a ring. Fills in the header and size of `chunk`. */
void perfdata_writer_add_auxtrace(struct perfdata_writer *writer, struct perfdata_auxtrace chunk,
				  const struct iovec pieces[2]);
void perfdata_writer_add_extension(struct perfdata_writer *writer, enum extension_kind kind,
				   uint32_t key, const void *payload, size_t size);
/* Takes `body`. Build ids add to those before; any other feature replaces its earlier value. */
void perfdata_writer_add_feature(struct perfdata_writer *writer, enum perfdata_feature feature,
				 GByteArray *body);

/* Marks the end of a pass over all rings, unless it found nothing, and hands it to the kernel. */
bool perfdata_writer_end_round(struct perfdata_writer *writer, GError **error);
/* Adds the feature table and completes the header. Records that come later are dropped. */
bool perfdata_writer_finish(struct perfdata_writer *writer, GError **error);
/* Leaves out records that wait to be compressed; none do after the end of a round. */
uint64_t perfdata_writer_size(const struct perfdata_writer *writer);
