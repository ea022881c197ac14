#include "flow/descriptors.h"

#include "flow/path_patterns.h"
#include "flow/socket_names.h"
#include "syscalls/describe.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

struct descriptor {
	struct used_file *file; /* a GRcBox */
	bool closes_at_exec;
};

struct descriptors {
	/* By pid, and then by number: struct descriptor. AT_FDCWD has the current directory. */
	GHashTable *processes;
	unsigned pipes, socket_pairs;
};

/* One syscall, and the descriptors of its process. */
struct job {
	struct descriptors *all;
	GHashTable *table;
	const struct syscall_call *call;
	const char *name;
	file_visitor *visit;
	void *context;
	struct syscall_plain_arg values[SYSCALL_MAX_ARGS];
	size_t count;
	/* With the descriptors that are in memory, as those of poll and select are. */
	const struct syscall_values *decoded;
};

struct descriptors *descriptors_create(void)
{
	struct descriptors *descriptors = g_new0(struct descriptors, 1);
	descriptors->processes =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
	return descriptors;
}

void descriptors_destroy(struct descriptors *descriptors)
{
	if (!descriptors)
		return;
	g_hash_table_unref(descriptors->processes);
	g_free(descriptors);
}

void descriptors_add_needs(struct syscall_selection *selection)
{
	bool is_valid = syscall_selection_add(selection,
					      "open,openat,openat2,creat,close,close_range,dup,"
					      "dup2,dup3,fcntl,fcntl64,pipe,pipe2,"
					      "socketpair,chdir,fchdir,exit_group",
					      NULL);
	g_assert(is_valid);
}

static void clear_file(void *data)
{
	struct used_file *file = data;
	g_free(file->path);
	g_free(file->resolved);
	g_free(file->spelling);
	g_free(file->label);
}

static void destroy_descriptor(void *data)
{
	struct descriptor *descriptor = data;
	g_rc_box_release_full(descriptor->file, clear_file);
	g_free(descriptor);
}

static GHashTable *table_of(struct descriptors *descriptors, int32_t pid)
{
	GHashTable *table = g_hash_table_lookup(descriptors->processes, GINT_TO_POINTER(pid));
	if (!table) {
		table = g_hash_table_new_full(NULL, NULL, NULL, destroy_descriptor);
		g_hash_table_insert(descriptors->processes, GINT_TO_POINTER(pid), table);
	}
	return table;
}

static struct descriptor *find(const struct job *job, uint64_t fd)
{
	return g_hash_table_lookup(job->table, GINT_TO_POINTER((int)fd));
}

static void forget(const struct job *job, uint64_t fd)
{
	g_hash_table_remove(job->table, GINT_TO_POINTER((int)fd));
}

static void share_file(GHashTable *table, uint64_t fd, struct descriptor descriptor)
{
	descriptor.file = g_rc_box_acquire(descriptor.file);
	g_hash_table_insert(table, GINT_TO_POINTER((int)fd),
			    g_memdup2(&descriptor, sizeof(descriptor)));
}

/* Takes the strings of `file`. */
static struct used_file *add_file(const struct job *job, uint64_t fd, struct used_file file,
				  bool closes_at_exec)
{
	struct descriptor *descriptor = g_new(struct descriptor, 1);
	*descriptor = (struct descriptor){ g_rc_box_dup(sizeof(file), &file), closes_at_exec };
	g_hash_table_insert(job->table, GINT_TO_POINTER((int)fd), descriptor);
	return descriptor->file;
}

/* One that was opened out of sight goes by its number. NULL if the number is negative. */
static struct used_file *file_of(const struct job *job, uint64_t fd)
{
	if ((int)fd < 0)
		return NULL;
	const struct descriptor *descriptor = find(job, fd);
	if (descriptor)
		return descriptor->file;
	return add_file(job, fd,
			(struct used_file){ .label = g_strdup_printf("<descriptor %d>", (int)fd) },
			false);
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
static void learn_kernel_path(const struct job *job, const struct syscall_value *value)
{
	g_autofree char *path = kernel_path_of(value);
	const struct descriptor *known = path ? find(job, value->number) : NULL;
	if (!path || (known && !g_strcmp0(known->file->path, path)))
		return;
	/* A socket keeps its label, since the kernel's word may be a mere inode, and changes. */
	if (known && known->file->protocol && *path != '/' && !g_str_has_prefix(path, "pipe:") &&
	    !g_str_has_prefix(path, "anon_inode:")) {
		g_free(known->file->path);
		known->file->path = g_steal_pointer(&path);
		known->file->note = NULL;
	} else {
		add_file(job, value->number, (struct used_file){ g_steal_pointer(&path) },
			 known && known->closes_at_exec);
	}
}

/* Not one that the kernel writes. */
static bool is_given_path(const struct job *job, size_t index)
{
	bool is_output = is(job, "getcwd") || (is(job, "readlink") && index == 1) ||
			 (is(job, "readlinkat") && index == 2);
	return job->values[index].is_path && job->values[index].text && !is_output;
}

/* To be cleared. An empty path stands for the descriptor before it. */
static struct used_file resolve_argument(const struct job *job, size_t index)
{
	const struct syscall_plain_arg *value = &job->values[index];
	bool has_directory = index && value[-1].is_descriptor && !is(job, "inotify_add_watch");
	/* A link's target counts from the link. */
	bool is_target = !index && g_str_has_prefix(job->name, "symlink");
	const struct descriptor *directory =
		find(job, has_directory ? value[-1].number : (uint64_t)AT_FDCWD);
	const char *base = directory && !is_target ? directory->file->path : NULL;
	if (!value->text_size)
		return (struct used_file){ g_strdup(has_directory ? base : NULL) };
	char *spelling = g_strndup((const char *)value->text, value->text_size);
	char *path = path_resolve(base, spelling);
	return (struct used_file){ path, g_strdup(path), spelling };
}

static bool is_directory_argument(const struct job *job, size_t index)
{
	return index + 1 < job->count && is_given_path(job, index + 1) &&
	       job->values[index + 1].text_size;
}

static void visit_descriptor(const struct job *job, const struct syscall_value *value,
			     enum file_role role)
{
	struct used_file *file =
		syscall_value_is_descriptor(value) ? file_of(job, value->number) : NULL;
	if (file)
		job->visit(file, role, job->context);
}

static void visit_arguments(const struct job *job)
{
	if (g_str_has_prefix(job->name, "mmap") && job->call->args[3] & MAP_ANONYMOUS)
		return;
	for (size_t i = 0; i < job->count; i++) {
		if (!is_given_path(job, i))
			continue;
		struct used_file file = resolve_argument(job, i);
		job->visit(&file, FILE_ROLE_PATH, job->context);
		clear_file(&file);
	}
	const struct syscall_value *value = job->decoded->items;
	const struct syscall_value *end = value + job->decoded->count;
	for (size_t i = 0; value < end; i++, value = syscall_value_next(value)) {
		/* The second argument of dup2 is only a number until the call has ended. */
		if (i != 1 || !g_str_has_prefix(job->name, "dup") || find(job, value->number))
			visit_descriptor(job, value,
					 is_directory_argument(job, i) ? FILE_ROLE_DIRECTORY
								       : FILE_ROLE_DESCRIPTOR);
		for (size_t inner = 1; inner <= value->descendants; inner++)
			visit_descriptor(job, value + inner, FILE_ROLE_LISTED);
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
	/* SOCK_CLOEXEC has the same value. */
	if (is(job, "open") || is(job, "pipe2") || is(job, "socket") || is(job, "socketpair"))
		return job->call->args[1] & O_CLOEXEC;
	return is(job, "accept4") ? job->call->args[3] & O_CLOEXEC : is_fcntl(job, F_DUPFD_CLOEXEC);
}

/* Those that the call has put in memory: the numbers no longer stand for what they did. */
static void renew_descriptors(const struct job *job)
{
	struct used_file pair = { 0 };
	bool has_succeeded = job->call->has_result && !job->call->result;
	if (has_succeeded && g_str_has_prefix(job->name, "pipe"))
		pair.label = g_strdup_printf("<pipe %u>", ++job->all->pipes);
	if (has_succeeded && is(job, "socketpair")) {
		pair.label = g_strdup_printf("<socket pair %u>", ++job->all->socket_pairs);
		pair.protocol = socket_protocol_name(job->call);
	}
	for (size_t i = 0; i < job->decoded->count; i++) {
		const struct syscall_value *value = &job->decoded->items[i];
		if (!syscall_value_is_descriptor(value) || !value->is_output)
			continue;
		if (pair.label)
			add_file(job, value->number,
				 (struct used_file){ .label = g_strdup(pair.label),
						     .protocol = pair.protocol },
				 result_closes_at_exec(job));
		else
			forget(job, value->number);
	}
	clear_file(&pair);
}

/* Makes `fd` a copy of the call's first argument. */
static void copy_descriptor(const struct job *job, uint64_t fd)
{
	struct used_file *file = file_of(job, job->call->args[0]);
	if (file && (int)fd != (int)job->call->args[0])
		share_file(job->table, fd, (struct descriptor){ file, result_closes_at_exec(job) });
}

/* For a result that no path names. */
static void label_result(const struct job *job, struct used_file *file)
{
	if (is(job, "socket")) {
		file->protocol = socket_protocol_name(job->call);
		file->label = g_strdup_printf("%s without an address", file->protocol);
	} else if (g_str_has_prefix(job->name, "accept") && (int)job->call->args[0] >= 0) {
		const struct used_file *listener = file_of(job, job->call->args[0]);
		g_autofree char *peer = socket_address_name(job->decoded);
		file->protocol = listener->protocol ? listener->protocol : "socket";
		file->label = g_strdup_printf("%s from %s",
					      listener->label ? listener->label : listener->path,
					      peer ? peer : "?");
	} else if (!file->path) {
		file->label = g_strdup_printf("<from %s>", job->name);
	}
}

/* Makes `fd` the file that the call names or returns. */
static void open_file(const struct job *job, uint64_t fd)
{
	g_auto(SyscallValues) outcome;
	syscall_decode_outcome(job->call, SYSCALL_DETAIL_BRIEF, &outcome);
	struct used_file file = { 0 };
	for (size_t i = 0; i < job->count && !file.path; i++) {
		if (is_given_path(job, i))
			file = resolve_argument(job, i);
	}
	char *path = kernel_path_of(outcome.items);
	if (path) {
		g_free(file.path);
		file.path = path;
	}
	label_result(job, &file);
	struct used_file *added = add_file(job, fd, file, result_closes_at_exec(job));
	/* The wait for a connection belongs to the listener. */
	job->visit(added,
		   g_str_has_prefix(job->name, "accept") ? FILE_ROLE_LISTED : FILE_ROLE_OUTCOME,
		   job->context);
}

/* A socket that was bound to port 0 has another by the time that getsockname is asked. */
static bool reveals_port(const struct job *job)
{
	const struct descriptor *socket =
		is(job, "getsockname") ? find(job, job->call->args[0]) : NULL;
	return socket && socket->file->label && g_str_has_suffix(socket->file->label, ":0") &&
	       strstr(socket->file->label, " on ");
}

/* A connect names its socket even if it fails, or is still in progress. */
static void follow_address(const struct job *job)
{
	bool is_bind = is(job, "bind") || reveals_port(job);
	bool is_lasting = is_bind || is(job, "connect");
	if (!is_lasting && !g_str_has_prefix(job->name, "recv") &&
	    !g_str_has_prefix(job->name, "send"))
		return;
	g_autofree char *address = socket_address_name(job->decoded);
	struct used_file *socket = address ? file_of(job, job->call->args[0]) : NULL;
	if (!socket)
		return;
	const char *protocol = socket->protocol ? socket->protocol : "socket";
	/* Both directions of an exchange of datagrams get the same name. */
	struct used_file peer = { .label = g_strdup_printf("%s %s %s", protocol,
							   is_bind ? "on" : "to", address) };
	job->visit(&peer, FILE_ROLE_OUTCOME, job->context);
	if (is_lasting && !(is_bind && syscall_error(job->call))) {
		g_free(socket->label);
		socket->label = g_steal_pointer(&peer.label);
		socket->protocol = protocol;
		socket->note = NULL;
	}
	clear_file(&peer);
}

static gboolean close_if_in_range(void *fd, void *descriptor, void *context)
{
	const struct syscall_call *call = context;
	if (GPOINTER_TO_INT(fd) < 0 || GPOINTER_TO_UINT(fd) < (uint32_t)call->args[0] ||
	    GPOINTER_TO_UINT(fd) > (uint32_t)call->args[1])
		return false;
	((struct descriptor *)descriptor)->closes_at_exec = true;
	return !(call->args[2] & CLOSE_RANGE_CLOEXEC);
}

static void follow_success(const struct job *job)
{
	const struct syscall_call *call = job->call;
	if (g_str_has_prefix(job->name, "dup") || is_fcntl(job, F_DUPFD) ||
	    is_fcntl(job, F_DUPFD_CLOEXEC)) {
		copy_descriptor(job, (uint64_t)call->result);
	} else if (syscall_returns_descriptor(call)) {
		open_file(job, (uint64_t)call->result);
	} else if (is(job, "chdir")) {
		open_file(job, (uint64_t)AT_FDCWD);
	} else if (is(job, "fchdir")) {
		copy_descriptor(job, (uint64_t)AT_FDCWD);
	} else if (is(job, "close_range")) {
		g_hash_table_foreach_remove(job->table, close_if_in_range, (void *)call);
	} else if (is_fcntl(job, F_SETFD) || is_ioctl(job, FIOCLEX) || is_ioctl(job, FIONCLEX)) {
		struct descriptor *descriptor = find(job, call->args[0]);
		if (descriptor)
			descriptor->closes_at_exec = is(job, "ioctl") ? is_ioctl(job, FIOCLEX)
								      : call->args[2] & FD_CLOEXEC;
	}
}

void descriptors_follow(struct descriptors *descriptors, int32_t pid,
			const struct syscall_call *call, file_visitor *visit, void *context)
{
	const char *name = syscall_name(call->abi, call->nr);
	if (!call->has_args || !name)
		return;
	struct job job = { descriptors, table_of(descriptors, pid), call, name, visit, context };
	g_auto(SyscallValues) decoded;
	syscall_decode_args(call, SYSCALL_DETAIL_BRIEF, &decoded);
	job.decoded = &decoded;
	job.count = syscall_plain_values(call, &decoded, job.values);
	renew_descriptors(&job);
	for (size_t i = 0; i < decoded.count; i++)
		learn_kernel_path(&job, &decoded.items[i]);
	visit_arguments(&job);
	follow_address(&job);
	if (is(&job, "exit_group"))
		g_hash_table_remove(descriptors->processes, GINT_TO_POINTER(pid));
	else if (call->has_result && is(&job, "close") && (int)call->args[0] >= 0)
		forget(&job, call->args[0]); /* which it does even if it fails */
	else if (call->has_result && call->result >= 0)
		follow_success(&job);
}

static void inherit(void *fd, void *descriptor, void *table)
{
	share_file(table, GPOINTER_TO_UINT(fd), *(const struct descriptor *)descriptor);
}

void descriptors_fork(struct descriptors *descriptors, int32_t parent_pid, int32_t pid)
{
	if (pid == parent_pid)
		return;
	g_hash_table_remove(descriptors->processes, GINT_TO_POINTER(pid));
	g_hash_table_foreach(table_of(descriptors, parent_pid), inherit,
			     table_of(descriptors, pid));
}

static gboolean is_closed_at_exec(G_GNUC_UNUSED void *fd, void *descriptor,
				  G_GNUC_UNUSED void *context)
{
	return ((const struct descriptor *)descriptor)->closes_at_exec;
}

void descriptors_exec(struct descriptors *descriptors, int32_t pid)
{
	g_hash_table_foreach_remove(table_of(descriptors, pid), is_closed_at_exec, NULL);
}
