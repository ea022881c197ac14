/* The BPF program: syscalls, signals and exits of the traced tasks. */
#include "record/perf/bpf/memory.bpf.h"
#include "record/perf/bpf/scope.bpf.h"
#include "record/perf/bpf/stack.bpf.h"

/* Only GPL-compatible programs may call the helpers that read memory. */
const char licence[] SEC("license") = "Dual MIT/GPL";

enum { SIGILL = 4, SIGTRAP = 5, SIGABRT = 6, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11, SIGSYS = 31 };
enum { MPROTECT = 10, PROT_EXEC = 4, OWN_CODE_PAGES_MAX = 64 };

static __always_inline void report_cgroup(void *context, struct traced_thread *thread)
{
	if (!settings.cgroup_changes)
		return;
	__u64 id = current_cgroup_id();
	struct syscall_bpf_header event = { .kind = SYSCALL_BPF_CGROUP, .value = id };
	if (id != thread->cgroup && send_event(context, thread, &event, sizeof(event)))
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

/* NULL if there is no room. Otherwise the record must be ended with send_last(). */
static __always_inline struct workspace *begin_record(__u32 index,
						      const struct traced_thread *thread,
						      enum syscall_bpf_record_kind kind, __u32 size)
{
	struct workspace *space = workspace_at(index);
	if (!space || !take_place(index, &space->place))
		return NULL;
	space->header.kind = kind;
	space->header.flags = thread->is_i386 ? SYSCALL_BPF_I386_CALL : 0;
	space->header.number = thread->number;
	space->header.capture_bytes = space->header.capture_count = 0;
	space->header.earlier_batches = 0;
	space->captures_at = space->used = size;
	return space;
}

/* Leaves the last batch in the record. If the ring is full, the rest is left out, as cut. */
static __always_inline void add_captures(void *context, struct traced_thread *thread,
					 struct workspace *space, __u32 index)
{
	begin_captures(space, thread);
	/* This bound is for the verifier, which cannot follow a division. */
	for (__u32 spent = 0;
	     take_batch(space, index) && spent <= capture_budget(settings.string_limit);
	     spent += CAPTURE_FULL_BYTES) {
		space->header.flags |= SYSCALL_BPF_MORE_FOLLOWS;
		bool is_sent = send(context, thread, space, false);
		space->header.flags &= ~SYSCALL_BPF_MORE_FOLLOWS;
		if (!is_sent)
			break;
		space->header.earlier_batches++;
	}
	thread->unread_steps = space->capture.unread_steps;
}

/* Of enum syscall_bpf_rule_flag. */
static __always_inline __u8 rule_of(const struct traced_thread *thread)
{
	__u32 index = rule_index_of(thread);
	const __u8 *rule = bpf_map_lookup_elem(&rules, &index);
	return rule ? *rule : 0;
}

/* `registers` is the kernel's struct pt_regs, of which the verifier allows one field at a time. */
static __always_inline void add_user_state(struct workspace *space, __u32 index,
					   const struct traced_thread *thread,
					   const struct syscall_bpf_registers *registers,
					   bool wants_stack)
{
	struct syscall_bpf_entry *entry = (void *)record_at(&space->place);
	if (!entry)
		return;
#pragma unroll
	for (__u32 i = 0; i <= __builtin_offsetof(struct syscall_bpf_registers, ip) / 8; i++)
		((__u64 *)&entry->registers)[i] = ((const volatile __u64 *)registers)[i];
	entry->registers.sp = registers->sp;
	if (*(const volatile __u16 *)&registers->cs == USER32_CS)
		space->header.flags |= SYSCALL_BPF_32_BIT_CODE;
	__builtin_memset(entry->pieces, 0, sizeof(entry->pieces));
	if (wants_stack)
		copy_stack(space, index, entry, thread);
}

static __always_inline void raise_alarm_if_trigger(const struct traced_thread *thread, __u32 error)
{
	struct syscall_bpf_trigger key = { rule_index_of(thread), error };
	if (settings.has_triggers && bpf_map_lookup_elem(&triggers, &key))
		wake_recorder();
}

/* `index` is a workspace of the calling program, which no other can be using. */
static __always_inline void report_entry(__u64 *context, struct traced_thread *thread, __u8 rule,
					 __u32 index)
{
	const struct syscall_bpf_registers *registers = (const void *)context[0];
	report_cgroup(context, thread);
	syscall_bpf_arguments(registers, thread->is_i386, thread->args);
	struct workspace *space =
		begin_record(index, thread, SYSCALL_BPF_ENTRY, sizeof(struct syscall_bpf_entry));
	if (space) {
		if (rule & SYSCALL_BPF_COPIES_AT_ENTRY)
			add_captures(context, thread, space, index);
		bool is_launch = settings.scope == SYSCALL_BPF_SCOPE_COMMAND && !thread->stack_top;
		if (is_launch)
			space->header.flags |= SYSCALL_BPF_LAUNCH;
		else if (settings.stacks)
			space->header.flags |= SYSCALL_BPF_STACK_WANTED;
		add_user_state(space, index, thread, registers, settings.stacks && !is_launch);
		send_last(context, thread, space);
	} else {
		note_drop(thread);
	}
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
	__u8 rule = rule_of(thread);
	if (thread->in_call && rule & SYSCALL_BPF_SELECTED)
		report_entry(context, thread, rule, workspace_index(SYSCALL_BPF_ENTRY));
	return 0;
}

/* A call that seccomp denies passes only the exit's tracepoint, with its arguments intact. */
static __always_inline bool was_denied(const struct traced_thread *thread)
{
	if (!thread->is_between_calls)
		return false;
	struct task_struct *task = (void *)bpf_get_current_task();
	return bpf_core_field_exists(task->seccomp) && BPF_CORE_READ(task, seccomp.mode);
}

static __always_inline bool send_code_page(__u64 *context, struct traced_thread *thread,
					   __u64 address)
{
	const __u32 size = sizeof(struct syscall_bpf_header);
	struct workspace *space = begin_record(workspace_index(SYSCALL_BPF_EXIT), thread,
					       SYSCALL_BPF_CODE_PAGE, size + PAGE_BYTES);
	if (!space)
		return false;
	space->header.value = address;
	__u8 *record = record_at(&space->place);
	if (record && !bpf_probe_read_user(record + size, PAGE_BYTES, (void *)address))
		return send(context, thread, space, true);
	give_up_place();
	return false;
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
	if (!is_recording_here())
		return;
	for (int i = 0; i < OWN_CODE_PAGES_MAX && start < end; i++, start += PAGE_BYTES) {
		if (!send_code_page(context, thread, start))
			break;
	}
}

static __always_inline void report_exit(__u64 *context, struct traced_thread *thread,
					bool has_captures, __u32 index)
{
	report_cgroup(context, thread);
	struct workspace *space =
		begin_record(index, thread, SYSCALL_BPF_EXIT, sizeof(struct syscall_bpf_header));
	if (!space) {
		note_drop(thread);
		return;
	}
	space->header.value = context[1];
	if (has_captures)
		add_captures(context, thread, space, index);
	send_last(context, thread, space);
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
	__u8 rule = rule_of(thread);
	if (!(rule & SYSCALL_BPF_SELECTED) || !is_recording_here())
		return 0;
	__u32 index = workspace_index(SYSCALL_BPF_EXIT);
	if (is_denied)
		report_entry(context, thread, rule, index);
	bool may_copy = rule & SYSCALL_BPF_COPIES_AT_EXIT || thread->unread_steps;
	report_exit(context, thread, may_copy && (was_entered || is_denied), index);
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
		emit_event(context, thread, &hidden, sizeof(hidden));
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
	struct workspace *space =
		begin_record(index, thread, SYSCALL_BPF_CRASH, sizeof(struct syscall_bpf_entry));
	if (!space) {
		note_drop(thread);
		return;
	}
	space->header.flags = 0;
	add_user_state(space, index, thread, (void *)bpf_task_pt_regs(bpf_get_current_task_btf()),
		       true);
	send_last(context, thread, space);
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
	emit_event(context, thread, &signal.header, sizeof(signal));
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
	emit_event(context, thread, &event, sizeof(event));
	return 0;
}
