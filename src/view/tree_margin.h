/* What stands left of a tree line's text: time, took, thread and indent; and their headings. */
#pragma once

#include "view/text.h"
#include "view/view.h"

enum {
	MARGIN_TIME_SIZE = 32,
	/* The indent starts again after this many levels, behind the depth in brackets. */
	MARGIN_WRAP_DEPTH = 48,
};

#define PLAIN "\033[m"
#define DIM "\033[2m"

struct margin {
	const struct view_context *context;
	GString *out;
	const struct flow_event *end; /* of the batch */
	/* The latest line's thread, and the identity by which it was named. */
	const struct thread_identity *thread, *named;
	/* The thread column; empty if there is none. */
	GString *label;
	/* Lines have times and no thread column; the time needs colour or a delta. */
	bool is_bare, is_time_dressed;
	/* The time column, kept while it stays the same. */
	uint64_t time_valid_until;
	char time[MARGIN_TIME_SIZE];
	size_t time_length;
};

/* Also appends the headings that are due before the batch. */
void margin_init(struct margin *margin, const struct view_context *context,
		 const struct flow_batch *batch, GString *out);
void margin_deinit(struct margin *margin);

/* The slow paths of the functions below. */
void margin_change_thread(struct margin *margin, const struct flow_event *event);
void margin_update_time(struct margin *margin, uint64_t time);
char *margin_put_dressed_time(struct margin *margin, char *at, uint64_t time);

static inline char *margin_reserve(struct margin *margin, const struct flow_event *event,
				   size_t size)
{
	if (G_UNLIKELY(event->thread != margin->thread))
		margin_change_thread(margin, event);
	return text_reserve(margin->out, size + margin->label->len);
}

/* Reserves `size` bytes besides the margin, and puts the time. The caller puts `took` next. */
static inline char *margin_begin(struct margin *margin, const struct flow_event *event, size_t size)
{
	char *at = margin_reserve(margin, event, size);
	if (G_UNLIKELY(margin->time_valid_until - event->time - 1 >= 1000))
		margin_update_time(margin, event->time);
	if (G_UNLIKELY(margin->is_time_dressed))
		return margin_put_dressed_time(margin, at, event->time);
	memcpy(at, margin->time, MARGIN_TIME_SIZE);
	return at + margin->time_length;
}

/* For a line that has neither a time nor `took`. */
char *margin_begin_blank(struct margin *margin, const struct flow_event *event, size_t size);

/* Puts the thread and the indent. Nothing of the line may have been committed. */
static inline char *margin_finish(const struct margin *margin, char *at, uint32_t depth)
{
	if (G_LIKELY(margin->is_bare && depth < MARGIN_WRAP_DEPTH))
		return put_spaces(at, 4 + 2 * (size_t)depth);
	at = margin->context->hides_time ? margin->out->str + margin->out->len : put_spaces(at, 2);
	at = put_bytes(put_spaces(at, 2), margin->label->str, margin->label->len);
	if (G_UNLIKELY(depth >= MARGIN_WRAP_DEPTH)) {
		*at++ = '[';
		at = put_string(put_unsigned(at, depth), "] ");
		depth %= MARGIN_WRAP_DEPTH;
	}
	return put_spaces(at, 2 * (size_t)depth);
}
