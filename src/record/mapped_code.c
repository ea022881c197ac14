#include "record/mapped_code.h"

#include "perfdata/writer_features.h"
#include "record/mmap2_record.h"
#include "record/vdso.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

struct mapped_code {
	struct perfdata_writer *writer;
	/* Files already looked at, by inode and path. */
	GHashTable *seen;
	bool has_vdso32;
};

void mapped_code_save_image(struct mapped_code *code, const char *name, unsigned bits,
			    const void *image, size_t size)
{
	g_autoptr(GByteArray) payload = g_byte_array_new();
	g_byte_array_append(payload, (const uint8_t *)name, (guint)strlen(name) + 1);
	g_byte_array_append(payload, image, (guint)size);
	perfdata_writer_add_extension(code->writer, EXTENSION_IMAGE, bits, payload->data,
				      payload->len);
}

/*
 * The vDSO gets no build id. Given one, perf looks only in its own cache; without, it uses the
 * running kernel's.
 */
static void save_own_vdso(struct mapped_code *code)
{
	g_autoptr(GBytes) image = vdso_copy_64();
	if (image)
		mapped_code_save_image(code, MMAP2_VDSO_NAME, 64, g_bytes_get_data(image, NULL),
				       g_bytes_get_size(image));
}

static void save_vdso32(struct mapped_code *code, const struct image *image)
{
	if (code->has_vdso32 || !image || image->is_elf64)
		return;
	code->has_vdso32 = true;
	mapped_code_save_image(code, MMAP2_VDSO_NAME, 32, image->bytes, image->size);
}

/* Stacked file systems report another device, and then the inodes cannot be compared. */
static bool was_replaced(const struct mmap2_record *mapping)
{
	struct stat status;
	return stat(mapping->path, &status) == 0 &&
	       status.st_dev == makedev(mapping->identity.major, mapping->identity.minor) &&
	       status.st_ino != mapping->identity.inode;
}

static void save_build_id(struct mapped_code *code, const struct mmap2_record *mapping,
			  const struct image *image)
{
	char *key = g_strdup_printf("%" PRIu64 ":%" PRIu64 ":%s", mapping->identity.inode,
				    mapping->identity.generation, mapping->path);
	if (!g_hash_table_add(code->seen, key))
		return;
	if (!image && was_replaced(mapping)) {
		g_autofree char *note = g_strdup_printf(
			"%s was replaced during the recording; its names may be wrong",
			mapping->path);
		perfdata_writer_add_extension(code->writer, EXTENSION_NOTE, 0, note, strlen(note));
		return;
	}
	g_autoptr(Image) at_path = image ? NULL : image_open(mapping->path, NULL);
	if (!image)
		image = at_path;
	const struct build_id *id = image ? &image->build_id : NULL;
	if (id && id->size)
		perfdata_writer_add_feature(
			code->writer, PERFDATA_FEATURE_BUILD_ID,
			perfdata_encode_build_id(mapping->path, id->bytes, id->size));
}

struct mapped_code *mapped_code_create(struct perfdata_writer *writer)
{
	struct mapped_code *code = g_new0(struct mapped_code, 1);
	code->writer = writer;
	code->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	save_own_vdso(code);
	return code;
}

void mapped_code_destroy(struct mapped_code *code)
{
	if (!code)
		return;
	g_hash_table_unref(code->seen);
	g_free(code);
}

void mapped_code_add(struct mapped_code *code, const struct perf_event_header *mmap2,
		     const struct image *image)
{
	const struct mmap2_record *mapping = mmap2_record_from(mmap2);
	if (!mapping)
		return;
	if (g_str_equal(mapping->path, MMAP2_VDSO_NAME))
		save_vdso32(code, image);
	else if (mapping->path[0] == '/' && mapping->path[1] != '/')
		save_build_id(code, mapping, image);
}
