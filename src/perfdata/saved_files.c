#include "perfdata/saved_files.h"

#include "perfdata/zstd_result.h"

#include <stdatomic.h>

/* Programs pack about threefold; the constant part is for those with large tables of zeros. */
#include <xxhash.h>

enum { ALLOWANCE_BASE = 256 << 20, ALLOWANCE_RATIO = 50, SHA256_SIZE = 32 };

struct copy {
	uint64_t size;
	GPtrArray *frames; /* GBytes */
	bool is_damaged;
};

struct saved_file {
	struct recorded_file recorded;
	struct copy copies[EXTENSION_FILE_PARTS];
};

struct saved_files {
	GHashTable *by_number, *by_mapping;
	struct saved_totals totals;
	_Atomic uint64_t unpacked_size;
};

static void destroy_file(void *data)
{
	struct saved_file *file = data;
	for (size_t part = 0; part < EXTENSION_FILE_PARTS; part++)
		g_clear_pointer(&file->copies[part].frames, g_ptr_array_unref);
	g_bytes_unref(file->recorded.digest);
	g_free(file);
}

struct saved_files *saved_files_create(void)
{
	struct saved_files *files = g_new0(struct saved_files, 1);
	files->by_number = g_hash_table_new_full(NULL, NULL, NULL, destroy_file);
	files->by_mapping = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						  (GDestroyNotify)g_bytes_unref, NULL);
	return files;
}

void saved_files_destroy(struct saved_files *files)
{
	g_hash_table_unref(files->by_mapping);
	g_hash_table_unref(files->by_number);
	g_free(files);
}

static GBytes *mapping_key(struct cursor identity, const char *path)
{
	GByteArray *key = g_byte_array_new();
	g_byte_array_append(key, identity.at, (guint)identity.left);
	g_byte_array_append(key, (const uint8_t *)path, (guint)strlen(path));
	return g_byte_array_free_to_bytes(key);
}

static struct saved_file *numbered(const struct saved_files *files, uint32_t number)
{
	return g_hash_table_lookup(files->by_number, GUINT_TO_POINTER(number));
}

static void add_file(struct saved_files *files, uint32_t number, struct cursor payload)
{
	struct extension_file facts;
	cursor_copy(&payload, &facts, sizeof(facts));
	const char *path = cursor_string(&payload);
	if (payload.overrun)
		return;
	struct saved_file *file = numbered(files, number);
	if (!file) {
		file = g_new0(struct saved_file, 1);
		file->recorded = (struct recorded_file){ .number = number, .facts = facts };
		g_hash_table_insert(files->by_number, GUINT_TO_POINTER(number), file);
	}
	struct cursor identity = cursor_over(facts.identity, sizeof(facts.identity));
	g_hash_table_insert(files->by_mapping, mapping_key(identity, path), file);
}

static void add_piece(struct saved_files *files, struct saved_file *file, struct cursor payload)
{
	struct extension_file_piece piece;
	cursor_copy(&payload, &piece, sizeof(piece));
	if (payload.overrun || piece.part >= EXTENSION_FILE_PARTS)
		return;
	struct copy *copy = &file->copies[piece.part];
	if (!copy->frames) {
		copy->frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
		copy->size = piece.file_size;
		files->totals.copies[piece.part]++;
	}
	copy->is_damaged |= piece.index != copy->frames->len || piece.file_size != copy->size;
	/* Copied, since a recording that is followed is discarded as it is read. */
	g_ptr_array_add(copy->frames, g_bytes_new(payload.at, payload.left));
	files->totals.packed_size += payload.left;
}

void saved_files_add(struct saved_files *files, const struct extension_record *record,
		     struct cursor payload)
{
	struct saved_file *file = numbered(files, record->key);
	if (record->kind == EXTENSION_FILE)
		add_file(files, record->key, payload);
	else if (file && record->kind == EXTENSION_FILE_PIECE)
		add_piece(files, file, payload);
	else if (file && !file->recorded.digest)
		file->recorded.digest = g_bytes_new(payload.at, payload.left);
}

const struct recorded_file *saved_files_find(const struct saved_files *files,
					     struct cursor identity, const char *path)
{
	g_autoptr(GBytes) key = mapping_key(identity, path);
	const struct saved_file *file = g_hash_table_lookup(files->by_mapping, key);
	return file ? &file->recorded : NULL;
}

bool saved_files_has(const struct saved_files *files, const struct recorded_file *file,
		     enum extension_file_part part)
{
	return file && numbered(files, file->number)->copies[part].frames;
}

static GBytes *refuse(GError **error, const char *reason)
{
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, reason);
	return NULL;
}

/* A frame may unpack to one piece at most, whatever its header claims. */
static bool unpack_frames(const struct copy *copy, uint8_t *ret)
{
	for (guint i = 0; i < copy->frames->len; i++) {
		uint64_t offset = (uint64_t)i * EXTENSION_FILE_PIECE_SIZE;
		size_t share = MIN(copy->size - offset, EXTENSION_FILE_PIECE_SIZE), size;
		const void *frame = g_bytes_get_data(copy->frames->pdata[i], &size);
		if (zstd_result(ZSTD_decompress(ret + offset, share, frame, size)) != share)
			return false;
	}
	return true;
}

GBytes *saved_files_unpack(struct saved_files *files, const struct recorded_file *file,
			   enum extension_file_part part, GError **error)
{
	const struct copy *copy = &numbered(files, file->number)->copies[part];
	uint64_t room = (uint64_t)copy->frames->len * EXTENSION_FILE_PIECE_SIZE;
	if (copy->size > room)
		return refuse(error, "is shorter than it claims; copy or record it again");
	if (copy->is_damaged || room - copy->size >= EXTENSION_FILE_PIECE_SIZE)
		return refuse(error, "is damaged; copy or record it again");

	uint64_t allowance = ALLOWANCE_BASE + ALLOWANCE_RATIO * files->totals.packed_size;
	if (atomic_fetch_add(&files->unpacked_size, copy->size) + copy->size > allowance) {
		atomic_fetch_sub(&files->unpacked_size, copy->size);
		return refuse(error,
			      "would unpack to an implausible size; give the file with --symfs");
	}
	g_autofree uint8_t *bytes = g_try_malloc(copy->size);
	if (!bytes)
		return refuse(error, "does not fit in memory");
	if (!unpack_frames(copy, bytes))
		return refuse(error, "is damaged; copy or record it again");
	return g_bytes_new_take(g_steal_pointer(&bytes), copy->size);
}

struct saved_totals saved_files_totals(const struct saved_files *files)
{
	return files->totals;
}

GBytes *saved_files_digest(const uint8_t *bytes, size_t size)
{
	XXH128_canonical_t digest;
	XXH128_canonicalFromHash(&digest, XXH3_128bits(bytes, size));
	return g_bytes_new(&digest, sizeof(digest));
}

static GBytes *sha256_of(const uint8_t *bytes, size_t size)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	g_checksum_update(checksum, bytes, (gssize)size);
	uint8_t digest[SHA256_SIZE];
	gsize length = sizeof(digest);
	g_checksum_get_digest(checksum, digest, &length);
	return g_bytes_new(digest, length);
}

bool saved_files_digest_fits(GBytes *digest, const uint8_t *bytes, size_t size)
{
	g_autoptr(GBytes) found = g_bytes_get_size(digest) == SHA256_SIZE
					  ? sha256_of(bytes, size)
					  : saved_files_digest(bytes, size);
	return g_bytes_equal(found, digest);
}
