/* Traces a command or another target with one of the engines, and writes perf.data. */
#pragma once

#include "record/core/error.h"
#include "record/core/options.h"

struct record_result {
	/* NULL if none was taken. */
	const struct engine *engine;
	/* Whether the command was seen to end by itself, and then its status as waitpid gives it.
	 */
	bool command_ended;
	int wait_status;
	/* The signal that ended the recording while something still ran, or 0. */
	int stop_signal;
	/* Recording failed on the way. The file holds what came before. */
	bool is_cut_short;
	uint64_t file_bytes;
	uint64_t pt_bytes;
	/* Syscall entries and exits, counted separately. */
	uint64_t samples;
};

/*
 * Returns when the recording ends: see record/session/lifetime.h. Losses are reported through
 * `message`. `ret` is filled in on failure too. With an engine that needs a tracing process, or a
 * trigger on code, the callbacks but `forked` run in a child process.
 *
 * The command inherits the caller's signal mask, dispositions, limits, environment and the
 * descriptors that are not close-on-exec, so call this before changing any, with one thread.
 * Descriptors 0 to 2 must be in use. Those it inherits are then closed: see inherited_files.h.
 */
bool record_run(const struct record_options *options, struct record_result *ret, GError **error);
