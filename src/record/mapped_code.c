#include "record/mapped_code.h"

#include "perfdata/writer_features.h"
#include "symbols/binary.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define VDSO_NAME "[vdso]"

enum { VDSO_SIZE_MAX = 1 << 20 };

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t address, length, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

struct mapped_code {
	struct perfdata_writer *writer;
	/* Files already looked at, by inode and path. */
	GHashTable *seen;
	bool has_vdso32;
};

/*
 * The vDSO gets no build id. Given one, perf looks only in its own cache; without, it uses the
 * running kernel's.
 */
static void save_vdso(struct mapped_code *code, unsigned bits, const void *image, size_t size)
{
	g_autoptr(GByteArray) payload = g_byte_array_new();
	g_byte_array_append(payload, (const uint8_t *)VDSO_NAME, sizeof(VDSO_NAME));
	g_byte_array_append(payload, image, (guint)size);
	perfdata_writer_add_extension(code->writer, EXTENSION_IMAGE, bits, payload->data,
				      payload->len);
}

static void save_own_vdso(struct mapped_code *code)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!image)
		return;
	/* The section headers come last, and the mapping is of whole pages. */
	size_t page = (size_t)getpagesize();
	size_t end = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	save_vdso(code, 64, image, (end + page - 1) / page * page);
}

/* Only a 32-bit process has this image, so it can be had only while one still lives. */
static void save_vdso32(struct mapped_code *code, const struct mmap2_record *mapping)
{
	if (code->has_vdso32 || mapping->address > UINT32_MAX || mapping->length < EI_NIDENT ||
	    mapping->length > VDSO_SIZE_MAX)
		return;
	g_autofree char *path = g_strdup_printf("/proc/%" PRIu32 "/mem", mapping->pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	g_autofree uint8_t *image = g_malloc(mapping->length);
	ssize_t count = pread(fd, image, mapping->length, (off_t)mapping->address);
	close(fd);
	code->has_vdso32 = count == (ssize_t)mapping->length && !memcmp(image, ELFMAG, SELFMAG) &&
			   image[EI_CLASS] == ELFCLASS32;
	if (code->has_vdso32)
		save_vdso(code, 32, image, mapping->length);
}

/* Stacked file systems report another device, and then the inodes cannot be compared. */
static bool was_replaced(const struct mmap2_record *mapping)
{
	struct stat status;
	return stat(mapping->path, &status) == 0 &&
	       status.st_dev == makedev(mapping->major, mapping->minor) &&
	       status.st_ino != mapping->inode;
}

static void save_build_id(struct mapped_code *code, const struct mmap2_record *mapping)
{
	char *key = g_strdup_printf("%" PRIu64 ":%" PRIu64 ":%s", mapping->inode,
				    mapping->generation, mapping->path);
	if (!g_hash_table_add(code->seen, key))
		return;
	if (was_replaced(mapping)) {
		g_autofree char *note = g_strdup_printf(
			"%s was replaced during the recording; its names may be wrong",
			mapping->path);
		perfdata_writer_add_extension(code->writer, EXTENSION_NOTE, 0, note, strlen(note));
		return;
	}
	g_autoptr(Binary) binary = binary_open(mapping->path, NULL, NULL);
	const struct build_id *id = binary ? binary_build_id(binary) : NULL;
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

void mapped_code_add(struct mapped_code *code, const struct perf_event_header *mmap2)
{
	const struct mmap2_record *mapping = (const void *)mmap2;
	if (mmap2->size <= sizeof(*mapping) ||
	    !memchr(mapping->path, '\0', mmap2->size - sizeof(*mapping)))
		return;
	if (g_str_equal(mapping->path, VDSO_NAME))
		save_vdso32(code, mapping);
	else if (mapping->path[0] == '/' && mapping->path[1] != '/')
		save_build_id(code, mapping);
}
