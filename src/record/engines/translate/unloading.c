#include "record/engines/translate/unloading.h"

void unloading_start(struct translated_thread *thread, uint64_t inode)
{
	bool has_started = injection_undo(&thread->injection, thread->tracee, inode);
	thread->phase = has_started ? PHASE_INJECTING : PHASE_UNTRANSLATED;
	thread->inode_to_unload = has_started ? inode : 0;
}

bool unloading_is_due(const struct supervisor *supervisor, const struct translated_thread *thread)
{
	for (unsigned i = 0; i < supervisor->threads->len; i++) {
		const struct translated_thread *other = supervisor->threads->pdata[i];
		if (other != thread && translated_thread_has_slot(other) &&
		    other->memory == thread->memory &&
		    (other->tracee->pid == thread->tracee->pid ||
		     other->log.state->space == thread->log.state->space))
			return false;
	}
	/* Such a program may hold addresses in the runtime. */
	return thread->leave_cause != LEAVE_DAMAGE && thread->leave_cause != LEAVE_ESCAPED;
}

static void summon(struct translated_thread *thread, uint64_t inode)
{
	thread->inode_to_unload = inode;
	translated_thread_summon(thread);
}

void unloading_hand_over(struct supervisor *supervisor, const struct translated_thread *thread)
{
	if (!thread->leave_cause || !unloading_is_due(supervisor, thread))
		return;
	for (unsigned i = 0; i < supervisor->threads->len; i++) {
		struct translated_thread *other = supervisor->threads->pdata[i];
		/* All are asked, since any may be about to end. The first to pause does it. */
		if (other->tracee->pid == thread->tracee->pid && other->phase == PHASE_UNTRANSLATED)
			summon(other, shared_memory_inode(thread->memory));
	}
}

void unloading_take_pause(struct supervisor *supervisor, struct translated_thread *thread)
{
	uint64_t inode = thread->inode_to_unload;
	/* A second thread could unmap what the program has put there since. */
	for (unsigned i = 0; i < supervisor->threads->len; i++) {
		struct translated_thread *other = supervisor->threads->pdata[i];
		if (other->tracee->pid == thread->tracee->pid)
			other->inode_to_unload = 0;
	}
	unloading_start(thread, inode);
}

void unloading_follow_fork(const struct translated_thread *parent, struct translated_thread *child)
{
	struct user_regs_struct registers;
	if (parent->left_inode && tracee_read_registers(parent->tracee, &registers) &&
	    !tracee_clone_shares_memory(parent->tracee, &registers))
		summon(child, parent->left_inode);
}
