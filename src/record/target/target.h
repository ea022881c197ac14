/* What to trace: the (pid, cpu) pairs that every event is opened on. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum target_kind {
	/* `pids` holds the command, which has yet to call exec. */
	TARGET_COMMAND,
	/* All threads of `pids`, and the threads `tids`, with whatever they start from now on. */
	TARGET_TASKS,
	/* Whatever runs on `cpus`, except ptflow. */
	TARGET_CPUS,
	/* Whatever is in `cgroups` or below, while it runs on `cpus`, except ptflow. */
	TARGET_CGROUPS,
	TARGET_SELF,
};

struct target_cgroup {
	/* From the root of the hierarchy, as /proc/PID/cgroup gives it. */
	char *path;
	/* Its directory. */
	int fd;
	uint64_t id;
	/* It is in version 1's perf_event hierarchy, and not in the unified one. */
	bool is_v1;
};

struct target_slot {
	/* A thread; -1 for all; or for TARGET_CGROUPS, the descriptor of a cgroup. */
	pid_t pid;
	int cpu;
	/* Slots of one CPU share a ring. The first `ring_count` slots own one each, in order. */
	unsigned ring;
};

struct target {
	enum target_kind kind;
	/* Of pid_t, pid_t, int and struct target_cgroup. They may be empty, but are never NULL. */
	GArray *pids, *tids, *cpus, *cgroups;
	struct target_slot *slots;
	unsigned slot_count, ring_count;
	/* New threads and children are traced too. */
	bool inherit;
	/* Events start by themselves when the task next calls exec. */
	bool starts_at_exec;
	/* Events report the cgroups that are created. */
	bool names_cgroups;
};

/* A target without slots. Takes `cpus`. */
void target_init(struct target *target, enum target_kind kind, GArray *cpus);
void target_init_copy(struct target *target, const struct target *original);
/* A command that has yet to call exec, with all its descendants, on every online CPU. */
void target_init_command(struct target *target, pid_t pid);
/* The calling thread alone, for probes. */
void target_init_self(struct target *target);
void target_deinit(struct target *target);
typedef struct target Target;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_deinit)

/* One on each CPU. */
void target_add_slots(struct target *target, pid_t pid);
/* For TARGET_TASKS: adds slots for the threads that have none, and says whether there were any. */
bool target_add_new_threads(struct target *target);
/*
 * Waits until each thread from `first_slot` on has finished any clone that it is in now. False if
 * one may not have by `deadline`, a time of g_get_monotonic_time.
 */
bool target_await_clones(const struct target *target, unsigned first_slot, int64_t deadline);
/* Of pid_t: the target's threads as of now. For a CPU-wide target, all of the machine's. */
GArray *target_list_threads(const struct target *target);

static inline bool target_is_cpu_wide(const struct target *target)
{
	return target->kind == TARGET_CPUS || target->kind == TARGET_CGROUPS;
}

/* Of int. */
GArray *target_online_cpus(void);
/* Reads the kernel's notation, "0-3,8", into an array of int. NULL if it is not that. */
GArray *target_parse_cpus(const char *text);
