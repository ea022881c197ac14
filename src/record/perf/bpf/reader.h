/* Turns the BPF program's samples into observations and events. */
#pragma once

#include "record/sink/sink.h"

/* `record` is a sample of an event from event_open, with PERF_SAMPLE_RAW and nothing else added. */
void syscall_bpf_read_sample(const struct perf_event_header *record, struct sink *sink);
