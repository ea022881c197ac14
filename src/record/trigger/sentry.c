#include "record/trigger/sentry.h"

#include "record/ptrace/memory.h"
#include "record/step/lookout.h"
#include "record/step/trap_signals.h"

/* The loader reports once before it maps libraries, and once after. */
enum { LOADER_CALLS_AT_START = 2 };

struct thread {
	struct lookout_thread base;
	/* Where the stepper last had it; 0 while it runs free. */
	uint64_t address;
};

struct sentry {
	struct sentry_setup setup;
	struct lookout *lookout;
	struct tracee_memory *memory;
	/* struct thread, by its tracee. */
	GHashTable *threads;
	unsigned loader_calls;
	bool has_found_process, is_retired;
};

struct sentry *sentry_create(const struct sentry_setup *setup)
{
	struct sentry *sentry = g_new(struct sentry, 1);
	*sentry = (struct sentry){
		.setup = *setup,
		.lookout = lookout_create_for_triggers(setup->lookups, setup->intake,
						       !setup->compares),
		.memory = tracee_memory_create(),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	return sentry;
}

static void remove_thread(struct sentry *sentry, struct thread *thread)
{
	lookout_remove_thread(sentry->lookout, &thread->base);
	g_hash_table_remove(sentry->threads, thread->base.tracee);
}

void sentry_destroy(struct sentry *sentry)
{
	if (!sentry)
		return;
	g_autoptr(GList) threads = g_hash_table_get_values(sentry->threads);
	for (const GList *link = threads; link; link = link->next)
		remove_thread(sentry, link->data);
	g_hash_table_unref(sentry->threads);
	tracee_memory_destroy(sentry->memory);
	lookout_destroy(sentry->lookout);
	g_free(sentry);
}

static void refresh(struct sentry *sentry, struct thread *thread)
{
	const struct tracee *tracee = thread->base.tracee;
	struct perfdata_writer_trailer trailer = { .pid = (uint32_t)tracee->pid,
						   .tid = (uint32_t)tracee->tid };
	if (!sentry->is_retired)
		lookout_refresh(sentry->lookout, &thread->base, &trailer, false);
}

/* It is yet to be given to the lookout. */
static struct thread *create_thread(struct sentry *sentry, struct tracee *tracee)
{
	struct thread *thread = g_new0(struct thread, 1);
	thread->base.tracee = tracee;
	g_hash_table_insert(sentry->threads, tracee, thread);
	return thread;
}

/* Keeps up with births, execs and ends. Returns the stop's thread, or NULL if none is watched. */
static struct thread *follow(struct sentry *sentry, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	struct thread *thread = g_hash_table_lookup(sentry->threads, tracee);
	if (thread && (stop->kind == TRACER_EXEC || stop->kind == TRACER_END))
		remove_thread(sentry, thread);
	if (stop->kind == TRACER_EXEC) {
		thread = create_thread(sentry, tracee);
		lookout_add_alone(sentry->lookout, &thread->base);
		refresh(sentry, thread);
		return thread;
	}
	if (tracee->has_ended || tracee->origin == TRACEE_HELD)
		return NULL;
	if (!thread) {
		thread = create_thread(sentry, tracee);
		if (lookout_add_found(sentry->lookout, &thread->base))
			refresh(sentry, thread);
		sentry->has_found_process = true;
	}
	if (stop->kind == TRACER_CLONE)
		lookout_add_child(sentry->lookout,
				  &create_thread(sentry, (struct tracee *)stop->child)->base,
				  &thread->base);
	return thread;
}

static void fire(struct sentry *sentry, const struct tracee *tracee,
		 const struct user_regs_struct *registers, const char *cause)
{
	const struct sentry_setup *setup = &sentry->setup;
	struct extension_event at = { .time = setup->catch_up(setup->context),
				      .pid = tracee->pid,
				      .tid = tracee->tid,
				      .cpu = -1 };
	if (!intake_wants_snapshots(setup->intake))
		return;
	if (setup->unwinds) {
		struct user_state user =
			tracee_memory_user_state(sentry->memory, tracee, registers);
		intake_add_stack(setup->intake, at, &user);
	}
	at.time++;
	intake_request_snapshot(setup->intake, cause, &at);
}

/* The thread is about to run the instruction at rip. */
static void arrive(struct sentry *sentry, struct thread *thread,
		   const struct user_regs_struct *registers)
{
	unsigned kinds = lookout_arrive(sentry->lookout, &thread->base, registers);
	if (kinds & SITE_LOADER) {
		sentry->loader_calls++;
		refresh(sentry, thread);
	}
	if (kinds & SITE_ENTRY)
		fire(sentry, thread->base.tracee, registers,
		     sentry->setup.causes->pdata[sites_first_lookup(kinds)]);
	if (!intake_wants_snapshots(sentry->setup.intake))
		sentry_retire(sentry);
}

static bool take_signal(struct sentry *sentry, struct thread *thread, const siginfo_t *signal)
{
	bool is_step = thread->base.is_scouting && trap_signal_is_step(signal);
	if (!is_step && !breakpoints_sent(signal))
		return false;
	thread->base.is_scouting &= !is_step;
	thread->base.tracee->signal_to_deliver = 0;
	struct user_regs_struct registers;
	if (tracee_read_registers(thread->base.tracee, &registers))
		arrive(sentry, thread, &registers);
	return true;
}

bool sentry_take_stop(struct sentry *sentry, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	if (sentry->is_retired && !g_hash_table_contains(sentry->threads, tracee))
		return false;
	struct thread *thread = follow(sentry, stop);
	if (!thread)
		return false;
	lookout_take_stop(&thread->base, stop);
	bool is_ours = stop->kind == TRACER_SIGNAL && take_signal(sentry, thread, &stop->signal);
	lookout_arm(sentry->lookout, &thread->base);
	if (!sentry->is_retired) {
		if (thread->base.resolver) {
			thread->base.is_scouting = true;
			tracee->motion = TRACEE_STEP;
		}
	} else if (trap_signal_is_pending(tracee->tid, thread->base.is_scouting)) {
		tracee->motion = TRACEE_DRAIN;
	} else {
		/* The tracer may be about to forget it. */
		remove_thread(sentry, thread);
	}
	return is_ours;
}

void sentry_take_step(struct sentry *sentry, const struct tracer_stop *stop, bool is_stepped)
{
	struct thread *thread = sentry->is_retired ? NULL : follow(sentry, stop);
	struct user_regs_struct registers;
	if (!thread)
		return;
	if (!is_stepped) {
		thread->address = thread->base.resolver = 0;
		return;
	}
	if (stop->tracee->is_in_syscall || !tracee_read_registers(stop->tracee, &registers) ||
	    registers.rip == thread->address)
		return;
	if (!thread->address)
		refresh(sentry, thread);
	thread->address = registers.rip;
	arrive(sentry, thread, &registers);
}

void sentry_retire(struct sentry *sentry)
{
	if (!sentry || sentry->is_retired)
		return;
	sentry->is_retired = true;
	lookout_disarm(sentry->lookout);
}

bool sentry_has_seen_libraries(const struct sentry *sentry)
{
	return sentry->has_found_process || sentry->loader_calls >= LOADER_CALLS_AT_START;
}

bool sentry_has_failed(const struct sentry *sentry)
{
	return lookout_has_failed(sentry->lookout);
}
