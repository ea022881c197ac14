#include "record/breakpoints/crash_detach.h"

#include "record/breakpoints/step_hiding.h"
#include "record/breakpoints/trap_signals.h"
#include "record/ptrace/restart.h"

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	STACK_SIZE = 128 << 10,
	PATIENCE_US = 2000000,
	POLL_US = 100,
	/* Each stop consumes one trap, and only a few can be pending. */
	STOPS_MAX = 16,
	SYSCALL_TRAP = SIGTRAP | 0x80,
};

/* SIGBUS becomes SIGABRT unless it can be survived: see record/sink/code/truncation.h. */
static const int crashes[] = { SIGSEGV, SIGABRT, SIGILL, SIGFPE, SIGSYS, SIGXCPU };

struct crash_detach {
	const struct tracer *tracer;
	const struct breakpoint_set *breakpoints;
	pid_t tracer_thread;
	int64_t deadline;
	struct sigaction original_actions[G_N_ELEMENTS(crashes)];
	stack_t original_stack;
	char stack[STACK_SIZE];
};

/* Global, because a signal handler reads it. */
static struct crash_detach *volatile armed;

static void interrupt(struct tracee *tracee, G_GNUC_UNUSED void *context)
{
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
}

static bool await_stop(const struct crash_detach *handler, pid_t tid, siginfo_t *ret)
{
	while (ptrace(PTRACE_GETSIGINFO, tid, NULL, ret) < 0) {
		if (g_get_monotonic_time() > handler->deadline)
			return false;
		g_usleep(POLL_US);
	}
	return true;
}

/* The signal of this stop if it is the program's own, or else 0. */
static long signal_to_deliver(const siginfo_t *stop)
{
	bool is_event = stop->si_code > 0xff ||
			(stop->si_signo == SIGTRAP && stop->si_code == SYSCALL_TRAP);
	bool is_ours =
		trap_signal_is_step(stop) || trap_signal_is_int3(stop) || hw_breakpoints_sent(stop);
	return is_event || is_ours ? 0 : stop->si_signo;
}

static void mend_registers(const struct crash_detach *handler, struct tracee *tracee,
			   const siginfo_t *stop)
{
	hw_breakpoints_disable_registers(tracee->tid);
	struct user_regs_struct registers;
	if (!tracee_read_registers(tracee, &registers))
		return;
	trap_flag_clear(tracee, &registers);
	if (trap_signal_is_int3(stop) && handler->breakpoints &&
	    breakpoint_set_has_planted(handler->breakpoints, registers.rip - 1))
		ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user, regs.rip),
		       registers.rip - 1);
	restart_after_interrupt(tracee);
}

static void set_free(struct tracee *tracee, void *context)
{
	const struct crash_detach *handler = context;
	siginfo_t stop;
	for (int i = 0; i < STOPS_MAX && await_stop(handler, tracee->tid, &stop); i++) {
		mend_registers(handler, tracee, &stop);
		bool is_clear = !trap_signal_is_pending(tracee->tid, true);
		ptrace(is_clear ? PTRACE_DETACH : PTRACE_CONT, tracee->tid, NULL,
		       signal_to_deliver(&stop));
		if (is_clear)
			return;
	}
}

/* Lets a thread go on, if it is at a stop. Returns the thread that it has just started, or 0. */
static pid_t resume(pid_t tid)
{
	siginfo_t stop;
	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop) < 0)
		return 0;
	int event = stop.si_code >> 8;
	unsigned long child = 0;
	if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK ||
	    event == PTRACE_EVENT_CLONE)
		ptrace(PTRACE_GETEVENTMSG, tid, NULL, &child);
	if (event == PTRACE_EVENT_STOP && stop.si_signo != SIGTRAP)
		ptrace(PTRACE_LISTEN, tid, NULL, NULL);
	else
		ptrace(PTRACE_CONT, tid, NULL,
		       event > 0 || stop.si_code == SYSCALL_TRAP ? 0L : stop.si_signo);
	return (pid_t)child;
}

/* A new thread's first stop may have been collected before its parent's. */
static void resume_with_child(pid_t tid)
{
	while (tid)
		tid = resume(tid);
}

/* Its stop may have been collected and not yet served. */
static void resume_kept(struct tracee *tracee, G_GNUC_UNUSED void *context)
{
	if (tracee->sandbox == SANDBOX_STRICT)
		kill(tracee->pid, SIGKILL);
	resume_with_child(tracee->tid);
}

/* Threads under our seccomp filter need a tracer to their end. */
static void keep(const struct tracer *tracer)
{
	tracer_visit_all(tracer, resume_kept, NULL);
	for (pid_t tid; (tid = waitpid(-1, NULL, __WALL)) > 0;)
		resume_with_child(tid);
}

static void restore_actions(const struct crash_detach *handler)
{
	for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
		sigaction(crashes[i], &handler->original_actions[i], NULL);
}

static void take_crash(int number, siginfo_t *cause, G_GNUC_UNUSED void *context)
{
	struct crash_detach *handler = armed;
	if (gettid() != handler->tracer_thread) {
		/* Only that thread may make ptrace requests. */
		tgkill(getpid(), handler->tracer_thread, number);
		for (;;)
			pause();
	}
	restore_actions(handler);
	if (handler->breakpoints)
		breakpoint_set_abandon(handler->breakpoints);
	/* Closing the descriptors removes perf's breakpoints. */
	closefrom(STDERR_FILENO + 1);
	handler->deadline = g_get_monotonic_time() + PATIENCE_US;
	if (tracer_is_keeper(handler->tracer)) {
		keep(handler->tracer);
	} else {
		tracer_visit(handler->tracer, interrupt, NULL);
		tracer_visit(handler->tracer, set_free, handler);
	}
	/* A faulting instruction repeats by itself, which keeps its address for the core. */
	if (cause->si_code <= 0 || cause->si_code == SI_KERNEL || number == SIGSYS)
		raise(number);
}

struct crash_detach *crash_detach_create(const struct tracer *tracer)
{
	struct crash_detach *handler = g_new0(struct crash_detach, 1);
	handler->tracer = tracer;
	handler->tracer_thread = gettid();
	armed = handler;
	sigaltstack(&(stack_t){ .ss_sp = handler->stack, .ss_size = sizeof(handler->stack) },
		    &handler->original_stack);
	struct sigaction action = { .sa_sigaction = take_crash,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK };
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++) {
		sigaction(crashes[i], NULL, &handler->original_actions[i]);
		if (handler->original_actions[i].sa_handler != SIG_IGN)
			sigaction(crashes[i], &action, NULL);
	}
	return handler;
}

void crash_detach_destroy(struct crash_detach *handler)
{
	restore_actions(handler);
	sigaltstack(&handler->original_stack, NULL);
	armed = NULL;
	g_free(handler);
}

void crash_detach_set_breakpoints(struct crash_detach *handler,
				  const struct breakpoint_set *breakpoints)
{
	handler->breakpoints = breakpoints;
}
