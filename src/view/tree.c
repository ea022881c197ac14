/* The call tree, for people. docs/viewing.md explains its marks. */
#include "symbols/source_place.h"
#include "syscalls/describe.h"
#include "view/event_words.h"
#include "view/fold.h"
#include "view/took.h"
#include "view/view.h"

enum {
	TIME_SIZE = 32,
	/* The indent starts again after this many levels, behind the depth in brackets. */
	WRAP_DEPTH = 48,
};

#define PLAIN "\033[m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define BOLD_RED "\033[1;31m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"

struct tree {
	const struct view_context *context;
	GString *out;
	const struct thread_identity *thread;
	/* The time column, kept while it stays the same. */
	uint64_t time_valid_until;
	char time[TIME_SIZE];
	size_t time_length;
};

static inline void paint(struct tree *tree, const char *colour)
{
	if (G_UNLIKELY(tree->context->has_colour))
		g_string_append(tree->out, colour);
}

static void announce_thread(struct tree *tree, const struct thread_identity *thread)
{
	tree->thread = thread;
	if (tree->context->has_colour)
		g_string_append_printf(tree->out, "\033[1;3%um", 2 + (unsigned)thread->tid % 5);
	g_string_append(tree->out, tree->context->line_times ? "#     time     delta      took  "
							     : "#     time      took  ");
	thread_append_heading(thread, tree->out);
	paint(tree, PLAIN);
	g_string_append_c(tree->out, '\n');
}

static void update_time(struct tree *tree, uint64_t time)
{
	uint64_t elapsed = time - tree->context->start_time;
	char *end = tree->context->facts->is_timed ? put_seconds(tree->time, elapsed, 3)
						   : put_string(tree->time, "         -");
	tree->time_length = (size_t)(end - tree->time);
	tree->time_valid_until = time + (1000 - elapsed % 1000);
}

/* Notes `time` as that of the thread's latest line, and gives the time since the one before. */
static uint64_t advance_thread(struct tree *tree, uint64_t time)
{
	void *key = thread_key(tree->thread);
	uint64_t *latest = g_hash_table_lookup(tree->context->line_times, key);
	if (!latest) {
		g_hash_table_insert(tree->context->line_times, key, g_memdup2(&time, sizeof(time)));
		return FLOW_NO_DURATION;
	}
	uint64_t delta = time - MIN(*latest, time);
	*latest = time;
	return delta;
}

static char *put_dressed_time(struct tree *tree, char *at, uint64_t time)
{
	const struct view_context *context = tree->context;
	if (context->has_colour)
		at = put_string(at, DIM);
	at = put_bytes(at, tree->time, tree->time_length);
	if (context->line_times) {
		uint64_t delta = advance_thread(tree, time);
		at = delta == FLOW_NO_DURATION || !context->facts->is_timed
			     ? put_spaces(at, 3 + DURATION_WIDTH)
			     : put_duration(put_spaces(at, 3), delta);
	}
	return context->has_colour ? put_string(at, PLAIN) : at;
}

/* Reserves `size` bytes besides the columns and the indent, and puts the time. */
static inline char *begin_line(struct tree *tree, const struct flow_event *event, size_t size)
{
	if (G_UNLIKELY(event->thread != tree->thread))
		announce_thread(tree, event->thread);
	if (G_UNLIKELY(tree->time_valid_until - event->time - 1 >= 1000))
		update_time(tree, event->time);
	char *at = text_reserve(tree->out, size);
	if (G_UNLIKELY(tree->context->has_colour || tree->context->line_times))
		return put_dressed_time(tree, at, event->time);
	memcpy(at, tree->time, TIME_SIZE);
	return at + tree->time_length;
}

static inline char *put_indent(char *at, uint32_t depth)
{
	at = put_spaces(at, 4);
	if (G_UNLIKELY(depth >= WRAP_DEPTH)) {
		*at++ = '[';
		at = put_string(put_unsigned(at, depth), "] ");
		depth %= WRAP_DEPTH;
	}
	return put_spaces(at, 2 * (size_t)depth);
}

static inline size_t name_size(const struct flow_event *event)
{
	return event->function ? event->function->name_length : 0;
}

static inline char *put_name(char *at, const struct flow_event *event)
{
	if (G_LIKELY(event->function))
		return put_bytes(at, event->function->name, event->function->name_length);
	return event->type == FLOW_CALL && event->to ? put_hex(put_string(at, "0x"), event->to)
						     : put_string(at, "?");
}

static char *put_rare_kind(char *at, const struct flow_event *event)
{
	if (event->kind == FRAME_UNWOUND)
		at = put_string(at, "  <unwound>");
	else if (event->kind == FRAME_INLINE && event->type == FLOW_CALL)
		at = put_string(at, "  <inlined>");
	else if (event->kind == FOLD_START_UP)
		at = put_string(at, "  <loader start-up, folded>");
	else if (event->kind == FOLD_BINDING)
		at = put_string(at, "  <lazy binding, folded>");
	else if (event->kind == FRAME_SIGNAL)
		at = put_string(at, "  <signal handler>");
	else if (event->kind == FRAME_FIBER)
		at = put_string(at, event->type == FLOW_RETURN ? "  <suspended>"
				    : event->to		       ? "  <new fiber>"
							       : "  <resumed>");
	else if (event->kind == FRAME_TAIL && event->type == FLOW_CALL)
		at = put_string(at, "  <tail call>");
	return event->is_uncertain ? put_string(at, "  <uncertain>") : at;
}

static inline char *put_kind(char *at, const struct flow_event *event)
{
	return G_LIKELY(event->kind == FRAME_INSTRUCTION) ? at : put_rare_kind(at, event);
}

static inline void end_line(struct tree *tree, char *at)
{
	*at++ = '\n';
	text_commit(tree->out, at);
}

static char *put_site(struct tree *tree, char *at, const struct source_place *site)
{
	if (!site->file)
		return at;
	const char *name = source_place_file_name(site);
	text_commit(tree->out, at);
	at = put_string(put_string(text_reserve(tree->out, strlen(name)), "  at "), name);
	return put_unsigned(put_string(at, ":"), site->line);
}

static char *put_repeat_time(char *at, const struct timeline_facts *facts,
			     const struct flow_event *repeat)
{
	return repeat->kind == REPEAT_OF_SYSCALLS && repeat->duration != FLOW_NO_DURATION
		       ? put_took(at, repeat->duration, ' ')
		       : put_frame_time(at, facts, repeat->duration);
}

static char *put_count(const struct tree *tree, char *at, const struct flow_event *repeat)
{
	bool has_colour = tree->context->has_colour;
	at = put_unsigned(put_string(at, has_colour ? "  " YELLOW "x " : "  x "), repeat->from);
	return has_colour ? put_string(at, PLAIN) : at;
}

/* For a round of more than one line. */
static void write_repeat(struct tree *tree, const struct flow_event *repeat)
{
	char *at = put_repeat_time(begin_line(tree, repeat, 0), tree->context->facts, repeat);
	at = put_string(put_indent(at, repeat->depth), "^ the last ");
	if (repeat->branch_detail > 1)
		at = put_string(put_unsigned(at, repeat->branch_detail), " calls");
	else
		at = put_string(at, "call");
	end_line(tree, put_count(tree, at, repeat));
}

/* `leaf_end` is the frame's return if nothing happens inside it. It and `repeat` may be NULL. */
static inline void write_call(struct tree *tree, const struct flow_event *event,
			      const struct flow_event *leaf_end, const struct flow_event *repeat)
{
	char *at = begin_line(tree, event, name_size(event));
	if (leaf_end)
		at = put_frame_time(at, tree->context->facts,
				    (repeat ? repeat : leaf_end)->duration);
	else
		at = put_mark(at, flow_event_is_inferred(event) ? '?' : ' ');
	at = put_name(put_indent(at, event->depth), event);
	at = put_kind(leaf_end ? put_string(at, "();") : put_string(at, "() {"), event);
	if (leaf_end)
		at = put_kind(at, leaf_end);
	if (repeat)
		at = put_count(tree, at, repeat);
	end_line(tree, G_UNLIKELY(event->site) ? put_site(tree, at, event->site) : at);
}

/* Closes `count` frames, of which `event` is the outermost. */
static inline void write_return(struct tree *tree, const struct flow_event *event, size_t count)
{
	char *at = begin_line(tree, event, name_size(event) + count);
	at = put_indent(put_frame_time(at, tree->context->facts, event->duration), event->depth);
	do
		*at++ = '}';
	while (--count);
	*at++ = ' ';
	end_line(tree, put_kind(put_name(at, event), event));
}

static void write_syscall(struct tree *tree, const struct flow_event *event,
			  const struct flow_event *repeat)
{
	uint64_t duration;
	char *at = begin_line(tree, event, 0);
	if (repeat)
		at = put_repeat_time(at, tree->context->facts, repeat);
	else
		at = event->syscall && syscall_record_duration(event->syscall, &duration)
			     ? put_took(at, duration, ' ')
			     : put_mark(at, ' ');
	text_commit(tree->out, put_indent(at, event->depth));
	paint(tree, event->syscall && syscall_error(&event->syscall->call) ? RED : CYAN);
	event_append_description(event, tree->out);
	paint(tree, PLAIN);
	at = text_reserve(tree->out, 0);
	end_line(tree, repeat ? put_count(tree, at, repeat) : at);
}

static void write_remark(struct tree *tree, const struct flow_event *event)
{
	GString *out = tree->out;
	text_commit(out, put_indent(put_mark(begin_line(tree, event, 0), ' '), event->depth));
	paint(tree, event->type == FLOW_GAP ? BOLD_RED : YELLOW);
	event_append_description(event, out);
	paint(tree, PLAIN);
	g_string_append_c(out, '\n');
}

static inline bool is_return_of(const struct flow_event *event, const struct flow_event *end,
				const struct thread_identity *thread)
{
	return event < end && event->type == FLOW_RETURN && event->thread == thread;
}

/* The repeat whose round is just the `size` events from `event`, or NULL. */
static inline const struct flow_event *repeat_of(const struct flow_event *event, size_t size,
						 const struct flow_event *end)
{
	const struct flow_event *next = event + size;
	return next < end && next->type == FOLD_REPEAT && next->to == size ? next : NULL;
}

/* Whether two returns in a row share a line. */
static inline bool close_together(const struct flow_event *inner, const struct flow_event *outer)
{
	return inner->kind == FRAME_FIBER
		       ? outer->kind == FRAME_FIBER
		       : flow_event_is_inferred(inner) && flow_event_is_inferred(outer);
}

/* Writes a call's line, and returns the last event that the line stands for. */
static inline const struct flow_event *
write_opening(struct tree *tree, const struct flow_event *event, const struct flow_event *end)
{
	bool is_leaf = is_return_of(event + 1, end, event->thread);
	const struct flow_event *repeat = is_leaf ? repeat_of(event, 2, end) : NULL;
	write_call(tree, event, is_leaf ? event + 1 : NULL, repeat);
	return repeat ? repeat : event + is_leaf;
}

static void format_tree(const struct view_context *context, const struct flow_batch *batch,
			GString *out)
{
	struct tree tree = { .context = context, .out = out, .thread = context->previous_thread };
	if (!context->is_continued && context->facts->counts_instructions)
		g_string_append(
			out,
			"# Stepping distorts time, so calls are measured in instructions (in). "
			"Syscalls have their real durations.\n");
	if (!context->is_continued && context->facts->has_stacks && !context->facts->has_branches)
		g_string_append(out, "# Frames are inferred (?) from each syscall's stack: "
				     "functions that make no syscall are not seen.\n");
	const struct flow_event *end = batch->events + batch->count;
	for (const struct flow_event *event = batch->events; event < end; event++) {
		if (event->type == FLOW_CALL) {
			event = write_opening(&tree, event, end);
		} else if (event->type == FLOW_RETURN) {
			size_t count = 1;
			for (; event->kind != FRAME_INSTRUCTION &&
			       is_return_of(event + 1, end, event->thread) &&
			       close_together(event, event + 1);
			     event++)
				count++;
			write_return(&tree, event, count);
		} else if (event->type == FLOW_SYSCALL || event->type == FLOW_SYSCALL_EXIT) {
			const struct flow_event *repeat = repeat_of(event, 1, end);
			write_syscall(&tree, event, repeat);
			event = repeat ? repeat : event;
		} else if (event->type == FOLD_REPEAT) {
			write_repeat(&tree, event);
		} else {
			write_remark(&tree, event);
		}
	}
}

const struct view tree_view = { .name = "tree", .renumbers = true, .format = format_tree };
