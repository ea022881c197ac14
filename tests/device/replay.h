/*
 * Plays the recording into the recorder's events, as if the command were doing it now. There is
 * no thread and no clock: the replay advances only when asked to, so every run is the same.
 *
 * The recording's file stays locked until all of it has been played. A command that must not end
 * before then is run as `flock RECORDING COMMAND`.
 */
#pragma once

#include "event.h"
#include "scenario.h"

enum replay_state {
	REPLAY_IDLE,
	REPLAY_BEFORE_EXEC,
	REPLAY_PLAYING,
	REPLAY_PLAYED,
	REPLAY_HUNG_UP
};

struct replay {
	const struct scenario *scenario;
	const struct recording *recording;
	enum replay_state state;
	int pid; /* the real command, which stands for the recording's first process */
	int lock;
	size_t next;	      /* happening */
	uint64_t *positions;  /* in each processor's stream */
	uint64_t traced;      /* their sum */
	unsigned snapshots;   /* asked for so far */
	bool awaits_snapshot; /* SIGUSR2 was sent, and the trace has not been disabled since */
	bool drops_timestamp; /* the stretch being played began without a restart */
};

/* Makes `pid` the command. The replay must be idle, with its scenario and recording set. */
void replay_begin(struct replay *replay, int pid);
void replay_end(struct replay *replay);

/* Lets the command run until a ring wakes the recorder, or nothing more can happen for now. */
void replay_advance(struct replay *replay, struct event *events);

/* The real command's state, as in /proc/PID/stat. */
char replay_command_state(const struct replay *replay);

/* Notices the command's exec. If the command has already ended, so has all that it did: plays
 * whatever is left. */
void replay_catch_up(struct replay *replay, struct event *events);
