#include "record/step/lookout.h"

#include "record/ptrace/restart.h"
#include "record/ptrace/status_file.h"
#include "record/step/traps.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define WARNING "SIGKILL to the tracing process (pid %d) would make the program die at the next one"

/* A thread that takes longer to stop is in the kernel, and stops before it leaves it. */
enum { FREEZE_US = 20000 };

struct lookout_space {
	struct sites *sites;
	/* Of uint64_t: where breakpoints belong. */
	GArray *addresses;
	unsigned version;
	struct traps *traps;
	GPtrArray *threads;
};

struct lookout {
	struct intake *intake;
	struct site_files *files;
	GPtrArray *spaces;
	/* The option that it serves, and why it may plant no int3; NULL if it may. */
	const char *option, *no_planting;
	/* How many hardware breakpoints it may set; with 0, none are needed. */
	unsigned capacity;
	bool is_disarmed, has_failed, told_of_registers, told_of_traps;
};

struct lookout *lookout_create(struct lookup *lookup, struct intake *intake, bool may_plant)
{
	struct lookout *lookout = g_new(struct lookout, 1);
	*lookout = (struct lookout){
		.intake = intake,
		.files = site_files_create(&lookup, 1, intake),
		.spaces = g_ptr_array_new(),
		.option = "--from",
		.no_planting =
			may_plant ? NULL : "int3 is not safe with -t; use -p, or a narrower name",
		.capacity = BREAKPOINTS_BESIDE_STEPPER,
	};
	return lookout;
}

struct lookout *lookout_create_for_triggers(const GPtrArray *lookups, struct intake *intake,
					    bool sets_breakpoints)
{
	struct lookout *lookout = g_new(struct lookout, 1);
	*lookout = (struct lookout){
		.intake = intake,
		.files = site_files_create((struct lookup *const *)lookups->pdata, lookups->len,
					   NULL),
		.spaces = g_ptr_array_new(),
		.option = "--trigger",
		.no_planting = "three addresses is the most; use fewer or narrower names, or "
			       "--engine=step",
		.capacity = sets_breakpoints ? BREAKPOINTS_MAX : 0,
	};
	return lookout;
}

void lookout_destroy(struct lookout *lookout)
{
	g_ptr_array_unref(lookout->spaces);
	site_files_destroy(lookout->files);
	g_free(lookout);
}

static void fail(struct lookout *lookout, const char *cause)
{
	if (!lookout->has_failed)
		intake_note(lookout->intake, "%s will miss calls: %s", lookout->option, cause);
	lookout->has_failed = true;
}

static bool is_stopped(pid_t tid)
{
	errno = 0;
	ptrace(PTRACE_PEEKUSER, tid, NULL, NULL);
	return !errno;
}

/* Returns whether a stop is on its way. Any other thread stops before it runs on freely. */
static bool interrupt(struct lookout_thread *thread)
{
	const struct tracee *tracee = thread->tracee;
	if (thread->is_stepped || tracee->is_in_syscall || tracee->stop_signal ||
	    !tracee->has_stopped_before || is_stopped(tracee->tid))
		return false;
	thread->is_interrupted = true;
	return ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

static bool set_hardware(struct lookout *lookout, struct lookout_thread *thread)
{
	const struct lookout_space *space = thread->space;
	unsigned count = space->traps ? 0 : space->addresses->len;
	if (count > lookout->capacity)
		count = 0;
	if ((count || thread->breakpoints.count) &&
	    !breakpoints_set(&thread->breakpoints, thread->tracee->tid,
			     (const uint64_t *)space->addresses->data, count))
		return false;
	thread->version = space->version;
	if (count && thread->breakpoints.uses_ptrace && !lookout->told_of_registers) {
		lookout->told_of_registers = true;
		intake_say(lookout->intake,
			   "perf's breakpoints are denied, so ptrace sets them; " WARNING,
			   (int)getpid());
	}
	return true;
}

static void start_planting(struct lookout *lookout, struct lookout_thread *thread,
			   const char *reason)
{
	struct lookout_space *space = thread->space;
	if (lookout->no_planting) {
		g_autofree char *cause =
			g_strdup_printf("%s, and %s", reason, lookout->no_planting);
		fail(lookout, cause);
		return;
	}
	space->traps = traps_create(thread->tracee->tid, NULL);
	if (!space->traps) {
		fail(lookout, "the program's memory cannot be written; use a narrower name");
	} else if (!lookout->told_of_traps) {
		lookout->told_of_traps = true;
		intake_say(lookout->intake, "%s, so int3 is planted; " WARNING, reason,
			   (int)getpid());
	}
}

/* Takes the space's addresses to its memory and its threads. */
static void publish(struct lookout *lookout, struct lookout_space *space)
{
	if (space->traps && traps_set(space->traps, space->addresses))
		fail(lookout, "int3 cannot be planted in some of the functions");
	space->version++;
	for (unsigned i = 0; i < space->threads->len; i++) {
		struct lookout_thread *thread = space->threads->pdata[i];
		if (!set_hardware(lookout, thread) && !space->traps && !lookout->is_disarmed)
			interrupt(thread);
	}
}

static void follow_sites(struct lookout *lookout, struct lookout_thread *thread)
{
	struct lookout_space *space = thread->space;
	if (lookout->is_disarmed)
		return;
	g_array_unref(space->addresses);
	space->addresses = sites_addresses(space->sites);
	if (lookout->capacity && space->addresses->len > lookout->capacity && !space->traps)
		start_planting(lookout, thread, "there are too many functions for debug registers");
	publish(lookout, space);
}

static struct lookout_space *space_create(struct lookout *lookout, pid_t tid,
					  const struct lookout_space *parent)
{
	struct lookout_space *space = g_new(struct lookout_space, 1);
	*space = (struct lookout_space){
		.sites = sites_create(lookout->files, parent ? parent->sites : NULL),
		.addresses = parent ? g_array_copy(parent->addresses)
				    : g_array_new(false, false, sizeof(uint64_t)),
		.traps = parent && parent->traps ? traps_create(tid, parent->traps) : NULL,
		.threads = g_ptr_array_new(),
	};
	g_ptr_array_add(lookout->spaces, space);
	publish(lookout, space);
	return space;
}

static void join(struct lookout_thread *thread, struct lookout_space *space)
{
	thread->space = space;
	thread->version = 0;
	g_ptr_array_add(space->threads, thread);
}

void lookout_add_alone(struct lookout *lookout, struct lookout_thread *thread)
{
	join(thread, space_create(lookout, thread->tracee->tid, NULL));
}

void lookout_add_child(struct lookout *lookout, struct lookout_thread *thread,
		       const struct lookout_thread *parent)
{
	struct user_regs_struct registers = { 0 };
	tracee_read_registers(parent->tracee, &registers);
	bool shares = thread->tracee->pid == parent->tracee->pid ||
		      tracee_clone_shares_memory(parent->tracee, &registers);
	join(thread,
	     shares ? parent->space : space_create(lookout, thread->tracee->tid, parent->space));
}

const struct lookout_thread *lookout_find_process(const struct lookout *lookout, pid_t pid)
{
	for (unsigned i = 0; i < lookout->spaces->len; i++) {
		const struct lookout_space *space = lookout->spaces->pdata[i];
		for (unsigned j = 0; j < space->threads->len; j++) {
			const struct lookout_thread *thread = space->threads->pdata[j];
			if (thread->tracee->pid == pid)
				return thread;
		}
	}
	return NULL;
}

bool lookout_add_found(struct lookout *lookout, struct lookout_thread *thread)
{
	const struct lookout_thread *sibling = lookout_find_process(lookout, thread->tracee->pid);
	if (sibling)
		join(thread, sibling->space);
	else
		lookout_add_alone(lookout, thread);
	return !sibling;
}

void lookout_remove_thread(struct lookout *lookout, struct lookout_thread *thread)
{
	struct lookout_space *space = g_steal_pointer(&thread->space);
	breakpoints_forget(&thread->breakpoints);
	g_ptr_array_remove_fast(space->threads, thread);
	if (space->threads->len)
		return;
	g_ptr_array_remove_fast(lookout->spaces, space);
	sites_destroy(space->sites);
	traps_destroy(space->traps);
	g_array_unref(space->addresses);
	g_ptr_array_unref(space->threads);
	g_free(space);
}

void lookout_refresh(struct lookout *lookout, struct lookout_thread *thread,
		     const struct perfdata_writer_trailer *trailer, bool describes)
{
	if (sites_refresh(thread->space->sites, trailer, describes))
		follow_sites(lookout, thread);
}

unsigned lookout_arrive(struct lookout *lookout, struct lookout_thread *thread,
			const struct user_regs_struct *registers)
{
	const struct lookout_space *space = thread->space;
	if (thread->resolver && registers->rsp > thread->resolver_stack) {
		sites_resolve(space->sites, thread->resolver, registers->rax);
		follow_sites(lookout, thread);
		thread->resolver = 0;
	}
	unsigned kinds = space->addresses->len ? sites_at(space->sites, registers->rip) : 0;
	if (kinds & SITE_RESOLVER && !thread->resolver) {
		thread->resolver = registers->rip;
		thread->resolver_stack = registers->rsp;
	}
	return kinds;
}

void lookout_take_stop(struct lookout_thread *thread, const struct tracer_stop *stop)
{
	if (!thread->is_interrupted)
		return;
	restart_after_interrupt(thread->tracee);
	thread->is_interrupted = stop->kind != TRACER_PAUSE;
}

void lookout_arm(struct lookout *lookout, struct lookout_thread *thread)
{
	pid_t tid = thread->tracee->tid;
	breakpoints_pause(&thread->breakpoints, tid, thread->is_stepped);
	if (thread->version == thread->space->version || set_hardware(lookout, thread) ||
	    !is_stopped(tid) || thread->space->traps)
		return;
	start_planting(lookout, thread, "no debug registers are free");
	if (thread->space->traps)
		publish(lookout, thread->space);
	thread->version = thread->space->version;
}

void lookout_disarm(struct lookout *lookout)
{
	lookout->is_disarmed = true;
	for (unsigned i = 0; i < lookout->spaces->len; i++) {
		struct lookout_space *space = lookout->spaces->pdata[i];
		g_array_set_size(space->addresses, 0);
		publish(lookout, space);
	}
}

bool lookout_has_failed(const struct lookout *lookout)
{
	return lookout->has_failed;
}

const struct traps *lookout_traps(const struct lookout_thread *thread)
{
	return thread->space->traps;
}

/* They stay stopped until the tracer serves them. */
static void freeze_others(const struct lookout_thread *thread)
{
	const GPtrArray *threads = thread->space->threads;
	g_autoptr(GPtrArray) stopping = g_ptr_array_new();
	for (unsigned i = 0; i < threads->len; i++)
		if (threads->pdata[i] != thread && interrupt(threads->pdata[i]))
			g_ptr_array_add(stopping, threads->pdata[i]);
	int64_t deadline = g_get_monotonic_time() + FREEZE_US;
	for (unsigned i = 0; i < stopping->len; i++) {
		const struct lookout_thread *other = stopping->pdata[i];
		while (!is_stopped(other->tracee->tid) && g_get_monotonic_time() < deadline)
			sched_yield();
	}
}

void lookout_step_over(struct lookout_thread *thread, uint64_t address)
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
		       errno == EINTR && !status_file_is_dead(tid))
			continue;
	}
	traps_lift(traps, address, false);
}

void lookout_abandon(const struct lookout *lookout)
{
	for (unsigned i = 0; i < lookout->spaces->len; i++) {
		const struct lookout_space *space = lookout->spaces->pdata[i];
		if (space->traps)
			traps_abandon(space->traps);
	}
}

bool lookout_has_planted(const struct lookout *lookout, uint64_t address)
{
	for (unsigned i = 0; i < lookout->spaces->len; i++) {
		const struct lookout_space *space = lookout->spaces->pdata[i];
		if (space->traps && traps_was_planted(space->traps, address))
			return true;
	}
	return false;
}
