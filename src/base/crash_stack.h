/*
 * Lets signal handlers run in a thread whose stack has overflowed. GLib recurses without end when
 * it lacks the memory to report a failed allocation, so every thread that allocates needs one.
 */
#pragma once

#include <glib.h>
#include <signal.h>

/* Declare it with g_auto() in the thread's outermost function. */
typedef struct crash_stack {
	char bytes[64 << 10];
} CrashStack;

/* One that a sanitizer has set up stays. */
static inline void crash_stack_init(struct crash_stack *stack)
{
	stack_t current;
	if (!sigaltstack(NULL, &current) && (current.ss_flags & SS_DISABLE))
		sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(*stack) }, NULL);
}

static inline void crash_stack_deinit(struct crash_stack *stack)
{
	stack_t current;
	if (!sigaltstack(NULL, &current) && current.ss_sp == stack)
		sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CrashStack, crash_stack_deinit)
