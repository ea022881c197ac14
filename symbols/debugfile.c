#include "symbols/debugfile.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#if HAVE_LZMA
#include <lzma.h>
#endif

#define DEBUG_ROOT "usr/lib/debug"

static bool same_build(const struct image *one, const struct image *other)
{
	return one->whole_build_id && other->whole_build_id &&
	       g_bytes_equal(one->whole_build_id, other->whole_build_id);
}

static struct image *find_by_build_id(const struct image *image, const char *root)
{
	if (!root || !image->whole_build_id)
		return NULL;
	size_t size;
	const uint8_t *id = g_bytes_get_data(image->whole_build_id, &size);
	g_autoptr(GString) path = g_string_new(root);
	g_string_append_printf(path, "/" DEBUG_ROOT "/.build-id/%02x/", id[0]);
	for (size_t i = 1; i < size; i++)
		g_string_append_printf(path, "%02x", id[i]);
	g_string_append(path, ".debug");
	g_autoptr(Image) found = image_open(path->str, NULL);
	return found && same_build(image, found) ? g_steal_pointer(&found) : NULL;
}

struct debug_link {
	const char *name;
	uint32_t checksum;
};

/* The section holds a file name, padding to four bytes, and the CRC-32 of that file. */
static bool read_debug_link(const struct image *image, struct debug_link *ret)
{
	const struct section *section = image_section_named(image, ".gnu_debuglink");
	if (!section)
		return false;
	ret->name = (const char *)image->bytes + section->region.offset;
	size_t checksum_at = strnlen(ret->name, section->region.size) / 4 * 4 + 4;
	if (checksum_at + sizeof(ret->checksum) > section->region.size)
		return false;
	memcpy(&ret->checksum, ret->name + checksum_at, sizeof(ret->checksum));
	return !strchr(ret->name, '/');
}

/* Build ids decide where there are two, which saves reading the whole file. */
static bool is_linked_file(const struct image *image, const struct debug_link *link,
			   const struct image *found)
{
	if (image->whole_build_id && found->whole_build_id)
		return same_build(image, found);
	return crc32_z(0, found->bytes, found->size) == link->checksum;
}

/* The directory as the traced machine knew it. */
static const char *without_symfs(const char *directory, const char *symfs)
{
	g_autofree char *root = symfs ? realpath(symfs, NULL) : NULL;
	if (!root || !g_str_has_prefix(directory, root))
		return directory;
	const char *rest = directory + strlen(root);
	return *rest == '/' || !*rest ? rest : directory;
}

static struct image *find_by_link(const struct image *image, const char *path, const char *symfs)
{
	struct debug_link link;
	if (!path || !read_debug_link(image, &link))
		return NULL;
	g_autofree char *real_path = realpath(path, NULL);
	g_autofree char *directory = g_path_get_dirname(real_path ? real_path : path);
	const char *original = without_symfs(directory, symfs);

	g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
	if (symfs)
		g_ptr_array_add(places,
				g_build_filename(symfs, DEBUG_ROOT, original, link.name, NULL));
	g_ptr_array_add(places, g_build_filename(directory, link.name, NULL));
	g_ptr_array_add(places, g_build_filename(directory, ".debug", link.name, NULL));
	g_ptr_array_add(places, g_build_filename("/", DEBUG_ROOT, original, link.name, NULL));
	for (unsigned i = 0; i < places->len; i++) {
		/* A link may carry the stripped file's own name. */
		if (!g_strcmp0(places->pdata[i], real_path))
			continue;
		g_autoptr(Image) found = image_open(places->pdata[i], NULL);
		if (found && is_linked_file(image, &link, found))
			return g_steal_pointer(&found);
	}
	return NULL;
}

struct image *debugfile_find(const struct image *image, const char *path, const char *symfs)
{
	struct image *found = find_by_build_id(image, symfs);
	if (!found)
		found = find_by_build_id(image, "");
	return found ? found : find_by_link(image, path, symfs);
}

#if HAVE_LZMA

/* Far more than any real table of symbols; a small section can expand without end. */
enum { EMBEDDED_SIZE_MAX = 256 << 20, EXPANSION_STEP = 64 << 10 };

static GByteArray *expand_xz(const uint8_t *bytes, size_t size)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, EMBEDDED_SIZE_MAX, 0);
	stream.next_in = bytes;
	stream.avail_in = size;
	g_autoptr(GByteArray) expanded = g_byte_array_new();
	while (status == LZMA_OK && stream.total_out < EMBEDDED_SIZE_MAX) {
		g_byte_array_set_size(expanded, stream.total_out + EXPANSION_STEP);
		stream.next_out = expanded->data + stream.total_out;
		stream.avail_out = EXPANSION_STEP;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	g_byte_array_set_size(expanded, stream.total_out);
	lzma_end(&stream);
	return status == LZMA_STREAM_END ? g_steal_pointer(&expanded) : NULL;
}

struct image *debugfile_embedded(const struct image *image)
{
	const struct section *section = image_section_named(image, ".gnu_debugdata");
	if (!section)
		return NULL;
	g_autoptr(GByteArray) bytes =
		expand_xz(image->bytes + section->region.offset, section->region.size);
	return bytes ? image_from_bytes(section->name, bytes->data, bytes->len, NULL) : NULL;
}

#else

struct image *debugfile_embedded(G_GNUC_UNUSED const struct image *image)
{
	return NULL;
}

#endif
