/* The report's table of processes. */
#pragma once

#include "flow/event.h"
#include "view/report/table.h"

struct report_row *report_process(struct report_table *table, const struct thread_identity *thread);
/* Follows a fork, an exec or an exit. */
void report_processes_apply(struct report_table *table, const struct flow_event *event);
/* Appends `  $ cat notes`, if the arguments are on record. */
void report_process_append_command(const struct report_row *row, bool is_short, GString *out);
/* Appends the key `arguments`. */
void report_process_append_json_arguments(const struct report_row *row, GString *out);
