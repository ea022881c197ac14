#include "record/engines/pt/pt_pmu.h"

#include "base/kernel_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static char *read_text(const struct pt_pmu *pmu, const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(pmu->directory, folder, name, NULL);
	return kernel_file_read(AT_FDCWD, path);
}

static int64_t read_number(const struct pt_pmu *pmu, const char *folder, const char *name,
			   unsigned base, int64_t missing)
{
	g_autofree char *path = g_build_filename(pmu->directory, folder, name, NULL);
	int64_t value = missing;
	kernel_file_read_number(path, base, &value);
	return value;
}

bool pt_pmu_init(struct pt_pmu *pmu)
{
	const char *sysfs = secure_getenv("SYSFS_PATH");
	*pmu = (struct pt_pmu){
		.directory = g_build_filename(sysfs && *sysfs ? sysfs : "/sys",
					      "bus/event_source/devices/intel_pt", NULL),
	};
	int64_t type = read_number(pmu, "", "type", 10, -1);
	if (type < 0)
		return false;
	pmu->type = (uint32_t)type;
	pmu->nominal_ratio = (uint32_t)read_number(pmu, "", "max_nonturbo_ratio", 10, 0);
	g_autofree char *ratio = read_text(pmu, "", "tsc_art_ratio");
	const char *colon = ratio ? strchr(ratio, ':') : NULL;
	if (colon) {
		pmu->tsc_numerator = (uint32_t)strtoul(ratio, NULL, 10);
		pmu->tsc_denominator = (uint32_t)strtoul(colon + 1, NULL, 10);
	}
	return true;
}

void pt_pmu_deinit(struct pt_pmu *pmu)
{
	g_clear_pointer(&pmu->directory, g_free);
}

uint64_t pt_pmu_term_mask(const struct pt_pmu *pmu, const char *term)
{
	static const char prefix[] = "config:";
	g_autofree char *format = read_text(pmu, "format", term);
	if (!format || !g_str_has_prefix(format, prefix))
		return 0;
	char *end = NULL;
	unsigned long first = strtoul(format + strlen(prefix), &end, 10);
	unsigned long last = *end == '-' ? strtoul(end + 1, NULL, 10) : first;
	if (first > last || last > 63)
		return 0;
	return (UINT64_MAX >> (63 - last)) & (UINT64_MAX << first);
}

uint64_t pt_pmu_cap(const struct pt_pmu *pmu, const char *name, uint64_t missing)
{
	return (uint64_t)read_number(pmu, "caps", name, 16, (int64_t)missing);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

char *pt_pmu_list_terms(const struct pt_pmu *pmu)
{
	g_autofree char *path = g_build_filename(pmu->directory, "format", NULL);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	for (const char *name = NULL; folder && (name = g_dir_read_name(folder));)
		g_ptr_array_add(names, g_strdup(name));
	g_ptr_array_sort(names, compare_names);
	g_ptr_array_add(names, NULL);
	return g_strjoinv(", ", (char **)names->pdata);
}
