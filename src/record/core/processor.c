#include "record/core/processor.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

static void take_field(struct processor *processor, const char *key, const char *value)
{
	unsigned number = (unsigned)strtoul(value, NULL, 10);
	if (g_str_equal(key, "vendor_id")) {
		g_strlcpy(processor->vendor, value, sizeof(processor->vendor));
	} else if (g_str_equal(key, "model name")) {
		g_strlcpy(processor->name, value, sizeof(processor->name));
	} else if (g_str_equal(key, "cpu family")) {
		processor->family = number;
	} else if (g_str_equal(key, "model")) {
		processor->model = number;
	} else if (g_str_equal(key, "stepping")) {
		processor->stepping = number;
	} else if (g_str_equal(key, "flags")) {
		g_auto(GStrv) flags = g_strsplit(value, " ", -1);
		processor->has_pt = g_strv_contains((const char *const *)flags, "intel_pt");
		processor->is_guest = g_strv_contains((const char *const *)flags, "hypervisor");
	}
}

void processor_parse(FILE *cpuinfo, struct processor *ret)
{
	*ret = (struct processor){ 0 };
	char *line = NULL;
	size_t capacity = 0;
	/* A blank line ends the first processor. */
	while (getline(&line, &capacity, cpuinfo) > 1) {
		char *colon = strchr(line, ':');
		if (!colon)
			continue;
		*colon = '\0';
		take_field(ret, g_strstrip(line), g_strstrip(colon + 1));
	}
	free(line);
}

void processor_read(struct processor *ret)
{
	*ret = (struct processor){ 0 };
	FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
	if (!cpuinfo)
		return;
	processor_parse(cpuinfo, ret);
	(void)fclose(cpuinfo);
}
