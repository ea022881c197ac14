/* The tracer's side of --from (runtime/window.h): counts the calls, and unwinds their callers. */
#pragma once

#include "record/core/engine.h"
#include "record/engines/translate/watched_sites.h"
#include "record/synth/task_event.h"

/* Of one thread, across its execs. It starts zeroed. */
struct from_thread {
	/* Its open calls: those within --count, and any that it began before it knew of the last.
	 */
	unsigned counted_calls, excess_calls;
	/* What its children follow while it has open calls, and what it follows; or NULL. */
	struct from_call *own, *followed;
};

/* NULL without --from. Borrows all. The rest take NULL, and then do nothing. */
struct from_calls *from_calls_create(const struct engine_request *request,
				     struct watched_sites *sites, struct sink *sink);
void from_calls_destroy(struct from_calls *calls);

/* For RING_CALL_BEGINS and RING_CALL_ENDS. */
void from_calls_begin(struct from_calls *calls, struct from_thread *thread);
void from_calls_end(struct from_calls *calls, struct from_thread *thread);
/* Writes the open frames of a RING_UNMUTE. False if that makes no sense. */
bool from_calls_add_frames(struct from_calls *calls, struct runtime_thread *state,
			   struct task_event at, const struct ring_record *record,
			   const uint8_t *payload);

/* With `is_fork`, the child has its parent's frames, and so is in its calls. */
void from_calls_add_child(struct from_calls *calls, const struct from_thread *parent,
			  struct from_thread *child, bool is_fork);
/* The thread's calls end with its slot. */
void from_calls_drop_slot(struct from_calls *calls, struct from_thread *thread,
			  const struct runtime_thread *state);
void from_thread_deinit(struct from_thread *thread);
/* Tells the runtime what only the tracer knows. */
void from_calls_instruct(const struct from_calls *calls, struct from_thread *thread,
			 struct runtime_thread *state);

/* A process runs untranslated, so readers look for the calls in the stacks of its syscalls. */
void from_calls_note_gap(struct from_calls *calls);
/* --count calls have begun and ended. */
bool from_calls_are_done(const struct from_calls *calls);
/* Fails if there was no call. */
bool from_calls_judge(const struct from_calls *calls, GError **error);
