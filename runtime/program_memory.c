#include "runtime/program_memory.h"

#include "runtime/entry.h"
#include "runtime/process.h"

#include <errno.h>

enum { STRING_STEP = 128, INVALID_HOW = 1 << 20 };

/*
 * The tracer can undo a fault, but a fault resets the action for SIGSEGV if that is blocked. So
 * the kernel is asked first: rt_sigprocmask reads the set before it checks its other arguments.
 */
static bool is_readable(struct runtime_thread *thread, uint64_t page)
{
	uint32_t version = LOAD(process()->memory_version);
	if (thread->memory_version != version)
		memset(thread->readable_pages, 0, sizeof(thread->readable_pages));
	thread->memory_version = version;
	uint64_t *known = &thread->readable_pages[page / PAGE % READABLE_PAGES];
	if (!page || (*known != page && SYSTEM_CALL(rt_sigprocmask, INVALID_HOW, page, 0,
						    sizeof(uint64_t)) != -EINVAL))
		return false;
	*known = page;
	return true;
}

size_t program_memory_read(void *thread, uint64_t address, void *ret, size_t size,
			   bool stops_at_nul)
{
	uint8_t *bytes = ret;
	size_t done = 0;
	while (done < size && is_readable(thread, page_of(address + done))) {
		size_t wanted = MIN(size - done, PAGE - (address + done) % PAGE);
		wanted = stops_at_nul ? MIN(wanted, STRING_STEP) : wanted;
		size_t copied = runtime_copy(bytes + done, address + done, wanted);
		for (size_t i = 0; stops_at_nul && i < copied; i++)
			if (!bytes[done + i])
				return done + i + 1;
		done += copied;
		if (copied < wanted)
			break;
	}
	return done;
}

void program_memory_forget(void)
{
	__atomic_fetch_add(&process()->memory_version, 1, __ATOMIC_RELEASE);
}
