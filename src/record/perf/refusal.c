#include "record/perf/refusal.h"

#include "record/kernel_file.h"
#include "record/obstacle.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum { CAPABILITY_SYS_ADMIN = 21, CAPABILITY_PERFMON = 38 };

static uint64_t status_field(const char *status, const char *key)
{
	return g_ascii_strtoull(kernel_file_field(status, key), NULL, 16);
}

struct refusal_setting refusal_read_setting(void)
{
	int64_t paranoid = -1;
	kernel_file_read_number("/proc/sys/kernel/perf_event_paranoid", 10, &paranoid);
	g_autofree char *status = kernel_file_read(AT_FDCWD, "/proc/self/status");
	/* Capabilities held in a user namespace count for nothing here. */
	g_autofree char *uid_map = kernel_file_read(AT_FDCWD, "/proc/self/uid_map");
	bool nested = uid_map && !strstr(uid_map, "4294967295");
	uint64_t capabilities = nested ? 0 : status_field(status, "CapEff");
	return (struct refusal_setting){
		.paranoid = (int)paranoid,
		.has_perfmon = (capabilities >> CAPABILITY_PERFMON) & 1,
		.has_sys_admin = (capabilities >> CAPABILITY_SYS_ADMIN) & 1,
		.under_seccomp = status_field(status, "Seccomp") != 0,
	};
}

static bool explain_denial(const char *name, const struct perf_event_attr *attr, int cause,
			   const struct refusal_setting *setting, GError **error)
{
	int allowed = attr->exclude_kernel ? 2 : 1;
	if (setting->is_cpu_wide)
		allowed = attr->sample_type & PERF_SAMPLE_RAW ? -1 : 0;
	/* Debian's levels above 2 yield to CAP_SYS_ADMIN alone. */
	bool exempt = setting->has_sys_admin || (setting->has_perfmon && setting->paranoid <= 2);
	if ((cause == EACCES || allowed < 0) && setting->paranoid > allowed && !exempt) {
		g_autofree char *remedy = g_strdup_printf(
			"run as root, or: sudo sysctl kernel.perf_event_paranoid=%d", allowed);
		return obstacle_set(error, remedy, "perf_event_paranoid is %d", setting->paranoid);
	}
	if (setting->under_seccomp)
		return obstacle_set(error, "in a container: docker run --cap-add PERFMON",
				    "permission for %s is denied, under a seccomp filter", name);
	return obstacle_set(error,
			    exempt ? "look for a security module's denial: "
				     "sudo dmesg | grep -i denied"
				   : OBSTACLE_RUN_AS_ROOT,
			    "permission for %s is denied", name);
}

bool refusal_explain(const char *name, const struct perf_event_attr *attr, int cause,
		     const struct refusal_setting *setting, GError **error)
{
	switch (cause) {
	case EACCES:
	case EPERM:
		return explain_denial(name, attr, cause, setting, error);
	case EBUSY:
		return obstacle_set(error,
				    "stop the other tracer or profiler, which is among: "
				    "sudo find /proc/[0-9]*/fd -lname '*perf_event*'",
				    "the PMU is busy with another PT, LBR or BTS user");
	case ENOSYS:
		return obstacle_set(error,
				    "use a kernel with CONFIG_PERF_EVENTS, outside a sandbox",
				    "perf_event_open is not available");
	case EMFILE:
	case ENFILE:
		return obstacle_set(error, OBSTACLE_RAISE_FILE_LIMIT, "too many files are open");
	case ENOENT:
		return obstacle_set(error, NULL, "the kernel does not know the event %s", name);
	case E2BIG:
		return obstacle_set(error, "use a newer one", "the kernel is too old for %s", name);
	default:
		return obstacle_set(error, NULL, "the kernel refuses %s: %s", name,
				    g_strerror(cause));
	}
}
