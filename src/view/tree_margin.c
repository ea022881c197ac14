#include "view/tree_margin.h"

#include "view/event_words.h"

enum { SECONDS_WIDTH = 10, COLUMN_WIDTH = 3 + DURATION_WIDTH, LABEL_WIDTH = 22 };
/* How far ahead the exec is looked for that names a thread. */
enum { EXEC_DISTANCE = 4 };

static void paint_thread(const struct margin *margin, GString *out)
{
	if (!margin->context->has_colour)
		return;
	g_string_append(out, "\033[1;3");
	g_string_append_c(out, '2' + (unsigned)margin->named->tid % 5);
	g_string_append_c(out, 'm');
}

static size_t time_width(const struct view_context *context)
{
	return context->wall.style ? wall_time_width(&context->wall) : SECONDS_WIDTH;
}

static void append_column_heads(const struct view_context *context, GString *out)
{
	if (context->hides_time)
		g_string_append(out, "# ");
	else
		g_string_append_printf(out, "#%*s%s      took  ", (int)time_width(context) - 1,
				       "time", context->line_times ? "     delta" : "");
}

void margin_init(struct margin *margin, const struct view_context *context,
		 const struct flow_batch *batch, GString *out)
{
	*margin = (struct margin){ .context = context,
				   .out = out,
				   .end = batch->events + batch->count,
				   .label = g_string_new(NULL),
				   .is_bare = !context->hides_time && !context->labels_threads,
				   .is_time_dressed = context->has_colour || context->line_times };
	if (!context->labels_threads) {
		margin->thread = margin->named = context->previous_thread;
	} else if (!context->previous_thread || context->begins_labels) {
		append_column_heads(context, out);
		g_string_append(out, context->hides_time ? "thread\n" : "  thread\n");
	}
}

void margin_deinit(struct margin *margin)
{
	g_string_free(margin->label, true);
}

/* The command's first execve is made by a thread that has no name yet. */
static const struct thread_identity *find_named(const struct margin *margin,
						const struct flow_event *event)
{
	const struct flow_event *end = event + MIN(margin->end - event, EXEC_DISTANCE);
	for (const struct flow_event *next = event; !event->thread->comm && next < end; next++) {
		if (next->type == FLOW_EXEC && next->thread->tid == event->thread->tid)
			return next->thread;
	}
	return event->thread;
}

void margin_change_thread(struct margin *margin, const struct flow_event *event)
{
	const struct thread_identity *named = find_named(margin, event);
	margin->thread = event->thread;
	if (named == margin->named)
		return;
	margin->named = named;
	bool is_label = margin->context->labels_threads;
	GString *out = is_label ? g_string_truncate(margin->label, 0) : margin->out;
	paint_thread(margin, out);
	if (!is_label)
		append_column_heads(margin->context, out);
	size_t start = out->len;
	(is_label ? thread_append_label : thread_append_heading)(named, out);
	size_t width = out->len - start;
	if (margin->context->has_colour)
		g_string_append(out, PLAIN);
	if (is_label)
		text_commit(out, put_spaces(text_reserve(out, 0),
					    2 + LABEL_WIDTH - MIN(width, LABEL_WIDTH)));
	else
		g_string_append_c(out, '\n');
}

void margin_update_time(struct margin *margin, uint64_t time)
{
	const struct wall_time *wall = &margin->context->wall;
	if (G_UNLIKELY(wall->style)) {
		margin->time_length =
			(size_t)(put_wall_time(margin->time, wall, time) - margin->time);
		margin->time_valid_until = time + (1000 - (time + wall->offset) % 1000);
		return;
	}
	uint64_t elapsed = time - margin->context->start_time;
	char *end = margin->context->facts->is_timed ? put_seconds(margin->time, elapsed, 3)
						     : put_string(margin->time, "         -");
	margin->time_length = (size_t)(end - margin->time);
	margin->time_valid_until = time + (1000 - elapsed % 1000);
}

/* Notes `time` as that of the thread's latest line, and gives the time since the one before. */
static uint64_t advance_thread(struct margin *margin, uint64_t time)
{
	GHashTable *times = margin->context->line_times;
	void *key = thread_key(margin->thread);
	uint64_t *latest = g_hash_table_lookup(times, key);
	if (!latest) {
		g_hash_table_insert(times, key, g_memdup2(&time, sizeof(time)));
		return FLOW_NO_DURATION;
	}
	uint64_t delta = time - MIN(*latest, time);
	*latest = time;
	return delta;
}

char *margin_put_dressed_time(struct margin *margin, char *at, uint64_t time)
{
	const struct view_context *context = margin->context;
	if (context->has_colour)
		at = put_string(at, DIM);
	at = put_bytes(at, margin->time, margin->time_length);
	if (context->line_times) {
		uint64_t delta = advance_thread(margin, time);
		at = delta == FLOW_NO_DURATION || !context->facts->is_timed
			     ? put_spaces(at, COLUMN_WIDTH)
			     : put_duration(put_spaces(at, 3), delta);
	}
	return context->has_colour ? put_string(at, PLAIN) : at;
}

char *margin_begin_blank(struct margin *margin, const struct flow_event *event, size_t size)
{
	return put_spaces(margin_reserve(margin, event, size),
			  time_width(margin->context) +
				  (size_t)(margin->context->line_times ? 2 : 1) * COLUMN_WIDTH);
}
