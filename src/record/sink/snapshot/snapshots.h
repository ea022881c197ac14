/* Decides which snapshots are saved, and when there are enough. */
#pragma once

#include "record/sink/snapshot/backlog.h"

enum snapshot_origin { SNAPSHOT_BY_TRIGGER, SNAPSHOT_BY_USER, SNAPSHOT_BY_CRASH, SNAPSHOT_AT_END };

struct snapshot_request {
	enum snapshot_origin origin;
	char *cause;
	/* As for backlog_save. */
	uint64_t until;
	struct extension_event at;
};

struct snapshots {
	struct backlog *backlog;
	bool has_triggers;
	/* How many may be taken, or 0 for any number. With triggers, only theirs count. */
	uint64_t limit, taken;
	unsigned crashes;
	int32_t crashed_pid;
	/* Of struct snapshot_request, not yet saved. */
	GArray *pending;
	/* Set by an engine whose trace waits in the backlog: adds all so far, and returns the time.
	 */
	uint64_t (*flush_trace)(void *context);
	/* Set by an engine whose trace overwrites itself: stops it until the round ends. */
	void (*freeze_trace)(void *context);
	void *trace_context;
};

/* Takes `backlog`. `count` is the value of --snapshots, or 0. */
struct snapshots *snapshots_create(struct backlog *backlog, bool has_triggers, uint64_t count);
void snapshots_destroy(struct snapshots *snapshots);

/* A request is about to come. Every request does this too, so call it only to gain time. */
void snapshots_freeze_trace(const struct snapshots *snapshots);
/* Copies the cause. Does nothing once there are enough. */
void snapshots_request(struct snapshots *snapshots, struct snapshot_request request);
/* A trigger has fired. `cause` is shown in place, and `at` gives the time, pid and tid. */
void snapshots_trigger(struct snapshots *snapshots, const char *cause,
		       const struct extension_event *at);
/* Requests one if this EXTENSION_EVENT_EXIT_STATUS tells of a crash. */
void snapshots_note_exit(struct snapshots *snapshots, const struct extension_event *event);
bool snapshots_are_enough(const struct snapshots *snapshots);
/* Saves those that were requested, and trims the backlog. */
void snapshots_end_round(struct snapshots *snapshots);

/* Whether the default action of this signal is to dump core. */
bool signal_is_crash(int number);
