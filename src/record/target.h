/* What to trace: the (pid, cpu) pairs that every event is opened on. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct target_slot {
	pid_t pid;
	int cpu;
	/* Slots of one CPU share a ring. The first `ring_count` slots own one each, in order. */
	unsigned ring;
};

struct target {
	struct target_slot *slots;
	unsigned slot_count, ring_count;
	/* New threads and children are traced too. */
	bool inherit;
	/* Events start by themselves when the task next calls exec. */
	bool starts_at_exec;
};

/* A command that has yet to call exec, with all its descendants, on every online CPU. */
void target_init_command(struct target *target, pid_t pid);
/* The calling thread alone, for probes. */
void target_init_self(struct target *target);
void target_deinit(struct target *target);
typedef struct target Target;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_deinit)

/* Reads the kernel's notation, "0-3,8", into an array of int. NULL if it is not that. */
GArray *target_parse_cpus(const char *text);
