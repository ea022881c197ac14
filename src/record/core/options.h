/* What the user asks of the recorder. */
#pragma once

#include "base/descriptor_words.h"
#include "syscalls/selection.h"

#include <glib.h>

/* Whether syscalls come from the BPF program or from plain tracepoint events. */
enum record_bpf { RECORD_BPF_PREFERRED, RECORD_BPF_ONLY, RECORD_BPF_NEVER };

/* Whether the ptrace engine applies the selection with a seccomp filter. */
enum record_seccomp { RECORD_SECCOMP_AUTO, RECORD_SECCOMP_ALWAYS, RECORD_SECCOMP_NEVER };

/* What to trace in place of the command. Each array is NULL or not empty. */
struct record_targets {
	/* Of pid_t: -p and -t. */
	GArray *pids, *tids;
	/* With the descendants that `pids` have already. */
	bool children;
	bool all_cpus;
	/* Of int: -C. */
	GArray *cpus;
	/* Of char *: -G, as typed. */
	GPtrArray *cgroups;
};

bool record_targets_any(const struct record_targets *targets);

enum { RECORD_DEFAULT_STRING_LIMIT = 32 };

struct record_options {
	/* NULL for the first that works. */
	const struct engine *engine;
	/* Of those that see every call. */
	bool wants_calls;
	enum record_bpf bpf;
	enum record_seccomp seccomp;
	/* NULL-terminated. command[0] is looked up in PATH. With targets it may be empty. */
	char *const *command;
	/* The command's, or NULL for ptflow's own. Owned. */
	char **environment;
	/* Whom the command runs as, or NULL for ptflow's user. Owned. */
	struct account *account;
	struct record_targets targets;
	/* The longest to record for, or 0. */
	uint64_t duration_ns;
	/* Trace only the calls of this function (see symbols/lookup.h), or NULL. */
	const char *from;
	/* Only so many of them, or 0 for all. */
	uint64_t from_count;
	/* Of char *: the functions whose values are recorded; or NULL. It implies `wants_calls`. */
	GPtrArray *args;
	/* Keep only the latest events, and save them when something happens. */
	bool snapshot;
	/* How many snapshots to keep, or 0 for the default. It implies `snapshot`. */
	uint64_t snapshot_count;
	/* Of char *: --trigger, as typed; or NULL. It implies `snapshot`. */
	GPtrArray *triggers;
	bool all_cgroups;
	bool switch_events;
	/* Without `selects_syscalls`, all are recorded. */
	bool selects_syscalls;
	struct syscall_selection selection;
	/* The most bytes to keep of what is read or written. */
	uint32_t string_limit;
	enum descriptor_detail decode_fds;
	/* Save every mapped file and its debug file in the recording. */
	bool bundles;
	/* A level of zstd, or 0 for none. */
	int compression_level;
	/* In bytes: 0 for the engine's default, and UINT64_MAX for no limit. */
	uint64_t max_size;
	/* The value of -e, "intel_pt/TERMS/u", or NULL for what suits the processor. */
	const char *pt_event;
	/* The values of --filter and --timing, or NULL. */
	const char *address_filter, *timing;
	/* The value of -m, "DATA[,AUX]", each in pages or with a unit (4M, 4MiB); or NULL. */
	const char *ring_sizes;
	/* Once the command has started, a file already there is renamed to PATH.old. */
	const char *output_path;
	/* Used if output_path is NULL: an empty, seekable, close-on-exec file. It stays open. */
	int output_fd;
	/* The caller prints to standard output, which must therefore stay open. */
	bool uses_stdout;
	/* ptflow's own arguments, NULL-terminated, to be saved in the file; or NULL. */
	char *const *argv;
	/* Receives one line for the user, without "ptflow: " and newline. May be NULL. */
	void (*message)(const char *line, void *context);
	/*
	 * For printing live; may be NULL. Called once recording is under way, and again after each
	 * round, with how much of the file is written. Not called for a processor's trace.
	 * False ends the recording, since nobody reads it any more.
	 */
	bool (*progress)(uint64_t file_bytes, void *context);
	/* With `progress`: whether an engine that can make the program wait should do so now. */
	bool (*is_behind)(void *context);
	/* Called in the caller's process once a tracing process has been forked. May be NULL. */
	void (*forked)(void *context);
	/* Shows how many instructions have been stepped; with 0, takes that away. May be NULL. */
	void (*show_steps)(uint64_t instructions);
	/* Called once, when all that the target does from then on is recorded. May be NULL. */
	void (*started)(void *context);
	void *context;
};

bool record_has_command(const struct record_options *options);
/* Whether --snapshot is given or implied. */
bool record_takes_snapshots(const struct record_options *options);
/* Frees the account, and the arrays of the targets, args, triggers and environment. */
void record_options_deinit(struct record_options *options);
typedef struct record_options RecordOptions;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordOptions, record_options_deinit)
