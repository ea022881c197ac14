#include "record/engines/translate/from_calls.h"

#include "perfdata/sample_tail.h"
#include "record/ptrace/memory.h"
#include "record/sink/unwinder.h"

/* Counted by g_rc_box. */
struct from_call {
	bool is_over;
};

struct from_calls {
	const char *name;
	/* 0 for no limit. */
	uint64_t limit;
	uint64_t begun, open;
	bool has_gap;
	struct lookup *lookup;
	struct sink *sink;
	struct tracee_memory *memory;
	/* During an unwinding: the end of the highest read. */
	uint64_t stack_top;
};

static void tag_site(G_GNUC_UNUSED void *context,
		     G_GNUC_UNUSED const struct perfdata_writer_trailer *thread,
		     G_GNUC_UNUSED uint64_t address, G_GNUC_UNUSED unsigned kinds,
		     struct site_tag *tag)
{
	tag->is_from = true;
}

static void check_name(void *context)
{
	const struct from_calls *calls = context;
	if (lookup_has_matched(calls->lookup))
		return;
	g_autofree char *miss = lookup_explain_miss(calls->lookup);
	messages_say(calls->sink->messages,
		     "--from waits for a library or a program to be loaded, as %s", miss);
}

struct from_calls *from_calls_create(const struct engine_request *request,
				     struct watched_sites *sites, struct sink *sink)
{
	if (!request->from)
		return NULL;
	struct from_calls *calls = g_new(struct from_calls, 1);
	*calls = (struct from_calls){ .name = request->from,
				      .limit = request->from_count,
				      .lookup = lookup_create(request->from),
				      .sink = sink,
				      .memory = tracee_memory_create() };
	watched_sites_add_user(
		sites, &(struct site_user){ &calls->lookup, 1, tag_site, calls, check_name });
	return calls;
}

void from_calls_destroy(struct from_calls *calls)
{
	if (!calls)
		return;
	tracee_memory_destroy(calls->memory);
	lookup_destroy(calls->lookup);
	g_free(calls);
}

static bool has_enough(const struct from_calls *calls)
{
	return calls->limit && calls->begun == calls->limit;
}

void from_calls_begin(struct from_calls *calls, struct from_thread *thread)
{
	if (!calls)
		return;
	if (has_enough(calls)) {
		thread->excess_calls++;
		return;
	}
	calls->begun++;
	calls->open++;
	thread->counted_calls++;
	thread->own = thread->own ?: g_rc_box_new0(struct from_call);
}

static void end_own(struct from_thread *thread)
{
	if (thread->own)
		thread->own->is_over = true;
	g_clear_pointer(&thread->own, g_rc_box_release);
}

void from_calls_end(struct from_calls *calls, struct from_thread *thread)
{
	if (thread->excess_calls) {
		thread->excess_calls--;
	} else if (thread->counted_calls) {
		calls->open--;
		if (!--thread->counted_calls)
			end_own(thread);
	}
}

static bool read_stack(void *context, uint64_t address, void *ret, size_t size)
{
	struct from_calls *calls = context;
	if (tracee_memory_read(calls->memory, address, ret, size) < size)
		return false;
	calls->stack_top = MAX(calls->stack_top, address + size);
	return true;
}

bool from_calls_add_frames(struct from_calls *calls, struct runtime_thread *state,
			   struct task_event at, const struct ring_record *record,
			   const uint8_t *payload)
{
	static const uint8_t dwarf_order[R8] = { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP };
	struct ring_unmute header;
	if (!calls || record->size < sizeof(header))
		return false;
	memcpy(&header, payload, sizeof(header));
	struct user_state user = { .known_registers = (1U << USER_REGISTERS) - 1 };
	for (unsigned i = 0; i < GPR_COUNT; i++)
		user.registers[i] = header.registers[i < R8 ? dwarf_order[i] : i];
	user.registers[USER_IP] = record->pc;
	user.copies[0] = (struct memory_copy){ header.registers[RSP], payload + sizeof(header),
					       record->size - sizeof(header) };
	if (!user.copies[0].size) {
		tracee_memory_reset(calls->memory, at.tid);
		calls->stack_top = 0;
		user.read = read_stack;
		user.context = calls;
	}
	struct extension_event event = { at.time, at.pid, at.tid, at.cpu,
					 .code = header.starts_call ? SAMPLE_TAIL_STARTS_CALL : 0 };
	unwinder_add_frames(calls->sink, BACKLOG_EVENT, event, &user);
	if (user.read)
		state->window.stack_top = calls->stack_top;
	return true;
}

void from_calls_add_child(struct from_calls *calls, const struct from_thread *parent,
			  struct from_thread *child, bool is_fork)
{
	struct from_call *followed = parent->own ?: parent->followed;
	if (!calls || !followed)
		return;
	child->followed = g_rc_box_acquire(followed);
	if (!is_fork || !parent->own)
		return;
	child->counted_calls = parent->counted_calls;
	child->excess_calls = parent->excess_calls;
	child->own = g_rc_box_new0(struct from_call);
	calls->open += child->counted_calls;
}

void from_calls_drop_slot(struct from_calls *calls, struct from_thread *thread,
			  const struct runtime_thread *state)
{
	/* Another thread may run a suspended call, and so may this one once it is untranslated. */
	if (calls && !state->window.suspended_calls)
		calls->open -= thread->counted_calls;
	thread->counted_calls = thread->excess_calls = 0;
	end_own(thread);
}

void from_thread_deinit(struct from_thread *thread)
{
	end_own(thread);
	g_clear_pointer(&thread->followed, g_rc_box_release);
}

void from_calls_instruct(const struct from_calls *calls, struct from_thread *thread,
			 struct runtime_thread *state)
{
	if (!calls)
		return;
	if (thread->followed && thread->followed->is_over)
		g_clear_pointer(&thread->followed, g_rc_box_release);
	__atomic_store_n(&state->window.follows_call, thread->followed != NULL, __ATOMIC_RELEASE);
	__atomic_store_n(&state->window.has_enough, has_enough(calls), __ATOMIC_RELEASE);
}

void from_calls_note_gap(struct from_calls *calls)
{
	if (calls)
		calls->has_gap = true;
}

bool from_calls_are_done(const struct from_calls *calls)
{
	return calls && has_enough(calls) && !calls->open && !calls->has_gap;
}

bool from_calls_judge(const struct from_calls *calls, GError **error)
{
	if (!calls || calls->begun || calls->has_gap)
		return true;
	g_autofree char *cause =
		lookup_has_matched(calls->lookup)
			? g_strdup_printf("%s was found, but never entered", calls->name)
			: lookup_explain_miss(calls->lookup);
	g_set_error(error, RECORD_ERROR, RECORD_ERROR_EMPTY, "--from: %s", cause);
	return false;
}
