#include "record/engines/translate/injection.h"

#include "base/proc_maps.h"
#include "base/proc_task.h"
#include "record/engines/translate/image.h"
#include "record/ptrace/memory.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The syscall whose exit is at hand. */
enum { AFTER_EXEC, AFTER_PRIVATE_MAP, AFTER_MEMFD, AFTER_SHARED_MAP, AFTER_LAST };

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
	/* Only the filters that ptflow runs under have been tried. */
	int64_t filters = proc_status_number(tid, "Seccomp_filters", 0, 0);
	if (filters && filters > proc_status_number(PROC_SELF, "Seccomp_filters", 0, 0))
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

bool injection_advance(struct injection *injection, const struct tracer_stop *stop,
		       struct runtime_setup *setup, struct tracer *tracer)
{
	pid_t tid = stop->tracee->tid;
	int64_t result = (int64_t)stop->registers.rax;
	check(injection, result >= 0, (int)-result);
	switch (injection->step) {
	case AFTER_EXEC:
		injection->registers = stop->registers;
		injection->failure = check_process(injection, tid);
		if (injection->failure)
			return true;
		injection->signal_mask = tracee_signal_mask(stop->tracee);
		tracee_set_signal_mask(stop->tracee, UINT64_MAX);
		return CALL(mmap, RUNTIME_BASE, RUNTIME_END - RUNTIME_BASE, PRIVATE_PROTECTION,
			    PRIVATE_FLAGS | MAP_FIXED_NOREPLACE, UINT64_MAX);
	case AFTER_PRIVATE_MAP:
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
		return CALL(mmap, 0, slot_offset(1), PROT_READ | PROT_WRITE, MAP_SHARED,
			    (uint64_t)injection->fd);
	case AFTER_SHARED_MAP:
		injection->control_address = (uint64_t)result;
		setup->control = GSIZE_TO_POINTER(result);
		write_memory(injection, tid, RUNTIME_SETUP, setup, sizeof(*setup));
		return CALL(close, (uint64_t)injection->fd);
	default:
		break;
	}
	tracee_write_registers(stop->tracee, &injection->registers);
	tracee_set_signal_mask(stop->tracee, injection->signal_mask);
	return true;
}

void injection_undo(struct injection *injection, const struct tracee *tracee,
		    const struct user_regs_struct *registers)
{
	pid_t tid = tracee->tid;
	*injection = (struct injection){ AFTER_LAST - 1, *registers, tracee_signal_mask(tracee),
					 registers->rip };
	tracee_set_signal_mask(tracee, UINT64_MAX);
	CALL(munmap, RUNTIME_BASE, RUNTIME_END - RUNTIME_BASE);
}
