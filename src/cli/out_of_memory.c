#include "cli/out_of_memory.h"

#include "cli/command.h"

#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* malloc's last resort is a mapping of PROBE_SIZE. */
enum { PROBE_SIZE = 1 << 20 };
#define ROOMY_LIMIT ((rlim_t)2 << 30)

/* Global, because a signal handler reads them. */
static atomic_bool has_run_out, is_written;

static void announce(void)
{
	static const char line[] = "ptflow: out of memory; raise `ulimit -v` or `ulimit -d`, or "
				   "use a smaller -j, -m or recording\n";
	if (!atomic_exchange(&has_run_out, true)) {
		G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, line, sizeof(line) - 1);
		is_written = true;
	}
	/* No other thread may exit before the line is out. */
	while (!is_written)
		g_usleep(1000);
}

static bool is_memory_exhausted(void)
{
	void *probe =
		mmap(NULL, PROBE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (probe == MAP_FAILED)
		return true;
	munmap(probe, PROBE_SIZE);
	return false;
}

/* Libraries abort or follow a null pointer when an allocation fails, and a stack may not grow. */
static void take_crash(int number, siginfo_t *cause, G_GNUC_UNUSED void *context)
{
	bool is_own = cause->si_code > 0 || cause->si_pid == getpid();
	if (has_run_out || (is_own && is_memory_exhausted())) {
		announce();
		_exit(EXIT_FAILED);
	}
	signal(number, SIG_DFL);
	/* A faulting instruction repeats by itself, which keeps its address for the core. */
	if (cause->si_code <= 0 || cause->si_code == SI_KERNEL)
		raise(number);
}

/* GLib's own handler allocates, and its fatal errors end in a SIGTRAP that nothing handles. */
static void take_log(const char *domain, GLogLevelFlags level, const char *message, void *context)
{
	bool is_fatal = level & G_LOG_LEVEL_ERROR;
	if (is_fatal && (strstr(message, "failed to allocate") || strstr(message, "out of memory")))
		announce();
	else
		g_log_default_handler(domain, level, message, context);
	if (is_fatal)
		abort();
}

/* Each further arena reserves 64 MiB, and a thread that is refused one maps a page for each block.
 */
static void spare_address_space(void)
{
	struct rlimit limit;
	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur < ROOMY_LIMIT)
		mallopt(M_ARENA_MAX, 1);
}

void explain_out_of_memory(void)
{
	static const int crashes[] = { SIGSEGV, SIGABRT };
	spare_address_space();
	g_log_set_default_handler(take_log, NULL);
	/* What a sanitizer has set up stays, and so does an ignored signal, for the command. */
	struct sigaction action = { .sa_sigaction = take_crash,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK };
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++) {
		struct sigaction before;
		if (!sigaction(crashes[i], NULL, &before) && before.sa_handler == SIG_DFL)
			sigaction(crashes[i], &action, NULL);
	}
}
