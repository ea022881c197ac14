#include "record/target/target_choice.h"

#include "base/proc_maps.h"
#include "base/proc_task.h"
#include "record/core/signals.h"
#include "record/target/cgroup_tree.h"
#include "record/target/children.h"

#include <errno.h>
#include <unistd.h>

bool target_choice_check(const struct record_targets *targets, GError **error)
{
	if (targets->children && !targets->pids)
		return record_reject(error, "--children goes with -p; the children of a command "
					    "are always traced");
	if (!(targets->pids || targets->tids) ||
	    !(targets->all_cpus || targets->cpus || targets->cgroups))
		return true;
	const char *wide = targets->cpus ? "-C" : "-a";
	return record_reject(error, "%s and %s cannot be combined; choose one of them",
			     targets->pids ? "-p" : "-t", targets->cgroups ? "-G" : wide);
}

static bool contains(const GArray *numbers, int number)
{
	for (unsigned i = 0; i < numbers->len; i++) {
		if (g_array_index(numbers, int, i) == number)
			return true;
	}
	return false;
}

static bool check_task(const char *noun, pid_t id, pid_t *pid_ret, GError **error)
{
	*pid_ret = (pid_t)proc_status_number(id, "Tgid", 0, 0);
	if (!*pid_ret)
		return record_fail(error, "no such %s: %d", noun, id);
	if (*pid_ret == getpid() || *pid_ret == signals_front_pid())
		return record_reject(error, "%s %d is ptflow, which does not trace itself", noun,
				     id);
	/* The kernel guards the maps as it guards tracing, for all but CAP_PERFMON. */
	g_autoptr(GArray) mappings = proc_maps_read(id, PROT_EXEC);
	if (mappings || errno != EACCES || proc_has_capability(CAPABILITY_PERFMON))
		return true;
	return record_fail(
		error,
		"no permission to trace %s %d, which is another user's or is not dumpable; "
		"run as root",
		noun, id);
}

static bool add_process(struct target *target, pid_t id, GError **error)
{
	pid_t pid;
	if (!check_task("process", id, &pid, error))
		return false;
	/* A main thread that has exited stays, as a zombie, while the others run. */
	g_autoptr(GArray) threads = proc_list_threads(pid);
	if (proc_is_dead(id) && threads->len <= 1)
		return record_fail(error, "process %d has already ended", id);
	if (!contains(target->pids, pid))
		g_array_append_val(target->pids, pid);
	return true;
}

static bool add_thread(struct target *target, pid_t id, GError **error)
{
	pid_t pid;
	if (!check_task("thread", id, &pid, error))
		return false;
	if (proc_is_dead(id))
		return record_fail(error, "thread %d has already ended", id);
	if (!contains(target->pids, pid) && !contains(target->tids, id))
		g_array_append_val(target->tids, id);
	return true;
}

static bool add_children(struct target *target, GError **error)
{
	g_autoptr(GArray) children = children_list(target->pids);
	for (unsigned i = 0; i < children->len; i++) {
		pid_t child = g_array_index(children, pid_t, i);
		g_autoptr(GError) refusal = NULL;
		if (!add_process(target, child, &refusal) && !proc_is_dead(child)) {
			g_propagate_error(error, g_steal_pointer(&refusal));
			return false;
		}
	}
	return true;
}

static bool resolve_tasks(const struct record_targets *targets, struct target *ret, GError **error)
{
	target_init(ret, TARGET_TASKS, target_online_cpus());
	for (unsigned i = 0; targets->pids && i < targets->pids->len; i++) {
		if (!add_process(ret, g_array_index(targets->pids, pid_t, i), error))
			return false;
	}
	if (targets->children && !add_children(ret, error))
		return false;
	for (unsigned i = 0; targets->tids && i < targets->tids->len; i++) {
		if (!add_thread(ret, g_array_index(targets->tids, pid_t, i), error))
			return false;
	}
	if (target_add_new_threads(ret))
		return true;
	return record_fail(error, "process %d has already ended",
			   g_array_index(ret->pids, pid_t, 0));
}

static GArray *choose_cpus(const GArray *wanted, GError **error)
{
	g_autoptr(GArray) cpus = target_online_cpus();
	for (unsigned i = 0; wanted && i < wanted->len; i++) {
		if (contains(cpus, g_array_index(wanted, int, i)))
			continue;
		record_reject(error, "CPU %d is not online; lscpu lists those that are",
			      g_array_index(wanted, int, i));
		return NULL;
	}
	for (unsigned i = cpus->len; wanted && i-- > 0;) {
		if (!contains(wanted, g_array_index(cpus, int, i)))
			g_array_remove_index(cpus, i);
	}
	return g_steal_pointer(&cpus);
}

/* A cgroup within another would have everything recorded twice. */
static void drop_nested(GArray *cgroups)
{
	for (unsigned i = cgroups->len; i-- > 0;) {
		const char *path = g_array_index(cgroups, struct target_cgroup, i).path;
		bool nested = false;
		for (unsigned j = 0; !nested && j < cgroups->len; j++) {
			const char *other = g_array_index(cgroups, struct target_cgroup, j).path;
			nested = j != i && cgroup_path_is_within(path, other);
		}
		if (nested)
			g_array_remove_index(cgroups, i);
	}
}

static bool add_cgroups(struct target *target, const GPtrArray *names, GError **error)
{
	g_auto(CgroupTree) tree = { 0 };
	if (!cgroup_tree_init(&tree, error))
		return false;
	for (unsigned i = 0; i < names->len; i++) {
		struct target_cgroup cgroup;
		if (!cgroup_tree_open(&tree, g_ptr_array_index(names, i), &cgroup, error))
			return false;
		g_array_append_val(target->cgroups, cgroup);
	}
	drop_nested(target->cgroups);
	for (unsigned i = 0; i < target->cgroups->len; i++)
		target_add_slots(target,
				 g_array_index(target->cgroups, struct target_cgroup, i).fd);
	return true;
}

bool target_choice_resolve(const struct record_targets *targets, struct target *ret, GError **error)
{
	if (targets->pids || targets->tids)
		return resolve_tasks(targets, ret, error);
	GArray *cpus = choose_cpus(targets->cpus, error);
	if (!cpus)
		return false;
	target_init(ret, targets->cgroups ? TARGET_CGROUPS : TARGET_CPUS, cpus);
	if (targets->cgroups)
		return add_cgroups(ret, targets->cgroups, error);
	target_add_slots(ret, -1);
	return true;
}

static void append_numbers(GString *text, const char *one, const char *many, const GArray *numbers)
{
	if (numbers->len && text->len)
		g_string_append(text, " and ");
	if (numbers->len == 1)
		g_string_append_printf(text, "%s %d", one, g_array_index(numbers, int, 0));
	else if (numbers->len)
		g_string_append_printf(text, "%u %s", numbers->len, many);
}

char *target_choice_describe(const struct record_targets *targets, const struct target *target)
{
	GString *text = g_string_new(NULL);
	append_numbers(text, "process", "processes", target->pids);
	append_numbers(text, "thread", "threads", target->tids);
	if (target->cgroups->len == 1)
		g_string_append_printf(
			text, "cgroup %s",
			g_array_index(target->cgroups, struct target_cgroup, 0).path);
	else if (target->cgroups->len)
		g_string_append_printf(text, "%u cgroups", target->cgroups->len);
	else if (target->kind == TARGET_CPUS && targets->cpus)
		append_numbers(text, "CPU", "CPUs", target->cpus);
	else if (target->kind == TARGET_CPUS)
		g_string_append(text, "all CPUs");
	return g_string_free(text, false);
}
