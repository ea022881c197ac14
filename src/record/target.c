#include "record/target.h"

#include "record/kernel_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { CPU_NUMBER_MAX = 65535 };

static bool parse_range(char *text, GArray *cpus)
{
	char *dash = strchr(text, '-');
	if (dash)
		*dash = '\0';
	guint64 first = 0;
	guint64 last = 0;
	if (!g_ascii_string_to_unsigned(text, 10, 0, CPU_NUMBER_MAX, &first, NULL) ||
	    !g_ascii_string_to_unsigned(dash ? dash + 1 : text, 10, first, CPU_NUMBER_MAX, &last,
					NULL))
		return false;
	for (int cpu = (int)first; cpu <= (int)last; cpu++)
		g_array_append_val(cpus, cpu);
	return true;
}

GArray *target_parse_cpus(const char *text)
{
	g_autoptr(GArray) cpus = g_array_new(false, false, sizeof(int));
	g_auto(GStrv) ranges = g_strsplit(text, ",", -1);
	for (char **range = ranges; *range; range++) {
		if (!parse_range(g_strstrip(*range), cpus))
			return NULL;
	}
	return cpus->len ? g_steal_pointer(&cpus) : NULL;
}

static GArray *online_cpus(void)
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

static void init_empty(struct target *target, enum target_kind kind, GArray *cpus)
{
	*target = (struct target){
		.kind = kind,
		.pids = g_array_new(false, false, sizeof(pid_t)),
		.tids = g_array_new(false, false, sizeof(pid_t)),
		.cpus = cpus,
		.cgroups = g_array_new(false, false, sizeof(struct target_cgroup)),
		.ring_count = cpus->len,
	};
	g_array_set_clear_func(target->cgroups, clear_cgroup);
}

static void add_slots(struct target *target, pid_t pid)
{
	target->slots =
		g_renew(struct target_slot, target->slots, target->slot_count + target->ring_count);
	for (unsigned i = 0; i < target->ring_count; i++)
		target->slots[target->slot_count++] =
			(struct target_slot){ pid, g_array_index(target->cpus, int, i), i };
}

void target_init_command(struct target *target, pid_t pid)
{
	init_empty(target, TARGET_COMMAND, online_cpus());
	target->inherit = true;
	target->starts_at_exec = true;
	g_array_append_val(target->pids, pid);
	add_slots(target, pid);
}

void target_init_self(struct target *target)
{
	const int any = -1;
	GArray *cpus = g_array_new(false, false, sizeof(int));
	init_empty(target, TARGET_SELF, g_array_append_val(cpus, any));
	add_slots(target, 0);
}

void target_deinit(struct target *target)
{
	g_clear_pointer(&target->pids, g_array_unref);
	g_clear_pointer(&target->tids, g_array_unref);
	g_clear_pointer(&target->cpus, g_array_unref);
	g_clear_pointer(&target->cgroups, g_array_unref);
	g_clear_pointer(&target->slots, g_free);
}
