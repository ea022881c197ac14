#include "flow/path_watch.h"

#include "syscalls/describe.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

enum lifetime { KEPT_AT_EXEC = 1, CLOSED_AT_EXEC };

struct path_watch {
	char **patterns;
	/* By pid, and then by each descriptor that matches: its enum lifetime. */
	GHashTable *processes;
};

struct path_watch *path_watch_create(char **patterns)
{
	struct path_watch *watch = g_new(struct path_watch, 1);
	*watch = (struct path_watch){ patterns,
				      g_hash_table_new_full(NULL, NULL, NULL,
							    (GDestroyNotify)g_hash_table_unref) };
	return watch;
}

void path_watch_destroy(struct path_watch *watch)
{
	if (!watch)
		return;
	g_hash_table_unref(watch->processes);
	g_free(watch);
}

static bool matches(const struct path_watch *watch, const uint8_t *bytes, size_t size)
{
	g_autofree char *path = g_strndup((const char *)bytes, size);
	const char *slash = strrchr(path, '/');
	for (char **pattern = watch->patterns; *pattern; pattern++) {
		if (!fnmatch(*pattern, slash && !strchr(*pattern, '/') ? slash + 1 : path, 0) ||
		    !fnmatch(*pattern, path, 0))
			return true;
	}
	return false;
}

static GHashTable *find_descriptors(const struct path_watch *watch, int32_t pid)
{
	return g_hash_table_lookup(watch->processes, GINT_TO_POINTER(pid));
}

static void add_descriptor(struct path_watch *watch, int32_t pid, void *descriptor, void *lifetime)
{
	if (!find_descriptors(watch, pid))
		g_hash_table_insert(watch->processes, GINT_TO_POINTER(pid),
				    g_hash_table_new(NULL, NULL));
	g_hash_table_insert(find_descriptors(watch, pid), descriptor, lifetime);
}

/* A path that is given beside a directory's descriptor names another file than that. */
static bool is_about_match(const struct path_watch *watch, GHashTable *descriptors,
			   const struct syscall_call *call, size_t descriptors_heeded)
{
	struct syscall_value values[SYSCALL_MAX_ARGS];
	size_t count = syscall_values(call, values);
	bool has_path = false;
	bool has_descriptor = false;
	for (size_t i = 0; i < count; i++) {
		const struct syscall_value *value = &values[i];
		if (value->is_path && value->text && value->text_size) {
			has_path = true;
			if (matches(watch, value->text, value->text_size))
				return true;
		}
		has_descriptor |=
			value->is_descriptor && descriptors && i < descriptors_heeded &&
			g_hash_table_contains(descriptors, GINT_TO_POINTER((int)value->number));
	}
	for (size_t i = 0; i < call->capture_count; i++) {
		const struct syscall_capture *capture = &call->captures[i];
		if (capture->flags & SYSCALL_CAPTURE_DESCRIPTOR_PATH &&
		    (!has_path || capture->argument == SYSCALL_MAX_ARGS) &&
		    matches(watch, capture->bytes, capture->size))
			return true;
	}
	return has_descriptor && !has_path;
}

static bool duplicates_by_fcntl(const struct syscall_call *call)
{
	return (syscall_is(call, "fcntl") || syscall_is(call, "fcntl64")) &&
	       (call->args[1] == F_DUPFD || call->args[1] == F_DUPFD_CLOEXEC);
}

static enum lifetime lifetime_of_result(const struct syscall_call *call)
{
	bool closes = false;
	if (duplicates_by_fcntl(call))
		closes = call->args[1] == F_DUPFD_CLOEXEC;
	else if (syscall_is(call, "openat") || syscall_is(call, "dup3"))
		closes = call->args[2] & O_CLOEXEC;
	else if (syscall_is(call, "open"))
		closes = call->args[1] & O_CLOEXEC;
	return closes ? CLOSED_AT_EXEC : KEPT_AT_EXEC;
}

static gboolean is_in_closed_range(void *descriptor, G_GNUC_UNUSED void *lifetime, void *context)
{
	const struct syscall_call *call = context;
	return GPOINTER_TO_UINT(descriptor) >= (uint32_t)call->args[0] &&
	       GPOINTER_TO_UINT(descriptor) <= (uint32_t)call->args[1];
}

bool path_watch_takes(struct path_watch *watch, int32_t pid, const struct syscall_call *call)
{
	if (!call->has_args)
		return false;
	GHashTable *descriptors = find_descriptors(watch, pid);
	bool is_match = is_about_match(watch, descriptors, call, SYSCALL_MAX_ARGS);
	if (!call->has_result || call->result < 0)
		return is_match;
	if (syscall_returns_descriptor(call) || duplicates_by_fcntl(call)) {
		/* dup2's second descriptor is what it replaces. */
		void *made = GINT_TO_POINTER((int)call->result);
		if (is_match && is_about_match(watch, descriptors, call, 1))
			add_descriptor(watch, pid, made, GINT_TO_POINTER(lifetime_of_result(call)));
		else if (descriptors)
			g_hash_table_remove(descriptors, made);
	} else if (descriptors && syscall_is(call, "close")) {
		g_hash_table_remove(descriptors, GINT_TO_POINTER((int)call->args[0]));
	} else if (descriptors && syscall_is(call, "close_range") && !call->args[2]) {
		g_hash_table_foreach_remove(descriptors, is_in_closed_range, (void *)call);
	}
	return is_match;
}

void path_watch_fork(struct path_watch *watch, int32_t parent_pid, int32_t pid)
{
	if (pid == parent_pid)
		return;
	g_hash_table_remove(watch->processes, GINT_TO_POINTER(pid));
	GHashTable *inherited = find_descriptors(watch, parent_pid);
	if (!inherited)
		return;
	GHashTableIter iterator;
	void *descriptor = NULL;
	void *lifetime = NULL;
	g_hash_table_iter_init(&iterator, inherited);
	while (g_hash_table_iter_next(&iterator, &descriptor, &lifetime))
		add_descriptor(watch, pid, descriptor, lifetime);
}

static gboolean is_closed_at_exec(G_GNUC_UNUSED void *descriptor, void *lifetime,
				  G_GNUC_UNUSED void *context)
{
	return GPOINTER_TO_INT(lifetime) == CLOSED_AT_EXEC;
}

void path_watch_exec(struct path_watch *watch, int32_t pid)
{
	GHashTable *descriptors = find_descriptors(watch, pid);
	if (descriptors)
		g_hash_table_foreach_remove(descriptors, is_closed_at_exec, NULL);
}
