/* Facts about the simulated machine, read from the same files that the recorder sees. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct machine {
	bool has_pt;
	uint32_t pt_type;
	long processors;
	bool branch_always; /* Broadwell cannot turn branch tracing off */
	uint64_t config_bits;
	uint64_t mtc_periods, cycle_thresholds, psb_periods;
};

void machine_init(struct machine *machine, const char *root);

/* Whether the PT driver would accept this attr.config. */
bool machine_accepts(const struct machine *machine, uint64_t config);

/* The file under `root` that stands in for `path`, if there is one, or else `path`. */
const char *machine_path(const char *root, const char *path, char buffer[PATH_MAX]);

/* The running kernel's id for a raw_syscalls tracepoint, or -1 if we may not know it. */
long machine_tracepoint_id(const char *name);

/* Returns false unless the file's first page has a build id of 20 bytes. */
bool machine_build_id(const char *path, uint8_t ret[20]);
