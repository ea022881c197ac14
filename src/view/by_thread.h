/* Prints one thread after another, in the order of their first events. */
#pragma once

#include "view/printer.h"

/*
 * As print_flow(). The text waits in `spill_fd`, an empty file, until the flow has ended.
 * `ret_spill_failed` says whether an error is that file's.
 */
int print_flow_by_thread(struct flow *flow, const struct print_job *job, int spill_fd,
			 bool *ret_spill_failed);
