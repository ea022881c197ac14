/* One run of the recorder. record.c takes it through the steps below, in their order. */
#pragma once

#include "record/core/resource_limits.h"
#include "record/session/engine_list.h"
#include "record/session/lifetime.h"
#include "record/session/record.h"
#include "record/session/size_limit.h"
#include "record/sink/sink.h"

struct session {
	const struct record_options *options;
	struct engine_request request;
	struct signals signals;
	struct resource_limits resource_limits;
	struct command command;
	struct witness witness;
	struct lifetime lifetime;
	struct target target;
	struct engine_choice choice;
	struct output *output;
	/* Its writer belongs to the session. */
	struct messages messages;
	struct sink *sink;
	struct size_limit size_limit;

	/* NULL without --snapshot. */
	struct snapshots *snapshots;
	/* The time of the latest signal to end that has had its snapshot. */
	int64_t saved_signal_time;
	/* When the last round began, in microseconds of the monotonic clock. */
	int64_t round_time;
	/* The stops that attaching to -p and -t still awaits, and when that number last changed. */
	unsigned awaited_stops;
	int64_t attach_time;
	bool is_attached;
	bool cut_command_short;
	bool is_unread, is_cut_short;
	/* The size limit or the disk ended the recording, and the command may still run. */
	bool is_full;
};

/* Does all that can fail before the command runs. */
bool session_prepare(struct session *session, GError **error);
/* Returns once the command, if there is one, has called exec. */
bool session_start_command(struct session *session, GError **error);
/* Records, a round at a time, until the recording ends. */
bool session_follow(struct session *session, GError **error);
/* Writes what has been collected, and tells a live viewer. */
bool session_end_round(struct session *session, GError **error);
/* Waits for the command without recording it. */
void session_await_command(struct session *session);
/* Notes what went wrong, and sets `verdict` if the recording is of no use. */
void session_judge(struct session *session, GError **verdict);
