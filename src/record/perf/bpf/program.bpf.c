/* The BPF program: syscalls, signals and exits of the traced tasks, as perf samples. */
#include "record/perf/bpf/paths.bpf.h"
#include "record/perf/bpf/scope.bpf.h"
#include "record/perf/bpf/stack.bpf.h"

/* Only GPL-compatible programs may call the helpers that read memory. */
const char licence[] SEC("license") = "Dual MIT/GPL";

enum { EXECVE = 59, RESULT_ARGUMENT = 6, ERROR_MAX = 4095 };
enum { SIGILL = 4, SIGTRAP = 5, SIGABRT = 6, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11, SIGSYS = 31 };

static __always_inline bool output(void *context, struct traced_thread *thread,
				   struct syscall_bpf_header *header, __u64 size)
{
	header->pid = thread->pid;
	header->tid = thread->tid;
	header->lost = thread->lost;
	size -= sizeof(header->raw_size);
	OPAQUE(size);
	if (size > SYSCALL_BPF_RECORD_MAX ||
	    bpf_perf_event_output(context, &rings, BPF_F_CURRENT_CPU, &header->kind, size))
		return false;
	if (thread->lost)
		bpf_map_delete_elem(&losses, &header->tid);
	thread->lost = 0;
	return true;
}

/* A drop is reported with the thread's next record. In case there is none, it is put in a map too.
 */
static __always_inline void emit(void *context, struct traced_thread *thread,
				 struct syscall_bpf_header *header, __u64 size)
{
	if (output(context, thread, header, size))
		return;
	struct syscall_bpf_loss loss = { thread->pid, thread->lost + 1 };
	/* The unreported drops of an earlier thread with this tid must not be overwritten. */
	if (bpf_map_update_elem(&losses, &header->tid, &loss, thread->lost ? BPF_ANY : BPF_NOEXIST))
		count_stray_loss(1);
	else
		thread->lost++;
}

static __always_inline void report_cgroup(void *context, struct traced_thread *thread)
{
	if (!settings.cgroup_changes)
		return;
	__u64 id = current_cgroup_id();
	struct syscall_bpf_header event = { .kind = SYSCALL_BPF_CGROUP, .value = id };
	if (id != thread->cgroup && output(context, thread, &event, sizeof(event)))
		thread->cgroup = id;
}

static __always_inline void note_call(struct traced_thread *thread, __s32 number)
{
	thread->number = number;
	thread->is_i386 = bpf_get_current_task_btf()->thread_info.status & TS_COMPAT;
	thread->unread_steps = 0;
	thread->has_execed = false;
}

static __always_inline __u32 rule_index_of(const struct traced_thread *thread)
{
	if ((__u32)thread->number >= SYSCALL_NR_LIMIT)
		return SYSCALL_BPF_OTHER_RULE;
	return thread->number + (thread->is_i386 ? SYSCALL_NR_LIMIT : 0);
}

static __always_inline __u32 workspace_index(enum syscall_bpf_record_kind kind)
{
	return bpf_get_smp_processor_id() * SYSCALL_BPF_WORKSPACES_PER_CPU + kind;
}

static __always_inline void begin_record(struct workspace *space,
					 const struct traced_thread *thread,
					 enum syscall_bpf_record_kind kind, __u32 size)
{
	space->header.kind = kind;
	space->header.flags = thread->is_i386 ? SYSCALL_BPF_I386_CALL : 0;
	space->header.number = thread->number;
	space->is_i386 = thread->is_i386;
	space->used = size;
}

/* Returns a bit for each step that could not be taken. */
__noinline int capture_at_entry(__u32 index, __u32 rule_index)
{
	const struct syscall_bpf_rule *rule = bpf_map_lookup_elem(&rules, &rule_index);
	const struct workspace *space = workspace_at(index);
	if (!rule || !space)
		return 0;
	int unread = 0;
	for (__u32 i = 0; i < SYSCALL_PLAN_MAX_STEPS && i < rule->plan.step_count; i++) {
		if (rule->plan.steps[i].when == SYSCALL_STEP_AT_ENTRY)
			unread |= (take_step(index, rule_index, i) ^ 1) << i;
	}
	for (__u32 i = 0; settings.descriptor_paths && i < RESULT_ARGUMENT; i++) {
		if (rule->plan.descriptors >> i & 1)
			copy_descriptor_path(index, i, (int)space->args[i]);
	}
	return unread;
}

SEC("tp_btf/sys_enter")
int on_entry(__u64 *context)
{
	__s32 number = (__s32)context[1];
	struct traced_thread *thread = traced_thread(number == EXECVE);
	if (!thread)
		return 0;
	note_call(thread, number);
	__u32 rule_index = rule_index_of(thread);
	const struct syscall_bpf_rule *rule = bpf_map_lookup_elem(&rules, &rule_index);
	thread->in_call = is_recording_here();
	if (!thread->in_call || !rule || !rule->selected)
		return 0;
	__u32 index = workspace_index(SYSCALL_BPF_ENTRY);
	struct workspace *space = workspace_at(index);
	if (!space)
		return 0;
	report_cgroup(context, thread);

	struct syscall_bpf_entry *entry = &space->entry;
	begin_record(space, thread, SYSCALL_BPF_ENTRY, sizeof(*entry));
	bpf_probe_read_kernel(&entry->registers, sizeof(entry->registers), (void *)context[0]);
	if ((__u16)entry->registers.cs == USER32_CS)
		entry->header.flags |= SYSCALL_BPF_32_BIT_CODE;
	if (rule->plan.step_count || rule->plan.descriptors) {
		syscall_bpf_arguments(&entry->registers, thread->is_i386, thread->args);
		__builtin_memcpy(space->args, thread->args, sizeof(thread->args));
		thread->unread_steps = capture_at_entry(index, rule_index);
	}
	entry->header.capture_bytes = space->used - sizeof(*entry);
	entry->stack_bytes[0] = entry->stack_bytes[1] = 0;
	if (settings.scope == SYSCALL_BPF_SCOPE_COMMAND && !thread->stack_top) {
		entry->header.flags |= SYSCALL_BPF_LAUNCH;
	} else if (settings.stacks) {
		entry->header.flags |= SYSCALL_BPF_STACK_WANTED;
		copy_stack(space, index, thread);
	}
	emit(context, thread, &entry->header, space->used);
	return 0;
}

/* A page that was not there at the entry has been brought in by the call itself. */
static __always_inline void capture_at_exit(__u32 index, const struct traced_thread *thread,
					    const struct syscall_plan *plan, bool succeeded)
{
	__u32 rule_index = rule_index_of(thread);
	for (__u32 i = 0; i < SYSCALL_PLAN_MAX_STEPS && i < plan->step_count; i++) {
		if (plan->steps[i].when == SYSCALL_STEP_AT_EXIT ? !succeeded
								: !(thread->unread_steps >> i & 1))
			continue;
		if (thread->has_execed)
			take_step_after_exec(index, rule_index, i, thread->is_script);
		else
			take_step(index, rule_index, i);
	}
}

SEC("tp_btf/sys_exit")
int on_exit(__u64 *context)
{
	struct traced_thread *thread = traced_thread(false);
	if (!thread)
		return 0;
	/* The entry's number is kept, since exec and sigreturn replace the one in the registers. */
	bool was_entered = thread->in_call;
	thread->in_call = false;
	if (!was_entered)
		note_call(thread,
			  (__s32)((const struct syscall_bpf_registers *)context[0])->orig_ax);
	__u32 rule_index = rule_index_of(thread);
	const struct syscall_bpf_rule *rule = bpf_map_lookup_elem(&rules, &rule_index);
	if (!rule || !rule->selected || !is_recording_here())
		return 0;
	__u32 index = workspace_index(SYSCALL_BPF_EXIT);
	struct workspace *space = workspace_at(index);
	if (!space)
		return 0;
	report_cgroup(context, thread);

	begin_record(space, thread, SYSCALL_BPF_EXIT, sizeof(space->header));
	__s64 result = (__s64)context[1];
	space->header.value = space->result = result;
	bool succeeded = (__u64)result < (__u64)-ERROR_MAX;
	if (was_entered && rule->plan.step_count) {
		__builtin_memcpy(space->args, thread->args, sizeof(thread->args));
		capture_at_exit(index, thread, &rule->plan, succeeded);
	}
	if (settings.descriptor_paths && succeeded &&
	    rule->plan.descriptors & SYSCALL_PLAN_RESULT_DESCRIPTOR)
		copy_descriptor_path(index, RESULT_ARGUMENT, (int)result);
	space->header.capture_bytes = space->used - sizeof(space->header);
	emit(context, thread, &space->header, space->used);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *context)
{
	const struct traced_thread *parent = traced_thread(false);
	struct task_struct *task = (struct task_struct *)context[1];
	struct traced_thread *child = parent ? add_thread(task) : NULL;
	if (!child)
		return 0;
	const struct syscall_bpf_registers *ours =
		(void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	const struct syscall_bpf_registers *theirs = (void *)bpf_task_pt_regs(task);
	child->stack_top = theirs->sp;
	if (theirs->sp != ours->sp)
		return 0;
	child->stack_top = parent->stack_top;
	child->alternate_base = parent->alternate_base;
	child->alternate_size = parent->alternate_size;
	child->interrupted_sp = parent->interrupted_sp;
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_thread *thread = known_thread(task);
	if (!thread)
		return 0;
	const struct linux_binprm *program = (void *)context[2];
	thread->has_execed = true;
	thread->is_script = BPF_CORE_READ(program, interp) != BPF_CORE_READ(program, filename);
	thread->stack_top = task->mm->start_stack;
	thread->alternate_size = 0;
	/* The thread takes over the leader's tid. Its drops stay under its old one. */
	if (thread->tid != thread->pid)
		thread->lost = 0;
	thread->tid = thread->pid;
	/* Only perf events report a task's mappings and its end. */
	if (scope_is_inherited() && running && !thread->is_hidden && !has_perf_events()) {
		struct syscall_bpf_header hidden = { .kind = SYSCALL_BPF_HIDDEN };
		emit(context, thread, &hidden, sizeof(hidden));
		thread->is_hidden = true;
	}
	return 0;
}

/* `action` begins with the handler, which is 0 for the default. */
static __always_inline bool is_crash(int number, const void *action)
{
	const __u32 crashes = 1U << SIGILL | 1U << SIGTRAP | 1U << SIGABRT | 1U << SIGBUS |
			      1U << SIGFPE | 1U << SIGSEGV | 1U << SIGSYS;
	__u64 handler = 1;
	bpf_probe_read_kernel(&handler, sizeof(handler), action);
	return number <= SIGSYS && crashes >> number & 1 && !handler;
}

static __always_inline void report_crash(void *context, struct traced_thread *thread)
{
	__u32 index = workspace_index(SYSCALL_BPF_CRASH);
	struct workspace *space = workspace_at(index);
	if (!space)
		return;
	struct syscall_bpf_entry *entry = &space->entry;
	begin_record(space, thread, SYSCALL_BPF_CRASH, sizeof(*entry));
	bpf_probe_read_kernel(&entry->registers, sizeof(entry->registers),
			      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	entry->header.flags = (__u16)entry->registers.cs == USER32_CS ? SYSCALL_BPF_32_BIT_CODE : 0;
	entry->header.capture_bytes = entry->stack_bytes[0] = entry->stack_bytes[1] = 0;
	copy_stack(space, index, thread);
	emit(context, thread, &entry->header, space->used);
}

SEC("tp_btf/signal_deliver")
int on_signal(__u64 *context)
{
	struct traced_thread *thread = traced_thread(false);
	struct syscall_bpf_signal signal = { .header = { .kind = SYSCALL_BPF_SIGNAL } };
	/* There are no details when the kernel ends the threads of a process that is exiting. */
	if (!thread || bpf_probe_read_kernel(&signal.info, sizeof(signal.info), (void *)context[1]))
		return 0;
	note_interruption(thread);
	if (!is_recording_here())
		return 0;
	report_cgroup(context, thread);
	if (settings.stacks && is_crash(signal.info.number, (void *)context[2]))
		report_crash(context, thread);
	emit(context, thread, &signal.header, sizeof(signal));
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_end(__u64 *context)
{
	struct traced_thread *thread = traced_thread(false);
	if (!thread)
		return 0;
	forget_root(thread);
	if (!is_recording_here())
		return 0;
	report_cgroup(context, thread);
	struct syscall_bpf_header event = { .kind = SYSCALL_BPF_EXIT_STATUS };
	event.value = (__u32)bpf_get_current_task_btf()->exit_code;
	emit(context, thread, &event, sizeof(event));
	return 0;
}
