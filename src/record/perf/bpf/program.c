#include "record/perf/bpf/program.h"

#include "record/core/error.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

static _Alignas(8) const unsigned char object_bytes[] = {
#include "record/perf/bpf/program.bpf.inc"
};

struct syscall_bpf {
	struct bpf_object *object;
	/* Of struct bpf_link. */
	GPtrArray *links;
	int losses_fd;
	/* NULL without syscall triggers. */
	struct ring_buffer *alarm;
};

static struct bpf_map *map_named(const struct syscall_bpf *bpf, const char *name)
{
	return bpf_object__find_map_by_name(bpf->object, name);
}

static int map_fd(const struct syscall_bpf *bpf, const char *name)
{
	return bpf_map__fd(map_named(bpf, name));
}

static enum syscall_bpf_scope scope_of(const struct target *target)
{
	switch (target->kind) {
	case TARGET_COMMAND:
		return SYSCALL_BPF_SCOPE_COMMAND;
	case TARGET_CGROUPS:
		return SYSCALL_BPF_SCOPE_CGROUPS;
	case TARGET_CPUS:
		return SYSCALL_BPF_SCOPE_EVERYONE;
	default:
		return SYSCALL_BPF_SCOPE_TASKS;
	}
}

/* The keys of the map `roots`. */
static GArray *list_roots(const struct target *target)
{
	GArray *roots = g_array_new(false, false, sizeof(uint64_t));
	for (unsigned i = 0; i < target->pids->len; i++) {
		uint64_t key = (uint32_t)g_array_index(target->pids, pid_t, i);
		g_array_append_val(roots, key);
	}
	for (unsigned i = 0; i < target->tids->len; i++) {
		uint64_t key =
			SYSCALL_BPF_ROOT_THREAD | (uint32_t)g_array_index(target->tids, pid_t, i);
		g_array_append_val(roots, key);
	}
	for (unsigned i = 0; i < target->cgroups->len; i++)
		g_array_append_val(roots,
				   g_array_index(target->cgroups, struct target_cgroup, i).id);
	return roots;
}

static bool rule_is_in(uint32_t rule, const struct syscall_selection *selection)
{
	enum syscall_abi abi = rule < SYSCALL_NR_LIMIT ? SYSCALL_ABI_X86_64 : SYSCALL_ABI_I386;
	int64_t nr = rule == SYSCALL_BPF_OTHER_RULE ? SYSCALL_NR_LIMIT : rule % SYSCALL_NR_LIMIT;
	return syscall_selection_has(selection, abi, nr);
}

/* The keys of the map `triggers`. `triggers` may be NULL. */
static GArray *list_triggers(const GArray *triggers)
{
	GArray *keys = g_array_new(false, false, sizeof(struct syscall_bpf_trigger));
	for (unsigned i = 0; triggers && i < triggers->len; i++) {
		const struct syscall_trigger *trigger =
			&g_array_index(triggers, struct syscall_trigger, i);
		struct syscall_bpf_trigger key = { .error = (uint32_t)trigger->error };
		for (; key.rule < SYSCALL_BPF_RULES; key.rule++)
			if (rule_is_in(key.rule, &trigger->calls))
				g_array_append_val(keys, key);
	}
	return keys;
}

/* The functions below return 0 or a negative errno, as libbpf's do. */
static int load(struct syscall_bpf *bpf, struct syscall_bpf_settings *settings, unsigned root_count,
		unsigned trigger_count)
{
	struct stat pid_namespace;
	if (stat("/proc/self/ns/pid", &pid_namespace) < 0)
		return -errno;
	settings->pid_namespace = (uint32_t)pid_namespace.st_ino;
	int cpus = libbpf_num_possible_cpus();
	if (cpus < 0)
		return cpus;
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "ptflow");
	bpf->object = bpf_object__open_mem(object_bytes, sizeof(object_bytes), &options);
	if (!bpf->object)
		return -errno;
	bpf_map__set_max_entries(map_named(bpf, "workspaces"),
				 (unsigned)cpus * SYSCALL_BPF_WORKSPACES_PER_CPU);
	bpf_map__set_max_entries(map_named(bpf, "cpus"), (unsigned)cpus);
	bpf_map__set_max_entries(map_named(bpf, "roots"), MAX(root_count, 1));
	bpf_map__set_max_entries(map_named(bpf, "triggers"), MAX(trigger_count, 1));
	int status = bpf_map__set_initial_value(map_named(bpf, ".rodata.settings"), settings,
						sizeof(*settings));
	return status ? status : bpf_object__load(bpf->object);
}

static int set_rules(const struct syscall_bpf *bpf, const struct syscall_selection *selection)
{
	uint8_t rules[SYSCALL_BPF_RULES];
	uint32_t keys[SYSCALL_BPF_RULES];
	for (uint32_t i = 0; i < SYSCALL_BPF_RULES; i++) {
		keys[i] = i;
		rules[i] = !selection || rule_is_in(i, selection);
	}
	uint32_t count = SYSCALL_BPF_RULES;
	return bpf_map_update_batch(map_fd(bpf, "rules"), keys, rules, &count, NULL);
}

static int set_target(const struct syscall_bpf *bpf, const struct target *target,
		      const GArray *roots)
{
	const uint8_t yes = 1;
	int status = 0;
	for (unsigned i = 0; !status && i < roots->len; i++)
		status = bpf_map_update_elem(map_fd(bpf, "roots"),
					     &g_array_index(roots, uint64_t, i), &yes, BPF_ANY);
	for (unsigned i = 0; !status && i < target->ring_count; i++)
		status = bpf_map_update_elem(map_fd(bpf, "cpus"), &target->slots[i].cpu, &yes,
					     BPF_ANY);
	return status;
}

static int discard(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *data, G_GNUC_UNUSED size_t size)
{
	return 0;
}

static int set_triggers(struct syscall_bpf *bpf, const GArray *keys)
{
	const uint8_t yes = 1;
	int status = 0;
	for (unsigned i = 0; !status && i < keys->len; i++)
		status = bpf_map_update_elem(map_fd(bpf, "triggers"),
					     &g_array_index(keys, struct syscall_bpf_trigger, i),
					     &yes, BPF_ANY);
	if (status || !keys->len)
		return status;
	bpf->alarm = ring_buffer__new(map_fd(bpf, "alarm"), discard, NULL, NULL);
	return bpf->alarm ? 0 : -errno;
}

static int attach(struct syscall_bpf *bpf)
{
	struct bpf_program *program = NULL;
	bpf_object__for_each_program(program, bpf->object)
	{
		struct bpf_link *link = bpf_program__attach(program);
		if (!link)
			return -errno;
		g_ptr_array_add(bpf->links, link);
	}
	return 0;
}

static void explain(int cause, GError **error)
{
	if (cause == EPERM)
		obstacle_set(error,
			     geteuid() ? OBSTACLE_RUN_AS_ROOT
				       : "in a container: docker run "
					 "--cap-add BPF --cap-add PERFMON",
			     "BPF is not permitted (it takes CAP_BPF and CAP_PERFMON)");
	else if (cause == EMFILE)
		obstacle_set(error, OBSTACLE_RAISE_FILE_LIMIT, "too many files are open for BPF");
	else if (cause == ENOSYS)
		obstacle_set(error, NULL, "this kernel has no BPF");
	else if (access(KERNEL_TYPES, R_OK) < 0)
		obstacle_set(error, "use a kernel with CONFIG_DEBUG_INFO_BTF",
			     "BPF needs " KERNEL_TYPES);
	else
		obstacle_set(error, "it needs Linux 5.15, and PTFLOW_BPF_LOG=1 shows the details",
			     "the kernel refuses the BPF program (%s)", g_strerror(cause));
}

static void destroy_link(void *link)
{
	bpf_link__destroy(link);
}

struct syscall_bpf *syscall_bpf_create(const struct engine_request *request,
				       const struct target *target, bool with_stacks,
				       GError **error)
{
	if (!g_getenv("PTFLOW_BPF_LOG"))
		libbpf_set_print(NULL);
	g_autoptr(GArray) triggers = list_triggers(request->syscall_triggers);
	struct syscall_bpf_settings settings = {
		.own_pid = (uint32_t)getpid(),
		.string_limit = request->string_limit,
		.scope = scope_of(target),
		.stacks = with_stacks,
		.descriptor_paths = request->decode_fds,
		.cgroup_changes = request->all_cgroups || target->kind == TARGET_CGROUPS,
		.some_cpus = (int)target->ring_count != libbpf_num_possible_cpus(),
		.has_triggers = triggers->len > 0,
	};
	g_autoptr(GArray) roots = list_roots(target);
	struct syscall_bpf *bpf = g_new0(struct syscall_bpf, 1);
	bpf->links = g_ptr_array_new_with_free_func(destroy_link);
	int status = load(bpf, &settings, roots->len, triggers->len);
	if (!status)
		status = set_triggers(bpf, triggers);
	if (!status)
		status = set_rules(bpf, request->selection);
	if (!status)
		status = set_target(bpf, target, roots);
	if (!status)
		status = attach(bpf);
	if (status) {
		explain(-status, error);
		syscall_bpf_destroy(bpf);
		return NULL;
	}
	bpf->losses_fd = map_fd(bpf, "losses");
	return bpf;
}

void syscall_bpf_destroy(struct syscall_bpf *bpf)
{
	if (!bpf)
		return;
	g_ptr_array_unref(bpf->links);
	ring_buffer__free(bpf->alarm);
	bpf_object__close(bpf->object);
	g_free(bpf);
}

bool syscall_bpf_add_ring(struct syscall_bpf *bpf, int cpu, int fd, GError **error)
{
	return !bpf_map_update_elem(map_fd(bpf, "rings"), &cpu, &fd, BPF_ANY) ||
	       obstacle_set(error, NULL, "the BPF program cannot be given its ring: %s",
			    g_strerror(errno));
}

void syscall_bpf_set_running(struct syscall_bpf *bpf, bool running)
{
	const uint32_t only = 0;
	const uint32_t value = running;
	bpf_map_update_elem(map_fd(bpf, ".data.running"), &only, &value, BPF_ANY);
}

int syscall_bpf_alarm_fd(const struct syscall_bpf *bpf)
{
	return bpf->alarm ? map_fd(bpf, "alarm") : -1;
}

void syscall_bpf_clear_alarm(struct syscall_bpf *bpf)
{
	ring_buffer__consume(bpf->alarm);
}

bool syscall_bpf_take_loss(struct syscall_bpf *bpf, int32_t *tid, struct syscall_bpf_loss *ret)
{
	return (*tid || !bpf_map_get_next_key(bpf->losses_fd, NULL, tid)) &&
	       !bpf_map_lookup_and_delete_elem(bpf->losses_fd, tid, ret);
}

uint64_t syscall_bpf_stray_losses(const struct syscall_bpf *bpf)
{
	const uint32_t only = 0;
	uint64_t count = 0;
	bpf_map_lookup_elem(map_fd(bpf, "stray_losses"), &only, &count);
	return count;
}

uint64_t syscall_bpf_skipped_runs(const struct syscall_bpf *bpf)
{
	uint64_t count = 0;
	struct bpf_program *program = NULL;
	bpf_object__for_each_program(program, bpf->object)
	{
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);
		if (!bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			count += info.recursion_misses;
	}
	return count;
}
