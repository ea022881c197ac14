/* An open recording: its bytes, and what has been learned about it so far. */
#pragma once

#include "perfdata/feed.h"
#include "perfdata/metadata.h"

#define PERFDATA_FILE_ERROR (perfdata_file_error_quark())
GQuark perfdata_file_error_quark(void);

struct perfdata_file {
	char *name; /* for messages */
	const uint8_t *bytes;
	uint64_t size, mapped_size;
	uint64_t data_start, data_end;
	bool is_piped;
	/* The writer did not finish, or the end of the file is missing. */
	bool is_cut_short;
	/* Where records stopped making sense, or 0. Nothing after it is read. */
	uint64_t damage_offset;
	/* A piped recording, which has no length, ends in the middle of a round. */
	bool may_be_cut_short;
	/* Why it is beyond the limits, or NULL. Scans then yield nothing more. */
	char *refusal;
	/* After how many records the first chunk was dropped for LIMIT_STREAMS; or UINT64_MAX. */
	uint64_t streams_fit_until;
	/* Tool records up to here, counting unpacked bytes too, are in `metadata`. */
	uint64_t metadata_end;
	struct perfdata_metadata metadata;

	/* Only for a recording that is followed as it is written. */
	struct perfdata_feed *feed;
	bool is_growing;
	int fd;
	uint64_t discarded;
};

/* `path` may be "-" for standard input, a pipe, or a directory that holds `data`. */
struct perfdata_file *perfdata_file_open(const char *path, GError **error);
/* `fd` stays the caller's. */
struct perfdata_file *perfdata_file_open_fd(int fd, const char *name, GError **error);
/*
 * Follows a recording that is being written in time order, of which `size` bytes are there. It can
 * be read once only, since what has been read is given back to the file system. Borrows `fd` and
 * `feed`.
 */
struct perfdata_file *perfdata_file_follow(int fd, uint64_t size, struct perfdata_feed *feed,
					   GError **error);
void perfdata_file_close(struct perfdata_file *file);

typedef struct perfdata_file PerfdataFile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfdataFile, perfdata_file_close)

/* For a followed recording: waits a moment for more. All before `read_offset` is done with. */
void perfdata_file_await(struct perfdata_file *file, unsigned timeout_ms, uint64_t read_offset);

/* The text continues a sentence that begins with the file's name. Only the first is kept. */
G_GNUC_PRINTF(2, 3) void perfdata_file_refuse(struct perfdata_file *file, const char *format, ...);

/* Fails if what is known so far rules out reading the recording properly. */
bool perfdata_file_check_supported(const struct perfdata_file *file, GError **error);

/* An empty file without a name, in the temporary folder; -1 on failure. */
int perfdata_create_temporary(GError **error);
