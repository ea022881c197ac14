/*
 * An engine is a source of perf.data records. Its functions are called in the order in which they
 * are declared; `destroy` may come after any of them.
 */
#pragma once

#include "perfdata/traits.h"
#include "record/core/command.h"
#include "record/core/error.h"
#include "record/core/options.h"
#include "record/core/ring_size.h"

struct sink;
struct target;

/* Whether the ptrace engine gives the command a seccomp filter. */
struct filter_choice {
	bool is_used;
	/* What the user who asked for it should know, or NULL. */
	const char *caveat;
};

struct syscall_trigger {
	const char *cause;
	struct syscall_selection calls;
	/* With 0 it fires at the entry, and otherwise at an exit with this error. */
	int error;
};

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
	struct filter_choice filter;
	uint32_t string_limit;
	enum descriptor_detail decode_fds;
	/* Record which cgroup each task is in. */
	bool all_cgroups;
	/* Record context switches, even if the engine does not need them. */
	bool switch_events;
	/* Only the latest events are kept, until a snapshot saves them. */
	bool snapshot;
	/* NULL without --trigger. */
	struct triggers *triggers;
	/* Of struct syscall_trigger; likewise. */
	const GArray *syscall_triggers;
	/* As in struct record_options. */
	const char *from;
	uint64_t from_count;
	const GPtrArray *args;
	void (*show_steps)(uint64_t instructions);
};

enum trial_target {
	TRIAL_COMMAND,
	/* A running child of the recorder, which spares a slow engine the dynamic loader. */
	TRIAL_CHILD,
	/* A process that the recorder has not started, which is where Yama draws its line. */
	TRIAL_STRANGER,
};

struct engine_trial {
	/* Follows the engine's name in the trial's label. May be NULL. */
	const char *suffix;
	enum record_bpf bpf;
	enum trial_target target;
};

struct engine {
	const char *name;
	/* For the line "no SOURCE (cause); SERVICE". */
	const char *source, *service;
	struct engine_traits traits;
	/* Whether `auto` may take it. */
	bool is_automatic;
	/* It takes -e intel_pt/TERMS/ and --filter; and --timing. */
	bool takes_pt_options, takes_timing;
	/* It takes --args. */
	bool records_values;
	/* It records the kernel's context switches, at least with --switch-events. */
	bool records_switches;
	/*
	 * Its perf events are on the kernel's CLOCK_MONOTONIC, which is what BPF can read. A
	 * process in a time namespace reads another, so this is not the trait
	 * `has_monotonic_clock`.
	 */
	bool uses_bpf_clock;
	/* The target would die with its tracer, so it runs in a tracing process. */
	bool needs_tracing_process;
	/* The least backlog that a snapshot needs, in bytes; or 0. */
	size_t backlog_size;
	/* If not 0: its backlog without -m. It holds the trace too, so both parts of -m add up. */
	size_t default_backlog_size;
	/* Where its recordings end without --max-size and snapshots, in bytes; or 0. */
	uint64_t default_max_size;
	/* How `ptflow doctor` tries it. The second counts only if it has a suffix. */
	struct engine_trial trials[2];

	/*
	 * Tries the engine for real, on ptflow itself, and returns the state that the others take.
	 * An obstacle, from here or from `attach`, lets the next engine be tried.
	 */
	void *(*probe)(const struct engine_request *request, GError **error);
	/* Borrows `target`. Returns the file's events, as struct perfdata_writer_event. */
	GArray *(*attach)(void *state, const struct target *target, GError **error);
	/* Borrows `sink`, and writes what must precede the first record. */
	void (*begin)(void *state, struct sink *sink);
	/*
	 * Optional, and called only for -p and -t: says where their threads are. What it writes is
	 * in one round with the first `collect`.
	 */
	void (*survey)(void *state, const struct target *target, struct sink *sink);
	/*
	 * Optional, and called only with a command, which is forked and held: releases it and sees
	 * it through its exec, and so may set it up before its first instruction.
	 */
	bool (*launch)(void *state, struct command *command, GError **error);
	/* Sleeps until there is work, or `other_fd` is readable. False once no task is left. */
	bool (*wait)(void *state, int other_fd, int timeout_ms);
	/* Optional: about how many stops it awaits before it knows where each thread is. */
	unsigned (*count_awaited)(const void *state);
	/* Optional: it may lose records unless the recorder is given priority. */
	bool (*is_pressed)(const void *state);
	/* Hands the sink one round of records. */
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
	/* Optional: says what is missing from the recording. Fails if it is empty. */
	bool (*judge)(void *state, struct sink *sink, GError **error);
	void (*destroy)(void *state);
};

/* An engine that is ready to trace a target. */
struct engine_choice {
	const struct engine *engine;
	void *state;
	/* Of struct perfdata_writer_event. */
	GArray *events;
	/* The line that says why a better engine was passed over, or NULL. */
	char *fallback;
};
