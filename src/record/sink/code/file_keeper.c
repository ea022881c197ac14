#include "record/sink/code/file_keeper.h"

#include "record/core/resource_limits.h"
#include "record/sink/code/file_copier.h"

#include <fcntl.h>
#include <sys/resource.h>

/* An open descriptor does not stop a file being overwritten, so some files are kept in memory too.
 */
enum { SPARE_SIZE_MAX = 32 << 20, SPARE_TOTAL_MAX = 128 << 20, READ_AT_ONCE_MAX = 1 << 20 };

struct kept_file {
	struct held_file held;
	struct build_id id;
	bool is_saved;
};

struct file_keeper {
	struct file_copier *copier;
	enum keep_policy policy;
	GPtrArray *files;
	/* Build id and size -> struct kept_file: containers bring many copies of one library. */
	GHashTable *saved;
	uint32_t last_number;
	uint64_t spare_total, descriptors_left;
};

static void destroy_file(void *data)
{
	struct kept_file *file = data;
	held_file_release(&file->held);
	g_free(file->held.path);
	g_free(file->held.opened_path);
	g_free(file);
}

struct file_keeper *file_keeper_create(struct perfdata_writer *writer, enum keep_policy policy)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	struct file_keeper *keeper = g_new(struct file_keeper, 1);
	*keeper = (struct file_keeper){
		.copier = file_copier_create(writer),
		.policy = policy,
		.files = g_ptr_array_new_with_free_func(destroy_file),
		.saved = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
					       (GDestroyNotify)g_bytes_unref, NULL),
		.descriptors_left = limit.rlim_cur / 4,
	};
	return keeper;
}

void file_keeper_destroy(struct file_keeper *keeper)
{
	file_copier_destroy(keeper->copier);
	g_hash_table_unref(keeper->saved);
	g_ptr_array_unref(keeper->files);
	g_free(keeper);
}

static bool is_at_its_path(const struct kept_file *file)
{
	struct stat now;
	if (stat(file->held.path, &now) || now.st_size != file->held.status.st_size)
		return false;
	if (file_is_unchanged(&file->held.status, &now))
		return true;
	g_autoptr(Image) twin = file->id.size ? image_open(file->held.path, NULL) : NULL;
	return twin && !memcmp(&twin->build_id, &file->id, sizeof(file->id));
}

/* Package managers replace a file by renaming, which leaves the one that we hold intact. */
static bool is_packaged(const char *path)
{
	static const char *const folders[] = { "/usr/bin/", "/usr/sbin/", "/usr/lib",	"/bin/",
					       "/sbin/",    "/lib",	  "/nix/store/" };
	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
		if (g_str_has_prefix(path, folders[i]))
			return true;
	}
	return false;
}

static unsigned steps_to_save(const struct file_keeper *keeper)
{
	return COPY_SAVE | COPY_RELEASE | (keeper->policy == KEEP_ALL ? COPY_ANY_DEBUG_FILE : 0);
}

static unsigned choose_steps(struct file_keeper *keeper, const struct kept_file *file)
{
	uint64_t size = (uint64_t)file->held.status.st_size;
	bool is_at_risk = !is_packaged(file->held.path) && size <= SPARE_SIZE_MAX;
	unsigned steps = file->id.size ? 0 : COPY_DIGEST;
	if (keeper->policy == KEEP_ALL || (keeper->policy == KEEP_FOR_LIVE && is_at_risk) ||
	    !is_at_its_path(file))
		return steps | steps_to_save(keeper);
	if (is_at_risk && keeper->spare_total + size <= SPARE_TOTAL_MAX) {
		keeper->spare_total += size;
		steps |= COPY_KEEP;
	}
	if (!keeper->descriptors_left ||
	    (file->held.fd >= 0 && !resource_limits_can_keep(file->held.fd)))
		return steps | COPY_RELEASE;
	keeper->descriptors_left--;
	return steps;
}

static void take_hold(struct held_file *held, const struct image *image)
{
	held->fd = open(held->opened_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat now;
	bool is_there = !(held->fd < 0 ? stat(held->opened_path, &now) : fstat(held->fd, &now)) &&
			now.st_dev == held->status.st_dev && now.st_ino == held->status.st_ino;
	if (is_there)
		return;
	/* It was deleted just now, and only our mapping is left. */
	held_file_release(held);
	held->contents = g_bytes_new(image->bytes, image->size);
}

static GBytes *content_key(const struct image *image)
{
	GByteArray *key = g_byte_array_new();
	g_byte_array_append(key, image->build_id.bytes, image->build_id.size);
	g_byte_array_append(key, (const uint8_t *)&image->size, sizeof(image->size));
	return g_byte_array_free_to_bytes(key);
}

uint32_t file_keeper_add(struct file_keeper *keeper, const char *path, const struct code_file *code)
{
	const struct image *image = code_file_image(code);
	g_autoptr(GBytes) key = content_key(image);
	struct kept_file *file = g_hash_table_lookup(keeper->saved, key);
	if (file)
		return file->held.number;

	file = g_new(struct kept_file, 1);
	*file = (struct kept_file){
		.held = { .number = ++keeper->last_number,
			  .path = g_strdup(path),
			  .opened_path = g_strdup(code_file_path(code)),
			  .status = *code_file_status(code) },
		.id = image->build_id,
	};
	g_ptr_array_add(keeper->files, file);
	take_hold(&file->held, image);
	unsigned steps = choose_steps(keeper, file);
	file->is_saved = steps & COPY_SAVE;
	if (file->is_saved && file->id.size)
		g_hash_table_insert(keeper->saved, g_steal_pointer(&key), file);
	if (steps == COPY_RELEASE) {
		held_file_release(&file->held);
	} else if (steps) {
		/* A small program may have run and been overwritten before the copier wakes. */
		if (image->size <= READ_AT_ONCE_MAX)
			held_file_read(&file->held);
		file_copier_request(keeper->copier, &file->held, steps);
	}
	return file->held.number;
}

uint32_t file_keeper_add_unreached(struct file_keeper *keeper)
{
	return ++keeper->last_number;
}

bool file_keeper_collect(struct file_keeper *keeper)
{
	return file_copier_collect(keeper->copier);
}

void file_keeper_finish(struct file_keeper *keeper)
{
	for (guint i = 0; i < keeper->files->len; i++) {
		struct kept_file *file = keeper->files->pdata[i];
		if (!file->is_saved && !is_at_its_path(file))
			file_copier_request(keeper->copier, &file->held, steps_to_save(keeper));
	}
	file_copier_finish(keeper->copier);
}
