/*
 * A helper in the job's process group, which knows what the recorder cannot.
 *
 * A signal does not say whether it was sent to a process or to its group, but the witness gets
 * only the latter. And a stopped recorder cannot see its command go on, so the witness wakes it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
	/* 0 if none could be started. It then sees nothing. */
	pid_t pid;
	int channel;
};

/* In the process that the user started, while it has one thread. Children may use it too. */
void witness_init(struct witness *witness);
void witness_deinit(struct witness *witness);

/* Whether it has had this signal since the last such question. The kernel is a `sender` <= 0. */
bool witness_has_had(const struct witness *witness, int number, pid_t sender);
/* Until a call with 0, it continues ptflow whenever `command` is not stopped. */
void witness_watch(const struct witness *witness, pid_t command);
