/* perf's own raw_syscalls samples with registers and a stack, for where there is no BPF. */
#pragma once

#include "record/sink/observation.h"

#include <linux/perf_event.h>

/* Adds the fields that stack_sample_read expects. */
void stack_sample_select(struct perf_event_attr *attr, bool is_exit);

struct stack_sample {
	struct observation observation;
	struct user_state user;
	/* 0 without PERF_SAMPLE_CGROUP. */
	uint64_t cgroup;
};

/* `ret` points into itself and into the record. */
void stack_sample_read(const struct perf_event_header *record, bool is_exit,
		       struct stack_sample *ret);
/* From a sample's user registers and stack, which begin at `words`. `ret` points into them. */
void stack_sample_read_user(const uint64_t *words, struct user_state *ret);
