/* The report's table of files, sockets and other things that descriptors stand for. */
#pragma once

#include "flow/event.h"
#include "view/report/table.h"

enum { MAX_FILES_OF_SYSCALL = 2 };

/*
 * Finds the rows of a syscall from a flow that `wants_files`, and adds its bytes and its `process`
 * to them. Returns how many there are.
 */
size_t report_files_add(struct report_table *table, const struct flow_event *event,
			struct report_row *process, struct report_row *ret[MAX_FILES_OF_SYSCALL]);
/* Appends `  (cat[12], sh[11], 3 more)`, or nothing for a row without users. */
void report_file_append_users(const struct report_row *row, GString *out);
/* Appends the key `users`. */
void report_file_append_json_users(const struct report_row *row, GString *out);
