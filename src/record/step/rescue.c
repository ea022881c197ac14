#include "record/step/rescue.h"

#include "record/ptrace/restart.h"
#include "record/step/disguise.h"
#include "record/step/trap_signals.h"

#include <stddef.h>
#include <sys/ptrace.h>
#include <unistd.h>

enum {
	STACK_SIZE = 128 << 10,
	PATIENCE_US = 2000000,
	POLL_US = 100,
	/* Each stop takes one trap out of the way, and only a few can be pending. */
	STOPS_MAX = 16,
	DEBUG_CONTROL = 7,
	SYSCALL_TRAP = SIGTRAP | 0x80,
};

/* SIGBUS becomes SIGABRT unless it can be survived: see record/code/truncation.h. */
static const int crashes[] = { SIGSEGV, SIGABRT, SIGILL, SIGFPE, SIGSYS, SIGXCPU };

struct rescue {
	const struct tracer *tracer;
	const struct lookout *lookout;
	pid_t tracer_thread;
	int64_t deadline;
	struct sigaction original_actions[G_N_ELEMENTS(crashes)];
	stack_t original_stack;
	char stack[STACK_SIZE];
};

/* A signal handler has no other way to find it. */
static struct rescue *volatile armed;

static void interrupt(struct tracee *tracee, G_GNUC_UNUSED void *context)
{
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
}

static bool await_stop(const struct rescue *rescue, pid_t tid, siginfo_t *ret)
{
	while (ptrace(PTRACE_GETSIGINFO, tid, NULL, ret) < 0) {
		if (g_get_monotonic_time() > rescue->deadline)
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
		trap_signal_is_step(stop) || trap_signal_is_int3(stop) || breakpoints_sent(stop);
	return is_event || is_ours ? 0 : stop->si_signo;
}

static void mend_registers(const struct rescue *rescue, struct tracee *tracee,
			   const siginfo_t *stop)
{
	ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user, u_debugreg[DEBUG_CONTROL]), 0L);
	struct user_regs_struct registers;
	if (!tracee_read_registers(tracee, &registers))
		return;
	disguise_flags(tracee, &registers);
	if (trap_signal_is_int3(stop) && rescue->lookout &&
	    lookout_has_planted(rescue->lookout, registers.rip - 1))
		ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user, regs.rip),
		       registers.rip - 1);
	restart_after_interrupt(tracee);
}

static void set_free(struct tracee *tracee, void *context)
{
	const struct rescue *rescue = context;
	siginfo_t stop;
	for (int i = 0; i < STOPS_MAX && await_stop(rescue, tracee->tid, &stop); i++) {
		mend_registers(rescue, tracee, &stop);
		bool is_clear = !trap_signal_is_pending(tracee->tid, true);
		ptrace(is_clear ? PTRACE_DETACH : PTRACE_CONT, tracee->tid, NULL,
		       signal_to_deliver(&stop));
		if (is_clear)
			return;
	}
}

static void restore_actions(const struct rescue *rescue)
{
	for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
		sigaction(crashes[i], &rescue->original_actions[i], NULL);
}

static void take_crash(int number, siginfo_t *cause, G_GNUC_UNUSED void *context)
{
	struct rescue *rescue = armed;
	if (gettid() != rescue->tracer_thread) {
		/* ptrace obeys that thread alone. */
		tgkill(getpid(), rescue->tracer_thread, number);
		for (;;)
			pause();
	}
	restore_actions(rescue);
	if (rescue->lookout)
		lookout_abandon(rescue->lookout);
	/* perf's breakpoints go with their descriptors. */
	closefrom(STDERR_FILENO + 1);
	rescue->deadline = g_get_monotonic_time() + PATIENCE_US;
	tracer_visit(rescue->tracer, interrupt, NULL);
	tracer_visit(rescue->tracer, set_free, rescue);
	/* A faulting instruction repeats by itself, which keeps its address for the core. */
	if (cause->si_code <= 0 || cause->si_code == SI_KERNEL || number == SIGSYS)
		raise(number);
}

struct rescue *rescue_create(const struct tracer *tracer)
{
	struct rescue *rescue = g_new0(struct rescue, 1);
	rescue->tracer = tracer;
	rescue->tracer_thread = gettid();
	armed = rescue;
	sigaltstack(&(stack_t){ .ss_sp = rescue->stack, .ss_size = sizeof(rescue->stack) },
		    &rescue->original_stack);
	struct sigaction action = { .sa_sigaction = take_crash,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK };
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++) {
		sigaction(crashes[i], NULL, &rescue->original_actions[i]);
		if (rescue->original_actions[i].sa_handler != SIG_IGN)
			sigaction(crashes[i], &action, NULL);
	}
	return rescue;
}

void rescue_destroy(struct rescue *rescue)
{
	restore_actions(rescue);
	sigaltstack(&rescue->original_stack, NULL);
	armed = NULL;
	g_free(rescue);
}

void rescue_set_lookout(struct rescue *rescue, const struct lookout *lookout)
{
	rescue->lookout = lookout;
}
