/* Traces a command or another target with one of the engines, and writes perf.data. */
#pragma once

#include "syscalls/selection.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define RECORD_ERROR (record_error_quark())
GQuark record_error_quark(void);

enum record_error {
	RECORD_ERROR_FAILED,
	/* An option's text is wrong. */
	RECORD_ERROR_USAGE,
	/* The engine cannot run on this machine, or not with these rights. */
	RECORD_ERROR_UNAVAILABLE,
	/* Shells exit with 127 and 126 for these two. */
	RECORD_ERROR_COMMAND_NOT_FOUND,
	RECORD_ERROR_COMMAND_NOT_EXECUTABLE,
	/* The command ran and the file is complete, but it holds no trace. */
	RECORD_ERROR_EMPTY,
};

/* These set RECORD_ERROR_FAILED and RECORD_ERROR_USAGE, and return false. */
bool record_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool record_reject(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

enum record_engine {
	/* The first of the others that works. */
	RECORD_ENGINE_AUTO,
	RECORD_ENGINE_PT,
	RECORD_ENGINE_SYSCALLS,
	RECORD_ENGINE_PTRACE,
	/* Only by name. */
	RECORD_ENGINE_STEP,
};

bool record_engine_parse(const char *name, enum record_engine *ret, GError **error);
const char *record_engine_name(enum record_engine engine);

/* Whether syscalls come from the BPF program or from plain tracepoint events. */
enum record_bpf { RECORD_BPF_PREFERRED, RECORD_BPF_ONLY, RECORD_BPF_NEVER };

/* What to trace in place of the command. Each array is NULL or not empty. */
struct record_targets {
	/* Of pid_t: -p and -t. */
	GArray *pids, *tids;
	bool all_cpus;
	/* Of int: -C. */
	GArray *cpus;
	/* Of char *: -G, as typed. */
	GPtrArray *cgroups;
};

bool record_targets_any(const struct record_targets *targets);

enum { RECORD_DEFAULT_STRING_LIMIT = 32 };

struct record_options {
	enum record_engine engine;
	enum record_bpf bpf;
	/* NULL-terminated. command[0] is looked up in PATH. With targets it may be empty. */
	char *const *command;
	struct record_targets targets;
	/* The longest to record for, or 0. */
	uint64_t duration_ns;
	/* Trace only the calls of this function (see symbols/lookup.h), or NULL. */
	const char *from;
	/* Only so many of them, or 0 for all. */
	uint64_t from_count;
	/* Keep only the latest events, and save them when something happens. */
	bool snapshot;
	/* How many snapshots to keep, or 0 for the default. It implies `snapshot`. */
	uint64_t snapshot_count;
	/* Of char *: --trigger, as typed; or NULL. It implies `snapshot`. */
	GPtrArray *triggers;
	bool all_cgroups;
	/* Without `selects_syscalls`, all are recorded. */
	bool selects_syscalls;
	struct syscall_selection selection;
	/* The most bytes to keep of what is read or written. */
	uint32_t string_limit;
	bool decode_fds;
	/* Save every mapped file and its debug file in the recording. */
	bool bundles;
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
	/* ptflow's own arguments, NULL-terminated, to be saved in the file; or NULL. */
	char *const *argv;
	/* Receives one line for the user, without "ptflow: " and newline. May be NULL. */
	void (*message)(const char *line, void *context);
	/*
	 * For printing live; may be NULL. Called once recording is under way, and again after each
	 * round, with how much of the file is written. Only engines that record no trace call it.
	 * False ends the recording, since nobody reads it any more.
	 */
	bool (*progress)(uint64_t file_bytes, void *context);
	/* Shows how many instructions have been stepped; with 0, takes that away. May be NULL. */
	void (*show_steps)(uint64_t instructions);
	/* Called once, when all that the target does from then on is recorded. May be NULL. */
	void (*started)(void *context);
	void *context;
};

/* Whether --snapshot is given or implied. */
bool record_takes_snapshots(const struct record_options *options);
/* Frees the arrays of the targets and triggers. */
void record_options_deinit(struct record_options *options);
typedef struct record_options RecordOptions;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordOptions, record_options_deinit)

struct record_result {
	enum record_engine engine;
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
 * Returns when the recording ends: see record/lifetime.h. Losses are reported through `message`.
 * `ret` is filled in on failure too. With the step engine, or a trigger on code, the callbacks run
 * in a child process.
 *
 * The command inherits the caller's signal mask, dispositions, limits, environment and the
 * descriptors that are not close-on-exec, so call this before changing any, with one thread.
 * Descriptors 0 to 2 must be in use.
 */
bool record_run(const struct record_options *options, struct record_result *ret, GError **error);
