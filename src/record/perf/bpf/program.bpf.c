/* The BPF program: syscalls, signals and exits of the traced tasks, as perf samples. */
#include "record/perf/bpf/memory.bpf.h"
#include "record/perf/bpf/scope.bpf.h"
#include "record/perf/bpf/stack.bpf.h"

/* Only GPL-compatible programs may call the helpers that read memory. */
const char licence[] SEC("license") = "Dual MIT/GPL";

enum { SIGILL = 4, SIGTRAP = 5, SIGABRT = 6, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11, SIGSYS = 31 };
enum { MPROTECT = 10, PROT_EXEC = 4, OWN_CODE_PAGES_MAX = 64 };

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
	space->header.capture_bytes = space->header.capture_count = 0;
	space->header.earlier_batches = 0;
	space->captures_at = space->used = size;
}

/* Leaves the last batch in the record. If the ring is full, the rest is left out, as cut. */
static __always_inline void add_captures(void *context, struct traced_thread *thread,
					 struct workspace *space, __u32 index)
{
	begin_captures(space, thread);
	/* This bound is for the verifier, which cannot follow a division. */
	for (__u32 spent = 0; take_batch(index) && spent <= capture_budget(settings.string_limit);
	     spent += CAPTURE_FULL_BYTES) {
		space->header.flags |= SYSCALL_BPF_MORE_FOLLOWS;
		bool is_sent = output(context, thread, &space->header, space->used);
		space->header.flags &= ~SYSCALL_BPF_MORE_FOLLOWS;
		if (!is_sent)
			break;
		space->header.earlier_batches++;
	}
	thread->unread_steps = space->capture.unread_steps;
}

static __always_inline bool is_selected(const struct traced_thread *thread)
{
	__u32 index = rule_index_of(thread);
	const __u8 *rule = bpf_map_lookup_elem(&rules, &index);
	return rule && *rule;
}

static __always_inline void raise_alarm_if_trigger(const struct traced_thread *thread, __u32 error)
{
	struct syscall_bpf_trigger key = { rule_index_of(thread), error };
	if (settings.has_triggers && bpf_map_lookup_elem(&triggers, &key))
		bpf_ringbuf_output(&alarm, &key, sizeof(key), 0);
}

/* `index` is a workspace of the calling program, which no other can be using. */
static __always_inline void report_entry(__u64 *context, struct traced_thread *thread, __u32 index)
{
	struct workspace *space = workspace_at(index);
	if (!space)
		return;
	report_cgroup(context, thread);

	struct syscall_bpf_entry *entry = &space->entry;
	begin_record(space, thread, SYSCALL_BPF_ENTRY, sizeof(*entry));
	bpf_probe_read_kernel(&entry->registers, sizeof(entry->registers), (void *)context[0]);
	if ((__u16)entry->registers.cs == USER32_CS)
		entry->header.flags |= SYSCALL_BPF_32_BIT_CODE;
	syscall_bpf_arguments(&entry->registers, thread->is_i386, thread->args);
	add_captures(context, thread, space, index);
	entry->stack_bytes[0] = entry->stack_bytes[1] = 0;
	if (settings.scope == SYSCALL_BPF_SCOPE_COMMAND && !thread->stack_top) {
		entry->header.flags |= SYSCALL_BPF_LAUNCH;
	} else if (settings.stacks) {
		entry->header.flags |= SYSCALL_BPF_STACK_WANTED;
		copy_stack(space, index, thread);
	}
	emit(context, thread, &entry->header, space->used);
	raise_alarm_if_trigger(thread, 0);
}

SEC("tp_btf/sys_enter")
int on_entry(__u64 *context)
{
	__s32 number = (__s32)context[1];
	struct traced_thread *thread = traced_thread(number == EXECVE);
	if (!thread)
		return 0;
	note_call(thread, number);
	thread->is_between_calls = false;
	thread->in_call = is_recording_here();
	if (thread->in_call && is_selected(thread))
		report_entry(context, thread, workspace_index(SYSCALL_BPF_ENTRY));
	return 0;
}

/* A call that seccomp denies passes only the exit's tracepoint, with its arguments intact. */
static __always_inline bool was_denied(const struct traced_thread *thread)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	return thread->is_between_calls && bpf_core_field_exists(task->seccomp) &&
	       BPF_CORE_READ(task, seccomp.mode);
}

/*
 * A program that moves its own code to anonymous memory ends by making that executable. The
 * recorder compares it with the file, but a brief program has gone before it can look.
 */
static __always_inline void report_own_code(__u64 *context, struct traced_thread *thread)
{
	const struct syscall_bpf_registers *registers = (const void *)context[0];
	if (thread->number != MPROTECT || thread->is_i386 || context[1] ||
	    !(registers->dx & PROT_EXEC))
		return;
	const struct mm_struct *memory = bpf_get_current_task_btf()->mm;
	__u64 start = memory->start_code & -(__u64)PAGE_BYTES;
	if (start < registers->di)
		start = registers->di;
	__u64 end = smaller(registers->di + registers->si, memory->end_code);
	struct workspace *space = workspace_at(workspace_index(SYSCALL_BPF_EXIT));
	if (!space || !is_recording_here())
		return;
	for (int i = 0; i < OWN_CODE_PAGES_MAX && start < end; i++, start += PAGE_BYTES) {
		const __u32 size = sizeof(space->header);
		begin_record(space, thread, SYSCALL_BPF_CODE_PAGE, size);
		space->header.value = start;
		if (bpf_probe_read_user(space->bytes + size, PAGE_BYTES, (void *)start) ||
		    !output(context, thread, &space->header, size + PAGE_BYTES))
			break;
	}
}

SEC("tp_btf/sys_exit")
int on_exit(__u64 *context)
{
	struct traced_thread *thread = traced_thread(false);
	if (!thread)
		return 0;
	/* The entry's number is kept, since exec and sigreturn replace the one in the registers. */
	bool was_entered = thread->in_call, is_denied = was_denied(thread);
	thread->in_call = false;
	thread->is_between_calls = true;
	if (!was_entered)
		note_call(thread,
			  (__s32)((const struct syscall_bpf_registers *)context[0])->orig_ax);
	report_own_code(context, thread);
	if (!is_selected(thread) || !is_recording_here())
		return 0;
	__u32 index = workspace_index(SYSCALL_BPF_EXIT);
	if (is_denied)
		report_entry(context, thread, index);
	struct workspace *space = workspace_at(index);
	if (!space)
		return 0;
	report_cgroup(context, thread);

	begin_record(space, thread, SYSCALL_BPF_EXIT, sizeof(space->header));
	space->header.value = context[1];
	if (was_entered || is_denied)
		add_captures(context, thread, space, index);
	emit(context, thread, &space->header, space->used);
	__s64 result = thread->is_i386 ? (__s32)context[1] : (__s64)context[1];
	if (result < 0 && result == (__s32)result)
		raise_alarm_if_trigger(thread, (__u32)-result);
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
	entry->stack_bytes[0] = entry->stack_bytes[1] = 0;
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
	signal.ip =
		((const struct syscall_bpf_registers *)bpf_task_pt_regs(bpf_get_current_task_btf()))
			->ip;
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
