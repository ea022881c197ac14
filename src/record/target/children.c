#include "record/target/children.h"

#include "base/printable.h"
#include "base/proc_task.h"
#include "record/core/signals.h"

#include <unistd.h>

enum { NAMED_MAX = 8 };

/* By pid, a GArray of its children. Not every kernel has /proc/TID/children. */
static GHashTable *read_families(void)
{
	GHashTable *families =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GArray) all = proc_list_processes();
	for (unsigned i = 0; i < all->len; i++) {
		pid_t pid = g_array_index(all, pid_t, i);
		void *parent = GINT_TO_POINTER(proc_status_number(pid, "PPid", 0, 0));
		if (!g_hash_table_contains(families, parent))
			g_hash_table_insert(families, parent,
					    g_array_new(false, false, sizeof(pid_t)));
		g_array_append_val((GArray *)g_hash_table_lookup(families, parent), pid);
	}
	return families;
}

/* A main thread that has exited stays, as a zombie, while the others run. */
static bool is_alive(pid_t pid)
{
	return !proc_is_dead(pid) || proc_status_number(pid, "Threads", 0, 0) > 1;
}

GArray *children_list(const GArray *pids)
{
	g_autoptr(GHashTable) families = read_families();
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_hash_table_add(seen, GINT_TO_POINTER(getpid()));
	g_hash_table_add(seen, GINT_TO_POINTER(signals_front_pid()));
	GArray *found = g_array_new(false, false, sizeof(pid_t));
	g_array_append_vals(found, pids->data, pids->len);
	for (unsigned i = 0; i < pids->len; i++)
		g_hash_table_add(seen, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
	for (unsigned i = 0; i < found->len; i++) {
		const GArray *children = g_hash_table_lookup(
			families, GINT_TO_POINTER(g_array_index(found, pid_t, i)));
		for (unsigned j = 0; children && j < children->len; j++) {
			pid_t child = g_array_index(children, pid_t, j);
			if (g_hash_table_add(seen, GINT_TO_POINTER(child)) && is_alive(child))
				g_array_append_val(found, child);
		}
	}
	return g_array_remove_range(found, 0, pids->len);
}

char *children_describe_untraced(const struct target *target)
{
	g_autoptr(GArray) children = children_list(target->pids);
	if (!children->len)
		return NULL;
	GString *line = g_string_new("children that are not traced:");
	for (unsigned i = 0; i < MIN(children->len, NAMED_MAX); i++) {
		pid_t pid = g_array_index(children, pid_t, i);
		g_autofree char *raw = proc_read_name(pid);
		g_autofree char *name = printable_copy(raw ? raw : "?");
		g_string_append_printf(line, "%s %s[%d]", i ? "," : "", name, (int)pid);
	}
	if (children->len > NAMED_MAX)
		g_string_append_printf(line, " and %u more", children->len - NAMED_MAX);
	return g_string_free(g_string_append(line, "; --children takes them too"), false);
}
