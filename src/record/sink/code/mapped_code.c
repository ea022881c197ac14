#include "record/sink/code/mapped_code.h"

#include "perfdata/mmap2_record.h"
#include "perfdata/writer_features.h"
#include "record/sink/code/vdso.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* The latest contents of an inode at a path. */
struct file_version {
	struct stat status;
	uint32_t version;
};

struct mapped_code {
	struct perfdata_writer *writer;
	struct file_keeper *keeper;
	GHashTable *seen; /* identity and path -> struct file_version */
	bool has_vdso32;
};

GBytes *mapped_code_encode_image(const char *name, const void *image, size_t size)
{
	GByteArray *payload = g_byte_array_new();
	g_byte_array_append(payload, (const uint8_t *)name, (guint)strlen(name) + 1);
	g_byte_array_append(payload, image, (guint)size);
	return g_byte_array_free_to_bytes(payload);
}

void mapped_code_save_image(struct mapped_code *code, const char *name, unsigned bits,
			    const void *image, size_t size)
{
	g_autoptr(GBytes) payload = mapped_code_encode_image(name, image, size);

	perfdata_writer_add_extension(code->writer, EXTENSION_IMAGE, bits,
				      g_bytes_get_data(payload, NULL), g_bytes_get_size(payload));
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

static union mmap2_identity with_version(union mmap2_identity identity, uint32_t version)
{
	identity.generation += (uint64_t)version << 32;
	return identity;
}

/* perf knows one build id for each path. */
static void save_id_for_perf(struct mapped_code *code, const char *path, const struct image *image)
{
	if (image && image->build_id.size)
		perfdata_writer_add_feature(code->writer, PERFDATA_FEATURE_BUILD_ID,
					    perfdata_encode_build_id(path, image->build_id.bytes,
								     image->build_id.size));
}

static void describe_file(struct mapped_code *code, const struct mmap2_record *mapping,
			  uint32_t version, const struct code_file *file)
{
	struct extension_file facts = { 0 };
	union mmap2_identity identity = with_version(mapping->identity, version);
	G_STATIC_ASSERT(sizeof(identity) == sizeof(facts.identity));
	memcpy(facts.identity, &identity, sizeof(identity));
	if (file) {
		const struct image *image = code_file_image(file);
		facts.size = image->size;
		facts.build_id_size = image->build_id.size;
		memcpy(facts.build_id, image->build_id.bytes, sizeof(facts.build_id));
		save_id_for_perf(code, mapping->path, image);
	} else if (was_replaced(mapping)) {
		g_autofree char *note = g_strdup_printf(
			"%s was replaced before it could be read, so its code has no names",
			mapping->path);
		perfdata_writer_add_extension(code->writer, EXTENSION_NOTE, 0, note, strlen(note));
	}
	uint32_t number = file ? file_keeper_add(code->keeper, mapping->path, file)
			       : file_keeper_add_unreached(code->keeper);
	g_autoptr(GByteArray) payload = g_byte_array_new();
	g_byte_array_append(payload, (const uint8_t *)&facts, sizeof(facts));
	g_byte_array_append(payload, (const uint8_t *)mapping->path,
			    (guint)strlen(mapping->path) + 1);
	perfdata_writer_add_extension(code->writer, EXTENSION_FILE, number, payload->data,
				      payload->len);
}

/* Describes the file if it is new, and returns how often its contents have changed. */
static uint32_t identify(struct mapped_code *code, const struct mmap2_record *mapping,
			 const struct code_file *file)
{
	const union mmap2_identity *identity = &mapping->identity;
	g_autofree char *key = g_strdup_printf("%u:%u:%" PRIu64 ":%" PRIu64 ":%s", identity->major,
					       identity->minor, identity->inode,
					       identity->generation, mapping->path);
	struct file_version *latest = g_hash_table_lookup(code->seen, key);
	if (!latest) {
		latest = g_new0(struct file_version, 1);
		g_hash_table_insert(code->seen, g_steal_pointer(&key), latest);
	} else if (!file || file_is_unchanged(&latest->status, code_file_status(file))) {
		return latest->version;
	} else {
		latest->version++;
	}
	if (file)
		latest->status = *code_file_status(file);
	describe_file(code, mapping, latest->version, file);
	return latest->version;
}

struct mapped_code *mapped_code_create(struct perfdata_writer *writer, enum keep_policy policy)
{
	struct mapped_code *code = g_new0(struct mapped_code, 1);
	code->writer = writer;
	code->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	code->keeper = file_keeper_create(writer, policy);
	save_own_vdso(code);
	return code;
}

void mapped_code_destroy(struct mapped_code *code)
{
	if (!code)
		return;
	file_keeper_destroy(code->keeper);
	g_hash_table_unref(code->seen);
	g_free(code);
}

void mapped_code_add(struct mapped_code *code, struct perf_event_header *mmap2,
		     const struct code_file *file)
{
	const struct mmap2_record *mapping = mmap2_record_from(mmap2);
	uint32_t version = 0;
	if (mapping && g_str_equal(mapping->path, MMAP2_VDSO_NAME))
		save_vdso32(code, file ? code_file_image(file) : NULL);
	else if (mapping && mapping->path[0] == '/' && mapping->path[1] != '/' &&
		 !(mmap2->misc & PERF_RECORD_MISC_MMAP_DATA))
		version = identify(code, mapping, file);
	if (version)
		((struct mmap2_record *)mmap2)->identity = with_version(mapping->identity, version);
}

struct file_keeper *mapped_code_keeper(const struct mapped_code *code)
{
	return code->keeper;
}
