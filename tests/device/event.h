/* One simulated perf event, and the records that it writes to its ring. */
#pragma once

#include "filter.h"
#include "recording.h"
#include "ring.h"

enum event_kind { EVENT_PT, EVENT_SOFTWARE, EVENT_SYS_ENTER, EVENT_SYS_EXIT };

struct event {
	struct event *next;
	int fd; /* -1 once closed; a mapping keeps the event alive */
	uint64_t id;
	enum event_kind kind;
	struct perf_event_attr attr;
	int pid, cpu;
	bool is_cgroup; /* then `pid` is the cgroup's first process, which stands for them all */
	bool is_probe;	/* it watches the recorder itself */
	bool enabled;
	struct ring *ring; /* its own, or that of the event it was redirected to */
	bool owns_ring;
	uint64_t count, lost;

	/* PT only: the stretch of trace that has not been reported yet. */
	bool running;
	/* Packets are being dropped, up to a PSB+ of the recording, from which it can go on. */
	bool needs_psb;
	/* Only the first start has a PSB. For a later one, that PSB+ is written without its frame.
	 */
	bool has_started, is_restarting;
	uint64_t aux_flags;
	struct origin origin;
	/* The processor is in traced code, and in a PSB+. */
	bool in_user, in_psb;
	struct address_filters filters;
};

/* Whether the records that this attr asks for can be written. */
bool event_format_is_modelled(const struct perf_event_attr *attr);

/* Each writes one record in the event's own format, or counts it as lost. */
void event_write(struct event *event, uint32_t type, uint16_t misc, const void *body, size_t size,
		 const struct origin *origin);
void event_write_sample(struct event *event, uint16_t misc, const struct sample *sample,
			const struct origin *origin);

/* Fills in what read() gives, and returns its size in bytes. */
size_t event_read(const struct event *event, uint64_t ret[5]);
