#include "record/target/target.h"

#include "base/kernel_file.h"
#include "base/proc_task.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { CPU_NUMBER_MAX = 65535 };
/* Creating a thread takes far less CPU time than this. */
enum { CLONE_CPU_NS = 2000000, CLONE_POLL_US = 200 };

static bool parse_range(char *text, GArray *cpus)
{
	char *dash = strchr(text, '-');
	if (dash)
		*dash = '\0';
	guint64 first = 0;
	guint64 last = 0;
	if (!g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, CPU_NUMBER_MAX, &first, NULL) ||
	    !g_ascii_string_to_unsigned(dash ? g_strstrip(dash + 1) : text, 10, first,
					CPU_NUMBER_MAX, &last, NULL))
		return false;
	for (int cpu = (int)first; cpu <= (int)last; cpu++)
		g_array_append_val(cpus, cpu);
	return true;
}

GArray *target_parse_cpus(const char *text)
{
	g_autoptr(GArray) cpus = g_array_new(false, false, sizeof(int));
	g_autofree char *trimmed = g_strstrip(g_strdup(text));
	/* Blanks separate too, unless they stand beside a dash. */
	g_auto(GStrv) ranges =
		g_regex_split_simple("\\s*,\\s*|(?<=\\d)\\s+(?=\\d)", trimmed, G_REGEX_RAW, 0);
	for (char **range = ranges; *range; range++) {
		if (!parse_range(*range, cpus) || cpus->len > CPU_NUMBER_MAX + 1)
			return NULL;
	}
	return cpus->len ? g_steal_pointer(&cpus) : NULL;
}

GArray *target_online_cpus(void)
{
	g_autofree char *text = kernel_file_read(AT_FDCWD, "/sys/devices/system/cpu/online");
	GArray *cpus = text ? target_parse_cpus(text) : NULL;
	if (cpus)
		return cpus;
	g_autofree char *all = g_strdup_printf("0-%ld", MAX(sysconf(_SC_NPROCESSORS_ONLN), 1) - 1);
	return target_parse_cpus(all);
}

static void clear_cgroup(void *element)
{
	struct target_cgroup *cgroup = element;
	g_free(cgroup->path);
	close(cgroup->fd);
}

void target_init(struct target *target, enum target_kind kind, GArray *cpus)
{
	*target = (struct target){
		.kind = kind,
		.pids = g_array_new(false, false, sizeof(pid_t)),
		.tids = g_array_new(false, false, sizeof(pid_t)),
		.cpus = cpus,
		.cgroups = g_array_new(false, false, sizeof(struct target_cgroup)),
		.ring_count = cpus->len,
		.inherit = kind == TARGET_COMMAND || kind == TARGET_TASKS,
		.starts_at_exec = kind == TARGET_COMMAND,
	};
	g_array_set_clear_func(target->cgroups, clear_cgroup);
}

void target_add_slots(struct target *target, pid_t pid)
{
	target->slots =
		g_renew(struct target_slot, target->slots, target->slot_count + target->ring_count);
	for (unsigned i = 0; i < target->ring_count; i++)
		target->slots[target->slot_count++] =
			(struct target_slot){ pid, g_array_index(target->cpus, int, i), i };
}

void target_init_copy(struct target *target, const struct target *original)
{
	*target = *original;
	g_array_ref(target->pids);
	g_array_ref(target->tids);
	g_array_ref(target->cpus);
	g_array_ref(target->cgroups);
	target->slots = g_memdup2(original->slots, original->slot_count * sizeof(*original->slots));
}

GArray *target_list_threads(const struct target *target)
{
	g_autoptr(GArray) pids =
		target_is_cpu_wide(target) ? proc_list_processes() : g_array_ref(target->pids);
	GArray *all = g_array_copy(target->tids);
	for (unsigned i = 0; i < pids->len; i++) {
		g_autoptr(GArray) threads = proc_list_threads(g_array_index(pids, pid_t, i));
		g_array_append_vals(all, threads->data, threads->len);
	}
	return all;
}

bool target_add_new_threads(struct target *target)
{
	unsigned before = target->slot_count;
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	for (unsigned i = 0; i < before; i += target->ring_count)
		g_hash_table_add(known, GINT_TO_POINTER(target->slots[i].pid));
	/* A listing of /proc skips a living thread if the one before it ends just then. */
	for (int listing = 0; listing < 2 && target->slot_count == before; listing++) {
		g_autoptr(GArray) threads = target_list_threads(target);
		for (unsigned i = 0; i < threads->len; i++) {
			pid_t tid = g_array_index(threads, pid_t, i);
			if (g_hash_table_add(known, GINT_TO_POINTER(tid)))
				target_add_slots(target, tid);
		}
	}
	return target->slot_count > before;
}

/* In ns. Negative if the thread has gone, is stopped or sleeps interruptibly: none is in clone. */
static int64_t cpu_time_if_busy(pid_t tid)
{
	if (!strchr("RD", proc_state(tid)))
		return -1;
	g_autofree char *times = proc_read_file(tid, "schedstat");
	return times ? g_ascii_strtoll(times, NULL, 10) : 0;
}

bool target_await_clones(const struct target *target, unsigned first_slot, int64_t deadline)
{
	g_autofree int64_t *start = g_new(int64_t, target->slot_count);
	for (unsigned i = first_slot; i < target->slot_count; i += target->ring_count)
		start[i] = cpu_time_if_busy(target->slots[i].pid);
	for (unsigned i = first_slot; i < target->slot_count; i += target->ring_count) {
		while (start[i] >= 0) {
			int64_t now = cpu_time_if_busy(target->slots[i].pid);
			if (now < 0 || now - start[i] >= CLONE_CPU_NS)
				break;
			if (g_get_monotonic_time() > deadline)
				return false;
			g_usleep(CLONE_POLL_US);
		}
	}
	return true;
}

void target_init_command(struct target *target, pid_t pid)
{
	target_init(target, TARGET_COMMAND, target_online_cpus());
	g_array_append_val(target->pids, pid);
	target_add_slots(target, pid);
}

void target_init_self(struct target *target)
{
	const int any = -1;
	GArray *cpus = g_array_new(false, false, sizeof(int));
	target_init(target, TARGET_SELF, g_array_append_val(cpus, any));
	target_add_slots(target, 0);
}

void target_deinit(struct target *target)
{
	g_clear_pointer(&target->pids, g_array_unref);
	g_clear_pointer(&target->tids, g_array_unref);
	g_clear_pointer(&target->cpus, g_array_unref);
	g_clear_pointer(&target->cgroups, g_array_unref);
	g_clear_pointer(&target->slots, g_free);
}
