/* Turns an errno from perf_event_open into a cause and a remedy. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>

/* What decides whether this process may open an event. */
struct refusal_setting {
	int paranoid;
	bool has_perfmon, has_sys_admin;
	bool under_seccomp;
	/* The event is on a CPU or a cgroup, and not on a task. */
	bool is_cpu_wide;
};

struct refusal_setting refusal_read_setting(void);
/* Sets an obstacle, and returns false. */
bool refusal_explain(const char *name, const struct perf_event_attr *attr, int cause,
		     const struct refusal_setting *setting, GError **error);
