/* The search for a mapped file's bytes: in the recording, under --symfs, at its path, in caches. */
#pragma once

#include "timeline/modules.h"

#include <pthread.h>
#include <stdatomic.h>

#define VDSO "[vdso]"

struct module {
	struct module_contents contents;
	const struct perfdata_metadata *metadata;
	const struct binary_options *options;
	char *path, *printable_path;
	struct build_id id;
	const struct recorded_file *file; /* NULL in the recordings of other tools */
	bool is_32_bit_vdso;
	pthread_mutex_t lock;
	atomic_bool is_searched;
};

/* Fills in `contents`. */
void module_search(struct module *module);
