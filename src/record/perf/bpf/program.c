#include "record/perf/bpf/program.h"

#include "record/core/error.h"
#include "syscalls/captures.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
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
	struct ring_buffer *alarm;
	/* The maps `rings` and `segments`, if it has rings of its own. */
	struct iovec ring_heads, segments;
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

static struct syscall_call call_of_rule(uint32_t rule)
{
	return (struct syscall_call){
		.abi = rule < SYSCALL_NR_LIMIT ? SYSCALL_ABI_X86_64 : SYSCALL_ABI_I386,
		.nr = rule == SYSCALL_BPF_OTHER_RULE ? SYSCALL_NR_LIMIT : rule % SYSCALL_NR_LIMIT,
	};
}

static bool rule_is_in(uint32_t rule, const struct syscall_selection *selection)
{
	struct syscall_call call = call_of_rule(rule);
	return syscall_selection_has(selection, call.abi, call.nr);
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

static unsigned segments_per_ring(const struct syscall_bpf_settings *settings)
{
	return (unsigned)(syscall_bpf_ring_span(settings->ring_bytes) / SYSCALL_BPF_SEGMENT_BYTES);
}

static void size_rings(const struct syscall_bpf *bpf, const struct syscall_bpf_settings *settings,
		       unsigned ring_count, unsigned cpus)
{
	struct bpf_map *segments = map_named(bpf, "segments");
	bpf_map__set_max_entries(map_named(bpf, "rings"), cpus);
	bpf_map__set_max_entries(map_named(bpf, "mirrors"), settings->stacks ? ring_count : 1);
	if (!settings->ring_bytes) {
		bpf_map__set_max_entries(segments, cpus * SYSCALL_BPF_WORKSPACES_PER_CPU);
		return;
	}
	bpf_map__set_max_entries(segments, ring_count * segments_per_ring(settings));
	bpf_map__set_value_size(segments, SYSCALL_BPF_SEGMENT_BYTES + SYSCALL_BPF_OVERHANG_BYTES);
}

/* The functions below return 0 or a negative errno, as libbpf's do. */
static int load(struct syscall_bpf *bpf, struct syscall_bpf_settings *settings, unsigned ring_count,
		unsigned root_count, unsigned trigger_count)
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
	size_rings(bpf, settings, ring_count, (unsigned)cpus);
	bpf_map__set_max_entries(map_named(bpf, "cpus"), (unsigned)cpus);
	bpf_map__set_max_entries(map_named(bpf, "roots"), MAX(root_count, 1));
	bpf_map__set_max_entries(map_named(bpf, "triggers"), MAX(trigger_count, 1));
	int status = bpf_map__set_initial_value(map_named(bpf, ".rodata.settings"), settings,
						sizeof(*settings));
	return status ? status : bpf_object__load(bpf->object);
}

static int map_array(const struct syscall_bpf *bpf, const char *name, int protection,
		     struct iovec *ret)
{
	const struct bpf_map *map = map_named(bpf, name);
	size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	void *base = mmap(NULL, size, protection, MAP_SHARED, bpf_map__fd(map), 0);
	if (base == MAP_FAILED)
		return -errno;
	*ret = (struct iovec){ base, size };
	return 0;
}

static int map_rings(struct syscall_bpf *bpf, const struct syscall_bpf_settings *settings,
		     const struct target *target)
{
	int status = map_array(bpf, "rings", PROT_READ | PROT_WRITE, &bpf->ring_heads);
	if (!status)
		status = map_array(bpf, "segments", PROT_READ, &bpf->segments);
	if (status)
		return status;
	struct syscall_bpf_ring *by_cpu = bpf->ring_heads.iov_base;
	/* A CPU that has no ring must never get hold of one. */
	for (size_t cpu = 0; cpu < bpf->ring_heads.iov_len / sizeof(*by_cpu); cpu++)
		by_cpu[cpu].is_held = true;
	for (unsigned i = 0; i < target->ring_count; i++) {
		struct syscall_bpf_ring *ring = &by_cpu[target->slots[i].cpu];
		ring->is_held = false;
		ring->first_segment = i * segments_per_ring(settings);
		ring->mirror = i;
	}
	return 0;
}

static int set_rules(const struct syscall_bpf *bpf, const struct engine_request *request)
{
	uint8_t rules[SYSCALL_BPF_RULES];
	uint32_t keys[SYSCALL_BPF_RULES];
	for (uint32_t i = 0; i < SYSCALL_BPF_RULES; i++) {
		keys[i] = i;
		struct syscall_call call = call_of_rule(i);
		rules[i] = 0;
		if (!request->selection || rule_is_in(i, request->selection))
			rules[i] |= SYSCALL_BPF_SELECTED;
		if (captures_are_planned(&call, false, request->decode_fds))
			rules[i] |= SYSCALL_BPF_COPIES_AT_ENTRY;
		if (captures_are_planned(&call, true, request->decode_fds))
			rules[i] |= SYSCALL_BPF_COPIES_AT_EXIT;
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
	if (status)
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
	else if (cause == ENOMEM)
		obstacle_set(error, "make them smaller with -m",
			     "there is no memory for BPF's rings");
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
				       const struct target *target, size_t ring_bytes,
				       GError **error)
{
	if (!g_getenv("PTFLOW_BPF_LOG"))
		libbpf_set_print(NULL);
	g_autoptr(GArray) triggers = list_triggers(request->syscall_triggers);
	struct syscall_bpf_settings settings = {
		.own_pid = (uint32_t)getpid(),
		.string_limit = request->string_limit,
		.scope = scope_of(target),
		.ring_bytes = (uint32_t)ring_bytes,
		.stacks = ring_bytes > 0,
		.descriptor_paths = request->decode_fds,
		.cgroup_changes = request->all_cgroups || target->kind == TARGET_CGROUPS,
		.some_cpus = (int)target->ring_count != libbpf_num_possible_cpus(),
		.has_triggers = triggers->len > 0,
	};
	g_autoptr(GArray) roots = list_roots(target);
	struct syscall_bpf *bpf = g_new0(struct syscall_bpf, 1);
	bpf->links = g_ptr_array_new_with_free_func(destroy_link);
	int status = load(bpf, &settings, target->ring_count, roots->len, triggers->len);
	if (!status && ring_bytes)
		status = map_rings(bpf, &settings, target);
	if (!status)
		status = set_triggers(bpf, triggers);
	if (!status)
		status = set_rules(bpf, request);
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
	if (bpf->ring_heads.iov_base)
		munmap(bpf->ring_heads.iov_base, bpf->ring_heads.iov_len);
	if (bpf->segments.iov_base)
		munmap(bpf->segments.iov_base, bpf->segments.iov_len);
	bpf_object__close(bpf->object);
	g_free(bpf);
}

const uint8_t *syscall_bpf_ring(const struct syscall_bpf *bpf, const struct target *target,
				unsigned index, struct syscall_bpf_ring **ret)
{
	*ret = (struct syscall_bpf_ring *)bpf->ring_heads.iov_base + target->slots[index].cpu;
	return (const uint8_t *)bpf->segments.iov_base +
	       bpf->segments.iov_len / target->ring_count * index;
}

bool syscall_bpf_add_ring(struct syscall_bpf *bpf, int cpu, int fd, GError **error)
{
	return !bpf_map_update_elem(map_fd(bpf, "perf_rings"), &cpu, &fd, BPF_ANY) ||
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
	return map_fd(bpf, "alarm");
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
