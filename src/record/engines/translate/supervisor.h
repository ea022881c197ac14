/*
 * Serves the threads of the translate engine: their stops, their rings and their requests. A
 * translated thread stops only for a signal, a clone, an exec and its end.
 */
#pragma once

#include "record/engines/translate/site_triggers.h"
#include "record/engines/translate/translated_thread.h"

struct supervisor {
	struct tracer *tracer;
	struct trace_output output;
	struct runtime_setup *setup;
	/* NULL unless a function or a line is a trigger. */
	struct site_triggers *triggers;
	/* Of struct translated_thread, which it owns. */
	GPtrArray *threads;
	/* Of struct thread_log: those of `threads` that have one, as of the latest reading. */
	GPtrArray *logs;
	uint32_t last_space;
	/* The TSC at the latest reading of the rings. */
	uint64_t read_time;
	/* The notes on untranslated programs that have been given. */
	GHashTable *told;
	/* Every thread is on its way out of the cache. */
	bool is_ending;
};

/* Borrows all. */
void supervisor_init(struct supervisor *supervisor, const struct engine_request *request,
		     struct tracer *tracer, struct sink *sink, const struct trace_clock *clock);
void supervisor_deinit(struct supervisor *supervisor);

/* Reads the rings, and answers the requests. */
void supervisor_serve(struct supervisor *supervisor);
/* The same, and moves the clock up to the present, for the records of a stop. */
void supervisor_catch_up(struct supervisor *supervisor);
/* Takes every stop. */
void supervisor_take_stop(struct supervisor *supervisor, const struct tracer_stop *stop);

struct translated_thread *supervisor_add_thread(struct supervisor *supervisor,
						struct tracee *tracee);
/* Sets how the thread goes on from its stop. */
void supervisor_choose_motion(const struct translated_thread *thread);
/* Puts on record that the thread runs untranslated, for its `leave_cause`. */
void supervisor_add_gap(struct supervisor *supervisor, const struct translated_thread *thread);

/* Has the thread's process go on untranslated, as soon as each of its threads has stopped. */
void supervisor_start_leaving(struct supervisor *supervisor, const struct translated_thread *thread,
			      uint32_t cause);
/* As translated_thread_leave, and puts the gap on record. */
void supervisor_leave(struct supervisor *supervisor, struct translated_thread *thread,
		      const struct user_regs_struct *registers);
/* The same for all processes. Returns whether some thread is still translated. */
bool supervisor_end(struct supervisor *supervisor);
/* Whether some thread has registers that are not its own, and so must not be let go. */
bool supervisor_is_injecting(const struct supervisor *supervisor);
/* Before the tracer detaches. */
void supervisor_forget_threads(struct supervisor *supervisor);
