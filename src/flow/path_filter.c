#include "flow/path_filter.h"

#include "syscalls/describe.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

enum lifetime { KEPT_AT_EXEC = 1, CLOSED_AT_EXEC };

struct path_filter {
	char **patterns;
	/* By pid, and then by each descriptor that matches: its enum lifetime. */
	GHashTable *processes;
};

struct path_filter *path_filter_create(char **patterns)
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

static bool matches(const struct path_filter *filter, const uint8_t *bytes, size_t size)
{
	g_autofree char *path = g_strndup((const char *)bytes, size);
	const char *slash = strrchr(path, '/');
	for (char **pattern = filter->patterns; *pattern; pattern++) {
		if (!fnmatch(*pattern, slash && !strchr(*pattern, '/') ? slash + 1 : path, 0) ||
		    !fnmatch(*pattern, path, 0))
			return true;
	}
	return false;
}

static GHashTable *find_descriptors(const struct path_filter *filter, int32_t pid)
{
	return g_hash_table_lookup(filter->processes, GINT_TO_POINTER(pid));
}

static void add_descriptor(struct path_filter *filter, int32_t pid, void *descriptor,
			   void *lifetime)
{
	if (!find_descriptors(filter, pid))
		g_hash_table_insert(filter->processes, GINT_TO_POINTER(pid),
				    g_hash_table_new(NULL, NULL));
	g_hash_table_insert(find_descriptors(filter, pid), descriptor, lifetime);
}

/* A path that is given beside a directory's descriptor names another file than that. */
static bool refers_to_match(const struct path_filter *filter, GHashTable *descriptors,
			    const struct syscall_call *call, size_t argument_limit)
{
	struct syscall_value values[SYSCALL_MAX_ARGS];
	size_t count = syscall_values(call, values);
	bool has_path = false;
	bool has_descriptor = false;
	for (size_t i = 0; i < count; i++) {
		const struct syscall_value *value = &values[i];
		if (value->is_path && value->text && value->text_size) {
			has_path = true;
			if (matches(filter, value->text, value->text_size))
				return true;
		}
		has_descriptor |=
			value->is_descriptor && descriptors && i < argument_limit &&
			g_hash_table_contains(descriptors, GINT_TO_POINTER((int)value->number));
	}
	for (size_t i = 0; i < call->capture_count; i++) {
		const struct syscall_capture *capture = &call->captures[i];
		if (capture->flags & SYSCALL_CAPTURE_DESCRIPTOR_PATH &&
		    (!has_path || capture->argument == SYSCALL_MAX_ARGS) &&
		    matches(filter, capture->bytes, capture->size))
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

bool path_filter_matches(struct path_filter *filter, int32_t pid, const struct syscall_call *call)
{
	if (!call->has_args)
		return false;
	GHashTable *descriptors = find_descriptors(filter, pid);
	bool is_match = refers_to_match(filter, descriptors, call, SYSCALL_MAX_ARGS);
	if (!call->has_result || call->result < 0)
		return is_match;
	if (syscall_returns_descriptor(call) || duplicates_by_fcntl(call)) {
		/* dup2's second descriptor is what it replaces. */
		void *made = GINT_TO_POINTER((int)call->result);
		if (is_match && refers_to_match(filter, descriptors, call, 1))
			add_descriptor(filter, pid, made,
				       GINT_TO_POINTER(lifetime_of_result(call)));
		else if (descriptors)
			g_hash_table_remove(descriptors, made);
	} else if (descriptors && syscall_is(call, "close")) {
		g_hash_table_remove(descriptors, GINT_TO_POINTER((int)call->args[0]));
	} else if (descriptors && syscall_is(call, "close_range") && !call->args[2]) {
		g_hash_table_foreach_remove(descriptors, is_in_closed_range, (void *)call);
	}
	return is_match;
}

void path_filter_fork(struct path_filter *filter, int32_t parent_pid, int32_t pid)
{
	if (pid == parent_pid)
		return;
	g_hash_table_remove(filter->processes, GINT_TO_POINTER(pid));
	GHashTable *inherited = find_descriptors(filter, parent_pid);
	if (!inherited)
		return;
	GHashTableIter iterator;
	void *descriptor = NULL;
	void *lifetime = NULL;
	g_hash_table_iter_init(&iterator, inherited);
	while (g_hash_table_iter_next(&iterator, &descriptor, &lifetime))
		add_descriptor(filter, pid, descriptor, lifetime);
}

static gboolean is_closed_at_exec(G_GNUC_UNUSED void *descriptor, void *lifetime,
				  G_GNUC_UNUSED void *context)
{
	return GPOINTER_TO_INT(lifetime) == CLOSED_AT_EXEC;
}

void path_filter_exec(struct path_filter *filter, int32_t pid)
{
	GHashTable *descriptors = find_descriptors(filter, pid);
	if (descriptors)
		g_hash_table_foreach_remove(descriptors, is_closed_at_exec, NULL);
}
