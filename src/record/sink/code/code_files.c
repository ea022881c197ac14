#include "record/sink/code/code_files.h"

#include "record/sink/code/vdso.h"
#include "symbols/jit_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Files that no process maps are kept for the next one, but they may pin deleted files. */
enum { IDLE_FILES_MAX = 256, VDSO_32_ATTEMPTS_MAX = 4 };

struct code_file {
	struct unwind_table *table;
	const struct image *image; /* the table's */
	struct code_files *owner;
	unsigned references;
	GList idle_link;
	GBytes *key; /* NULL once no new mapping can match it */
	char *path;  /* by which it was opened; NULL for a vDSO */
	struct stat status;
	struct mmap2_record *mapping;
};

struct code_files {
	GHashTable *by_identity;
	GQueue idle;
	struct code_file *vdso_64, *vdso_32;
	unsigned vdso_32_attempts;
};

static struct code_file *file_create(struct code_files *files, struct image *image,
				     const char *path)
{
	struct code_file *file = g_new0(struct code_file, 1);
	file->table = unwind_table_create(image, path);
	file->image = image;
	file->owner = files;
	file->references = 1;
	file->idle_link.data = file;
	file->path = g_strdup(path);
	return file;
}

static void unlist(struct code_file *file)
{
	if (file->key)
		g_hash_table_remove(file->owner->by_identity, file->key);
	g_clear_pointer(&file->key, g_bytes_unref);
}

static void file_destroy(struct code_file *file)
{
	unlist(file);
	unwind_table_destroy(file->table);
	g_free(file->path);
	g_free(file->mapping);
	g_free(file);
}

struct code_file *code_file_ref(struct code_file *file)
{
	if (file && !file->references++)
		g_queue_unlink(&file->owner->idle, &file->idle_link);
	return file;
}

void code_file_unref(struct code_file *file)
{
	if (!file || --file->references)
		return;
	if (!file->key) {
		file_destroy(file);
		return;
	}
	GQueue *idle = &file->owner->idle;
	g_queue_push_tail_link(idle, &file->idle_link);
	if (idle->length > IDLE_FILES_MAX)
		file_destroy(g_queue_pop_head_link(idle)->data);
}

struct code_file *code_files_adopt(struct code_files *files, const char *name, const void *bytes,
				   size_t size)
{
	struct image *image = image_from_bytes(name, bytes, size, NULL);
	return image ? file_create(files, image, NULL) : NULL;
}

/* Takes `bytes`, which may be NULL. */
static struct code_file *vdso_create(struct code_files *files, GBytes *bytes)
{
	g_autoptr(GBytes) taken = bytes;
	return taken ? code_files_adopt(files, MMAP2_VDSO_NAME, g_bytes_get_data(taken, NULL),
					g_bytes_get_size(taken))
		     : NULL;
}

struct code_files *code_files_create(void)
{
	struct code_files *files = g_new0(struct code_files, 1);
	files->by_identity = g_hash_table_new(g_bytes_hash, g_bytes_equal);
	files->vdso_64 = vdso_create(files, vdso_copy_64());
	return files;
}

void code_files_destroy(struct code_files *files)
{
	if (!files)
		return;
	code_file_unref(files->vdso_64);
	code_file_unref(files->vdso_32);
	while (files->idle.length)
		file_destroy(g_queue_pop_head_link(&files->idle)->data);
	g_hash_table_unref(files->by_identity);
	g_free(files);
}

static struct code_file *open_vdso(struct code_files *files, const struct mmap2_record *mapping)
{
	if (mapping->address > UINT32_MAX)
		return code_file_ref(files->vdso_64);
	if (!files->vdso_32 && files->vdso_32_attempts < VDSO_32_ATTEMPTS_MAX) {
		files->vdso_32_attempts++;
		files->vdso_32 = vdso_create(files, vdso_copy_32(mapping));
	}
	return code_file_ref(files->vdso_32);
}

bool file_is_unchanged(const struct stat *then, const struct stat *now)
{
	return now->st_dev == then->st_dev && now->st_ino == then->st_ino &&
	       now->st_size == then->st_size && now->st_mtim.tv_sec == then->st_mtim.tv_sec &&
	       now->st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

/* Such a file no longer holds the code that ran, and reading past its new end would fault. */
static bool was_overwritten(const struct code_file *file)
{
	const struct stat *then = &file->status;
	struct stat now;
	return file->path && !stat(file->path, &now) && now.st_dev == then->st_dev &&
	       now.st_ino == then->st_ino && !file_is_unchanged(then, &now);
}

/* A file that is deleted and built again often gets the same inode number. */
static bool is_other_generation(const char *path, uint64_t generation)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return false;
	long found = 0;
	bool is_known = !ioctl(fd, FS_IOC_GETVERSION, &found);
	close(fd);
	return is_known && (uint32_t)found != (uint32_t)generation;
}

/* Stacked file systems show stat another device, and may add high bits to the inode number. */
static bool is_mapped_inode(const union mmap2_identity *identity, const char *path,
			    const struct stat *status, bool needs_device)
{
	if (status->st_dev != makedev(identity->major, identity->minor))
		return !needs_device && (uint32_t)status->st_ino == (uint32_t)identity->inode;
	return status->st_ino == identity->inode &&
	       !(identity->generation && is_other_generation(path, identity->generation));
}

/* A file that is not ELF may be a runtime's code cache, whose bytes are yet to be written. */
static bool holds_fixed_code(const struct mmap2_record *mapping)
{
	return (mapping->protection & (PROT_EXEC | PROT_WRITE)) == PROT_EXEC &&
	       !(mapping->flags & MAP_SHARED) && !jit_file_is_code_memory(mapping->path) &&
	       !jit_file_is_dump(mapping->path);
}

static struct code_file *try_path(struct code_files *files, const struct mmap2_record *mapping,
				  const char *path, bool needs_device)
{
	const union mmap2_identity *identity = &mapping->identity;
	bool by_build_id = mapping->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode) ||
	    (!by_build_id && !is_mapped_inode(identity, path, &status, needs_device)))
		return NULL;
	g_autoptr(Image) image =
		holds_fixed_code(mapping) ? image_open_code(path, NULL) : image_open(path, NULL);
	if (!image)
		return NULL;
	const struct build_id *id = &image->build_id;
	if (by_build_id && (id->size != identity->build_id_size ||
			    memcmp(id->bytes, identity->build_id, id->size) != 0))
		return NULL;
	struct code_file *file = file_create(files, g_steal_pointer(&image), path);
	file->status = status;
	file->mapping = g_memdup2(mapping, sizeof(*mapping) + strlen(mapping->path) + 1);
	return file;
}

/* /proc reaches what is deleted or in another mount namespace, while the process lives. */
static struct code_file *find_file(struct code_files *files, const struct mmap2_record *mapping,
				   uint32_t parent_pid)
{
	struct code_file *file = try_path(files, mapping, mapping->path, true);
	if (file)
		return file;
	g_autofree char *root = g_strdup_printf("/proc/%u/root%s", mapping->pid, mapping->path);
	g_autofree char *program = g_strdup_printf("/proc/%u/exe", mapping->pid);
	g_autofree char *mapped =
		g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
				mapping->address, mapping->address + mapping->length);
	g_autofree char *inherited = g_strdup_printf("/proc/%u/root%s", parent_pid, mapping->path);
	const char *paths[] = { mapping->path, root, mapped, program, inherited };
	for (size_t i = 0; !file && i < G_N_ELEMENTS(paths); i++)
		file = try_path(files, mapping, paths[i], false);
	return file;
}

struct code_file *code_files_open(struct code_files *files, const struct mmap2_record *mapping,
				  uint32_t parent_pid)
{
	if (g_str_equal(mapping->path, MMAP2_VDSO_NAME))
		return open_vdso(files, mapping);
	if (mapping->path[0] != '/' || mapping->path[1] == '/')
		return NULL;
	g_autoptr(GBytes) key = g_bytes_new(&mapping->identity, sizeof(mapping->identity));
	struct code_file *file = code_file_ref(g_hash_table_lookup(files->by_identity, key));
	if (file) {
		if (!was_overwritten(file))
			return file;
		unlist(file);
		code_file_unref(file);
	}
	file = find_file(files, mapping, parent_pid);
	if (file) {
		file->key = g_steal_pointer(&key);
		g_hash_table_insert(files->by_identity, file->key, file);
	}
	return file;
}

const struct image *code_file_image(const struct code_file *file)
{
	return file->image;
}

bool code_file_is_vdso(const struct code_file *file)
{
	return file == file->owner->vdso_64 || file == file->owner->vdso_32;
}

const char *code_file_path(const struct code_file *file)
{
	return file->path;
}

const struct mmap2_record *code_file_mapping(const struct code_file *file)
{
	return file->mapping;
}

bool code_file_is_elf(const struct code_file *file)
{
	return file && !file->image->is_raw;
}

bool code_file_is_current(const struct code_file *file)
{
	return file->key && !was_overwritten(file);
}

const struct stat *code_file_status(const struct code_file *file)
{
	return &file->status;
}

const struct unwind_rule *code_file_rule(struct code_file *file, uint64_t offset)
{
	const struct unwind_rule *rule = unwind_table_cached(file->table, offset);
	return rule || was_overwritten(file) ? rule : unwind_table_rule(file->table, offset);
}
