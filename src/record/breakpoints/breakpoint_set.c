#include "record/breakpoints/breakpoint_set.h"

#include "base/proc_task.h"
#include "record/breakpoints/traps.h"
#include "record/ptrace/restart.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define WARNING "SIGKILL to the tracing process (pid %d) would make the program die at the next one"

/* A thread that takes longer to stop is in the kernel, and stops before it leaves it. */
enum { FREEZE_US = 20000 };

struct breakpoint_space {
	struct sites *sites;
	/* Of uint64_t: where breakpoints belong. */
	GArray *addresses;
	unsigned version;
	struct traps *traps;
	GPtrArray *threads;
};

struct breakpoint_set {
	struct breakpoint_set_setup setup;
	GPtrArray *spaces;
	/* struct breakpoint_thread, by its tracee. */
	GHashTable *threads;
	bool is_disarmed, has_failed, warned_of_registers, warned_of_traps;
};

struct breakpoint_set *breakpoint_set_create(const struct breakpoint_set_setup *setup)
{
	struct breakpoint_set set = { .setup = *setup,
				      .spaces = g_ptr_array_new(),
				      .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	return g_memdup2(&set, sizeof(set));
}

void breakpoint_set_destroy(struct breakpoint_set *breakpoints)
{
	while (breakpoints->spaces->len)
		breakpoint_set_remove_thread(breakpoints, breakpoint_set_any_thread(breakpoints));
	g_hash_table_unref(breakpoints->threads);
	g_ptr_array_unref(breakpoints->spaces);
	site_files_destroy(breakpoints->setup.files);
	g_free(breakpoints);
}

static void fail(struct breakpoint_set *breakpoints, const char *cause)
{
	if (!breakpoints->has_failed)
		messages_note(breakpoints->setup.sink->messages, "%s will miss calls: %s",
			      breakpoints->setup.option, cause);
	breakpoints->has_failed = true;
}

static bool is_stopped(pid_t tid)
{
	errno = 0;
	ptrace(PTRACE_PEEKUSER, tid, NULL, NULL);
	return !errno;
}

/* Returns whether a stop is on its way. Any other thread stops before it runs on freely. */
static bool interrupt(struct breakpoint_thread *thread)
{
	const struct tracee *tracee = thread->tracee;
	if (thread->is_stepped || tracee->is_in_syscall || tracee->stop_signal ||
	    !tracee->has_stopped_before || is_stopped(tracee->tid))
		return false;
	thread->is_interrupted = true;
	return ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

static bool set_hardware(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread)
{
	const struct breakpoint_space *space = thread->space;
	unsigned count = space->traps ? 0 : space->addresses->len;
	if (count > breakpoints->setup.capacity)
		count = 0;
	uint64_t addresses[BREAKPOINTS_MAX] = { 0 };
	for (unsigned i = 0; i < count; i++)
		addresses[i] = g_array_index(space->addresses, uint64_t, i);
	const uint64_t *own = thread->own_addresses;
	unsigned registers =
		thread->breakpoints.uses_ptrace ? BREAKPOINTS_BESIDE_STEPPER : BREAKPOINTS_MAX;
	if (count && own[0])
		addresses[count++] = own[0];
	if (count && count < registers && own[1])
		addresses[count++] = own[1];
	if ((count || thread->breakpoints.count) &&
	    !hw_breakpoints_set(&thread->breakpoints, thread->tracee->tid, addresses, count))
		return false;
	thread->version = space->version;
	if (count && thread->breakpoints.uses_ptrace && !breakpoints->warned_of_registers) {
		breakpoints->warned_of_registers = true;
		messages_say(breakpoints->setup.sink->messages,
			     "perf's breakpoints are denied, so ptrace sets them; " WARNING,
			     (int)getpid());
	}
	return true;
}

static void start_planting(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread,
			   const char *reason)
{
	struct breakpoint_space *space = thread->space;
	if (breakpoints->setup.no_planting) {
		g_autofree char *cause =
			g_strdup_printf("%s, and %s", reason, breakpoints->setup.no_planting);
		fail(breakpoints, cause);
		return;
	}
	space->traps = traps_create(thread->tracee->tid, NULL);
	if (!space->traps) {
		fail(breakpoints, "the program's memory cannot be written; use a narrower name");
	} else if (!breakpoints->warned_of_traps) {
		breakpoints->warned_of_traps = true;
		messages_say(breakpoints->setup.sink->messages, "%s, so int3 is planted; " WARNING,
			     reason, (int)getpid());
	}
}

/* Applies the space's addresses: plants int3, or updates its threads' hardware breakpoints. */
static void publish(struct breakpoint_set *breakpoints, struct breakpoint_space *space)
{
	if (space->traps && traps_set(space->traps, space->addresses))
		fail(breakpoints, "int3 cannot be planted in some of the functions");
	space->version++;
	for (unsigned i = 0; i < space->threads->len; i++) {
		struct breakpoint_thread *thread = space->threads->pdata[i];
		if (!set_hardware(breakpoints, thread) && !space->traps &&
		    !breakpoints->is_disarmed)
			interrupt(thread);
	}
}

static void follow_sites(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread)
{
	struct breakpoint_space *space = thread->space;
	if (breakpoints->is_disarmed)
		return;
	g_array_unref(space->addresses);
	space->addresses = sites_addresses(space->sites);
	if (breakpoints->setup.capacity && space->addresses->len > breakpoints->setup.capacity &&
	    !space->traps)
		start_planting(breakpoints, thread,
			       "there are too many functions for debug registers");
	publish(breakpoints, space);
}

static struct breakpoint_space *space_create(struct breakpoint_set *breakpoints, pid_t tid,
					     const struct breakpoint_space *parent)
{
	struct breakpoint_space *space = g_new(struct breakpoint_space, 1);
	*space = (struct breakpoint_space){
		.sites = sites_create(breakpoints->setup.files, parent ? parent->sites : NULL),
		.addresses = parent ? g_array_copy(parent->addresses)
				    : g_array_new(false, false, sizeof(uint64_t)),
		.traps = parent && parent->traps ? traps_create(tid, parent->traps) : NULL,
		.threads = g_ptr_array_new(),
	};
	g_ptr_array_add(breakpoints->spaces, space);
	publish(breakpoints, space);
	return space;
}

static void *join(struct breakpoint_set *breakpoints, struct tracee *tracee,
		  struct breakpoint_space *space)
{
	struct breakpoint_thread *thread = g_malloc0(breakpoints->setup.thread_size);
	thread->tracee = tracee;
	thread->space = space;
	g_ptr_array_add(space->threads, thread);
	g_hash_table_insert(breakpoints->threads, tracee, thread);
	return thread;
}

void *breakpoint_set_add(struct breakpoint_set *breakpoints, struct tracee *tracee,
			 const struct breakpoint_thread *sibling)
{
	return join(breakpoints, tracee,
		    sibling ? sibling->space : space_create(breakpoints, tracee->tid, NULL));
}

void *breakpoint_set_add_child(struct breakpoint_set *breakpoints, struct tracee *tracee,
			       const struct breakpoint_thread *parent)
{
	struct user_regs_struct registers = { 0 };
	tracee_read_registers(parent->tracee, &registers);
	bool shares = tracee->pid == parent->tracee->pid ||
		      tracee_clone_shares_memory(parent->tracee, &registers);
	return join(breakpoints, tracee,
		    shares ? parent->space : space_create(breakpoints, tracee->tid, parent->space));
}

void *breakpoint_set_find(const struct breakpoint_set *breakpoints, const struct tracee *tracee)
{
	return g_hash_table_lookup(breakpoints->threads, tracee);
}

void *breakpoint_set_any_thread(const struct breakpoint_set *breakpoints)
{
	if (!breakpoints->spaces->len)
		return NULL;
	const struct breakpoint_space *space = breakpoints->spaces->pdata[0];
	return space->threads->pdata[0];
}

const struct breakpoint_thread *
breakpoint_set_find_process(const struct breakpoint_set *breakpoints, pid_t pid)
{
	for (unsigned i = 0; i < breakpoints->spaces->len; i++) {
		const struct breakpoint_space *space = breakpoints->spaces->pdata[i];
		for (unsigned j = 0; j < space->threads->len; j++) {
			const struct breakpoint_thread *thread = space->threads->pdata[j];
			if (thread->tracee->pid == pid)
				return thread;
		}
	}
	return NULL;
}

void breakpoint_set_remove_thread(struct breakpoint_set *breakpoints,
				  struct breakpoint_thread *thread)
{
	struct breakpoint_space *space = thread->space;
	hw_breakpoints_forget(&thread->breakpoints);
	g_ptr_array_remove_fast(space->threads, thread);
	g_hash_table_remove(breakpoints->threads, thread->tracee);
	if (space->threads->len)
		return;
	g_ptr_array_remove_fast(breakpoints->spaces, space);
	sites_destroy(space->sites);
	traps_destroy(space->traps);
	g_array_unref(space->addresses);
	g_ptr_array_unref(space->threads);
	g_free(space);
}

void breakpoint_set_refresh(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread,
			    const struct perfdata_writer_trailer *trailer, bool describes)
{
	if (sites_refresh(thread->space->sites, trailer, describes))
		follow_sites(breakpoints, thread);
}

unsigned breakpoint_set_arrive(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread,
			       const struct user_regs_struct *registers)
{
	const struct breakpoint_space *space = thread->space;
	if (thread->resolver && registers->rsp > thread->resolver_stack) {
		sites_resolve(space->sites, thread->resolver, registers->rax);
		follow_sites(breakpoints, thread);
		thread->resolver = 0;
	}
	unsigned kinds = space->addresses->len ? sites_at(space->sites, registers->rip) : 0;
	if (kinds & SITE_RESOLVER && !thread->resolver) {
		thread->resolver = registers->rip;
		thread->resolver_stack = registers->rsp;
	}
	return kinds;
}

void breakpoint_set_take_stop(struct breakpoint_thread *thread, const struct tracer_stop *stop)
{
	if (!thread->is_interrupted)
		return;
	restart_after_interrupt(thread->tracee);
	thread->is_interrupted = stop->kind != TRACER_PAUSE;
}

void breakpoint_set_give_addresses(struct breakpoint_thread *thread, const uint64_t addresses[2])
{
	if (!memcmp(thread->own_addresses, addresses, sizeof(thread->own_addresses)))
		return;
	memcpy(thread->own_addresses, addresses, sizeof(thread->own_addresses));
	thread->version = thread->space->version - 1;
}

void breakpoint_set_arm(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread)
{
	pid_t tid = thread->tracee->tid;
	hw_breakpoints_pause(&thread->breakpoints, tid, thread->is_stepped);
	if (thread->version == thread->space->version || set_hardware(breakpoints, thread) ||
	    !is_stopped(tid) || thread->space->traps)
		return;
	start_planting(breakpoints, thread, "no debug registers are free");
	if (thread->space->traps)
		publish(breakpoints, thread->space);
	thread->version = thread->space->version;
}

void breakpoint_set_disarm(struct breakpoint_set *breakpoints)
{
	breakpoints->is_disarmed = true;
	for (unsigned i = 0; i < breakpoints->spaces->len; i++) {
		struct breakpoint_space *space = breakpoints->spaces->pdata[i];
		g_array_set_size(space->addresses, 0);
		publish(breakpoints, space);
	}
}

bool breakpoint_set_has_failed(const struct breakpoint_set *breakpoints)
{
	return breakpoints->has_failed;
}

const struct traps *breakpoint_set_traps(const struct breakpoint_thread *thread)
{
	return thread->space->traps;
}

/* They stay stopped until the tracer serves them. */
static void freeze_others(const struct breakpoint_thread *thread)
{
	const GPtrArray *threads = thread->space->threads;
	g_autoptr(GPtrArray) stopping = g_ptr_array_new();
	for (unsigned i = 0; i < threads->len; i++)
		if (threads->pdata[i] != thread && interrupt(threads->pdata[i]))
			g_ptr_array_add(stopping, threads->pdata[i]);
	int64_t deadline = g_get_monotonic_time() + FREEZE_US;
	for (unsigned i = 0; i < stopping->len; i++) {
		const struct breakpoint_thread *other = stopping->pdata[i];
		while (!is_stopped(other->tracee->tid) && g_get_monotonic_time() < deadline)
			sched_yield();
	}
}

void breakpoint_set_step_over(struct breakpoint_thread *thread, uint64_t address)
{
	const struct traps *traps = thread->space->traps;
	pid_t tid = thread->tracee->tid;
	freeze_others(thread);
	traps_lift(traps, address, true);
	siginfo_t report;
	if (ptrace(traps_covers_syscall(traps, address) ? PTRACE_SYSCALL : PTRACE_SINGLESTEP, tid,
		   NULL, NULL) == 0) {
		while (waitid(P_PID, (id_t)tid, &report, WEXITED | WSTOPPED | WNOWAIT | __WALL) <
			       0 &&
		       errno == EINTR && !proc_is_dead(tid))
			continue;
	}
	traps_lift(traps, address, false);
}

void breakpoint_set_abandon(const struct breakpoint_set *breakpoints)
{
	for (unsigned i = 0; i < breakpoints->spaces->len; i++) {
		const struct breakpoint_space *space = breakpoints->spaces->pdata[i];
		if (space->traps)
			traps_abandon(space->traps);
	}
}

bool breakpoint_set_has_planted(const struct breakpoint_set *breakpoints, uint64_t address)
{
	for (unsigned i = 0; i < breakpoints->spaces->len; i++) {
		const struct breakpoint_space *space = breakpoints->spaces->pdata[i];
		if (space->traps && traps_was_planted(space->traps, address))
			return true;
	}
	return false;
}
