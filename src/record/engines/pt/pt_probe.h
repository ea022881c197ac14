/* Tries Intel PT for real. An event can open without an error and still record nothing. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>

/* Traces a short loop in the calling thread. A failure is an obstacle. */
bool pt_probe(const char *name, const struct perf_event_attr *attr, GError **error);
