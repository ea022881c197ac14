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

void target_init_command(struct target *target, pid_t pid)
{
	g_autoptr(GArray) cpus = online_cpus();
	*target = (struct target){
		.slots = g_new(struct target_slot, cpus->len),
		.slot_count = cpus->len,
		.ring_count = cpus->len,
		.inherit = true,
		.starts_at_exec = true,
	};
	for (unsigned i = 0; i < cpus->len; i++)
		target->slots[i] = (struct target_slot){ pid, g_array_index(cpus, int, i), i };
}

void target_init_self(struct target *target)
{
	*target = (struct target){
		.slots = g_new(struct target_slot, 1),
		.slot_count = 1,
		.ring_count = 1,
	};
	target->slots[0] = (struct target_slot){ .pid = 0, .cpu = -1 };
}

void target_deinit(struct target *target)
{
	g_clear_pointer(&target->slots, g_free);
}
