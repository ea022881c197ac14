/* Turns the BPF program's samples into observations and events. */
#pragma once

#include "record/perf/bpf/stack_mirror.h"
#include "record/sink/sink.h"

/*
 * `record` is from one of the program's own rings, whose `mirror` it needs; or is a sample of an
 * event from event_open, with PERF_SAMPLE_RAW and nothing else added, and then has no stack.
 */
void syscall_bpf_read_sample(const struct perf_event_header *record, struct stack_mirror *mirror,
			     struct sink *sink);
