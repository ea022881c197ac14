#include "symbols/debugfile.h"

#include "symbols/debug_server.h"
#include "symbols/symtab.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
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

struct debug_link {
	const char *name;
	uint32_t checksum;
};

struct search {
	const struct image *image;
	const char *path, *symfs;
	char *problem; /* with the first file that was there and could not be used */
};

static G_GNUC_PRINTF(2, 3) struct image *reject(struct search *search, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	if (!search->problem)
		search->problem = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return NULL;
}

/* Build ids decide where there are two, which saves reading the whole file. `link` may be NULL. */
static bool belongs_to(const struct image *image, const struct debug_link *link,
		       const struct image *found)
{
	if (!link || (image->whole_build_id && found->whole_build_id))
		return same_build(image, found);
	return crc32_z(0, found->bytes, found->size) == link->checksum;
}

static bool has_symbols(const struct image *image)
{
	struct symtab table = symtab_full(image);
	return table.symbols && table.strings_size;
}

/* A file that was cut short keeps its build id, which is near the start, and loses its sections. */
static bool has_debug_data(const struct image *image)
{
	return has_symbols(image) || image_section_named(image, ".debug_info") ||
	       image_section_named(image, ".debug_frame");
}

static struct image *try_file(struct search *search, const char *path,
			      const struct debug_link *link)
{
	if (!g_file_test(path, G_FILE_TEST_EXISTS))
		return NULL;
	g_autoptr(GError) error = NULL;
	g_autoptr(Image) found = image_open(path, &error);
	if (!found)
		return reject(search, "%s", error->message);
	if (!has_debug_data(found))
		return reject(search, "%s is damaged or stripped; reinstall or rebuild it", path);
	if (!belongs_to(search->image, link, found))
		return reject(search, "%s is from another build; install the one that matches",
			      path);
	return g_steal_pointer(&found);
}

char *debugfile_path_by_id(const char *root, const uint8_t *id, size_t size)
{
	GString *path = g_string_new(root);
	g_string_append(path, "/" DEBUG_ROOT "/.build-id/");
	for (size_t i = 0; i < size; i++)
		g_string_append_printf(path, i ? "%02x" : "%02x/", id[i]);
	return g_string_free(g_string_append(path, ".debug"), false);
}

static struct image *find_by_build_id(struct search *search, const char *root)
{
	if (!root || !search->image->whole_build_id)
		return NULL;
	size_t size;
	const uint8_t *id = g_bytes_get_data(search->image->whole_build_id, &size);
	g_autofree char *path = debugfile_path_by_id(root, id, size);
	return try_file(search, path, NULL);
}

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

/* The directory as the traced machine knew it. */
static const char *without_symfs(const char *directory, const char *symfs)
{
	g_autofree char *root = symfs ? realpath(symfs, NULL) : NULL;
	if (!root || !g_str_has_prefix(directory, root))
		return directory;
	const char *rest = directory + strlen(root);
	return *rest == '/' || !*rest ? rest : directory;
}

static bool is_owned_by(const char *path, uid_t user)
{
	struct stat status;
	return !stat(path, &status) && status.st_uid == user;
}

/* In a shared folder such as /tmp, anyone can put a file beside another's program. */
static struct image *try_neighbour(struct search *search, const char *directory, const char *path,
				   const struct debug_link *link)
{
	g_autoptr(Image) found = try_file(search, path, link);
	if (!found || geteuid() || !found->owner || is_owned_by(directory, found->owner) ||
	    is_owned_by(search->path, found->owner))
		return g_steal_pointer(&found);
	return reject(search,
		      "%s belongs to user %u, unlike its program; if you trust it, make it yours "
		      "with chown",
		      path, found->owner);
}

static struct image *find_by_link(struct search *search)
{
	const char *path = search->path, *symfs = search->symfs;
	struct debug_link link;
	if (!path || !read_debug_link(search->image, &link))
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
		struct image *found =
			symfs && !i ? try_file(search, places->pdata[i], &link)
				    : try_neighbour(search, directory, places->pdata[i], &link);
		if (found)
			return found;
	}
	return NULL;
}

static struct image *find_installed(struct search *search)
{
	struct image *found = find_by_build_id(search, search->symfs);
	if (!found)
		found = find_by_build_id(search, "");
	return found ? found : find_by_link(search);
}

struct image *debugfile_find(const struct image *image, const char *path, const char *symfs)
{
	struct search search = { image, path, symfs };
	struct image *found = find_installed(&search);
	g_free(search.problem);
	return found;
}

/* A program that was never stripped needs no server, so its build id is not sent to one. */
static struct image *find_on_server(struct search *search, struct debug_server *server)
{
	if (!search->image->whole_build_id || has_symbols(search->image))
		return NULL;
	g_autoptr(GError) error = NULL;
	g_autofree char *path = debug_server_fetch(server, search->image->whole_build_id, &error);
	if (error)
		return reject(search, "%s", error->message);
	return path ? try_file(search, path, NULL) : NULL;
}

static struct image *find_embedded(struct search *search)
{
	struct image *found = debugfile_embedded(search->image);
	if (found || !image_section_named(search->image, ".gnu_debugdata"))
		return found;
	if (!HAVE_LZMA)
		return reject(search,
			      "ptflow was built without liblzma, which its .gnu_debugdata needs");
	return reject(search, "its .gnu_debugdata is damaged; reinstall or rebuild it");
}

struct image *debugfile_obtain(const struct image *image, const char *path,
			       const struct binary_options *options, char **warning_ret)
{
	struct search search = { image, path, options->symfs };
	struct image *found = find_installed(&search);
	if (!found && options->debug_server)
		found = find_on_server(&search, options->debug_server);
	if (found)
		g_clear_pointer(&search.problem, g_free);
	else
		found = find_embedded(&search);
	*warning_ret = search.problem;
	return found;
}

#if HAVE_LZMA

/* Far more than any real table of symbols, besides the bound on all expansion. */
enum { EMBEDDED_SIZE_MAX = 256 << 20, EXPANSION_STEP = 64 << 10 };

static GByteArray *expand_xz(const uint8_t *bytes, size_t size)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, EMBEDDED_SIZE_MAX, 0);
	stream.next_in = bytes;
	stream.avail_in = size;
	g_autoptr(GByteArray) expanded = g_byte_array_new();
	uint64_t limit = MIN(image_expansion_limit(size), EMBEDDED_SIZE_MAX);
	while (status == LZMA_OK && stream.total_out < limit) {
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
