#include "record/ptrace/sideband.h"

#include "record/ptrace/diagnosis.h"
#include "record/ptrace/status_file.h"
#include "record/target/proc_task.h"
#include "syscalls/selection.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

/* After a thread has opened a comm file, the name is read again after this many of its writes. */
enum { RENAME_WRITES = 8 };

/* How a syscall that succeeds may change code or names. */
enum effect {
	EFFECT_NONE,
	EFFECT_MAP,
	EFFECT_PROTECT,
	EFFECT_REMAP,
	EFFECT_ATTACH,
	EFFECT_PRCTL,
	EFFECT_OPEN,
	EFFECT_OPEN_AT,
	EFFECT_WRITE,
};

static const struct {
	const char *name;
	enum effect effect;
} effects[] = {
	{ "mmap", EFFECT_MAP },		{ "mmap2", EFFECT_MAP },
	{ "mprotect", EFFECT_PROTECT }, { "pkey_mprotect", EFFECT_PROTECT },
	{ "mremap", EFFECT_REMAP },	{ "shmat", EFFECT_ATTACH },
	{ "prctl", EFFECT_PRCTL },	{ "open", EFFECT_OPEN },
	{ "openat", EFFECT_OPEN_AT },	{ "write", EFFECT_WRITE },
	{ "writev", EFFECT_WRITE },
};

struct tracee_sideband {
	struct intake *intake;
	uint64_t id;
	/* enum effect, by ABI and number. */
	uint8_t effects[2][SYSCALL_NR_LIMIT];
	/* The notes given so far. */
	GHashTable *told;
	/* Of the stop at hand. */
	struct perfdata_writer_trailer trailer;
	union perfdata_built_record record;
};

struct tracee_sideband *tracee_sideband_create(struct intake *intake, uint64_t id)
{
	struct tracee_sideband *sideband = g_new0(struct tracee_sideband, 1);
	sideband->intake = intake;
	sideband->id = id;
	sideband->told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(effects); i++) {
		for (enum syscall_abi abi = SYSCALL_ABI_X86_64; abi <= SYSCALL_ABI_I386; abi++) {
			int64_t nr = syscall_number(abi, effects[i].name);
			if (nr >= 0)
				sideband->effects[abi][nr] = effects[i].effect;
		}
	}
	return sideband;
}

void tracee_sideband_destroy(struct tracee_sideband *sideband)
{
	if (!sideband)
		return;
	g_hash_table_unref(sideband->told);
	g_free(sideband);
}

static void add_name(struct tracee_sideband *sideband, pid_t pid, pid_t tid, bool is_exec)
{
	struct perfdata_writer_trailer trailer = sideband->trailer;
	trailer.pid = (uint32_t)pid;
	trailer.tid = (uint32_t)tid;
	g_autofree char *name = proc_read_name(tid);
	if (name || is_exec)
		intake_add_record(sideband->intake,
				  perfdata_build_comm(name ? name : "", is_exec, &trailer,
						      &sideband->record));
}

/* The executable mappings that overlap a range. */
static void add_code(struct tracee_sideband *sideband, uint64_t start, uint64_t size)
{
	g_autoptr(GArray) mappings = proc_read_mappings((pid_t)sideband->trailer.tid);
	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		const struct perfdata_writer_mapping *mapping =
			&g_array_index(mappings, struct perfdata_writer_mapping, i);
		if (mapping->start - start < size || start - mapping->start < mapping->size)
			intake_add_record(sideband->intake,
					  perfdata_build_mmap(mapping, &sideband->trailer,
							      &sideband->record));
	}
}

static void add_event(struct tracee_sideband *sideband, enum extension_event_type type,
		      struct extension_event event)
{
	event.time = sideband->trailer.time;
	event.pid = (int32_t)sideband->trailer.pid;
	event.tid = (int32_t)sideband->trailer.tid;
	event.cpu = (int32_t)sideband->trailer.cpu;
	intake_add_event(sideband->intake, type, &event);
}

static void add_task(struct tracee_sideband *sideband, uint32_t type, const struct tracee *tracee,
		     const struct tracee *parent)
{
	struct perfdata_writer_trailer trailer = sideband->trailer;
	trailer.pid = (uint32_t)tracee->pid;
	trailer.tid = (uint32_t)tracee->tid;
	intake_add_record(sideband->intake, perfdata_build_task(type, parent->pid, parent->tid,
								&trailer, &sideband->record));
}

static void add_exec(struct tracee_sideband *sideband, struct tracee *tracee)
{
	tracee->rename_writes = 0;
	add_name(sideband, tracee->pid, tracee->tid, true);
	add_code(sideband, 0, UINT64_MAX);
	char *note = diagnosis_lost_privileges(tracee->pid);
	if (note && g_hash_table_add(sideband->told, note))
		intake_note(sideband->intake, "%s", note);
}

static uint64_t signal_detail(const siginfo_t *signal)
{
	int number = signal->si_signo;
	if (signal->si_code == SI_USER || signal->si_code == SI_TKILL ||
	    signal->si_code == SI_QUEUE || number == SIGCHLD)
		return (uint64_t)signal->si_pid;
	bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL ||
			number == SIGFPE || number == SIGTRAP;
	return is_fault && signal->si_code > 0 ? (uintptr_t)signal->si_addr : 0;
}

/* A thread is renamed by another through /proc/PID/comm or /proc/PID/task/TID/comm. */
static void watch_comm_file(struct tracee *tracee, uint64_t flags)
{
	if ((flags & O_ACCMODE) == O_RDONLY)
		return;
	char link[64];
	char path[64] = "";
	snprintf(link, sizeof(link), "/proc/%d/fd/%d", (int)tracee->tid, (int)tracee->call.result);
	if (readlink(link, path, sizeof(path) - 1) < 0 || !g_str_has_prefix(path, "/proc/") ||
	    !g_str_has_suffix(path, "/comm"))
		return;
	*strrchr(path, '/') = '\0';
	tracee->renames = (pid_t)strtol(strrchr(path, '/') + 1, NULL, 10);
	/* In a pid namespace of its own, the program numbers its threads differently. */
	if (status_file_number(tracee->renames, "Tgid", 0, 0) != tracee->pid)
		tracee->renames = tracee->tid;
	tracee->rename_writes = RENAME_WRITES;
}

static void add_effect(struct tracee_sideband *sideband, struct tracee *tracee)
{
	const struct syscall_call *call = &tracee->call;
	if (!call->has_args || call->result < 0 || call->nr < 0 || call->nr >= SYSCALL_NR_LIMIT)
		return;
	/* Old i386 programs get code from PROT_READ, and their mmap has its arguments in memory. */
	bool may_be_code = (call->args[2] & PROT_EXEC) || call->abi == SYSCALL_ABI_I386;
	switch (sideband->effects[call->abi][call->nr]) {
	case EFFECT_MAP:
		if (may_be_code)
			add_code(sideband, (uint64_t)call->result, 1);
		break;
	case EFFECT_PROTECT:
		if (may_be_code)
			add_code(sideband, call->args[0], call->args[1]);
		break;
	case EFFECT_REMAP:
		add_code(sideband, (uint64_t)call->result, 1);
		break;
	case EFFECT_ATTACH:
		if (call->args[2] & SHM_EXEC)
			add_code(sideband, (uint64_t)call->result, 1);
		break;
	case EFFECT_PRCTL:
		if ((int)call->args[0] == PR_SET_NAME)
			add_name(sideband, tracee->pid, tracee->tid, false);
		break;
	case EFFECT_OPEN:
		watch_comm_file(tracee, call->args[1]);
		break;
	case EFFECT_OPEN_AT:
		watch_comm_file(tracee, call->args[2]);
		break;
	case EFFECT_WRITE:
		if (tracee->rename_writes) {
			tracee->rename_writes--;
			add_name(sideband, tracee->pid, tracee->renames, false);
		}
		break;
	default:
		break;
	}
}

void tracee_sideband_add(struct tracee_sideband *sideband, const struct tracer_stop *stop)
{
	struct tracee *tracee = stop->tracee;
	if (tracee->origin == TRACEE_HELD && stop->kind != TRACER_EXEC)
		return;
	sideband->trailer = (struct perfdata_writer_trailer){ .pid = (uint32_t)tracee->pid,
							      .tid = (uint32_t)tracee->tid,
							      .time = stop->time,
							      .cpu = (uint32_t)stop->cpu,
							      .id = sideband->id };
	switch (stop->kind) {
	case TRACER_SYSCALL_EXIT:
		add_effect(sideband, tracee);
		break;
	case TRACER_CLONE:
		add_task(sideband, PERF_RECORD_FORK, stop->child, tracee);
		break;
	case TRACER_EXEC:
		add_exec(sideband, tracee);
		break;
	case TRACER_SIGNAL:
		add_event(sideband, EXTENSION_EVENT_SIGNAL,
			  (struct extension_event){ .value = (uint64_t)stop->signal.si_signo,
						    .code = stop->signal.si_code,
						    .detail = signal_detail(&stop->signal) });
		break;
	case TRACER_END:
		add_event(sideband, EXTENSION_EVENT_EXIT_STATUS,
			  (struct extension_event){ .value = (uint64_t)stop->status });
		add_task(sideband, PERF_RECORD_EXIT, tracee, tracee);
		break;
	default:
		break;
	}
}
