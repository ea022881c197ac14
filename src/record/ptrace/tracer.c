#include "record/ptrace/tracer.h"

#include "base/clock.h"
#include "base/proc_task.h"
#include "record/ptrace/diagnosis.h"
#include "record/ptrace/filtered_calls.h"
#include "record/ptrace/restart.h"
#include "record/ptrace/waiter.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define NS_PER_MS UINT64_C(1000000)

enum {
	OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
		  PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT,
	FILTER_OPTIONS = OPTIONS | PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL,
	SYSCALL_TRAP = SIGTRAP | 0x80,
	/* How long a new thread waits for word from its parent, which may have been killed. */
	ORPHAN_MS = 500,
	DETACH_MS = 2000,
	SLICE_MS = 20,
};

/* What a new thread reported before its parent did. */
struct early_report {
	int status;
	uint64_t time;
};

struct tracer {
	struct waiter *waiter;
	/* By tid: struct tracee, and struct early_report. */
	GHashTable *tracees, *early;
	/* Of the tracees, those that have not ended. */
	unsigned living;
	struct command *command;
	bool is_detaching, awaits_exec, expects_filter;
	tracer_handler *handler;
	void *context;
};

struct tracer *tracer_create(GError **error)
{
	struct waiter *waiter = waiter_create(error);
	if (!waiter)
		return NULL;
	struct tracer *tracer = g_new0(struct tracer, 1);
	tracer->waiter = waiter;
	tracer->tracees = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	tracer->early = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return tracer;
}

void tracer_expect_filter(struct tracer *tracer)
{
	tracer->expects_filter = true;
}

bool tracer_is_keeper(const struct tracer *tracer)
{
	return tracer->command && tracer->command->keeper == tracer;
}

void tracer_destroy(struct tracer *tracer)
{
	if (!tracer || tracer_is_keeper(tracer))
		return;
	tracer_detach(tracer);
	waiter_destroy(tracer->waiter);
	g_hash_table_unref(tracer->tracees);
	g_hash_table_unref(tracer->early);
	g_free(tracer);
}

static struct tracee *find(const struct tracer *tracer, pid_t tid)
{
	return g_hash_table_lookup(tracer->tracees, GINT_TO_POINTER(tid));
}

static void forget(struct tracer *tracer, struct tracee *tracee)
{
	tracer->living -= !tracee->has_ended;
	g_hash_table_remove(tracer->tracees, GINT_TO_POINTER(tracee->tid));
}

static struct tracee *add(struct tracer *tracer, pid_t pid, pid_t tid, enum tracee_origin origin)
{
	struct tracee *tracee = find(tracer, tid);
	if (tracee)
		forget(tracer, tracee);
	tracee = g_new(struct tracee, 1);
	*tracee = (struct tracee){ .pid = pid, .tid = tid, .origin = origin };
	g_hash_table_insert(tracer->tracees, GINT_TO_POINTER(tid), tracee);
	tracer->living++;
	return tracee;
}

static pid_t process_of(pid_t tid)
{
	return (pid_t)proc_status_number(tid, "Tgid", 0, tid);
}

/* Returns 0 or an errno. A thread that a seized one has just started is ours already. */
static int seize(struct tracer *tracer, pid_t tid, enum tracee_origin origin)
{
	if (find(tracer, tid))
		return 0;
	long options = tracer->expects_filter ? FILTER_OPTIONS : OPTIONS;
	if (ptrace(PTRACE_SEIZE, tid, NULL, options) < 0) {
		int cause = errno;
		return proc_status_number(tid, "TracerPid", 0, 0) == gettid() ? 0 : cause;
	}
	add(tracer, process_of(tid), tid, origin);
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	return 0;
}

bool tracer_seize_command(struct tracer *tracer, pid_t pid, GError **error)
{
	int cause = seize(tracer, pid, TRACEE_HELD);
	return !cause || diagnosis_explain(pid, true, cause, error);
}

bool tracer_seize_thread(struct tracer *tracer, pid_t tid, GError **error)
{
	int cause = seize(tracer, tid, TRACEE_FOUND);
	return !cause || diagnosis_explain(tid, false, cause, error);
}

bool tracer_seize_process(struct tracer *tracer, pid_t pid, GError **error)
{
	bool has_any = false;
	/* Threads that are not yet seized may start more. */
	for (unsigned before = G_MAXUINT; before != tracer->living;) {
		before = tracer->living;
		g_autoptr(GArray) threads = proc_list_threads(pid);
		for (unsigned i = 0; i < threads->len; i++) {
			pid_t tid = g_array_index(threads, pid_t, i);
			int cause = seize(tracer, tid, TRACEE_FOUND);
			if (cause && !proc_is_dead(tid))
				return diagnosis_explain(tid, false, cause, error);
			has_any |= !cause;
		}
	}
	return has_any || diagnosis_explain(pid, false, ESRCH, error);
}

void tracer_watch_command(struct tracer *tracer, struct command *command)
{
	tracer->command = command;
	command->is_watched = true;
	command->keeper = tracer->expects_filter ? tracer : NULL;
}

static void present(struct tracer *tracer, struct tracer_stop *stop)
{
	stop->time = clock_now();
	stop->cpu = -1;
	stop->is_first = !stop->tracee->has_stopped_before;
	stop->tracee->has_stopped_before = true;
	if (tracer->handler)
		tracer->handler(stop, tracer->context);
}

static void end(struct tracer *tracer, struct tracee *tracee, int status)
{
	if (tracee->has_ended)
		return;
	tracee->has_ended = true;
	tracer->living--;
	present(tracer,
		&(struct tracer_stop){ .kind = TRACER_END, .tracee = tracee, .status = status });
}

static bool read_message(pid_t tid, int *ret)
{
	unsigned long message = 0;
	bool ok = ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message) == 0;
	*ret = (int)message;
	return ok;
}

static void take_clone(struct tracer *tracer, struct tracee *parent)
{
	pid_t tid = 0;
	parent->is_in_syscall = true;
	/* If the parent was killed meanwhile, the message may be its exit status. */
	siginfo_t info;
	if (!read_message(parent->tid, &tid) || find(tracer, tid) ||
	    (!g_hash_table_contains(tracer->early, GINT_TO_POINTER(tid)) &&
	     waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 &&
	     !waiter_holds(tracer->waiter, tid)))
		return;
	bool is_thread = tgkill(parent->pid, tid, 0) == 0 || errno == EPERM;
	struct tracee *child = add(tracer, is_thread ? parent->pid : tid, tid, TRACEE_BORN);
	child->call = parent->call;
	child->call.has_result = true;
	child->stack_top = parent->stack_top;
	child->sandbox = parent->sandbox;
	present(tracer,
		&(struct tracer_stop){ .kind = TRACER_CLONE, .tracee = parent, .child = child });

	const struct early_report *early = g_hash_table_lookup(tracer->early, GINT_TO_POINTER(tid));
	if (early)
		waiter_put_back(tracer->waiter, (struct wait_report){ tid, early->status });
	g_hash_table_remove(tracer->early, GINT_TO_POINTER(tid));
}

/* A thread that is not the leader takes the leader's id, and the leader vanishes unreported. */
static struct tracee *take_exec(struct tracer *tracer, pid_t pid)
{
	pid_t former = 0;
	struct tracee *leader = find(tracer, pid);
	struct tracee *tracee = read_message(pid, &former) ? find(tracer, former) : NULL;
	if (!tracee)
		tracee = leader ? leader : add(tracer, pid, pid, TRACEE_FOUND);
	if (leader && leader != tracee) {
		end(tracer, leader, 0);
		forget(tracer, leader);
	}
	g_hash_table_steal(tracer->tracees, GINT_TO_POINTER(tracee->tid));
	tracee->tid = pid;
	g_hash_table_insert(tracer->tracees, GINT_TO_POINTER(pid), tracee);

	tracee->is_in_syscall = true;
	present(tracer, &(struct tracer_stop){ .kind = TRACER_EXEC, .tracee = tracee });
	if (tracee->origin == TRACEE_HELD) {
		tracee->origin = TRACEE_BORN;
		tracer->awaits_exec = false;
	}
	return tracee;
}

static void take_syscall(struct tracer *tracer, struct tracee *tracee)
{
	struct tracer_stop stop = { .tracee = tracee };
	if (!tracee_read_registers(tracee, &stop.registers))
		return;
	tracee_note_syscall(tracee, &stop.registers);
	if (tracee->is_in_syscall)
		restart_recognise(tracee, &stop.registers);
	stop.kind = tracee->is_in_syscall ? TRACER_SYSCALL_ENTRY : TRACER_SYSCALL_EXIT;
	present(tracer, &stop);
	if (tracee->is_in_syscall && tracee->sandbox == SANDBOX_STRICT)
		filtered_call_enforce_strict(tracee);
}

static void share_sandbox(struct tracee *tracee, void *context)
{
	const struct tracee *giver = context;
	if (tracee->pid != giver->pid || tracee->sandbox != SANDBOX_NONE)
		return;
	tracee->sandbox = giver->sandbox;
	if (!tracee->is_in_syscall)
		tracee->is_interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

/* A thread that stops at every syscall has had this one's entry already. */
static void take_filter_stop(struct tracer *tracer, struct tracee *tracee)
{
	if (!tracee->is_in_syscall)
		take_syscall(tracer, tracee);
	if (tracee->is_in_syscall && filtered_call_adjust(tracee))
		tracer_visit(tracer, share_sandbox, tracee);
}

static void take_signal(struct tracer *tracer, struct tracee *tracee)
{
	struct tracer_stop stop = { .kind = TRACER_SIGNAL, .tracee = tracee };
	if (ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &stop.signal) < 0)
		return;
	restart_if_ignored(tracee, stop.signal.si_signo);
	present(tracer, &stop);
}

static bool is_command(const struct tracer *tracer, pid_t tid)
{
	return tracer->command && !tracer->command->ended && tracer->command->pid == tid;
}

void tracer_resume(struct tracer *tracer, struct tracee *tracee)
{
	long signal = tracee->signal_to_deliver;
	enum tracee_motion motion = tracee->motion;
	if (motion == TRACEE_STAY)
		return;
	tracee->motion = TRACEE_RUN;
	tracee->signal_to_deliver = 0;
	/* A zombie cannot be detached, and its parent does not see it while it is attached. */
	bool is_dying = tracee->has_ended && !is_command(tracer, tracee->tid);
	bool detaches = tracer->is_detaching && motion != TRACEE_DRAIN;
	if (detaches && !is_dying && restart_would_be_needed(tracee)) {
		ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
		ptrace(PTRACE_SYSCALL, tracee->tid, NULL, signal);
	} else if (is_dying || detaches) {
		if (ptrace(PTRACE_DETACH, tracee->tid, NULL, signal) == 0)
			forget(tracer, tracee);
	} else if (tracee->stop_signal && motion != TRACEE_DRAIN) {
		ptrace(PTRACE_LISTEN, tracee->tid, NULL, NULL);
	} else if (motion == TRACEE_RUN_UNWATCHED && tracee->sandbox == SANDBOX_NONE) {
		tracee->call = (struct syscall_call){ .nr = -1 };
		ptrace(PTRACE_CONT, tracee->tid, NULL, signal);
	} else {
		ptrace(motion == TRACEE_STEP ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, tracee->tid,
		       NULL, signal);
	}
}

static void take_stop(struct tracer *tracer, struct tracee *tracee, int status)
{
	int signal = WSTOPSIG(status);
	tracee->motion = TRACEE_RUN;
	tracee->stop_signal = 0;
	bool is_just_found = tracee->origin == TRACEE_FOUND && !tracee->has_stopped_before;
	if (tracer->is_detaching || is_just_found || tracee->is_interrupted)
		restart_after_interrupt(tracee);
	/* The wait may be the very syscall that begins here. */
	tracee->is_interrupted &= status >> 16 == PTRACE_EVENT_SECCOMP;
	if (is_just_found)
		restart_expect(tracee);
	switch (status >> 16) {
	case 0:
		if (signal == SYSCALL_TRAP) {
			take_syscall(tracer, tracee);
		} else {
			tracee->signal_to_deliver = signal;
			take_signal(tracer, tracee);
		}
		break;
	case PTRACE_EVENT_SECCOMP:
		take_filter_stop(tracer, tracee);
		break;
	case PTRACE_EVENT_FORK:
	case PTRACE_EVENT_VFORK:
	case PTRACE_EVENT_CLONE:
		take_clone(tracer, tracee);
		break;
	case PTRACE_EVENT_EXIT:
		if (read_message(tracee->tid, &status))
			end(tracer, tracee, status);
		break;
	default:
		tracee->stop_signal = signal == SIGTRAP ? 0 : signal;
		present(tracer, &(struct tracer_stop){ .kind = TRACER_PAUSE, .tracee = tracee });
		break;
	}
	tracer_resume(tracer, tracee);
}

static void take_report(struct tracer *tracer, struct wait_report report)
{
	if (report.status >> 16 == PTRACE_EVENT_EXEC) {
		tracer_resume(tracer, take_exec(tracer, report.tid));
		return;
	}
	struct command *command = tracer->command;
	bool ends_command = is_command(tracer, report.tid) && !WIFSTOPPED(report.status);
	if (ends_command) {
		command->ended = true;
		command->wait_status = report.status;
		tracer->awaits_exec = false;
	}
	struct tracee *tracee = find(tracer, report.tid);
	if (tracee && WIFSTOPPED(report.status)) {
		take_stop(tracer, tracee, report.status);
	} else if (tracee) {
		end(tracer, tracee, report.status);
		forget(tracer, tracee);
	} else if (report.status >> 16 == PTRACE_EVENT_EXIT) {
		/* Killed before it ran, and its process's exec or exit waits for it. */
		ptrace(PTRACE_CONT, report.tid, NULL, NULL);
		g_hash_table_remove(tracer->early, GINT_TO_POINTER(report.tid));
	} else if (!ends_command) {
		struct early_report early = { report.status, clock_now() };
		g_hash_table_insert(tracer->early, GINT_TO_POINTER(report.tid),
				    g_memdup2(&early, sizeof(early)));
	}
}

static gboolean adopt_if_orphan(void *key, void *value, void *context)
{
	struct tracer *tracer = context;
	const struct early_report *early = value;
	pid_t tid = GPOINTER_TO_INT(key);
	if (tracer->living && clock_now() - early->time < ORPHAN_MS * NS_PER_MS)
		return false;
	if (WIFSTOPPED(early->status)) {
		add(tracer, process_of(tid), tid, TRACEE_FOUND);
		waiter_put_back(tracer->waiter, (struct wait_report){ tid, early->status });
	}
	return true;
}

bool tracer_has_threads(const struct tracer *tracer)
{
	/* A leader that has ended is reported only with its last thread, which may be untraced. */
	const struct command *command = tracer->command;
	bool holds_command = command && find(tracer, command->pid);
	/* Any other that has ended was killed before it could be detached, and must be reaped. */
	return tracer->living || g_hash_table_size(tracer->early) ||
	       (tracer->is_detaching ? g_hash_table_size(tracer->tracees) > (unsigned)holds_command
				     : holds_command);
}

unsigned tracer_run(struct tracer *tracer, int milliseconds, tracer_handler *handler, void *context)
{
	tracer->handler = handler;
	tracer->context = context;
	g_hash_table_foreach_remove(tracer->early, adopt_if_orphan, tracer);
	waiter_set_deadline(tracer->waiter, clock_now() + (uint64_t)milliseconds * NS_PER_MS);
	bool awaited_exec = tracer->awaits_exec;
	unsigned count = 0;
	for (; tracer_has_threads(tracer) && awaited_exec == tracer->awaits_exec; count++) {
		struct wait_report report;
		enum waiter_outcome outcome =
			waiter_next(tracer->waiter, g_hash_table_size(tracer->tracees), &report);
		if (outcome == WAITER_NOBODY_LEFT) {
			g_hash_table_remove_all(tracer->tracees);
			tracer->living = 0;
		}
		if (outcome != WAITER_REPORT)
			break;
		take_report(tracer, report);
	}
	waiter_set_deadline(tracer->waiter, 0);
	if (tracer->command && !tracer_has_threads(tracer))
		tracer->command->is_watched = false;
	return count;
}

void tracer_run_to_exec(struct tracer *tracer, tracer_handler *handler, void *context)
{
	const struct tracee *tracee = find(tracer, tracer->command->pid);
	tracer->awaits_exec = tracee && tracee->origin == TRACEE_HELD;
	while (tracer->awaits_exec && tracer_has_threads(tracer))
		tracer_run(tracer, SLICE_MS, handler, context);
}

void tracer_let_run(const struct tracer_stop *stop, G_GNUC_UNUSED void *context)
{
	if (!stop->tracee->is_in_syscall)
		stop->tracee->motion = TRACEE_RUN_UNWATCHED;
}

bool tracer_wake(struct tracer *tracer, bool is_new)
{
	return waiter_wake(tracer->waiter, is_new);
}

unsigned tracer_detach(struct tracer *tracer)
{
	return tracer_detach_with(tracer, NULL, NULL);
}

unsigned tracer_detach_with(struct tracer *tracer, tracer_handler *handler, void *context)
{
	if (tracer_is_keeper(tracer))
		return 0;
	if (tracer->is_detaching)
		return tracer->living;
	tracer->is_detaching = true;
	GHashTableIter iterator;
	void *tid = NULL;
	g_hash_table_iter_init(&iterator, tracer->tracees);
	while (g_hash_table_iter_next(&iterator, &tid, NULL))
		ptrace(PTRACE_INTERRUPT, GPOINTER_TO_INT(tid), NULL, NULL);
	uint64_t deadline = clock_now() + DETACH_MS * NS_PER_MS;
	while (tracer_has_threads(tracer) && clock_now() < deadline)
		tracer_run(tracer, SLICE_MS, handler, context);
	if (tracer->command)
		tracer->command->is_watched = false;
	return tracer->living;
}

void tracer_visit(const struct tracer *tracer, void (*visit)(struct tracee *tracee, void *context),
		  void *context)
{
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, tracer->tracees);
	for (void *tracee; g_hash_table_iter_next(&iterator, NULL, &tracee);)
		if (!((const struct tracee *)tracee)->has_ended)
			visit(tracee, context);
}

void tracer_visit_all(const struct tracer *tracer,
		      void (*visit)(struct tracee *tracee, void *context), void *context)
{
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, tracer->tracees);
	for (void *tracee; g_hash_table_iter_next(&iterator, NULL, &tracee);)
		visit(tracee, context);
}

struct command_stop tracer_find_stop(const struct tracer *tracer, pid_t pid)
{
	struct command_stop stop = { .is_whole = true };
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, tracer->tracees);
	for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
		const struct tracee *tracee = value;
		if (tracee->pid != pid || tracee->has_ended)
			continue;
		if (tracee->stop_signal)
			stop.signal = tracee->stop_signal;
		else
			stop.is_whole = false;
	}
	return stop;
}
