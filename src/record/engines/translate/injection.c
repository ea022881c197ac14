#include "record/engines/translate/injection.h"

#include "base/proc_maps.h"
#include "base/proc_task.h"
#include "record/engines/translate/fitness.h"
#include "record/engines/translate/image.h"
#include "record/ptrace/memory.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The syscall whose exit is at hand. */
enum { AFTER_EXEC, AFTER_PRIVATE_MAP, AFTER_MEMFD, AFTER_SHARED_MAP, AFTER_CLOSE };

struct address_range {
	uint64_t start, end;
};

enum {
	PRIVATE_PROTECTION = PROT_READ | PROT_WRITE | PROT_EXEC,
	PRIVATE_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
	MEMFD_FLAGS = MFD_CLOEXEC | MFD_ALLOW_SEALING,
};

struct runtime_setup *injection_prepare_setup(const struct engine_request *request)
{
	struct runtime_setup *setup = g_new0(struct runtime_setup, 1);
	setup->string_limit = request->string_limit;
	setup->descriptor_detail = (uint8_t)request->decode_fds;
	setup->stamps_calls = !g_strcmp0(request->timing, "fine");
	setup->has_from = request->from;
	setup->tracer_is_root = proc_has_capability(CAPABILITY_SYS_PTRACE);
	for (enum syscall_abi abi = SYSCALL_ABI_X86_64; abi <= SYSCALL_ABI_I386; abi++)
		for (int nr = 0; nr < SYSCALL_NR_LIMIT; nr++)
			setup->is_selected[abi][nr] =
				!request->selection ||
				syscall_selection_has(request->selection, abi, nr);
	return setup;
}

enum { PROBE_PASSED, PROBE_NO_CODE_MEMORY, PROBE_NO_SHARED_MEMORY };

static int try_syscalls(void)
{
	const size_t page = (size_t)getpagesize();
	if (mmap(NULL, RUNTIME_END - RUNTIME_BASE, PRIVATE_PROTECTION, PRIVATE_FLAGS, -1, 0) ==
	    MAP_FAILED)
		return PROBE_NO_CODE_MEMORY;
	void *shared =
		mmap(NULL, page, PROT_READ, MAP_SHARED, memfd_create("ptflow", MEMFD_FLAGS), 0);
	return mremap(shared, 0, page, MREMAP_MAYMOVE) == MAP_FAILED ? PROBE_NO_SHARED_MEMORY
								     : PROBE_PASSED;
}

bool injection_probe(GError **error)
{
	struct rlimit file_size;
	if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur < slot_offset(SLOTS_MAX))
		return obstacle_set(error, "lift it with ulimit -f unlimited, and use --max-size",
				    "the limit on file sizes is too low for its shared memory");
	/* In a child, since a seccomp filter may kill whoever makes these calls. */
	pid_t child = fork();
	if (child == 0)
		_exit(try_syscalls());
	int status = 0;
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || !status)
		return true;
	if (WIFEXITED(status) && WEXITSTATUS(status) == PROBE_NO_CODE_MEMORY)
		return obstacle_set(error, "raise ulimit -v, or have SELinux allow execmem",
				    "a process may not have %d MiB of writable code",
				    (RUNTIME_END - RUNTIME_BASE) >> 20);
	return obstacle_set(error, "use --engine=step", "a sandbox forbids memfd_create or mremap");
}

/* Any two bytes of code that read as one will do. The vDSO and the loader, which come last, have
 * some. */
static uint64_t find_syscall_instruction(pid_t tid)
{
	uint8_t page[4096];
	g_autoptr(GArray) mappings = proc_maps_read(tid, PROT_READ | PROT_EXEC);
	for (unsigned i = mappings ? mappings->len : 0; i-- > 0;) {
		const struct proc_mapping *mapping =
			&g_array_index(mappings, struct proc_mapping, i);
		for (uint64_t at = mapping->start; at - mapping->start < mapping->size &&
						   tracee_memory_fetch(tid, at, page, sizeof(page));
		     at += sizeof(page)) {
			const uint8_t *found = memmem(page, sizeof(page), "\x0f\x05", 2);
			if (found)
				return at + (uint64_t)(found - page);
		}
	}
	return 0;
}

static enum leave_cause check_process(struct injection *injection, pid_t tid)
{
	if (tracee_is_32_bit(&injection->registers))
		return LEAVE_32_BIT;
	if (fitness_is_confined(tid))
		return LEAVE_SECCOMP;
	errno = 0;
	injection->syscall_address = find_syscall_instruction(tid);
	if (injection->syscall_address)
		return LEAVE_NONE;
	return errno == EACCES ? LEAVE_UNDUMPABLE : LEAVE_NO_RUNTIME;
}

/* Returns false, for injection_advance. */
static bool call(struct injection *injection, pid_t tid, uint64_t nr,
		 const uint64_t args[SYSCALL_MAX_ARGS])
{
	struct user_regs_struct r = injection->registers;
	r.rip = injection->syscall_address;
	r.rax = nr;
	r.orig_rax = UINT64_MAX;
	r.eflags &= ~(uint64_t)FLAG_TRAP;
	r.rdi = args[0];
	r.rsi = args[1];
	r.rdx = args[2];
	r.r10 = args[3];
	r.r8 = args[4];
	r.r9 = args[5];
	ptrace(PTRACE_SETREGS, tid, NULL, &r);
	injection->step++;
	return false;
}
#define CALL(name, ...) \
	call(injection, tid, SYS_##name, (uint64_t[SYSCALL_MAX_ARGS]){ __VA_ARGS__ })

static bool check(struct injection *injection, bool is_ok, int error)
{
	if (!is_ok && !injection->failure) {
		injection->failure = LEAVE_NO_RUNTIME;
		injection->error = error;
	}
	return !injection->failure;
}

static bool write_memory(struct injection *injection, pid_t tid, uint64_t address,
			 const void *bytes, size_t size)
{
	bool is_written = tracee_memory_write(tid, address, bytes, size);
	return check(injection, is_written, errno);
}

static void add_mapped(struct injection *injection, uint64_t start, uint64_t end)
{
	if (!injection->mapped)
		injection->mapped = g_array_new(false, false, sizeof(struct address_range));
	GArray *mapped = injection->mapped;
	struct address_range *ranges = (void *)mapped->data;
	if (mapped->len && ranges[mapped->len - 1].end == start)
		ranges[mapped->len - 1].end = end;
	else
		g_array_append_val(mapped, ((struct address_range){ start, end }));
}

/* Returns whether nothing was left. */
static bool unmap_next(struct injection *injection, pid_t tid)
{
	GArray *mapped = injection->mapped;
	if (!mapped || !mapped->len)
		return true;
	struct address_range range = g_array_index(mapped, struct address_range, mapped->len - 1);
	g_array_set_size(mapped, mapped->len - 1);
	injection->step = AFTER_CLOSE;
	return CALL(munmap, range.start, range.end - range.start);
}

/* False if the thread cannot make syscalls for us. */
static bool borrow_thread(struct injection *injection, const struct tracee *tracee)
{
	injection->failure = tracee_read_registers(tracee, &injection->registers)
				     ? check_process(injection, tracee->tid)
				     : LEAVE_NO_RUNTIME;
	if (injection->failure)
		return false;
	injection->signal_mask = tracee_signal_mask(tracee);
	tracee_set_signal_mask(tracee, UINT64_MAX);
	return true;
}

bool injection_start(struct injection *injection, const struct tracee *tracee, uint32_t slot_count)
{
	pid_t tid = tracee->tid;
	injection->slot_count = slot_count;
	if (!borrow_thread(injection, tracee))
		return false;
	CALL(mmap, RUNTIME_BASE, RUNTIME_END - RUNTIME_BASE, PRIVATE_PROTECTION,
	     PRIVATE_FLAGS | MAP_FIXED_NOREPLACE, UINT64_MAX);
	return true;
}

bool injection_advance(struct injection *injection, const struct tracer_stop *stop,
		       struct runtime_setup *setup, struct tracer *tracer)
{
	pid_t tid = stop->tracee->tid;
	int64_t result = (int64_t)stop->registers.rax;
	check(injection, result >= 0, (int)-result);
	switch (injection->step) {
	case AFTER_EXEC:
		return !injection_start(injection, stop->tracee, 1);
	case AFTER_PRIVATE_MAP:
		if (result >= 0)
			add_mapped(injection, (uint64_t)result,
				   (uint64_t)result + RUNTIME_END - RUNTIME_BASE);
		if (!check(injection, result == RUNTIME_BASE, EEXIST) ||
		    !write_memory(injection, tid, RUNTIME_BASE, runtime_image(),
				  runtime_image_size()))
			break;
		return CALL(memfd_create, RUNTIME_BASE + offsetof(struct runtime_image, name),
			    MEMFD_FLAGS);
	case AFTER_MEMFD:
		if (injection->failure)
			break;
		injection->fd = (int)result;
		injection->memory = shared_memory_open(tid, injection->fd, tracer);
		check(injection, injection->memory, errno);
		return CALL(mmap, 0, slot_offset(injection->slot_count), PROT_READ | PROT_WRITE,
			    MAP_SHARED, (uint64_t)injection->fd);
	case AFTER_SHARED_MAP:
		if (result >= 0)
			add_mapped(injection, (uint64_t)result,
				   (uint64_t)result + slot_offset(injection->slot_count));
		injection->control_address = (uint64_t)result;
		setup->first_slot_count = injection->slot_count;
		setup->control = GSIZE_TO_POINTER(result);
		write_memory(injection, tid, RUNTIME_SETUP, setup, sizeof(*setup));
		return CALL(close, (uint64_t)injection->fd);
	default:
		break;
	}
	bool keeps_memory = injection->step == AFTER_CLOSE && !injection->failure;
	if (!keeps_memory && !unmap_next(injection, tid))
		return false;
	g_clear_pointer(&injection->mapped, g_array_unref);
	tracee_write_registers(stop->tracee, &injection->registers);
	tracee_set_signal_mask(stop->tracee, injection->signal_mask);
	return true;
}

/* The program may have mapped memory of its own over some. */
static void find_mapped(struct injection *injection, pid_t tid, uint64_t inode)
{
	g_autoptr(GArray) mappings = proc_maps_read(tid, 0);
	if (!mappings)
		return;
	for (unsigned i = 0; i < mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(mappings, struct proc_mapping, i);
		uint64_t start = mapping->start, end = start + mapping->size;
		if (mapping->inode == inode && g_str_has_prefix(mapping->path, "/memfd:"))
			add_mapped(injection, start, end);
	}
	/* Without the shared memory the runtime has gone before, so its addresses are the
	 * program's. */
	for (unsigned i = 0; injection->mapped && i < mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(mappings, struct proc_mapping, i);
		uint64_t start = MAX(mapping->start, RUNTIME_BASE);
		uint64_t end = MIN(mapping->start + mapping->size, RUNTIME_END);
		if (start < end && !mapping->inode && mapping->protection == PRIVATE_PROTECTION)
			add_mapped(injection, start, end);
	}
}

bool injection_undo(struct injection *injection, const struct tracee *tracee, uint64_t inode)
{
	injection_deinit(injection);
	find_mapped(injection, tracee->tid, inode);
	return injection->mapped && borrow_thread(injection, tracee) &&
	       !unmap_next(injection, tracee->tid);
}

void injection_deinit(struct injection *injection)
{
	shared_memory_unref(injection->memory);
	g_clear_pointer(&injection->mapped, g_array_unref);
	*injection = (struct injection){ 0 };
}
