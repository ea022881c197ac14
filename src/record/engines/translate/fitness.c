#include "record/engines/translate/fitness.h"

#include "base/clock.h"
#include "base/printable.h"
#include "base/proc_maps.h"
#include "base/proc_task.h"
#include "record/core/error.h"
#include "record/engines/translate/leave_causes.h"
#include "record/ptrace/memory.h"

#include <fcntl.h>
#include <gelf.h>
#include <linux/rseq.h>
#include <linux/seccomp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USE_STEP "use --engine=step"

enum {
	GET_RSEQ_CONFIGURATION = 0x420f,
	GET_USER_DISPATCH_CONFIGURATION = 0x4211,
	/* A thread that takes longer to stop is looked at when it does. */
	PATIENCE_NS = 50000000,
	POLL_US = 50,
};

static bool refuse(pid_t pid, enum leave_cause cause, const char *detail, GError **error)
{
	g_autofree char *printable = detail ? printable_copy(detail) : NULL;
	/* Each step aborts a restartable sequence. */
	const char *remedy = cause == LEAVE_RSEQ ? "use --engine=ptrace, for its syscalls, or "
						   "--engine=pt on Intel hardware"
						 : USE_STEP;
	return obstacle_set(error, remedy, "it cannot attach to process %d: %s%s%s", (int)pid,
			    leave_cause_text(cause), detail ? ", in " : "", printable ?: "");
}

bool fitness_is_confined(pid_t tid)
{
	int64_t mode = proc_status_number(tid, "Seccomp", 0, 0);
	if (mode == SECCOMP_MODE_DISABLED)
		return false;
	return mode != proc_status_number(PROC_SELF, "Seccomp", 0, 0) ||
	       proc_status_number(tid, "Seccomp_filters", 0, 0) !=
		       proc_status_number(PROC_SELF, "Seccomp_filters", 0, 0);
}

/* Whether the line of `text` that holds `label` has `word` after it. */
static bool line_has(const char *text, const char *label, const char *word)
{
	const char *line = text ? strstr(text, label) : NULL;
	return line && g_strstr_len(line, (gssize)strcspn(line, "\n"), word);
}

static bool has_shadow_stack(pid_t tid)
{
	g_autofree char *status = proc_read_file(tid, "status");
	return line_has(status, "x86_Thread_features:", "shstk");
}

/* Nothing but mlockall locks the main stack. */
static bool locks_all_memory(pid_t tid)
{
	if (!proc_status_number(tid, "VmLck", 0, 0))
		return false;
	g_autofree char *mappings = proc_read_file(tid, "smaps");
	return line_has(mappings ? strstr(mappings, " [stack]\n") : NULL, "VmFlags:", " lo");
}

static bool has_room(pid_t tid, enum __rlimit_resource resource, const char *field, uint64_t size)
{
	struct rlimit limit;
	return prlimit(tid, resource, NULL, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY ||
	       (uint64_t)proc_status_number(tid, field, 0, 0) * 1024 + size <= limit.rlim_cur;
}

/* By convention, critical sections are described there. Registering a thread is no harm. */
static bool has_rseq_section(pid_t tid, const char *file)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/root%s", (int)tid, file);
	struct stat status;
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	size_t names = 0;
	bool is_found = false;
	for (Elf_Scn *section = NULL; elf && !is_found && elf_getshdrstrndx(elf, &names) == 0 &&
				      (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		is_found = gelf_getshdr(section, &header) && header.sh_size &&
			   !g_strcmp0(elf_strptr(elf, names, header.sh_name), "__rseq_cs");
	}
	elf_end(elf);
	close(fd);
	return is_found;
}

static bool check_mappings(pid_t pid, pid_t tid, GError **error)
{
	g_autoptr(GArray) mappings = proc_maps_read(tid, 0);
	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(mappings, struct proc_mapping, i);
		if (mapping->start < RUNTIME_END && mapping->start + mapping->size > RUNTIME_BASE)
			return obstacle_set(error, USE_STEP,
					    "it cannot attach to process %d: it has memory at "
					    "%#" G_GINT64_MODIFIER
					    "x, where the translator must lie",
					    (int)pid, MAX(mapping->start, RUNTIME_BASE));
		if (mapping->inode && mapping->protection & PROT_EXEC &&
		    has_rseq_section(tid, mapping->path))
			return refuse(pid, LEAVE_RSEQ, mapping->path, error);
	}
	return true;
}

static bool check_process(pid_t pid, GError **error)
{
	g_autoptr(GArray) threads = proc_list_threads(pid);
	/* The main thread may have ended, and then has no memory. */
	pid_t living = 0;
	for (unsigned i = 0; i < threads->len; i++) {
		pid_t tid = g_array_index(threads, pid_t, i);
		if (fitness_is_confined(tid) && !proc_is_dead(tid))
			return refuse(pid, LEAVE_SECCOMP, NULL, error);
		if (has_shadow_stack(tid))
			return refuse(pid, LEAVE_SHADOW_STACK, NULL, error);
		living = living || proc_is_dead(tid) ? living : tid;
	}
	/* Seizing it says what is wrong. */
	if (!living || proc_status_number(living, "TracerPid", 0, 0))
		return true;
	if (locks_all_memory(living))
		return refuse(pid, LEAVE_MEMORY_LOCK, NULL, error);
	const uint64_t size = RUNTIME_END - RUNTIME_BASE;
	if (!has_room(living, RLIMIT_AS, "VmSize", size + slot_offset(2 * threads->len)) ||
	    !has_room(living, RLIMIT_DATA, "VmData", size))
		return refuse(pid, LEAVE_MEMORY_LIMIT, NULL, error);
	return check_mappings(pid, living, error);
}

bool fitness_check_target(const struct target *target, GError **error)
{
	if (target->kind != TARGET_TASKS)
		return true;
	if (target->tids->len)
		return obstacle_set(error, "use -p, or --engine=step",
				    "it takes all the threads of a process, and not one alone");
	for (unsigned i = 0; i < target->pids->len; i++)
		if (!check_process(g_array_index(target->pids, pid_t, i), error))
			return false;
	return true;
}

uint64_t fitness_rseq_address(pid_t tid)
{
	uint64_t configuration[3] = { 0 };
	syscall(SYS_ptrace, GET_RSEQ_CONFIGURATION, tid, sizeof(configuration), configuration);
	return configuration[0];
}

enum leave_cause fitness_check_thread(pid_t tid, const struct user_regs_struct *registers)
{
	if (tracee_is_32_bit(registers))
		return LEAVE_32_BIT;
	if (registers->gs_base || registers->gs)
		return LEAVE_GS;
	if (registers->eflags & FLAG_TRAP)
		return LEAVE_TRAP_FLAG;
	uint64_t dispatch[4] = { 0 };
	syscall(SYS_ptrace, GET_USER_DISPATCH_CONFIGURATION, tid, sizeof(dispatch), dispatch);
	if (dispatch[0])
		return LEAVE_SECCOMP;
	uint64_t rseq = fitness_rseq_address(tid), section = 0;
	if (rseq)
		tracee_memory_fetch(tid, rseq + offsetof(struct rseq, rseq_cs), &section,
				    sizeof(section));
	return section ? LEAVE_RSEQ : LEAVE_NONE;
}

struct inspection {
	uint64_t deadline;
	pid_t pid;
	enum leave_cause cause;
};

static void inspect(struct tracee *tracee, void *context)
{
	struct inspection *inspection = context;
	struct user_regs_struct registers;
	if (inspection->cause)
		return;
	while (!tracee_read_registers(tracee, &registers)) {
		if (clock_now() > inspection->deadline || proc_is_dead(tracee->tid))
			return;
		g_usleep(POLL_US);
	}
	inspection->pid = tracee->pid;
	inspection->cause = fitness_check_thread(tracee->tid, &registers);
}

bool fitness_check_seized(const struct tracer *tracer, GError **error)
{
	struct inspection inspection = { clock_now() + PATIENCE_NS };
	tracer_visit(tracer, inspect, &inspection);
	return !inspection.cause || refuse(inspection.pid, inspection.cause, NULL, error);
}
