/* Turns the BPF program's samples into observations and events. */
#pragma once

#include "record/intake/intake.h"

/* `record` is a sample of an event from event_open, with PERF_SAMPLE_RAW and nothing else added. */
void sensor_read_sample(const struct perf_event_header *record, struct intake *intake);
