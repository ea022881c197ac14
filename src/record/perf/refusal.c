#include "record/perf/refusal.h"

#include "base/kernel_file.h"
#include "base/proc_task.h"
#include "record/core/error.h"

#include <errno.h>

struct refusal_setting refusal_read_setting(void)
{
	int64_t paranoid = -1;
	kernel_file_read_number("/proc/sys/kernel/perf_event_paranoid", 10, &paranoid);
	return (struct refusal_setting){
		.paranoid = (int)paranoid,
		.has_perfmon = proc_has_capability(CAPABILITY_PERFMON),
		.has_sys_admin = proc_has_capability(CAPABILITY_SYS_ADMIN),
		.under_seccomp = proc_status_number(PROC_SELF, "Seccomp", 0, 0) != 0,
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
