/* Gives each syscall the names of its files, before any filter can hide how they were opened. */
#pragma once

#include "flow/event.h"

/* Printable names; descriptors are in the order of the arguments. Most calls have no second. */
struct file_use {
	const char *first, *second;
};

struct file_uses *file_uses_create(void);
void file_uses_destroy(struct file_uses *uses);
/* Sets `files` in each FLOW_SYSCALL, to what lasts as long as `uses`. */
void file_uses_apply(struct file_uses *uses, struct flow_batch *batch);
