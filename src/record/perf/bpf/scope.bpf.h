/* Decides whether the current task is traced. Of any other, only ids are looked at. */
#pragma once

#include "record/perf/bpf/maps.bpf.h"

enum { CGROUP_LEVELS = 64 };

/* The number of a struct pid in the recorder's namespace, or 0 if it has none there. */
__noinline int visible_number(__u64 address)
{
	struct pid *pid = (struct pid *)address;
	unsigned deepest = BPF_CORE_READ(pid, level);
	struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers);
	for (unsigned level = 0; level < PID_LEVELS && level <= deepest; level++) {
		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
		upid = (void *)upid + bpf_core_type_size(struct upid);
	}
	return 0;
}

static __always_inline __s32 current_tid(void)
{
	if (settings.pid_namespace == INITIAL_PID_NAMESPACE)
		return (__s32)bpf_get_current_pid_tgid();
	struct task_struct *task = (void *)bpf_get_current_task();
	return visible_number((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __s32 current_pid(void)
{
	if (settings.pid_namespace == INITIAL_PID_NAMESPACE)
		return (__s32)(bpf_get_current_pid_tgid() >> 32);
	struct task_struct *task = (void *)bpf_get_current_task();
	return visible_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

/* In the hierarchy that has the perf_event controller, of either version, as for perf events. */
static __always_inline struct cgroup_subsys_state *current_cgroup(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	__u64 controller = bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
	return read_pointer((void *)set + bpf_core_field_offset(set->subsys) +
			    controller * sizeof(void *));
}

static __always_inline __u64 cgroup_id(struct cgroup_subsys_state *state)
{
	return BPF_CORE_READ(state, cgroup, kn, id);
}

/* A v2 cgroup can lack the controller, whose state is then an ancestor's. */
static __always_inline __u64 current_cgroup_id(void)
{
	struct cgroup_subsys_state *state = current_cgroup();
	if (BPF_CORE_READ(state, cgroup, root, hierarchy_id))
		return cgroup_id(state);
	struct task_struct *task = (void *)bpf_get_current_task();
	return BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
}

static __always_inline bool is_root(__u64 id)
{
	return bpf_map_lookup_elem(&roots, &id);
}

__noinline int is_below_root_cgroup(void)
{
	if (settings.scope != SYSCALL_BPF_SCOPE_CGROUPS)
		return false;
	struct cgroup_subsys_state *state = current_cgroup();
	for (int level = 0; level < CGROUP_LEVELS && state; level++) {
		if (is_root(cgroup_id(state)))
			return true;
		state = BPF_CORE_READ(state, parent);
	}
	return false;
}

static __always_inline bool scope_is_inherited(void)
{
	return settings.scope != SYSCALL_BPF_SCOPE_CGROUPS &&
	       settings.scope != SYSCALL_BPF_SCOPE_EVERYONE;
}

static __always_inline bool is_newly_traced(bool is_exec)
{
	if (settings.scope == SYSCALL_BPF_SCOPE_COMMAND && !is_exec)
		return false;
	__s32 pid = current_pid();
	if (!pid || pid == (__s32)settings.own_pid)
		return false;
	if (!scope_is_inherited())
		return true;
	return is_root(pid) || is_root(SYSCALL_BPF_ROOT_THREAD | current_tid());
}

static __always_inline struct traced_thread *known_thread(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, 0);
}

static __always_inline struct traced_thread *add_thread(struct task_struct *task)
{
	struct traced_thread *thread =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread)
		count_stray_loss(1);
	return thread;
}

/* NULL unless the current task is traced. `is_exec`: it is entering an exec. */
static __always_inline struct traced_thread *traced_thread(bool is_exec)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_thread *thread = known_thread(task);
	/* A call that began in the cgroup is followed to its end. */
	if (settings.scope == SYSCALL_BPF_SCOPE_CGROUPS && !(thread && thread->in_call) &&
	    !is_below_root_cgroup())
		return NULL;
	if (!thread && is_newly_traced(is_exec))
		thread = add_thread(task);
	if (!thread || thread->is_hidden)
		return NULL;
	if (!thread->tid) {
		thread->pid = current_pid();
		thread->tid = current_tid();
	}
	return thread;
}

/* For a thread that is ending, since its number may be reused by an untraced task. */
static __always_inline void forget_root(const struct traced_thread *thread)
{
	if (!scope_is_inherited())
		return;
	bpf_map_delete_elem(&roots, &(__u64){ SYSCALL_BPF_ROOT_THREAD | thread->tid });
	if (!bpf_get_current_task_btf()->signal->live.counter)
		bpf_map_delete_elem(&roots, &(__u64){ thread->pid });
}

static __always_inline bool is_recording_here(void)
{
	if (!running || !settings.some_cpus)
		return running;
	__u32 cpu = bpf_get_smp_processor_id();
	const __u8 *chosen = bpf_map_lookup_elem(&cpus, &cpu);
	return chosen && *chosen;
}

/* The kernel takes a task's perf events away when it gains privileges by an exec. */
static __always_inline bool has_perf_events(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	if (bpf_core_field_exists(task->perf_event_ctxp))
		return BPF_CORE_READ(task, perf_event_ctxp);
	struct task_struct___two_contexts *older = (void *)task;
	return BPF_CORE_READ(older, perf_event_ctxp[1]);
}
