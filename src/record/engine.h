/*
 * An engine is a source of perf.data records. Its functions are called in the order in which they
 * are declared; `destroy` may come after any of them.
 */
#pragma once

#include "perfdata/traits.h"
#include "record/command.h"
#include "record/intake/intake.h"
#include "record/perf/ring_size.h"
#include "record/target/target.h"

/* The user's options, parsed. */
struct engine_request {
	const char *pt_event, *address_filter, *timing;
	/* The command's name, or NULL. */
	const char *program;
	struct ring_sizes ring_sizes;
	/* The engine was asked for by name, so nothing less than its full result will do. */
	bool by_name;
	enum record_bpf bpf;
	/* The syscalls to record; NULL for all. */
	const struct syscall_selection *selection;
	uint32_t string_limit;
	bool decode_fds;
	/* Record which cgroup each task is in. */
	bool all_cgroups;
	/* Only the latest events are kept, until a snapshot saves them. */
	bool snapshot;
	/* NULL without --trigger. */
	struct triggers *triggers;
	/* As in struct record_options. */
	const char *from;
	uint64_t from_count;
	void (*show_steps)(uint64_t instructions);
};

struct engine {
	enum record_engine id;
	const char *name;
	/* For the line "no SOURCE (cause); SERVICE". */
	const char *source, *service;
	/* It writes PT, which is decoded only once the recording has ended. */
	bool records_trace;
	struct engine_traits traits;

	/*
	 * Tries the engine for real, on ptflow itself, and returns the state that the others take.
	 * An obstacle, from here or from `attach`, lets the next engine be tried.
	 */
	void *(*probe)(const struct engine_request *request, GError **error);
	/* Borrows `target`. Returns the file's events, as struct perfdata_writer_event. */
	GArray *(*attach)(void *state, const struct target *target, GError **error);
	/* Borrows `intake`, and writes what must precede the first record. */
	void (*begin)(void *state, struct intake *intake);
	/* Optional, and called only with a command: sees it through to its exec. */
	bool (*start)(void *state, struct command *command, GError **error);
	/* Sleeps until there is work, or `other_fd` is readable. False once no task is left. */
	bool (*wait)(void *state, int other_fd, int timeout_ms);
	/* Optional: it may lose records unless the recorder is given priority. */
	bool (*is_pressed)(const void *state);
	/* Hands the intake one round of records. */
	bool (*collect)(void *state, GError **error);
	/*
	 * Optional: a snapshot is being saved, so hands over what its overwriting rings hold. It
	 * follows a `collect`, or for the last one `finish`.
	 */
	bool (*snapshot)(void *state, GError **error);
	/* Optional: it has all that was asked for, though the target may run on. */
	bool (*is_done)(const void *state);
	/* Stops tracing, and hands over the rest. */
	bool (*finish)(void *state, GError **error);
	/* Says what is missing from the recording. Fails if it is empty. */
	bool (*judge)(void *state, struct intake *intake, GError **error);
	void (*destroy)(void *state);
};

extern const struct engine engine_pt, engine_syscalls, engine_ptrace, engine_step;

/* Best first, and NULL-terminated. */
const struct engine *const *engine_list(void);

/* An engine that is ready to trace a target. */
struct engine_choice {
	const struct engine *engine;
	void *state;
	/* Of struct perfdata_writer_event. */
	GArray *events;
	/* The line that says why a better engine was passed over, or NULL. */
	char *fallback;
};

/* Probes and attaches the engine `id`, or for RECORD_ENGINE_AUTO the first that works. */
bool engine_choose(enum record_engine id, const struct engine_request *request,
		   const struct target *target, struct engine_choice *ret, GError **error);
/* Accepts a zeroed choice, and leaves it so. */
void engine_choice_deinit(struct engine_choice *choice);
