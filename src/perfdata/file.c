#include "perfdata/file.h"

#include "base/write_all.h"
#include "perfdata/extension.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

G_DEFINE_QUARK(perfdata_file_error, perfdata_file_error)

enum { PIPE_HEADER_SIZE = 16, MAGIC_SIZE = 8, COPY_SIZE = 1 << 16, DISCARD_STEP = 8 << 20 };

#define FAIL(error, ...) (g_set_error(error, PERFDATA_FILE_ERROR, 0, __VA_ARGS__), false)

static struct cursor section(const struct perfdata_file *file, struct perfdata_section where)
{
	struct cursor all = cursor_over(file->bytes, file->size);
	cursor_take(&all, where.offset);
	return cursor_split(&all, where.size);
}

static bool read_attrs(struct perfdata_file *file, const struct perfdata_header *header)
{
	struct cursor table = section(file, header->attrs);
	struct perfdata_section ids;
	if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(ids))
		return false;
	/* Lists that overlap would let a small file declare any number of ids. */
	uint64_t room_for_ids = file->size;
	while (table.left) {
		struct cursor attr = cursor_split(&table, header->attr_size - sizeof(ids));
		cursor_copy(&table, &ids, sizeof(ids));
		if (table.overrun || section(file, ids).overrun || ids.size > room_for_ids)
			return false;
		room_for_ids -= ids.size;
		perfdata_attrs_add(&file->metadata.attrs, attr, section(file, ids));
	}
	return !table.overrun;
}

static void read_features(struct perfdata_file *file, const struct perfdata_header *header)
{
	struct cursor table =
		cursor_over(file->bytes + file->data_end, file->size - file->data_end);
	for (unsigned bit = 0; bit < 64 * G_N_ELEMENTS(header->features); bit++) {
		if (!(header->features[bit / 64] >> bit % 64 & 1))
			continue;
		struct perfdata_section where;
		cursor_copy(&table, &where, sizeof(where));
		struct cursor body = section(file, where);
		if (table.overrun || body.overrun)
			file->is_cut_short = true;
		else
			perfdata_metadata_add_feature(&file->metadata, bit, body);
	}
}

static bool check_magic(const char *name, const void *bytes, uint64_t size, GError **error)
{
	if (!size)
		return FAIL(error, "%s is empty; make a recording with 'ptflow record COMMAND'",
			    name);
	if (size >= MAGIC_SIZE && !memcmp(bytes, "2ELIFREP", MAGIC_SIZE))
		return FAIL(error, "%s is from a big-endian machine; ptflow reads x86-64 only",
			    name);
	if (memcmp(bytes, PERFDATA_MAGIC, MIN(size, MAGIC_SIZE)) != 0)
		return FAIL(error,
			    "%s is not a recording (no perf.data header); make one with "
			    "'ptflow record COMMAND' or 'perf record'",
			    name);
	return true;
}

static bool read_header(struct perfdata_file *file, GError **error)
{
	if (!check_magic(file->name, file->bytes, file->size, error))
		return false;
	struct perfdata_header header = { 0 };
	memcpy(&header, file->bytes, MIN(sizeof(header), file->size));
	file->data_end = file->size;
	if (header.size == PIPE_HEADER_SIZE && file->size >= PIPE_HEADER_SIZE) {
		file->data_start = PIPE_HEADER_SIZE;
		file->is_piped = true;
		return true;
	}
	if (file->size < sizeof(header) || header.size < sizeof(header) ||
	    header.data.offset > file->size || !read_attrs(file, &header))
		return FAIL(error,
			    "%s is cut short or damaged in its header; copy or record it again",
			    file->name);

	file->data_start = header.data.offset;
	if (!header.data.size || section(file, header.data).overrun) {
		file->is_cut_short = true;
		return true;
	}
	file->data_end = header.data.offset + header.data.size;
	read_features(file, &header);
	return true;
}

int perfdata_create_temporary(GError **error)
{
	/* A file that never has a name cannot be left behind. */
	int fd = open(g_get_tmp_dir(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (fd >= 0)
		return fd;
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "ptflow-XXXXXX", NULL);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		g_set_error(
			error, PERFDATA_FILE_ERROR, 0,
			"cannot create a temporary file in %s: %s; set TMPDIR to a writable folder",
			g_get_tmp_dir(), g_strerror(errno));
	else
		unlink(path);
	return fd;
}

static bool copy_stream(int from, int to, const char *name, GError **error)
{
	g_autofree char *buffer = g_malloc(COPY_SIZE);
	for (bool is_first = true;; is_first = false) {
		ssize_t size = read(from, buffer, COPY_SIZE);
		if (size < 0)
			return FAIL(error, "cannot read %s: %s", name, g_strerror(errno));
		if (is_first && !check_magic(name, buffer, (uint64_t)size, error))
			return false;
		if (!size)
			return true;
		int code = write_all(to, buffer, (size_t)size);
		if (code)
			return FAIL(error,
				    "cannot buffer %s in %s: %s; set TMPDIR to a roomier folder",
				    name, g_get_tmp_dir(), g_strerror(code));
	}
}

static struct perfdata_file *map_file(int fd, const char *name, uint64_t size, uint64_t mapped_size,
				      GError **error)
{
	void *bytes = NULL;
	/* The address space may be limited; settle for less room to grow. */
	while (size &&
	       (bytes = mmap(NULL, mapped_size, PROT_READ, MAP_SHARED, fd, 0)) == MAP_FAILED) {
		mapped_size /= 2;
		if (mapped_size < size) {
			g_set_error(error, PERFDATA_FILE_ERROR, 0, "cannot read %s: %s", name,
				    g_strerror(errno));
			return NULL;
		}
	}
	g_autoptr(PerfdataFile) file = g_new(struct perfdata_file, 1);
	*file = (struct perfdata_file){
		.name = g_strdup(name), .bytes = bytes, .size = size, .mapped_size = mapped_size
	};
	file->streams_fit_until = UINT64_MAX;
	perfdata_metadata_init(&file->metadata);
	return read_header(file, error) ? g_steal_pointer(&file) : NULL;
}

struct perfdata_file *perfdata_file_follow(int fd, uint64_t size, struct perfdata_feed *feed,
					   GError **error)
{
	const uint64_t room_to_grow = (uint64_t)1 << 44;
	struct perfdata_file *file = map_file(fd, "the recording", size, room_to_grow, error);
	if (file) {
		file->is_cut_short = false;
		file->feed = feed;
		file->is_growing = true;
		file->fd = fd;
	}
	return file;
}

void perfdata_file_await(struct perfdata_file *file, unsigned timeout_ms, uint64_t read_offset)
{
	uint64_t done = read_offset / DISCARD_STEP * DISCARD_STEP;
	if (done > file->discarded &&
	    !fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)file->discarded,
		       (off_t)(done - file->discarded))) {
		/* Mapping it anew frees its page tables. */
		(void)mmap((void *)(file->bytes + file->discarded), done - file->discarded,
			   PROT_READ, MAP_SHARED | MAP_FIXED, file->fd, (off_t)file->discarded);
		file->discarded = done;
	}

	file->is_growing = perfdata_feed_wait(file->feed, timeout_ms, &file->size);
	if (file->size > file->mapped_size) {
		file->is_growing = false;
		file->is_cut_short = true;
	}
	file->data_end = MIN(file->size, file->mapped_size);
}

struct perfdata_file *perfdata_file_open_fd(int fd, const char *name, GError **error)
{
	struct stat status;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		return map_file(fd, name, (uint64_t)status.st_size, (uint64_t)status.st_size,
				error);

	/* Trace chunks are read out of order, so a stream has to be kept somewhere. */
	int copy = perfdata_create_temporary(error);
	if (copy < 0)
		return NULL;
	struct perfdata_file *file = copy_stream(fd, copy, name, error)
					     ? perfdata_file_open_fd(copy, name, error)
					     : NULL;
	close(copy);
	return file;
}

struct perfdata_file *perfdata_file_open(const char *path, GError **error)
{
	if (!strcmp(path, "-"))
		return perfdata_file_open_fd(STDIN_FILENO, "standard input", error);

	g_autofree char *inner = g_build_filename(path, "data", NULL);
	if (g_file_test(inner, G_FILE_TEST_IS_REGULAR))
		path = inner;
	else if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
		g_set_error(error, PERFDATA_FILE_ERROR, 0,
			    "%s is a directory, not a recording; name a perf.data file", path);
		return NULL;
	}

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		const char *remedy = errno == ENOENT   ? "; make one with 'ptflow record COMMAND'"
				     : errno == EACCES ? "; recordings are private to their owner"
						       : "";
		g_set_error(error, PERFDATA_FILE_ERROR, 0, "cannot open the recording %s: %s%s",
			    path, g_strerror(errno), remedy);
		return NULL;
	}
	struct perfdata_file *file = perfdata_file_open_fd(fd, path, error);
	close(fd);
	return file;
}

void perfdata_file_close(struct perfdata_file *file)
{
	if (!file)
		return;
	if (file->bytes)
		munmap((void *)file->bytes, file->mapped_size);
	perfdata_metadata_deinit(&file->metadata);
	g_free(file->refusal);
	g_free(file->name);
	g_free(file);
}

void perfdata_file_refuse(struct perfdata_file *file, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	if (!file->refusal)
		file->refusal = g_strdup_vprintf(format, arguments);
	va_end(arguments);
}

bool perfdata_file_check_supported(const struct perfdata_file *file, GError **error)
{
	const struct perfdata_metadata *metadata = &file->metadata;
	if (metadata->format_version > EXTENSION_FORMAT_VERSION)
		return FAIL(error,
			    "%s has format version %u, and this ptflow reads up to %d; upgrade it",
			    file->name, metadata->format_version, EXTENSION_FORMAT_VERSION);
	if (file->refusal)
		return FAIL(error, "%s %s", file->name, file->refusal);
	if (metadata->arch && strcmp(metadata->arch, "x86_64") != 0)
		return FAIL(error, "%s was not recorded on x86-64, which is all that ptflow reads",
			    file->name);
	if (metadata->is_directory && !metadata->has_pt)
		return FAIL(error,
			    "%s is one part of a 'perf record --threads' recording; record again "
			    "without --threads",
			    file->name);
	return true;
}
