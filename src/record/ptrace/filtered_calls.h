/* The syscalls that would act differently under our seccomp filter, and what makes up for that. */
#pragma once

#include "record/ptrace/seccomp_filter.h"
#include "record/ptrace/tracee.h"

/* Adds the stops that filtered_call_adjust needs. */
void filtered_calls_add_rules(struct seccomp_rules *rules);
/*
 * At a seccomp stop, with `call` up to date. Returns whether the thread is about to give a filter
 * of its own to all threads of its process.
 */
bool filtered_call_adjust(struct tracee *tracee);
/* At any entry of a thread in SANDBOX_STRICT: kills it, unless that mode allows the call. */
void filtered_call_enforce_strict(const struct tracee *tracee);
