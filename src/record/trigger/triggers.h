/* --trigger: the functions, lines and syscalls that ask for a snapshot. All but `parse` take NULL.
 */
#pragma once

#include "record/core/engine.h"
#include "record/trigger/trigger_watch.h"

/* Borrows `options`, which has triggers. Has `request` refer to the result, and select its
 * syscalls. */
struct triggers *triggers_parse(const struct record_options *options,
				struct engine_request *request, GError **error);
/* After the engine has been destroyed. */
void triggers_destroy(struct triggers *triggers);

/* Whether a function or a line is among them. */
bool triggers_watch_code(const struct triggers *triggers);
/* For the `begin` of an engine with a tracer. Fills in the rest of `setup`. NULL if none is needed.
 */
struct trigger_watch *triggers_create_watch(struct triggers *triggers,
					    struct trigger_watch_setup setup);

/* In its place, for an engine that watches them itself: their lookups, causes and durations. */
struct trigger_watch_setup triggers_hand_over_code(struct triggers *triggers);
/* Such an engine calls this once a program has its libraries. */
void triggers_warn_of_misses(const struct triggers *triggers);

/* After the engine's `begin`. Borrows all. */
bool triggers_begin(struct triggers *triggers, const struct engine_choice *choice,
		    const struct target *target, struct sink *sink, GError **error);
/* Starts the command under our own tracer, if the triggers need one. */
bool triggers_start(struct triggers *triggers, struct command *command, GError **error);
/* Before each of the engine's waits, and after pending signals have been read. */
void triggers_serve(struct triggers *triggers);
/* As `count_awaited` of an engine. */
unsigned triggers_count_awaited(const struct triggers *triggers);
/* Detaches from the target, before the engine finishes. */
void triggers_finish(struct triggers *triggers);
/* Fails if a trigger matched nothing, or could not be watched. */
bool triggers_judge(const struct triggers *triggers, GError **error);
