/* What a recording says about the files that it maps, and the copies of them that it holds. */
#pragma once

#include "base/cursor.h"
#include "perfdata/extension.h"

#include <glib.h>

struct recorded_file {
	uint32_t number;
	struct extension_file facts;
	/* NULL if none is on record, and empty if the file changed before it could be read. */
	GBytes *digest;
};

struct saved_files *saved_files_create(void);
void saved_files_destroy(struct saved_files *files);
/* Takes in an EXTENSION_FILE, or a digest or piece of one. Unpacks nothing. */
void saved_files_add(struct saved_files *files, const struct extension_record *record,
		     struct cursor payload);

/* The file behind an MMAP2 record, or NULL. It lasts as long as `files`. */
const struct recorded_file *saved_files_find(const struct saved_files *files,
					     struct cursor identity, const char *path);
/* Whether any of that copy is on record. `file` may be NULL. */
bool saved_files_has(const struct saved_files *files, const struct recorded_file *file,
		     enum extension_file_part part);
/*
 * Unpacks, into memory, a copy that saved_files_has() found. All calls share one allowance, which
 * depends on the packed size. May be called from any thread. The error is to follow "the copy ".
 */
GBytes *saved_files_unpack(struct saved_files *files, const struct recorded_file *file,
			   enum extension_file_part part, GError **error);

struct saved_totals {
	unsigned copies[EXTENSION_FILE_PARTS];
	uint64_t packed_size;
};
struct saved_totals saved_files_totals(const struct saved_files *files);

/* The payload of an EXTENSION_FILE_DIGEST. */
GBytes *saved_files_digest(const uint8_t *bytes, size_t size);
/* Whether a recorded digest, of either kind, is that of these bytes. */
bool saved_files_digest_fits(GBytes *digest, const uint8_t *bytes, size_t size);
