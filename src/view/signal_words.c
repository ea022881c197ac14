#include "view/signal_words.h"

#include "syscalls/describe.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

void signal_append_name(int number, GString *out)
{
	const char *name = syscall_signal_name(number);
	if (name)
		g_string_append(out, name);
	else
		g_string_append_printf(out, "signal %d", number);
}

enum signal_detail signal_detail_of(const struct signal_delivery *signal)
{
	int number = signal->number;
	bool is_from_processor = signal->code > 0 && signal->code != SI_KERNEL;
	if (is_from_processor && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
				  number == SIGFPE || number == SIGTRAP))
		return SIGNAL_HAS_ADDRESS;
	bool is_from_process = signal->code == SI_USER || signal->code == SI_QUEUE ||
			       signal->code == SI_TKILL || number == SIGCHLD;
	return is_from_process && signal->detail ? SIGNAL_HAS_PID : SIGNAL_HAS_NO_DETAIL;
}

void signal_append_description(const struct signal_delivery *signal, GString *out)
{
	signal_append_name(signal->number, out);
	if (signal_detail_of(signal) == SIGNAL_HAS_ADDRESS)
		g_string_append_printf(out, " at 0x%" PRIx64, signal->detail);
	else if (signal_detail_of(signal) == SIGNAL_HAS_PID)
		g_string_append_printf(out, " from pid %" PRIu64, signal->detail);
}

void wait_status_append_description(int32_t status, GString *out)
{
	if (status < 0) {
		g_string_append(out, "exited");
	} else if (WIFSIGNALED(status)) {
		g_string_append(out, "killed by ");
		signal_append_name(WTERMSIG(status), out);
		g_string_append(out, WCOREDUMP(status) ? " (core dumped)" : "");
	} else {
		g_string_append_printf(out, "exited with %d", WEXITSTATUS(status));
	}
}
