#include "record/engines/translate/attachment.h"

#include "record/engines/translate/fitness.h"
#include "record/engines/translate/image.h"
#include "record/engines/translate/unloading.h"
#include "record/ptrace/restart.h"

enum {
	SYSCALL_SIZE = 2,
	/* For the children of threads that were in a clone. */
	SPARE_SLOTS = 8,
	RESTART_ALWAYS = -513,
	RESTART_BLOCK = -516,
};

/* Shared by the threads of one process, until each has joined. */
struct attachment {
	enum { RUNTIME_ABSENT, RUNTIME_LOADING, RUNTIME_TRIED } stage;
	uint32_t thread_count;
	/* NULL unless the runtime is loaded. The slots from `next_slot` on are set aside. */
	struct shared_memory *memory;
	uint64_t control_address;
	uint32_t next_slot, slot_count, space;
	enum leave_cause failure;
	int error;
};

static void release(void *pointer)
{
	struct attachment *attachment = pointer;
	while (attachment->memory && attachment->next_slot < attachment->slot_count)
		shared_memory_free(attachment->memory, attachment->next_slot++);
	shared_memory_unref(attachment->memory);
}

void attachment_drop(struct translated_thread *thread)
{
	if (thread->attachment)
		g_rc_box_release_full(g_steal_pointer(&thread->attachment), release);
}

/* With NULL, the thread is the first of its process. */
static void enrol(struct translated_thread *thread, struct attachment *attachment)
{
	thread->attachment =
		attachment ? g_rc_box_acquire(attachment) : g_rc_box_new0(struct attachment);
	thread->attachment->thread_count++;
	thread->phase = PHASE_SUMMONED;
}

static void enrol_found(struct tracee *tracee, void *context)
{
	struct supervisor *supervisor = context;
	struct attachment *attachment = NULL;
	for (unsigned i = supervisor->threads->len; !attachment && i-- > 0;) {
		const struct translated_thread *other = supervisor->threads->pdata[i];
		attachment = other->tracee->pid == tracee->pid ? other->attachment : NULL;
	}
	enrol(supervisor_add_thread(supervisor, tracee), attachment);
}

void attachment_begin(struct supervisor *supervisor)
{
	tracer_visit(supervisor->tracer, enrol_found, supervisor);
}

void attachment_add_child(struct supervisor *supervisor, const struct translated_thread *parent,
			  struct translated_thread *child)
{
	struct user_regs_struct registers;
	if (child->tracee->pid == parent->tracee->pid) {
		enrol(child, parent->attachment);
	} else if (parent->attachment->stage == RUNTIME_ABSENT &&
		   tracee_read_registers(parent->tracee, &registers) &&
		   !tracee_clone_shares_memory(parent->tracee, &registers)) {
		enrol(child, NULL);
	} else {
		child->leave_cause = child->leave_cause ?: LEAVE_BORN_AT_ATTACH;
		supervisor_add_gap(supervisor, child);
	}
}

unsigned attachment_count_awaited(const struct supervisor *supervisor)
{
	unsigned count = 0;
	for (unsigned i = 0; i < supervisor->threads->len; i++)
		count += !!((struct translated_thread *)supervisor->threads->pdata[i])->attachment;
	return count;
}

/*
 * Moves a blocked call into the runtime's gate, as if the thread had made it there. The kernel
 * then restarts it, or fails it for a signal that has come meanwhile.
 */
static void adopt_syscall(struct translated_thread *thread, struct user_regs_struct r)
{
	struct runtime_thread *state = thread->log.state;
	const struct syscall_call call = {
		.abi = SYSCALL_ABI_X86_64,
		.nr = (int32_t)r.orig_rax,
		.has_args = true,
		.args = { r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9 },
	};
	state->call = thread->log.call = call;
	state->pc = r.rip - SYSCALL_SIZE;
	state->next_pc = state->resume_pc = thread->log.return_address = r.rip;
	state->registers[RSP] = r.rsp;
	r.rip = r.rcx = runtime_image()->gates[SYSCALL_ABI_X86_64] + SYSCALL_SIZE;
	r.gs_base = thread->address;
	tracee_write_registers(thread->tracee, &r);
	thread->tracee->interrupted_nr = call.nr;
	thread->tracee->interrupted_at = thread->tracee->stop_signal ? r.rip : 0;
	thread->is_restarting = thread->tracee->stop_signal;
	/* Either way the trace says where the thread is, or a handler would not be seen to start.
	 */
	if (thread->is_restarting) {
		thread_log_start_trace(&thread->log, state->pc);
		thread_log_stop_trace(&thread->log, state->pc, 0, false);
	} else {
		thread_log_add_entry(&thread->log, &call, true);
	}
}

static void enter(struct translated_thread *thread, struct user_regs_struct registers)
{
	int64_t result = (int64_t)registers.rax;
	/* Only the 64-bit `syscall` instruction leaves its address in rcx. */
	bool is_native = registers.rcx == registers.rip;
	if (restart_is_due(&registers) && is_native && result != RESTART_ALWAYS) {
		adopt_syscall(thread, registers);
		return;
	}
	/* The runtime must see such a call begin, since it may be a clone. */
	if (restart_is_due(&registers)) {
		registers.rip -= SYSCALL_SIZE;
		/* restart_syscall is number 0 on i386. */
		registers.rax = result == RESTART_BLOCK ? 0 : registers.orig_rax;
		registers.orig_rax = UINT64_MAX;
	}
	thread->tracee->interrupted_at = 0;
	translated_thread_enter(thread, registers);
}

static void add_open_frames(struct supervisor *supervisor, struct translated_thread *thread)
{
	/* With --from, callers are recorded when that function is called. */
	if (supervisor->output.from)
		return;
	struct stop_log *stops = &supervisor->output.stops;
	const struct tracer_stop stop = { TRACER_PAUSE, thread->tracee,
					  virtual_cpus_now(supervisor->output.cpus), -1 };
	stops->omits_paths = translated_thread_has_slot(thread);
	stop_log_add_found(stops, &stop);
	stops->omits_paths = false;
}

static bool take_slot(struct supervisor *supervisor, struct translated_thread *thread)
{
	struct attachment *attachment = thread->attachment;
	uint32_t slot = attachment->next_slot;
	if (slot == attachment->slot_count ||
	    !translated_thread_take_slot(thread, &supervisor->output, attachment->memory, slot,
					 attachment->control_address + slot_offset(slot)))
		return false;
	attachment->next_slot++;
	thread->log.state->space = attachment->space;
	thread->log.state->rseq = fitness_rseq_address(thread->tracee->tid);
	return true;
}

/* Has a thread that stands at a pause go on, translated if it can be. */
static void join(struct supervisor *supervisor, struct translated_thread *thread)
{
	const struct attachment *attachment = thread->attachment;
	struct user_regs_struct registers;
	if (!tracee_read_registers(thread->tracee, &registers))
		return;
	/* A thread that was slow to stop has not been looked at. */
	uint32_t cause = thread->leave_cause	 ?:
			 attachment->failure	 ?:
						   fitness_check_thread(thread->tracee->tid, &registers);
	if (!cause && !take_slot(supervisor, thread))
		cause = LEAVE_NO_MEMORY;
	add_open_frames(supervisor, thread);
	if (!cause) {
		enter(thread, registers);
	} else {
		supervisor_start_leaving(supervisor, thread, cause);
		thread->leave_error = attachment->error;
		thread->phase = PHASE_UNTRANSLATED;
		supervisor_add_gap(supervisor, thread);
		/* With a slot taken, whoever leaves last does that. */
		if (attachment->memory && !attachment->next_slot && thread->is_loader)
			unloading_start(thread, shared_memory_inode(attachment->memory));
	}
	attachment_drop(thread);
}

static void join_the_waiting(struct supervisor *supervisor, pid_t pid)
{
	for (unsigned i = 0; i < supervisor->threads->len; i++) {
		struct translated_thread *other = supervisor->threads->pdata[i];
		if (other->tracee->pid != pid || other->tracee->motion != TRACEE_STAY)
			continue;
		other->tracee->motion = TRACEE_RUN;
		join(supervisor, other);
		supervisor_choose_motion(other);
		tracer_resume(supervisor->tracer, other->tracee);
	}
}

void attachment_take_runtime(struct supervisor *supervisor, struct translated_thread *thread)
{
	struct attachment *attachment = thread->attachment;
	struct injection *injection = &thread->injection;
	attachment->failure = injection->failure;
	attachment->error = injection->error;
	if (injection->failure) {
		g_clear_pointer(&injection->memory, shared_memory_unref);
	} else {
		attachment->memory = g_steal_pointer(&injection->memory);
		attachment->control_address = injection->control_address;
		attachment->slot_count = injection->slot_count;
		attachment->space = ++supervisor->last_space;
		shared_memory_set_aside(attachment->memory, attachment->slot_count);
	}
	/* It stands at a syscall's exit, from where the kernel would restart nothing. */
	translated_thread_summon(thread);
}

void attachment_take_pause(struct supervisor *supervisor, struct translated_thread *thread)
{
	struct attachment *attachment = thread->attachment;
	struct tracee *tracee = thread->tracee;
	restart_after_interrupt(tracee);
	if (thread->is_loader) {
		attachment->stage = RUNTIME_TRIED;
		join(supervisor, thread);
		join_the_waiting(supervisor, tracee->pid);
		watched_sites_survey(supervisor->output.sites, tracee->pid, tracee->tid);
	} else if (attachment->stage == RUNTIME_LOADING) {
		tracee->motion = TRACEE_STAY;
	} else if (attachment->stage == RUNTIME_TRIED || thread->leave_cause) {
		join(supervisor, thread);
	} else {
		uint32_t count = attachment->thread_count;
		attachment->stage = RUNTIME_LOADING;
		thread->is_loader = true;
		thread->phase = PHASE_INJECTING;
		if (!injection_start(&thread->injection, tracee,
				     MIN(count + MIN(count, SPARE_SLOTS), SLOTS_MAX)))
			attachment_take_runtime(supervisor, thread);
	}
}
