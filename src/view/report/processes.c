#include "view/report/processes.h"

#include "base/printable.h"
#include "base/shell_words.h"
#include "view/signal_words.h"
#include "view/text.h"

enum { KEY_SIZE = 24, SHORT_COMMAND_WIDTH = 60 };

static void set_arguments(struct report_row *row, char *const *arguments)
{
	g_strfreev(row->arguments);
	row->arguments = g_strdupv((char **)arguments);
	for (char **word = row->arguments; word && *word; word++) {
		g_autofree char *raw = *word;
		*word = printable_copy(raw);
	}
}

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
	if (!row->arguments || (thread->tid == thread->pid && !row->detail))
		set_arguments(row, thread->arguments);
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

void report_process_append_command(const struct report_row *row, bool is_short, GString *out)
{
	if (!row->arguments || !*row->arguments)
		return;
	size_t start = g_string_append(out, "  $ ")->len;
	shell_words_append(row->arguments, g_strv_length(row->arguments), out);
	if (!is_short || g_utf8_strlen(out->str + start, -1) <= SHORT_COMMAND_WIDTH)
		return;
	const char *end = g_utf8_offset_to_pointer(out->str + start, SHORT_COMMAND_WIDTH);
	g_string_append(g_string_truncate(out, (size_t)(end - out->str)), "...");
}

void report_process_append_json_arguments(const struct report_row *row, GString *out)
{
	g_string_append(out, row->arguments ? ",\"arguments\":[" : ",\"arguments\":null");
	for (size_t i = 0; row->arguments && row->arguments[i]; i++)
		text_append_json_value(out, i ? "," : "", row->arguments[i]);
	g_string_append(out, row->arguments ? "]" : "");
}
