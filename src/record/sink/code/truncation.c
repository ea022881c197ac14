#include "record/sink/code/truncation.h"

#include <errno.h>
#include <glib.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/user.h>

/* Global, because a signal handler sets it. */
static atomic_bool was_met;

static void supply_zeros(G_GNUC_UNUSED int number, siginfo_t *fault, G_GNUC_UNUSED void *context)
{
	int saved_errno = errno;
	char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % PAGE_SIZE;
	if (fault->si_code != BUS_ADRERR ||
	    mmap(page, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS,
		 -1, 0) == MAP_FAILED)
		abort();
	was_met = true;
	errno = saved_errno;
}

void truncation_guard(struct sigaction *ret_original)
{
	const struct sigaction action = { .sa_sigaction = supply_zeros, .sa_flags = SA_SIGINFO };
	was_met = false;
	sigaction(SIGBUS, &action, ret_original);
}

void truncation_unguard(const struct sigaction *original)
{
	sigaction(SIGBUS, original, NULL);
}

bool truncation_was_met(void)
{
	return was_met;
}
