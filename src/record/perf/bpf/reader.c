#include "record/perf/bpf/reader.h"

#include "perfdata/record_layouts.h"
#include "record/perf/bpf/protocol.h"
#include "record/sink/moved_code.h"
#include "record/sink/sample_events.h"
#include "record/sink/unwinder.h"

#include <string.h>

G_STATIC_ASSERT((int)SYSCALL_BPF_SAMPLE_TYPE == PERF_RECORD_SAMPLE &&
		sizeof(struct syscall_bpf_sample) == sizeof(struct ring_sample) &&
		offsetof(struct syscall_bpf_sample, time) == offsetof(struct ring_sample, time));

static void read_user_state(const struct syscall_bpf_entry *entry, struct stack_mirror *mirror,
			    struct user_state *ret)
{
	const struct syscall_bpf_registers *r = &entry->registers;
	*ret = (struct user_state){
		.registers = { r->ax, r->dx, r->cx, r->bx, r->si, r->di, r->bp, r->sp, r->r8, r->r9,
			       r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->ip },
		.known_registers = (1U << USER_REGISTERS) - 1,
		.is_32_bit = entry->header.flags & SYSCALL_BPF_32_BIT_CODE,
	};
	const uint8_t *changes = (const uint8_t *)(entry + 1) + entry->header.capture_bytes;
	for (unsigned i = 0; i < SYSCALL_BPF_STACK_PIECES; i++) {
		uint64_t address = i ? entry->second_address : r->sp;
		if (entry->pieces[i].span)
			ret->copies[i] =
				(struct memory_copy){ address,
						      stack_mirror_update(mirror, i, address,
									  entry->pieces[i].span,
									  &changes),
						      entry->pieces[i].size };
	}
}

static void read_syscall(const struct ring_sample *sample, const struct syscall_bpf_header *header,
			 struct stack_mirror *mirror, struct sink *sink)
{
	bool is_i386 = header->flags & SYSCALL_BPF_I386_CALL;
	bool is_exit = header->kind == SYSCALL_BPF_EXIT;
	struct observation observation = {
		.time = sample->time,
		.pid = header->pid,
		.tid = header->tid,
		.cpu = (int32_t)sample->cpu,
		.is_exit = is_exit,
		.call = { .abi = is_i386 ? SYSCALL_ABI_I386 : SYSCALL_ABI_X86_64,
			  .has_args = !is_exit,
			  .has_result = is_exit,
			  .nr = header->number },
		.earlier_batches = header->earlier_batches,
	};
	const struct syscall_bpf_entry *entry = (const void *)header;
	observation.captures =
		(struct capture_batch){ is_exit ? (const void *)(header + 1) : entry + 1,
					header->capture_bytes, (uint8_t)header->capture_count };
	if (header->flags & SYSCALL_BPF_MORE_FOLLOWS) {
		sink_add_captures(sink, &observation);
		return;
	}
	struct user_state user;
	if (is_exit) {
		observation.call.result = (int64_t)header->value;
	} else {
		__u64 args[SYSCALL_MAX_ARGS];
		syscall_bpf_arguments(&entry->registers, is_i386, args);
		memcpy(observation.call.args, args, sizeof(args));
		read_user_state(entry, mirror, &user);
		observation.user = header->flags & SYSCALL_BPF_LAUNCH ? NULL : &user;
		observation.is_pathless = !(header->flags & SYSCALL_BPF_STACK_WANTED);
	}
	sink_add_observation(sink, &observation);
}

static struct extension_event event_at(const struct ring_sample *sample,
				       const struct syscall_bpf_header *header, uint64_t value)
{
	return (struct extension_event){ sample->time, header->pid, header->tid,
					 (int32_t)sample->cpu, .value = value };
}

static void read_event(const struct ring_sample *sample, const struct syscall_bpf_header *header,
		       enum extension_event_type type, struct sink *sink)
{
	struct extension_event event = event_at(sample, header, header->value);
	sink_add_event(sink, type, &event);
}

void syscall_bpf_read_sample(const struct perf_event_header *record, struct stack_mirror *mirror,
			     struct sink *sink)
{
	const struct ring_sample *sample = (const void *)record;
	const struct syscall_bpf_header *header = (const void *)(sample + 1);
	struct extension_event loss = event_at(sample, header, header->lost);
	struct user_state user;
	if (header->lost)
		sink_add_event(sink, EXTENSION_EVENT_LOST, &loss);
	switch (header->kind) {
	case SYSCALL_BPF_CRASH:
		read_user_state((const void *)header, mirror, &user);
		unwinder_add_frames(sink, BACKLOG_EVENT, event_at(sample, header, 0), &user);
		break;
	case SYSCALL_BPF_SIGNAL: {
		const struct syscall_bpf_signal *signal = (const void *)header;
		sink_add_signal(sink, event_at(sample, header, 0), &signal->info,
				&(uint64_t){ signal->ip });
		break;
	}
	case SYSCALL_BPF_EXIT_STATUS:
		read_event(sample, header, EXTENSION_EVENT_EXIT_STATUS, sink);
		break;
	case SYSCALL_BPF_CGROUP:
		read_event(sample, header, EXTENSION_EVENT_CGROUP, sink);
		break;
	case SYSCALL_BPF_CODE_PAGE:
		moved_code_offer(sink,
				 &(struct perfdata_writer_trailer){ header->pid, header->tid,
								    sample->time, sample->cpu,
								    .id = SAMPLE_EVENTS_ENTER_ID },
				 header->value, header + 1, MOVED_CODE_PAGE);
		break;
	case SYSCALL_BPF_HIDDEN:
		messages_note(
			sink->messages,
			"process %d is traced no further: the kernel hides a program that changes "
			"user or gains privileges when it starts",
			header->pid);
		break;
	default:
		read_syscall(sample, header, mirror, sink);
		break;
	}
}
