/*
 * Sites, and the calls that begin at them. A site's fragment starts with an exit to the runtime.
 * The program's stack is never changed: the thread's return stack is emptied instead, so that the
 * call's return comes to the runtime too. Users hook in at `begin` and `end` in sites.c.
 */
#pragma once

#include "runtime/protocol.h"

/* With the lock. The `bits` are 0 unless `pc` is a site. */
union site_word sites_find(uint64_t pc);
bool sites_outdate_cache(void);

/*
 * For these three, `registers` and `pc` are the program's, and the staged trace leads up to `pc`.
 * The thread is at a site; has made a return that was not foreseen; or has moved its stack pointer.
 */
void sites_arrive(struct runtime_thread *thread, struct site_tag tag);
void sites_take_return(struct runtime_thread *thread);
/* Whether that return, which is not in the trace yet, ends a call of --from. */
bool sites_is_timed_return(const struct runtime_thread *thread);
void sites_take_stack_move(struct runtime_thread *thread, unsigned kind);
/* At every entry into the runtime, before anything else. */
void sites_take_entry(struct runtime_thread *thread);
/* Once the thread's `target` is in the cache: moves that past the site that has been served. */
void sites_pass(struct runtime_thread *thread);

/* The TSC, less the time that tracing has held the thread up. */
uint64_t sites_clock(const struct runtime_thread *thread);
