#include "flow/path_filter.h"

#include "syscalls/decode.h"
#include "syscalls/describe.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/ioctl.h>

struct open_file {
	char *path;
	/* By `path`, or by the name under which it was opened, which may be a symbolic link. */
	bool is_match;
	bool closes_at_exec;
};

struct path_filter {
	const struct path_patterns *patterns;
	/* By pid, and then by descriptor: struct open_file. AT_FDCWD has the current directory. */
	GHashTable *processes;
};

/* One syscall, and the descriptors of its process. */
struct job {
	const struct path_patterns *patterns;
	GHashTable *files;
	const struct syscall_call *call;
	const char *name;
	struct syscall_plain_arg values[SYSCALL_MAX_ARGS];
	size_t count;
	/* With the descriptors that are in memory, as those of poll and select are. */
	const struct syscall_values *decoded;
};

struct path_filter *path_filter_create(const struct path_patterns *patterns)
{
	struct path_filter *filter = g_new(struct path_filter, 1);
	*filter = (struct path_filter){ patterns,
					g_hash_table_new_full(NULL, NULL, NULL,
							      (GDestroyNotify)g_hash_table_unref) };
	return filter;
}

void path_filter_destroy(struct path_filter *filter)
{
	if (!filter)
		return;
	g_hash_table_unref(filter->processes);
	g_free(filter);
}

void path_filter_add_needs(struct syscall_selection *selection)
{
	bool is_valid = syscall_selection_add(selection,
					      "open,openat,openat2,creat,close,close_range,dup,"
					      "dup2,dup3,fcntl,fcntl64,pipe,pipe2,"
					      "socketpair,chdir,fchdir,exit_group",
					      NULL);
	g_assert(is_valid);
}

static void destroy_file(void *data)
{
	struct open_file *file = data;
	g_free(file->path);
	g_free(file);
}

static GHashTable *files_of(struct path_filter *filter, int32_t pid)
{
	GHashTable *files = g_hash_table_lookup(filter->processes, GINT_TO_POINTER(pid));
	if (!files) {
		files = g_hash_table_new_full(NULL, NULL, NULL, destroy_file);
		g_hash_table_insert(filter->processes, GINT_TO_POINTER(pid), files);
	}
	return files;
}

static struct open_file *find_file(const struct job *job, uint64_t fd)
{
	return g_hash_table_lookup(job->files, GINT_TO_POINTER((int)fd));
}

static void forget_file(const struct job *job, uint64_t fd)
{
	g_hash_table_remove(job->files, GINT_TO_POINTER((int)fd));
}

static void set_file(GHashTable *files, uint64_t fd, struct open_file file)
{
	file.path = g_strdup(file.path);
	g_hash_table_insert(files, GINT_TO_POINTER((int)fd), g_memdup2(&file, sizeof(file)));
}

static bool is(const struct job *job, const char *name)
{
	return g_str_equal(job->name, name);
}

/* What the kernel called a descriptor; NULL if that was not recorded. */
static char *kernel_path_of(const struct syscall_value *descriptor)
{
	static const char deleted[] = " (deleted)";
	if (!syscall_value_is_descriptor(descriptor) || !descriptor->bytes || !descriptor->size)
		return NULL;
	char *path = g_strndup((const char *)descriptor->bytes, descriptor->size);
	if (g_str_has_suffix(path, deleted))
		path[strlen(path) - strlen(deleted)] = '\0';
	return path;
}

/* The kernel's word outranks what was followed: the file may be older than that, or renamed. */
static void learn_kernel_paths(const struct job *job)
{
	for (size_t i = 0; i < job->decoded->count; i++) {
		const struct syscall_value *value = &job->decoded->items[i];
		g_autofree char *path = kernel_path_of(value);
		const struct open_file *file = path ? find_file(job, value->number) : NULL;
		if (path && (!file || !g_str_equal(file->path, path)))
			set_file(job->files, value->number,
				 (struct open_file){ path, path_patterns_match(job->patterns, path),
						     file && file->closes_at_exec });
	}
}

/* Not one that the kernel writes. */
static bool is_given_path(const struct job *job, size_t index)
{
	bool is_output = is(job, "getcwd") || (is(job, "readlink") && index == 1) ||
			 (is(job, "readlinkat") && index == 2);
	return job->values[index].is_path && job->values[index].text && !is_output;
}

static char *resolve_argument(const struct job *job, size_t index)
{
	const struct syscall_plain_arg *value = &job->values[index];
	bool has_directory = index && value[-1].is_descriptor && !is(job, "inotify_add_watch");
	/* A link's target counts from the link. */
	bool is_target = !index && g_str_has_prefix(job->name, "symlink");
	const struct open_file *directory =
		find_file(job, has_directory ? value[-1].number : (uint64_t)AT_FDCWD);
	g_autofree char *path = g_strndup((const char *)value->text, value->text_size);
	if (!*path && !(has_directory && directory))
		return g_steal_pointer(&path);
	return path_resolve(directory && !is_target ? directory->path : NULL, path);
}

static bool path_matches(const struct job *job, size_t index)
{
	const struct syscall_plain_arg *value = &job->values[index];
	g_autofree char *spelling = g_strndup((const char *)value->text, value->text_size);
	g_autofree char *path = resolve_argument(job, index);
	return (*spelling && path_patterns_match_spelling(job->patterns, spelling)) ||
	       (*path && path_patterns_match(job->patterns, path));
}

static bool descriptor_matches(const struct job *job, uint64_t fd)
{
	const struct open_file *file = (int)fd >= 0 ? find_file(job, fd) : NULL;
	return file && file->is_match;
}

static bool arguments_match(const struct job *job)
{
	for (size_t i = 0; i < job->count; i++) {
		if (is_given_path(job, i) && path_matches(job, i))
			return true;
	}
	for (size_t i = 0; i < job->decoded->count; i++) {
		const struct syscall_value *value = &job->decoded->items[i];
		if (syscall_value_is_descriptor(value) && descriptor_matches(job, value->number))
			return true;
	}
	return false;
}

/* Those that the call has put in memory: the numbers no longer stand for what they did. */
static void forget_new_descriptors(const struct job *job)
{
	for (size_t i = 0; i < job->decoded->count; i++) {
		const struct syscall_value *value = &job->decoded->items[i];
		if (syscall_value_is_descriptor(value) && value->is_output)
			forget_file(job, value->number);
	}
}

static bool is_fcntl(const struct job *job, uint32_t command)
{
	return g_str_has_prefix(job->name, "fcntl") && (uint32_t)job->call->args[1] == command;
}

static bool is_ioctl(const struct job *job, uint32_t request)
{
	return is(job, "ioctl") && (uint32_t)job->call->args[1] == request;
}

static bool result_closes_at_exec(const struct job *job)
{
	for (size_t i = 0; is(job, "openat2") && i < job->decoded->count; i++) {
		if (!g_strcmp0(job->decoded->items[i].name, "flags"))
			return job->decoded->items[i].number & O_CLOEXEC;
	}
	if (is(job, "openat") || is(job, "dup3"))
		return job->call->args[2] & O_CLOEXEC;
	return is(job, "open") ? job->call->args[1] & O_CLOEXEC : is_fcntl(job, F_DUPFD_CLOEXEC);
}

/* Makes `fd` a copy of the call's first argument. */
static void copy_file(const struct job *job, uint64_t fd)
{
	const struct open_file *file = find_file(job, job->call->args[0]);
	if (!file)
		forget_file(job, fd);
	else if (file != find_file(job, fd))
		set_file(job->files, fd,
			 (struct open_file){ file->path, file->is_match,
					     result_closes_at_exec(job) });
}

/* Makes `fd` the file that the call names or returns. Returns whether that matches. */
static bool open_file(const struct job *job, uint64_t fd)
{
	g_auto(SyscallValues) outcome;
	syscall_decode_outcome(job->call, SYSCALL_DETAIL_BRIEF, &outcome);
	g_autofree char *path = kernel_path_of(outcome.items);
	bool is_match = path && path_patterns_match(job->patterns, path);
	for (size_t i = 0; i < job->count; i++) {
		if (!is_given_path(job, i))
			continue;
		is_match |= path_matches(job, i);
		if (!path)
			path = resolve_argument(job, i);
	}
	if (path && *path)
		set_file(job->files, fd,
			 (struct open_file){ path, is_match, result_closes_at_exec(job) });
	else
		forget_file(job, fd);
	return is_match;
}

static gboolean close_if_in_range(void *fd, void *file, void *context)
{
	const struct syscall_call *call = context;
	if (GPOINTER_TO_INT(fd) < 0 || GPOINTER_TO_UINT(fd) < (uint32_t)call->args[0] ||
	    GPOINTER_TO_UINT(fd) > (uint32_t)call->args[1])
		return false;
	((struct open_file *)file)->closes_at_exec = true;
	return !(call->args[2] & CLOSE_RANGE_CLOEXEC);
}

/* For a call that succeeded. Returns whether it opened a file that matches. */
static bool follow_descriptors(const struct job *job)
{
	const struct syscall_call *call = job->call;
	if (g_str_has_prefix(job->name, "dup") || is_fcntl(job, F_DUPFD) ||
	    is_fcntl(job, F_DUPFD_CLOEXEC)) {
		copy_file(job, (uint64_t)call->result);
	} else if (syscall_returns_descriptor(call)) {
		return open_file(job, (uint64_t)call->result);
	} else if (is(job, "chdir")) {
		open_file(job, (uint64_t)AT_FDCWD);
	} else if (is(job, "fchdir")) {
		copy_file(job, (uint64_t)AT_FDCWD);
	} else if (is(job, "close_range")) {
		g_hash_table_foreach_remove(job->files, close_if_in_range, (void *)call);
	} else if (is_fcntl(job, F_SETFD) || is_ioctl(job, FIOCLEX) || is_ioctl(job, FIONCLEX)) {
		struct open_file *file = find_file(job, call->args[0]);
		if (file)
			file->closes_at_exec = is(job, "ioctl") ? is_ioctl(job, FIOCLEX)
								: call->args[2] & FD_CLOEXEC;
	}
	return false;
}

bool path_filter_matches(struct path_filter *filter, int32_t pid, const struct syscall_call *call)
{
	const char *name = syscall_name(call->abi, call->nr);
	if (!call->has_args || !name)
		return false;
	struct job job = { filter->patterns, files_of(filter, pid), call, name };
	g_auto(SyscallValues) decoded;
	syscall_decode_args(call, SYSCALL_DETAIL_BRIEF, &decoded);
	job.decoded = &decoded;
	job.count = syscall_plain_args(call, job.values);
	forget_new_descriptors(&job);
	learn_kernel_paths(&job);
	bool is_match = arguments_match(&job);
	if (is(&job, "exit_group"))
		g_hash_table_remove(filter->processes, GINT_TO_POINTER(pid));
	else if (call->has_result && is(&job, "close") && (int)call->args[0] >= 0)
		forget_file(&job, call->args[0]); /* which it does even if it fails */
	else if (call->has_result && call->result >= 0)
		is_match |= follow_descriptors(&job);
	return is_match;
}

static void inherit_file(void *fd, void *file, void *files)
{
	set_file(files, GPOINTER_TO_UINT(fd), *(const struct open_file *)file);
}

void path_filter_fork(struct path_filter *filter, int32_t parent_pid, int32_t pid)
{
	if (pid == parent_pid)
		return;
	g_hash_table_remove(filter->processes, GINT_TO_POINTER(pid));
	g_hash_table_foreach(files_of(filter, parent_pid), inherit_file, files_of(filter, pid));
}

static gboolean is_closed_at_exec(G_GNUC_UNUSED void *fd, void *file, G_GNUC_UNUSED void *context)
{
	return ((const struct open_file *)file)->closes_at_exec;
}

void path_filter_exec(struct path_filter *filter, int32_t pid)
{
	g_hash_table_foreach_remove(files_of(filter, pid), is_closed_at_exec, NULL);
}
