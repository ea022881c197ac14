#include "record/sink/code/jit_files.h"

#include "base/clock.h"
#include "base/proc_task.h"
#include "perfdata/mmap2_record.h"
#include "symbols/jit_file.h"
#include "symbols/trusted_path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

/* Files are dated by a coarse clock, and a start is known only to a tick. */
enum { DATE_SLACK_SECONDS = 2, STAT_FIELDS_BEFORE_START = 20 };

/* The descriptors keep a container's files within reach after it has gone. */
struct jit_process {
	uint32_t pid, own_pid;
	uid_t user;
	time_t start;
	int tmp_fd, dump_fd;
};

struct jit_files {
	const struct messages *messages;
	GHashTable *by_pid;
	struct extension_clocks first_clocks;
	time_t start;
};

static struct extension_clocks read_clocks(void)
{
	/* The first call may fault the vDSO's pages in. */
	clock_now();
	return (struct extension_clocks){ clock_now(), __rdtsc() };
}

static void destroy_jit_process(void *data)
{
	struct jit_process *process = data;
	if (process->tmp_fd >= 0)
		close(process->tmp_fd);
	if (process->dump_fd >= 0)
		close(process->dump_fd);
	g_free(process);
}

struct jit_files *jit_files_create(const struct messages *messages)
{
	struct jit_files *files = g_new(struct jit_files, 1);
	*files = (struct jit_files){
		.messages = messages,
		.by_pid = g_hash_table_new_full(NULL, NULL, NULL, destroy_jit_process),
		.first_clocks = read_clocks(),
		.start = time(NULL),
	};
	return files;
}

void jit_files_destroy(struct jit_files *files)
{
	if (!files)
		return;
	g_hash_table_unref(files->by_pid);
	g_free(files);
}

static time_t start_of(uint32_t pid, time_t otherwise)
{
	g_autofree char *stat = proc_read_file(pid, "stat");
	const char *field = stat ? strrchr(stat, ')') : NULL;
	for (int i = 0; field && i < STAT_FIELDS_BEFORE_START; i++)
		field = strchr(field + 1, ' ');
	struct timespec uptime;
	if (!field || clock_gettime(CLOCK_BOOTTIME, &uptime))
		return otherwise;
	return time(NULL) - uptime.tv_sec + g_ascii_strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK);
}

/* As the process sees it; as the recorder does, if the process has gone already. */
static int open_in_process(const struct jit_process *process, const char *path,
			   typeof(trusted_path_open) *open_under, GError **error)
{
	g_autofree char *own_root = g_strdup_printf("/proc/%u/root", process->pid);
	int root = open(own_root, O_PATH | O_CLOEXEC);
	if (root < 0)
		root = open("/", O_PATH | O_CLOEXEC);
	int fd = open_under(root, path, process->user, error);
	if (root >= 0)
		close(root);
	return fd;
}

static void note_refusal(struct jit_files *files, const char *what, uint32_t pid,
			 const GError *error)
{
	if (error)
		messages_note(files->messages, "the %s of process %u is left out: %s", what, pid,
			      error->message);
}

static struct jit_process *get_jit_process(struct jit_files *files, uint32_t pid)
{
	struct jit_process *process = g_hash_table_lookup(files->by_pid, GUINT_TO_POINTER(pid));
	if (process)
		return process;
	process = g_new(struct jit_process, 1);
	*process = (struct jit_process){
		.pid = pid,
		/* The last columns hold the innermost pid, and the owner of new files. */
		.own_pid = (uint32_t)proc_status_number(pid, "NStgid", -1, pid),
		.user = (uid_t)proc_status_number(pid, "Uid", -1, geteuid()),
		.start = start_of(pid, files->start),
		.dump_fd = -1,
	};
	g_autoptr(GError) error = NULL;
	process->tmp_fd = open_in_process(process, "/tmp/", trusted_path_open, &error);
	note_refusal(files, "perf map", pid, error);
	g_hash_table_insert(files->by_pid, GUINT_TO_POINTER(pid), process);
	return process;
}

static void add_mapping(struct jit_files *files, const struct mmap2_record *mapping)
{
	if (!mapping || mapping->header.misc & PERF_RECORD_MISC_MMAP_DATA)
		return;
	bool is_dump = jit_file_is_dump(mapping->path);
	if (!is_dump && !jit_file_is_code_memory(mapping->path))
		return;
	struct jit_process *process = get_jit_process(files, mapping->pid);
	if (!is_dump || process->dump_fd >= 0)
		return;
	g_autoptr(GError) error = NULL;
	process->dump_fd = open_in_process(process, mapping->path, jit_file_open, &error);
	note_refusal(files, "jitdump", mapping->pid, error);
}

static void save_dump(struct jit_files *files, const struct jit_process *process)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GBytes) dump = jit_file_read(process->dump_fd, &error);
	note_refusal(files, "jitdump", process->pid, error);
	if (!dump)
		return;
	const struct extension_clocks clocks[] = { files->first_clocks, read_clocks() };
	g_autoptr(GByteArray) payload = g_bytes_unref_to_array(g_steal_pointer(&dump));
	g_byte_array_prepend(payload, (const uint8_t *)clocks, sizeof(clocks));
	perfdata_writer_add_extension(files->messages->writer, EXTENSION_JITDUMP, process->pid,
				      payload->data, payload->len);
}

static void save_map(struct jit_files *files, const struct jit_process *process)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GBytes) map = NULL;
	g_autofree char *name = g_strdup_printf("perf-%u.map", process->own_pid);
	int fd = jit_file_open(process->tmp_fd, name, process->user, &error);
	if (fd >= 0) {
		struct stat status;
		/* An older one was left by an earlier process with the same id. */
		if (!fstat(fd, &status) && status.st_mtime + DATE_SLACK_SECONDS >= process->start)
			map = jit_file_read(fd, &error);
		close(fd);
	}
	note_refusal(files, "perf map", process->pid, error);
	if (map && g_bytes_get_size(map))
		perfdata_writer_add_extension(files->messages->writer, EXTENSION_PERF_MAP,
					      process->pid, g_bytes_get_data(map, NULL),
					      g_bytes_get_size(map));
}

static gboolean save(G_GNUC_UNUSED void *pid, void *data, void *files)
{
	const struct jit_process *process = data;
	if (process->tmp_fd >= 0)
		save_map(files, process);
	if (process->dump_fd >= 0)
		save_dump(files, process);
	return true;
}

static void add_exit(struct jit_files *files, uint32_t pid)
{
	void *key = GUINT_TO_POINTER(pid);
	struct jit_process *process = g_hash_table_lookup(files->by_pid, key);
	if (!process)
		return;
	/* The thread that exits may still be counted, or the last one may be running on. */
	if (!proc_is_dead(pid) || proc_status_number(pid, "Threads", 0, 0) > 1)
		return;
	save(key, process, files);
	g_hash_table_remove(files->by_pid, key);
}

void jit_files_add_record(struct jit_files *files, const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_MMAP2)
		add_mapping(files, mmap2_record_from(record));
	else if (record->type == PERF_RECORD_EXIT && record->size > sizeof(*record))
		add_exit(files, *(const uint32_t *)(record + 1));
}

void jit_files_finish(struct jit_files *files)
{
	g_hash_table_foreach_remove(files->by_pid, save, files);
}
