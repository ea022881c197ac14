/* One thread under the translate engine: takes it into the cache, out of it, and through signals.
 */
#pragma once

#include "record/engines/translate/injection.h"
#include "record/engines/translate/position.h"
#include "record/engines/translate/thread_log.h"

enum thread_phase {
	/* It runs its own code, and stops at each syscall. */
	PHASE_UNTRANSLATED,
	/* The same, and its next pause is awaited: it is to join the cache, or to unload that. */
	PHASE_SUMMONED,
	/* It makes the syscalls that load or unload the runtime. */
	PHASE_INJECTING,
	PHASE_TRANSLATED,
	/* It has the program's own registers while the kernel delivers a signal. */
	PHASE_DELIVERING,
};

/* A tracee's `data`. */
struct translated_thread {
	struct tracee *tracee;
	enum thread_phase phase;
	struct injection injection;
	/* Why it runs untranslated, or is to; and an errno, or 0. */
	uint32_t leave_cause;
	int leave_error;
	/* Of a translated thread's child, until its first stop: where its syscall returns to. */
	uint64_t first_pc;
	/* Until a thread that was there before has joined; and whether it loads the runtime. */
	struct attachment *attachment;
	bool is_loader;
	/* Of shared memory, or 0: that which it last had a slot in, and that which it is to unmap.
	 */
	uint64_t left_inode, inode_to_unload;
	struct from_thread from;

	/* The rest is for the last two phases. */
	struct shared_memory *memory;
	uint32_t slot;
	/* Of its slot, in its own address space. */
	uint64_t address;
	struct thread_log log;
	/* What it was waiting for when the rings were last read. */
	enum request request;
	/* Of siginfo_t: those that came between two instructions, and are yet to be delivered. */
	GArray *held_signals;
	/* It has been told to trap, and has other signals blocked until it does. */
	bool is_deferring;
	/* The kernel is about to restart its syscall. */
	bool is_restarting;
	/* Those of its flags that had to be cleared until it leaves. */
	uint64_t withheld_flags;
	/* The TSC when it stopped for the signal that is being delivered. */
	uint64_t signal_time;
};

static inline bool translated_thread_has_slot(const struct translated_thread *thread)
{
	return thread->phase >= PHASE_TRANSLATED;
}

/* Gives it a slot, which it has mapped at `address`. False if that is not to be had. */
bool translated_thread_take_slot(struct translated_thread *thread, struct trace_output *output,
				 struct shared_memory *memory, uint32_t slot, uint64_t address);
void translated_thread_drop_slot(struct translated_thread *thread);
/* Asks for a pause of one that has no slot. */
void translated_thread_summon(struct translated_thread *thread);

/* The rest need it stopped. `registers` are the program's, and it runs on from them translated. */
void translated_thread_enter(struct translated_thread *thread, struct user_regs_struct registers);
/* Has it trap as soon as its registers are the program's. */
void translated_thread_defer(struct translated_thread *thread);
/* Brings its log up to a position, which is not POSITION_BETWEEN, and ends any deferring. */
void translated_thread_settle(struct translated_thread *thread, const struct position *position);
/* After settling: it runs on from `registers` untranslated. */
void translated_thread_leave(struct translated_thread *thread, struct user_regs_struct registers);
