/* The report's table of processes. */
#pragma once

#include "flow/event.h"
#include "view/report/table.h"

struct report_row *report_process(struct report_table *table, const struct thread_identity *thread);
/* Follows a fork, an exec or an exit. */
void report_processes_apply(struct report_table *table, const struct flow_event *event);
