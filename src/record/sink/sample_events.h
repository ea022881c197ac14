/* The two raw_syscalls events that observations are written under. They need no tracefs. */
#pragma once

#include "perfdata/writer.h"

/* Far above any id that the kernel hands out. The first also suits made-up records' trailers. */
#define SAMPLE_EVENTS_ENTER_ID (UINT64_C(1) << 48)
#define SAMPLE_EVENTS_EXIT_ID (SAMPLE_EVENTS_ENTER_ID + 1)

/* The tracepoints' numbers in our formats. */
enum { SAMPLE_EVENTS_ENTER_TYPE = 65000, SAMPLE_EVENTS_EXIT_TYPE };

/* For an engine's `attach`: adds both to an array of struct perfdata_writer_event. */
void sample_events_append(GArray *events);
/* For an engine's `begin`: writes their formats as the file's TRACING_DATA. */
void sample_events_describe(struct perfdata_writer *writer);
