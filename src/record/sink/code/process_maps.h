/* The code that each living process has mapped, followed through its sideband records. */
#pragma once

#include "record/sink/code/code_map.h"

struct process_maps *process_maps_create(void);
void process_maps_destroy(struct process_maps *maps);

/* Uses MMAP2, COMM, FORK and EXIT, in time order. Returns the file that an MMAP2 maps, or NULL. */
const struct code_file *process_maps_add_record(struct process_maps *maps,
						const struct perf_event_header *record);
/* For a mapping of an image that has no file. */
void process_maps_add_image(struct process_maps *maps, const struct mmap2_record *mapping,
			    const void *image, size_t size);
/* Forgets the code there that no file holds. Returns whether there was any. */
bool process_maps_forget_generated(struct process_maps *maps, uint32_t pid, uint64_t start,
				   uint64_t end);
/* The map of a thread that is known to be alive; empty if nothing is known. Valid until a record.
 */
const struct code_map *process_maps_of_thread(struct process_maps *maps, uint32_t pid,
					      uint32_t tid);

/* What files had been mapped where code without a file has come since. NULL if nothing. */
const struct code_map *process_maps_covered(const struct process_maps *maps, uint32_t pid);
/* Adds to that a mapping that may have been covered before the recording began. */
void process_maps_suppose_covered(struct process_maps *maps, const struct mmap2_record *mapping);
void process_maps_forget_covered(struct process_maps *maps, uint32_t pid, uint64_t start,
				 uint64_t end);
