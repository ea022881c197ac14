#include "view/report/processes.h"

#include "view/signal_words.h"

enum { KEY_SIZE = 24 };

struct report_row *report_process(struct report_table *table, const struct thread_identity *thread)
{
	char key[KEY_SIZE];
	g_snprintf(key, sizeof(key), "%d#%u", thread->pid, thread->pid_reuses);
	const char *name = thread->comm ? thread->comm : "?";
	struct report_row *row = report_table_get(table, key, name, NULL);
	row->pid = thread->pid;
	if (thread->tid == thread->pid && thread->comm && !row->detail) {
		g_free(row->name);
		row->name = g_strdup(name);
	}
	return row;
}

void report_processes_apply(struct report_table *table, const struct flow_event *event)
{
	const struct thread_identity *thread = event->thread;
	if (event->type == FLOW_FORK && event->parent->pid != thread->pid) {
		struct report_row *parent = report_process(table, event->parent);
		struct report_row *child = report_process(table, thread);
		/* A damaged recording may make a process its own ancestor. */
		const struct report_row *above =
			child == parent || child->has_children ? parent : NULL;
		while (above && above != child)
			above = above->parent;
		child->parent = above ? NULL : parent;
		parent->has_children = true;
	} else if (event->type != FLOW_FORK && thread->tid == thread->pid) {
		struct report_row *row = report_process(table, thread);
		/* The leader also exits when another thread makes an exec. */
		g_clear_pointer(&row->detail, g_free);
		if (event->type == FLOW_EXIT) {
			GString *end = g_string_new(NULL);
			wait_status_append_description(event->wait_status, end);
			row->detail = g_string_free(end, false);
		}
	}
}
