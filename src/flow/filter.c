#include "flow/filter.h"

#include "base/near_names.h"
#include "base/printable.h"
#include "flow/path_patterns.h"
#include "syscalls/describe.h"

#include <fnmatch.h>

void flow_filter_deinit(struct flow_filter *filter)
{
	g_strfreev(filter->cgroups);
	g_strfreev(filter->from);
	g_strfreev(filter->hidden);
	g_strfreev(filter->skipped);
	g_strfreev(filter->libraries);
	g_strfreev(filter->sources);
	path_patterns_destroy(filter->paths);
	g_clear_pointer(&filter->tids, g_array_unref);
	g_clear_pointer(&filter->pids, g_array_unref);
	g_clear_pointer(&filter->errors, g_array_unref);
}

static bool is_within(const char *path, const char *ancestor)
{
	path += strspn(path, "/");
	ancestor += strspn(ancestor, "/");
	size_t length = strlen(ancestor);
	while (length && ancestor[length - 1] == '/')
		length--;
	return !strncmp(path, ancestor, length) &&
	       (!length || !path[length] || path[length] == '/');
}

static bool has_number(const GArray *numbers, int number)
{
	for (guint i = 0; numbers && i < numbers->len; i++) {
		if (g_array_index(numbers, int, i) == number)
			return true;
	}
	return false;
}

bool flow_filter_has_thread(const struct flow_filter *filter, const struct thread_identity *thread)
{
	if ((filter->tids || filter->pids) && !has_number(filter->tids, thread->tid) &&
	    !has_number(filter->pids, thread->pid))
		return false;
	for (char **cgroup = filter->cgroups; cgroup && thread->cgroup && *cgroup; cgroup++) {
		if (is_within(thread->cgroup, *cgroup))
			return true;
	}
	return !filter->cgroups;
}

/* `libc` stands for libc.so.6 and libc-2.31.so, but not for libcrypto. */
static bool names_file(const char *pattern, const char *name)
{
	const char *slash = strrchr(pattern, '/');
	pattern = slash ? slash + 1 : pattern;
	return !fnmatch(pattern, name, 0) ||
	       (g_str_has_prefix(name, pattern) && strchr(".-", name[strlen(pattern)]));
}

bool flow_filter_has_library(const struct flow_filter *filter, const struct binary *binary)
{
	for (char **pattern = filter->libraries; pattern && binary && *pattern; pattern++) {
		if (names_file(*pattern, binary_name(binary)))
			return true;
	}
	return !filter->libraries;
}

/* NULL if the pattern names one of the files. */
static char *explain_library_miss(const char *pattern, const GList *names)
{
	for (const GList *link = names; link; link = link->next) {
		if (names_file(pattern, link->data))
			return NULL;
	}
	struct near_names *near = near_names_create(pattern);
	for (const GList *link = names; link; link = link->next) {
		g_autofree char *stem = g_strndup(link->data, strcspn(link->data, "."));
		near_names_offer(near, strchr(pattern, '.') ? link->data : stem);
	}
	g_autofree char *nearest = near_names_list(near);
	near_names_destroy(near);
	g_autofree char *text = printable_copy(pattern);
	g_autofree char *advice = pattern_advice(pattern, nearest);
	return g_strdup_printf("--lib: no file that was seen matches '%s'%s", text,
			       *advice ? advice : "; ptflow report --by=library lists them");
}

void flow_filter_list_library_misses(const struct flow_filter *filter, GHashTable *binary_names,
				     GPtrArray *lines)
{
	g_autoptr(GList) names = g_hash_table_get_keys(binary_names);
	for (char **pattern = filter->libraries; pattern && *pattern; pattern++) {
		char *miss = explain_library_miss(*pattern, names);
		if (miss)
			g_ptr_array_add(lines, miss);
	}
}

bool flow_filter_has_syscall(const struct flow_filter *filter, const struct syscall_record *syscall)
{
	if (!syscall)
		return !flow_filter_seeks_syscalls(filter) && !filter->slower;
	const struct syscall_call *call = &syscall->call;
	uint64_t duration = 0;
	if (filter->selects_syscalls &&
	    !syscall_selection_has(&filter->selection, call->abi, call->nr))
		return false;
	if (filter->slower &&
	    (filter->slower_counts_instructions ||
	     !syscall_record_least_duration(syscall, &duration) || duration < filter->slower))
		return false;
	enum syscall_status status = !call->has_result	   ? STATUS_UNFINISHED
				     : syscall_error(call) ? STATUS_FAILED
							   : STATUS_SUCCESSFUL;
	/* A blocked call is judged when it is resumed. */
	if (filter->hidden_statuses &&
	    (syscall->is_blocked || filter->hidden_statuses & 1U << status))
		return false;
	if (filter->errors &&
	    has_number(filter->errors, syscall_error(call)) == filter->excludes_errors)
		return false;
	return !filter->wants_failures || syscall_error(call);
}

bool flow_filter_seeks_syscalls(const struct flow_filter *filter)
{
	return filter->selects_syscalls || filter->wants_failures || filter->hidden_statuses ||
	       filter->paths;
}

bool flow_filter_is_selective(const struct flow_filter *filter)
{
	return filter->cgroups || filter->tids || filter->pids || filter->from || filter->hidden ||
	       filter->skipped || filter->sources || filter->libraries || filter->depth ||
	       filter->hides_syscalls || filter->hides_library_internals || filter->slower ||
	       filter->hidden_signals || flow_filter_seeks_syscalls(filter);
}
