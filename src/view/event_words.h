/* Threads, and events other than calls and returns, as the tree words them. */
#pragma once

#include "flow/event.h"
#include "syscalls/describe.h"

enum { SYSCALL_NAME_SIZE = 32 };
/* Fewer nanoseconds switched out than this get no line or mark. */
enum { LEAST_OFF_CPU = 100000 };

/* The call's name, or `syscall_999` written into `room`. */
const char *syscall_name_or_number(const struct syscall_call *call, char room[SYSCALL_NAME_SIZE]);
/* Appends `[pid]` or `[pid/tid]`; `[pid#2]` is the second task to have that id. */
void thread_append_ids(const struct thread_identity *thread, GString *out);
/* Appends its name and ids, and ` in CGROUP` if that is known. */
void thread_append_heading(const struct thread_identity *thread, GString *out);
/* The same without the pid, for a column. */
void thread_append_label(const struct thread_identity *thread, GString *out);
/* Appends `close(3) = 0`, without the tree's marks. `brief` is its decoded arguments, or NULL. */
void syscall_append_text(const struct syscall_record *syscall, const struct syscall_values *brief,
			 GString *out);
/* Appends `parse(line="GET /", length=5)`. `function` may be NULL. */
void call_append_with_arguments(const struct function *function, const struct call_values *values,
				GString *out);
/* Appends `  <blocked 2.0 ms, pre-empted 310 us>`, leaving out what is under LEAST_OFF_CPU. */
void off_cpu_append_mark(struct off_cpu off_cpu, GString *out);
/* Appends `blocked_ns` and `preempted_ns`, each after a comma and unless it is 0. */
void off_cpu_append_json(struct off_cpu off_cpu, GString *out);
void event_append_description(const struct flow_event *event, GString *out);
