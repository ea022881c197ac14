/* A recording opened as a flow of events: what every subcommand that shows one shares. */
#pragma once

#include "cli/flags.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "flow/slow_calls.h"
#include "symbols/debug_server.h"

struct reading_options {
	struct timeline_options timeline;
	/* Its lists are owned. */
	struct flow_filter filter;
	bool wants_lines;
	/* Give calls their lines unasked, and so without advice on debug data or names. */
	bool offers_lines;
	unsigned jobs;
	/* Where the result goes, which a progress bar must not disturb. */
	int output_fd;
	const char *output_path;
	/* The recording's path, once reading_choose_input() has been called. */
	const char *input;
	/* The recorder has just said what the recording's notes say. */
	bool skips_recorder_notes;
	/* Set by the view; see flow_options and flow_filter. */
	bool wants_raw, wants_files, replaces_tail_callers, renumbers;
	uint64_t least_off_cpu;
	/* If not 0, only so many `from` calls are kept: the slowest. */
	uint64_t slowest;
	/* The view only adds up calls and times, and takes them as lists. */
	bool counts_only;
};

struct reading_options reading_defaults(void);
void reading_options_deinit(struct reading_options *options);
typedef struct reading_options ReadingOptions;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReadingOptions, reading_options_deinit)

/* Their target is a struct reading_options. */
extern const struct flag reading_flags[];

/*
 * Parses the command line of a subcommand that names a recording, as flags_parse does: its `own`
 * groups, and the flags and filters that all of them take. `output` may be NULL.
 */
int reading_parse(const struct invocation *invocation, const struct usage *usage,
		  const struct flag_group *own, const struct output_file *output,
		  struct reading_options *options);

/*
 * Takes the recording from -i, the one operand or the default. Returns FLAGS_PARSED, or the exit
 * status of a wrong use. `output_path` may be NULL, and must not be the recording.
 */
int reading_choose_input(const char **input, char **operands, const char *output_path,
			 const struct usage *usage);

/* As perfdata_file_open(). From then on, a mapped file that shrinks ends ptflow with a message. */
struct perfdata_file *reading_open_file(const char *path, GError **error);

struct reading {
	struct task_pool *pool;
	struct flow *flow;
	const struct timeline_facts *facts;
	/* With `slowest`: what a first reading found, and its flow_start_time(). */
	struct slow_calls *slow_calls;
	uint64_t start_time;

	bool gives_no_advice;
	struct progress progress;
	struct debug_server debug_server;
	struct timeline_options timeline_options;
	struct timeline *timeline;
	char *recorded_from[2];
	/* That first reading's, which owns the threads that `slow_calls` names. */
	struct timeline *survey;
	GHashTable *picked_calls;
};

/* Says the recording's notes. Borrows `options` and `file`. `ret` must not move. */
bool reading_open(struct reading *ret, const struct reading_options *options,
		  struct perfdata_file *file, GError **error);
/* After the flow's end: says what was missing. Fails if --from named nothing that ran. */
bool reading_conclude(const struct reading *reading, GError **error);
/* Accepts a zeroed one. Functions and threads are gone with it. */
void reading_close(struct reading *reading);
typedef struct reading Reading;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_close)
