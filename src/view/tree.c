/* The call tree, for people. docs/viewing.md explains its marks. */
#include "symbols/source_place.h"
#include "syscalls/describe.h"
#include "values/text.h"
#include "view/event_words.h"
#include "view/fold_events.h"
#include "view/took.h"
#include "view/tree_margin.h"

#define RED "\033[31m"
#define BOLD_RED "\033[1;31m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"

static inline void paint(struct margin *margin, const char *colour)
{
	if (G_UNLIKELY(margin->context->has_colour))
		g_string_append(margin->out, colour);
}

/* For lines other than calls, returns and repeats. */
static uint32_t line_depth(const struct margin *margin, const struct flow_event *event)
{
	return margin->context->shows_paths ? (uint32_t)event->to : event->depth;
}

static inline size_t name_size(const struct flow_event *event)
{
	return event->function ? event->function->short_name_length : 0;
}

static inline char *put_name(char *at, const struct flow_event *event)
{
	if (G_LIKELY(event->function))
		return put_bytes(at, event->function->short_name,
				 event->function->short_name_length);
	return event->type == FLOW_CALL && event->to ? put_hex(put_string(at, "0x"), event->to)
						     : put_string(at, "?");
}

static inline char *put_callee(char *at, const struct flow_event *event)
{
	at = put_name(at, event);
	return event->function && event->function->has_parameters ? at : put_string(at, "()");
}

static char *put_arguments(struct margin *margin, char *at, const struct flow_event *call)
{
	const struct call_values *values = flow_event_values(call);
	if (!values)
		return put_callee(at, call);
	text_commit(margin->out, at);
	call_append_with_arguments(call->function, values, margin->out);
	return text_reserve(margin->out, 0);
}

static char *put_result(struct margin *margin, char *at, const struct flow_event *end)
{
	const struct call_values *values = flow_event_values(end);
	if (!values || call_values_are_void(values))
		return at;
	text_commit(margin->out, put_string(at, " = "));
	call_values_append(values, margin->out);
	return text_reserve(margin->out, 0);
}

static char *put_rare_kind(char *at, const struct flow_event *event)
{
	if (event->kind == FRAME_UNWOUND)
		at = put_string(at, "  <unwound>");
	else if (event->kind == FRAME_INLINE && event->type == FLOW_CALL)
		at = put_string(at, "  <inlined>");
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

static inline void end_line(struct margin *margin, char *at)
{
	*at++ = '\n';
	text_commit(margin->out, at);
}

static char *put_site(struct margin *margin, char *at, const struct source_place *site)
{
	if (!site->file)
		return at;
	const char *name = source_place_file_name(site);
	text_commit(margin->out, at);
	at = put_string(put_string(text_reserve(margin->out, strlen(name)), "  at "), name);
	return put_unsigned(put_string(at, ":"), site->line);
}

static char *put_repeat_time(char *at, const struct timeline_facts *facts,
			     const struct flow_event *repeat)
{
	return repeat->kind == REPEAT_OF_SYSCALLS && repeat->duration != FLOW_NO_DURATION
		       ? put_took(at, repeat->duration, ' ')
		       : put_frame_time(at, facts, repeat->duration);
}

/* Puts `label`, and the time of one turn of `repeat` without the column's padding. */
static char *put_turn_time(char *at, const char *label, const struct timeline_facts *facts,
			   struct flow_event repeat, uint64_t duration)
{
	char column[TEXT_SLACK];
	repeat.duration = duration;
	*put_repeat_time(column, facts, &repeat) = '\0';
	return *g_strstrip(column) ? put_string(put_string(at, label), column) : at;
}

static char *put_count(const struct margin *margin, char *at, const struct flow_event *repeat)
{
	const struct view_context *context = margin->context;
	at = put_string(at, context->has_colour ? "  " YELLOW "x " : "  x ");
	at = put_unsigned(at, repeat->from);
	if (!context->hides_time && repeat->duration && repeat->duration != FLOW_NO_DURATION) {
		at = put_turn_time(at, ", mean ", context->facts, *repeat,
				   repeat->duration / repeat->from);
		at = put_turn_time(at, ", slowest ", context->facts, *repeat, repeat->overhead);
	}
	return context->has_colour ? put_string(at, PLAIN) : at;
}

/* For a round of more than one line. */
static void write_repeat(struct margin *margin, const struct flow_event *repeat)
{
	char *at = put_repeat_time(margin_begin(margin, repeat, 0), margin->context->facts, repeat);
	at = put_string(margin_finish(margin, at, repeat->depth), "^ the last ");
	if (repeat->branch_detail > 1)
		at = put_string(put_unsigned(at, repeat->branch_detail), " ");
	at = put_string(at, repeat->kind == REPEAT_OF_SYSCALLS ? "syscall" : "call");
	at = put_string(at, repeat->branch_detail > 1 ? "s" : "");
	end_line(margin, put_count(margin, at, repeat));
}

/* `leaf_end` is the frame's return if nothing happens inside it. It and `repeat` may be NULL. */
static inline void write_call(struct margin *margin, const struct flow_event *event,
			      const struct flow_event *leaf_end, const struct flow_event *repeat)
{
	char *at = margin_begin(margin, event, name_size(event));
	if (leaf_end)
		at = put_frame_time(at, margin->context->facts,
				    (repeat ? repeat : leaf_end)->duration);
	else
		at = put_mark(at, flow_event_is_inferred(event) ? '?' : ' ');
	at = margin_finish(margin, at, event->depth);
	at = G_UNLIKELY(event->has_values) ? put_arguments(margin, at, event)
					   : put_callee(at, event);
	if (leaf_end && G_UNLIKELY(leaf_end->has_values))
		at = put_result(margin, at, leaf_end);
	at = put_kind(leaf_end ? put_string(at, ";") : put_string(at, " {"), event);
	if (leaf_end)
		at = put_kind(at, leaf_end);
	if (repeat)
		at = put_count(margin, at, repeat);
	end_line(margin, G_UNLIKELY(event->site) ? put_site(margin, at, event->site) : at);
}

/* Closes `count` frames, of which `event` is the outermost. */
static inline void write_return(struct margin *margin, const struct flow_event *event, size_t count)
{
	char *at = margin_begin(margin, event, name_size(event) + count);
	at = margin_finish(margin, put_frame_time(at, margin->context->facts, event->duration),
			   event->depth);
	do
		*at++ = '}';
	while (--count);
	*at++ = ' ';
	at = put_name(at, event);
	if (G_UNLIKELY(event->has_values))
		at = put_result(margin, at, event);
	end_line(margin, put_kind(at, event));
}

static void write_syscall(struct margin *margin, const struct flow_event *event,
			  const struct flow_event *repeat)
{
	uint64_t duration;
	char *at = margin_begin(margin, event, 0);
	if (repeat)
		at = put_repeat_time(at, margin->context->facts, repeat);
	else
		at = event->syscall && syscall_record_least_duration(event->syscall, &duration)
			     ? put_took(at, duration,
					syscall_record_is_partial(event->syscall) ? '>' : ' ')
			     : put_mark(at, ' ');
	text_commit(margin->out, margin_finish(margin, at, line_depth(margin, event)));
	paint(margin, event->syscall && syscall_error(&event->syscall->call) ? RED : CYAN);
	event_append_description(event, margin->out);
	paint(margin, PLAIN);
	if (event->syscall && !repeat && !margin->context->hides_time)
		off_cpu_append_mark(syscall_record_off_cpu(event->syscall), margin->out);
	at = text_reserve(margin->out, 0);
	end_line(margin, repeat ? put_count(margin, at, repeat) : at);
}

static void write_summary(struct margin *margin, const struct flow_event *event)
{
	const struct timeline_facts *facts = margin->context->facts;
	char *at = margin_begin(margin, event, name_size(event));
	/* Stepping distorts a start-up's time, and stacks do not give a call's. */
	if (event->function && facts->has_branches)
		at = put_frame_time(at, facts, event->duration);
	else if (!event->function && facts->is_timed && !facts->counts_instructions)
		at = put_took(at, event->duration, facts->has_branches ? '~' : ' ');
	else
		at = put_mark(at, ' ');
	at = margin_finish(margin, at, line_depth(margin, event));
	at = event->function ? put_string(put_callee(at, event), ";  <")
			     : put_string(at, "<start-up, ");
	at = put_string(put_unsigned(at, event->from), event->from == 1 ? " syscall" : " syscalls");
	end_line(margin, put_string(at, " folded>"));
}

static void write_path(struct margin *margin, const struct flow_event *event)
{
	char *at = margin_begin_blank(margin, event, strlen(event->cause));
	end_line(margin,
		 put_string(margin_finish(margin, at, line_depth(margin, event)), event->cause));
}

static void write_remark(struct margin *margin, const struct flow_event *event)
{
	GString *out = margin->out;
	char *at = margin_begin(margin, event, 0);
	at = event->type == FLOW_OFF_CPU ? put_took(at, event->duration, ' ') : put_mark(at, ' ');
	text_commit(out, margin_finish(margin, at, line_depth(margin, event)));
	paint(margin, event->type == FLOW_GAP ? BOLD_RED : YELLOW);
	event_append_description(event, out);
	paint(margin, PLAIN);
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
write_opening(struct margin *margin, const struct flow_event *event, const struct flow_event *end)
{
	bool is_leaf = is_return_of(event + 1, end, event->thread);
	const struct flow_event *repeat = is_leaf ? repeat_of(event, 2, end) : NULL;
	write_call(margin, event, is_leaf ? event + 1 : NULL, repeat);
	return repeat ? repeat : event + is_leaf;
}

static void write_caveat(const struct view_context *context, GString *out)
{
	const struct timeline_facts *facts = context->facts;
	if (facts->counts_instructions && !context->hides_time)
		g_string_append(
			out,
			"# Stepping distorts time, so calls are measured in instructions (in). "
			"Syscalls have their real durations.\n");
	if (facts->has_stacks && !facts->has_branches)
		g_string_append_printf(
			out, "# %s: functions that make no syscall are not seen.\n",
			context->shows_paths ? "Call paths come from each syscall's stack"
					     : "Frames are inferred (?) from each syscall's stack");
}

static void format_tree(const struct view_context *context, const struct flow_batch *batch,
			GString *out)
{
	if (!context->is_continued)
		write_caveat(context, out);
	struct margin margin;
	margin_init(&margin, context, batch, out);
	const struct flow_event *end = batch->events + batch->count;
	for (const struct flow_event *event = batch->events; event < end; event++) {
		if (event->type == FLOW_CALL) {
			event = write_opening(&margin, event, end);
		} else if (event->type == FLOW_RETURN) {
			size_t count = 1;
			for (; event->kind != FRAME_INSTRUCTION &&
			       is_return_of(event + 1, end, event->thread) &&
			       close_together(event, event + 1);
			     event++)
				count++;
			write_return(&margin, event, count);
		} else if (event->type == FLOW_SYSCALL || event->type == FLOW_SYSCALL_EXIT) {
			const struct flow_event *repeat = repeat_of(event, 1, end);
			write_syscall(&margin, event, repeat);
			event = repeat ? repeat : event;
		} else if (event->type == FOLD_REPEAT) {
			write_repeat(&margin, event);
		} else if (event->type == FOLD_PATH) {
			write_path(&margin, event);
		} else if (event->type == FOLD_SUMMARY) {
			write_summary(&margin, event);
		} else {
			write_remark(&margin, event);
		}
	}
	margin_deinit(&margin);
}

const struct view tree_view = {
	.name = "tree", .renumbers = true, .shows_off_cpu = true, .format = format_tree
};
