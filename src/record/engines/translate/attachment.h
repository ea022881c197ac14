/*
 * Takes the threads of running processes into the cache. The first of a process to pause loads the
 * runtime, and the others wait for it. None runs any of the program's code meanwhile.
 */
#pragma once

#include "record/engines/translate/supervisor.h"

/* For all the tracer's threads, before their first stops are served. */
void attachment_begin(struct supervisor *supervisor);
/* Takes the TRACER_PAUSE of a thread that has an `attachment`. */
void attachment_take_pause(struct supervisor *supervisor, struct translated_thread *thread);
/* The thread's injection has ended. Takes its memory. */
void attachment_take_runtime(struct supervisor *supervisor, struct translated_thread *thread);
/* For the child of a thread that was in its clone when ptflow came. */
void attachment_add_child(struct supervisor *supervisor, const struct translated_thread *parent,
			  struct translated_thread *child);
/* The thread joins no more. */
void attachment_drop(struct translated_thread *thread);
/* How many threads are yet to join. */
unsigned attachment_count_awaited(const struct supervisor *supervisor);
