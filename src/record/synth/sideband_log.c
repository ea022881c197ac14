#include "record/synth/sideband_log.h"

#include "base/proc_task.h"
#include "record/sink/sample_events.h"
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
/* Where writes make no stop, they are looked for among this many of its next stops. */
enum { RENAME_STOPS = 32 };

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

/* The thread whose /proc comm file a thread has opened, and how many more writes to watch. */
struct renaming {
	pid_t tid;
	unsigned writes, stops;
};

struct sideband_log {
	struct sink *sink;
	/* enum effect, by ABI and number. */
	uint8_t effects[2][SYSCALL_NR_LIMIT];
	/* struct renaming, by the tid of the thread that writes. */
	GHashTable *renamings;
	union perfdata_built_record record;
};

struct sideband_log *sideband_log_create(struct sink *sink)
{
	struct sideband_log *log = g_new0(struct sideband_log, 1);
	log->sink = sink;

	log->renamings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(effects); i++) {
		for (enum syscall_abi abi = SYSCALL_ABI_X86_64; abi <= SYSCALL_ABI_I386; abi++) {
			int64_t nr = syscall_number(abi, effects[i].name);
			if (nr >= 0)
				log->effects[abi][nr] = effects[i].effect;
		}
	}
	return log;
}

void sideband_log_destroy(struct sideband_log *log)
{
	if (!log)
		return;
	g_hash_table_unref(log->renamings);
	g_free(log);
}

static struct perfdata_writer_trailer trailer_of(struct task_event at)
{
	return (struct perfdata_writer_trailer){ (uint32_t)at.pid, (uint32_t)at.tid, at.time,
						 (uint32_t)at.cpu, .id = SAMPLE_EVENTS_ENTER_ID };
}

/* The executable mappings that overlap a range. */
static void add_code(struct sideband_log *log, struct task_event at, uint64_t start, uint64_t size)
{
	const struct perfdata_writer_trailer trailer = trailer_of(at);
	g_autoptr(GArray) mappings = proc_maps_read_range(at.tid, PROT_EXEC, start, size);
	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(mappings, struct proc_mapping, i);
		sink_add_record(log->sink, perfdata_build_mmap(mapping, &trailer, &log->record));
	}
}

static void add_name(struct sideband_log *log, struct task_event at, pid_t tid)
{
	at.tid = tid;
	const struct perfdata_writer_trailer trailer = trailer_of(at);
	sink_describe_thread(log->sink, &trailer);
}

/* A thread is renamed by another through /proc/PID/comm or /proc/PID/task/TID/comm. */
static void watch_comm_file(struct sideband_log *log, struct task_event at, int fd, uint64_t flags)
{
	if ((flags & O_ACCMODE) == O_RDONLY)
		return;
	char link[64];
	char path[64] = "";
	snprintf(link, sizeof(link), "/proc/%d/fd/%d", (int)at.tid, fd);
	if (readlink(link, path, sizeof(path) - 1) < 0 || !g_str_has_prefix(path, "/proc/") ||
	    !g_str_has_suffix(path, "/comm"))
		return;
	*strrchr(path, '/') = '\0';
	pid_t tid = (pid_t)strtol(strrchr(path, '/') + 1, NULL, 10);
	/* In a pid namespace of its own, the program numbers its threads differently. */
	if (proc_status_number(tid, "Tgid", 0, 0) != at.pid)
		tid = at.tid;
	const struct renaming renaming = { tid, RENAME_WRITES, RENAME_STOPS };
	g_hash_table_insert(log->renamings, GINT_TO_POINTER(at.tid),
			    g_memdup2(&renaming, sizeof(renaming)));
}

static void follow_write(struct sideband_log *log, struct task_event at)
{
	struct renaming *renaming = g_hash_table_lookup(log->renamings, GINT_TO_POINTER(at.tid));
	if (renaming && renaming->writes) {
		renaming->writes--;
		add_name(log, at, renaming->tid);
	}
}

void sideband_log_add_syscall_effects(struct sideband_log *log, struct task_event at,
				      const struct syscall_call *call)
{
	if (!call->has_args || call->result < 0 || call->nr < 0 || call->nr >= SYSCALL_NR_LIMIT)
		return;
	/* Old i386 programs get code from PROT_READ, and their mmap has its arguments in memory. */
	bool may_be_code = (call->args[2] & PROT_EXEC) || call->abi == SYSCALL_ABI_I386;
	switch (log->effects[call->abi][call->nr]) {
	case EFFECT_MAP:
		if (may_be_code)
			add_code(log, at, (uint64_t)call->result, 1);
		break;
	case EFFECT_PROTECT:
		if (may_be_code)
			add_code(log, at, call->args[0], call->args[1]);
		break;
	case EFFECT_REMAP:
		add_code(log, at, (uint64_t)call->result, 1);
		break;
	case EFFECT_ATTACH:
		if (call->args[2] & SHM_EXEC)
			add_code(log, at, (uint64_t)call->result, 1);
		break;
	case EFFECT_PRCTL:
		if ((int)call->args[0] == PR_SET_NAME)
			add_name(log, at, at.tid);
		break;
	case EFFECT_OPEN:
		watch_comm_file(log, at, (int)call->result, call->args[1]);
		break;
	case EFFECT_OPEN_AT:
		watch_comm_file(log, at, (int)call->result, call->args[2]);
		break;
	case EFFECT_WRITE:
		follow_write(log, at);
		break;
	default:
		break;
	}
}

bool sideband_log_needs(const struct sideband_log *log, enum syscall_abi abi, int64_t nr,
			unsigned *ret_argument, uint32_t *ret_bits)
{
	enum effect effect = log->effects[abi][nr];
	*ret_argument = effect == EFFECT_OPEN ? 1 : 2;
	*ret_bits = 0;
	if (effect == EFFECT_OPEN || effect == EFFECT_OPEN_AT)
		*ret_bits = O_ACCMODE;
	else if ((effect == EFFECT_MAP || effect == EFFECT_PROTECT) && abi != SYSCALL_ABI_I386)
		*ret_bits = PROT_EXEC;
	return effect != EFFECT_NONE && effect != EFFECT_WRITE;
}

bool sideband_log_needs_next(struct sideband_log *log, pid_t tid)
{
	struct renaming *renaming = g_hash_table_lookup(log->renamings, GINT_TO_POINTER(tid));
	if (!renaming || !renaming->writes || !renaming->stops)
		return false;
	renaming->stops--;
	return true;
}

void sideband_log_add_exec(struct sideband_log *log, struct task_event at)
{
	const struct perfdata_writer_trailer trailer = trailer_of(at);
	g_autofree char *name = proc_read_name(at.tid);
	g_hash_table_remove(log->renamings, GINT_TO_POINTER(at.tid));
	sink_add_record(log->sink, perfdata_build_comm(name ?: "", true, &trailer, &log->record));
	add_code(log, at, 0, UINT64_MAX);
}

/* `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
static void add_task(struct sideband_log *log, uint32_t type, struct task_event at,
		     struct task_event parent)
{
	const struct perfdata_writer_trailer trailer = trailer_of(at);
	sink_add_record(log->sink,
			perfdata_build_task(type, parent.pid, parent.tid, &trailer, &log->record));
}

void sideband_log_add_clone(struct sideband_log *log, struct task_event at, pid_t child_pid,
			    pid_t child_tid)
{
	add_task(log, PERF_RECORD_FORK,
		 (struct task_event){ child_pid, child_tid, at.time, at.cpu }, at);
}

void sideband_log_add_signal(struct sideband_log *log, struct task_event at,
			     const siginfo_t *signal, const struct user_regs_struct *registers)
{
	sink_add_signal(log->sink, (struct extension_event){ at.time, at.pid, at.tid, at.cpu },
			signal, registers ? &(uint64_t){ registers->rip } : NULL);
}

void sideband_log_add_end(struct sideband_log *log, struct task_event at, int status)
{
	g_hash_table_remove(log->renamings, GINT_TO_POINTER(at.tid));
	sink_add_event(log->sink, EXTENSION_EVENT_EXIT_STATUS,
		       &(struct extension_event){ at.time, at.pid, at.tid, at.cpu,
						  .value = (uint64_t)status });
	add_task(log, PERF_RECORD_EXIT, at, at);
}
