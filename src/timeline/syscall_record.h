/* A syscall's entry and exit, joined. Once handed out by the timeline it does not change. */
#pragma once

#include "base/block_pool.h"
#include "timeline/off_cpu.h"
#include "timeline/syscall_sample.h"

/* A user stack, leaf first, as perfdata/sample_tail.h describes it. */
struct stack_sample {
	uint64_t *words; /* NULL if there is none */
	uint32_t size;
	/* It is not known to reach the thread's entry point. */
	bool is_cut;
	/* See SAMPLE_TAIL_STARTS_CALL. */
	bool starts_call;
};

struct syscall_record {
	struct syscall_call call;
	uint64_t enter_time, exit_time; /* 0 where not recorded */
	/* Without an exit, or with one that detaching forced: it lasted at least until then; or 0.
	 */
	uint64_t open_until;
	/* It was under way on attaching, which is what `enter_time` gives. */
	bool began_earlier;
	/* The address after the syscall instruction; 0 if not known. */
	uint64_t return_address;

	struct stack_sample stack; /* at entry */

	/* In live output: handed out before its exit; and the copy that brings the exit. */
	bool is_blocked, is_resumed;

	/* For the timeline alone. */
	/* Of two blocks: this with the stack's words, and the captures with their bytes. */
	struct block_pool *pool;
	size_t captures_size;
	size_t entry_captures;	/* how many of them came before the exit */
	int64_t arrival;	/* when it was read live, by sideband_time_waited() */
	struct off_cpu off_cpu; /* so far */
	int32_t pid;
	uint64_t cgroup;   /* as the sample gave it, or 0 */
	uint64_t position; /* of its entry among the recording's records */
	bool is_settled;   /* no exit is awaited */
	bool is_claimed;   /* by a decoded instruction */
	unsigned references;
};

/* Returns its sample_tail_flags. The batch is empty if the tail is not whole. */
uint8_t syscall_tail_parse(struct cursor tail, struct cursor *batch_ret);

/* From an entry, or from an exit whose entry is not on record. */
struct syscall_record *syscall_record_create(struct block_pool *pool,
					     const struct perfdata_record *record,
					     const struct syscall_sample *sample);
/* From the `rest` of an EXTENSION_EVENT_FOUND, after its stack, which is copied. NULL if cut. */
struct syscall_record *syscall_record_create_found(const struct perfdata_record *record,
						   const struct stack_sample *stack,
						   struct cursor rest);
void syscall_record_add_exit(struct syscall_record *syscall, const struct perfdata_record *record,
			     const struct syscall_sample *sample);
/* Gives a new entry all that an earlier pass has learned of the same call after its entry. */
void syscall_record_add_ending(struct syscall_record *syscall, const struct syscall_record *ended);

struct syscall_record *syscall_record_copy(const struct syscall_record *syscall);
/* Leaves out the paths behind descriptors. */
struct syscall_record *syscall_record_copy_without_paths(const struct syscall_record *syscall);

/* References are taken and dropped by the timeline's thread only. */
static inline struct syscall_record *syscall_record_ref(struct syscall_record *syscall)
{
	syscall->references++;
	return syscall;
}

void syscall_record_destroy(struct syscall_record *syscall);

static inline void syscall_record_unref(struct syscall_record *syscall)
{
	if (syscall && !--syscall->references)
		syscall_record_destroy(syscall);
}

/* It began before the recording or had not returned by its end, and so took longer than was seen.
 */
static inline bool syscall_record_is_partial(const struct syscall_record *syscall)
{
	return syscall->began_earlier || syscall->open_until;
}

/* As much of its duration as was seen; false, and 0, if none was. */
static inline bool syscall_record_least_duration(const struct syscall_record *syscall,
						 uint64_t *ret)
{
	uint64_t end = MAX(syscall->exit_time, syscall->open_until);
	bool is_timed = syscall->enter_time && end >= syscall->enter_time;
	*ret = is_timed ? end - syscall->enter_time : 0;
	return is_timed;
}

/* False, and 0, unless both ends were timed. */
static inline bool syscall_record_duration(const struct syscall_record *syscall, uint64_t *ret)
{
	*ret = 0;
	return !syscall_record_is_partial(syscall) && syscall_record_least_duration(syscall, ret);
}

/* The part of that duration that it is known to have spent switched out. */
static inline struct off_cpu syscall_record_off_cpu(const struct syscall_record *syscall)
{
	uint64_t duration;
	if (!(syscall->off_cpu.blocked | syscall->off_cpu.preempted) ||
	    !syscall_record_duration(syscall, &duration))
		return (struct off_cpu){ 0 };
	uint64_t blocked = MIN(syscall->off_cpu.blocked, duration);
	return (struct off_cpu){ blocked, MIN(syscall->off_cpu.preempted, duration - blocked) };
}
