#include "record/engines/translate/thread_log.h"

#include "base/cursor.h"
#include "record/engines/translate/mappings.h"
#include "record/engines/translate/stretches.h"
#include "record/sink/sample_events.h"
#include "runtime/packets.h"

#include <sys/syscall.h>
#include <x86intrin.h>

enum {
	SYSCALL_SIZE = 2,
	CODE_PAGE = 4096,
	/* Less is not worth a record. */
	OVERHEAD_MIN_NS = 500,
	/* A processor's trace is written when it has this much, and at the end of a round. */
	CHUNK_SIZE = 256 << 10,
};

void thread_log_init(struct thread_log *log, struct trace_output *output,
		     struct runtime_thread *state, const struct tracee *tracee)
{
	*log = (struct thread_log){ output, state,
				    virtual_cpus_acquire(output->cpus, tracee->pid, tracee->tid) };
}

static void take_staged(struct thread_log *log)
{
	struct runtime_thread *state = log->state;
	uint32_t size = state->staged_size;
	if (!log->is_damaged && state->flushed_head != log->tail && size <= sizeof(state->staged))
		pt_stream_append(log->cpu->stream, state->staged, size);
	state->staged_size = 0;
}

void thread_log_deinit(struct thread_log *log)
{
	if (pt_stream_is_enabled(log->cpu->stream)) {
		take_staged(log);
		virtual_cpus_retire(log->output->cpus, log->cpu);
	} else {
		virtual_cpus_release(log->output->cpus, log->cpu);
	}
}

static struct task_event event_at(const struct thread_log *log, uint64_t tsc)
{
	const struct virtual_cpu *cpu = log->cpu;
	return (struct task_event){ cpu->pid, cpu->tid,
				    virtual_cpus_advance(log->output->cpus, tsc).ns, cpu->number };
}

struct perfdata_writer_trailer thread_log_trailer(const struct thread_log *log)
{
	struct task_event at = event_at(log, 0);
	return (struct perfdata_writer_trailer){ (uint32_t)at.pid, (uint32_t)at.tid, at.time,
						 (uint32_t)at.cpu, .id = SAMPLE_EVENTS_ENTER_ID };
}

/* The value for a TSC packet, which the overhead up to then precedes. */
static uint64_t stamp(struct thread_log *log, uint64_t tsc)
{
	struct trace_output *output = log->output;
	uint64_t overhead = log->overhead ? virtual_cpus_duration(output->cpus, log->overhead) : 0;
	log->overhead = 0;
	if (overhead >= OVERHEAD_MIN_NS) {
		struct task_event at = event_at(log, tsc);
		sink_add_event(output->stops.sink, EXTENSION_EVENT_OVERHEAD,
			       &(struct extension_event){ at.time, at.pid, at.tid, at.cpu,
							  .value = overhead });
	}
	return virtual_cpus_advance(output->cpus, tsc).ticks;
}

static void start_trace(struct thread_log *log, uint64_t pc, uint64_t tsc, bool synchronises)
{
	if (log->is_muted)
		return;
	if (synchronises)
		pt_stream_synchronise(log->cpu->stream);
	pt_stream_enable(log->cpu->stream, (struct code_position){ pc, ptem_64bit },
			 stamp(log, tsc));
}

/* Writes the entry or the exit of `call`, with these captures, or with those from `source`. */
static void add_syscall(struct thread_log *log, uint64_t tsc, const struct observation *captured,
			const struct capture_source *source)
{
	struct stop_log *stops = &log->output->stops;
	log->is_in_syscall = !log->call.has_result;
	log->entry_time = 0;
	if (log->is_muted || !syscall_log_selects(&stops->syscalls, &log->call))
		return;
	struct observation observation =
		syscall_log_observe(&stops->syscalls, event_at(log, tsc), &log->call, source);
	if (captured) {
		observation.captures = captured->captures;
		observation.earlier_batches = captured->earlier_batches;
	}
	struct user_state user;
	user.registers[USER_IP] = log->return_address;
	user.is_32_bit = false;
	observation.user = log->is_in_syscall ? &user : NULL;
	observation.is_pathless = log->is_in_syscall;
	observation.began_earlier = log->call_began_earlier;
	log->entry_time = observation.time;
	sink_add_observation(stops->sink, &observation);
}

static void enter_kernel(struct thread_log *log, uint64_t tsc)
{
	if (log->is_muted)
		return;
	pt_stream_add_time(log->cpu->stream, stamp(log, tsc));
	pt_stream_disable(log->cpu->stream);
}

/* Fills in the call and the captures, whose own sizes are left for readers to check. */
static bool parse_syscall(const uint8_t *payload, size_t size, struct observation *ret)
{
	struct cursor rest = cursor_over(payload, size);
	struct ring_syscall header = { 0 };
	cursor_copy(&rest, &header, sizeof(header));
	if (rest.overrun || header.abi > SYSCALL_ABI_I386 || rest.left > CAPTURE_BATCH_BYTES)
		return false;
	ret->call = (struct syscall_call){ header.abi, true, false, header.nr,
					   .result = header.result };
	memcpy(ret->call.args, header.args, sizeof(header.args));
	ret->captures =
		(struct capture_batch){ rest.at, (uint16_t)rest.left, header.capture_count };
	ret->earlier_batches = header.earlier_batches;
	return true;
}

static bool take_captures(struct thread_log *log, const struct ring_record *record,
			  const uint8_t *payload)
{
	struct task_event at = event_at(log, 0);
	struct observation batch = { at.time, at.pid, at.tid, at.cpu };
	if (!parse_syscall(payload, record->size, &batch))
		return false;
	sink_add_captures(log->output->stops.sink, &batch);
	return true;
}

static void add_effects(struct thread_log *log, uint64_t tsc)
{
	struct task_event at = event_at(log, tsc);
	struct perfdata_writer_trailer trailer = thread_log_trailer(log);
	int64_t nr = log->call.nr;
	if (nr == SYS_mmap || nr == SYS_mprotect || nr == SYS_pkey_mprotect || nr == SYS_mremap ||
	    nr == SYS_shmat)
		mappings_follow_syscall(log->output->stops.sink, &trailer, &log->call);
	else
		sideband_log_add_syscall_effects(log->output->stops.sideband, at, &log->call);
}

static bool take_syscall(struct thread_log *log, const struct ring_record *record,
			 const uint8_t *payload)
{
	struct observation seen;
	if (!parse_syscall(payload, record->size, &seen))
		return false;
	if (record->type == RING_SYSCALL_ENTRY) {
		log->call = seen.call;
		log->return_address = record->pc;
		enter_kernel(log, record->tsc);
		add_syscall(log, record->tsc, &seen, NULL);
		return true;
	}
	log->call.has_result = true;
	log->call.result = seen.call.result;
	if (record->flags & RING_HAS_EFFECTS)
		add_effects(log, record->tsc);
	stretches_follow_unmapping(log);
	add_syscall(log, record->tsc, &seen, NULL);
	start_trace(log, record->pc, record->tsc, record->flags & RING_SYNC);
	return true;
}

static void take_trace(struct thread_log *log, const struct ring_record *record,
		       const uint8_t *payload)
{
	struct pt_stream *stream = log->cpu->stream;
	pt_stream_append(stream, payload, record->size);
	if (record->flags & RING_UNTIMED)
		return;
	if (!(record->flags & RING_BEFORE_BRANCH))
		pt_stream_move(stream, record->pc);
	if (record->flags & RING_SYNC)
		pt_stream_add_sync(stream, stamp(log, record->tsc));
	else
		pt_stream_add_time(stream, stamp(log, record->tsc));
	if (record->flags & RING_STOP)
		pt_stream_interrupt(stream);
}

static bool take_stack_move(struct thread_log *log, const struct ring_record *record,
			    const uint8_t *payload)
{
	struct ring_stack_move move;
	if (record->size != sizeof(move))
		return false;
	memcpy(&move, payload, sizeof(move));
	pt_stream_move(log->cpu->stream, record->pc);
	stamp(log, record->tsc);
	virtual_cpus_add_stack_move(log->output->cpus, log->cpu, (enum stack_move)move.kind,
				    move.before, move.after);
	start_trace(log, record->pc, record->tsc, record->flags & RING_SYNC);
	return true;
}

static bool add_values(struct thread_log *log, struct cursor *rest)
{
	struct {
		struct extension_event event;
		uint8_t copy[VALUE_COPY_MAX];
	} values;
	struct ring_values header;
	cursor_copy(rest, &header, sizeof(header));
	if (header.size > sizeof(values.copy))
		return false;
	cursor_copy(rest, values.copy, header.size);
	if (!cursor_take(rest, -header.size % sizeof(uint64_t)))
		return false;
	struct task_event at = event_at(log, 0);
	values.event =
		(struct extension_event){ at.time, at.pid, at.tid, at.cpu, .value = header.size };
	store_event(&log->output->stops.sink->store, BACKLOG_EVENT, EXTENSION_EVENT_VALUES,
		    &values.event, (uint32_t)(sizeof(values.event) + header.size));
	return true;
}

static bool take_values(struct thread_log *log, const struct ring_record *record,
			const uint8_t *payload)
{
	struct pt_stream *stream = log->cpu->stream;
	pt_stream_move(stream, record->pc);
	pt_stream_add_time(stream, stamp(log, record->tsc));
	pt_stream_interrupt(stream);
	for (struct cursor rest = cursor_over(payload, record->size); rest.left;)
		if (!add_values(log, &rest))
			return false;
	start_trace(log, record->pc, 0, record->flags & RING_SYNC);
	return true;
}

static bool take_unmute(struct thread_log *log, const struct ring_record *record,
			const uint8_t *payload)
{
	if (!from_calls_add_frames(log->output->from, log->state, event_at(log, record->tsc),
				   record, payload))
		return false;
	log->is_muted = false;
	log->overhead = 0;
	virtual_cpu_mark_checkpoint(log->cpu);
	start_trace(log, record->pc, record->tsc, true);
	return true;
}

static bool take_record(struct thread_log *log, const struct ring_record *record,
			const uint8_t *payload)
{
	bool is_running = pt_stream_is_enabled(log->cpu->stream);
	log->overhead += record->overhead;
	switch (record->type) {
	case RING_START:
		if (is_running || log->is_in_syscall)
			return false;
		start_trace(log, record->pc, record->tsc, true);
		return true;
	case RING_TRACE:
		if (is_running)
			take_trace(log, record, payload);
		return is_running;
	case RING_SYSCALL_ENTRY:
		return (is_running || log->is_muted) && take_syscall(log, record, payload);
	case RING_SYSCALL_EXIT:
		return log->is_in_syscall && take_syscall(log, record, payload);
	case RING_CAPTURES:
		return take_captures(log, record, payload);
	case RING_STACK_MOVE:
		return log->is_muted || (is_running && take_stack_move(log, record, payload));
	case RING_VALUES:
		return is_running && take_values(log, record, payload);
	case RING_MUTE:
		log->is_muted = true;
		return !is_running;
	case RING_UNMUTE:
		return log->is_muted && take_unmute(log, record, payload);
	case RING_CALL_BEGINS:
		from_calls_begin(log->output->from, log->from);
		return true;
	case RING_CALL_ENDS:
		from_calls_end(log->output->from, log->from);
		return true;
	case RING_CODE: {
		if ((record->size != CODE_PAGE && record->size != 2 * CODE_PAGE) ||
		    record->pc > INT64_MAX)
			return false;
		virtual_cpus_advance(log->output->cpus, record->tsc);
		struct perfdata_writer_trailer trailer = thread_log_trailer(log);
		mappings_save_code(log->output->stops.sink, &trailer, record->pc, payload,
				   record->size);
		return true;
	}
	default:
		return false;
	}
}

static uint32_t size_in_ring(const struct ring_record *record)
{
	return (uint32_t)(sizeof(*record) + record->size + 7) & ~7U;
}

/* Copies the header of the next record, which the program could change under us. False if none. */
static bool peek(struct thread_log *log, struct ring_record *ret)
{
	while (log->tail != log->head && !log->is_damaged) {
		uint32_t unread = log->head - log->tail, to_end = RING_SIZE - log->tail % RING_SIZE;
		const uint8_t *bytes = log->state->ring + log->tail % RING_SIZE;
		if (to_end < sizeof(*ret))
			ret->type = RING_PADDING;
		else
			memcpy(ret, bytes, sizeof(*ret));
		if (ret->type == RING_PADDING && to_end <= unread && unread <= RING_SIZE)
			log->tail += to_end;
		else if (ret->type != RING_PADDING && unread <= RING_SIZE &&
			 ret->size < RING_SIZE && size_in_ring(ret) <= MIN(unread, to_end))
			return true;
		else
			log->is_damaged = true;
	}
	log->tail = log->head;
	return false;
}

/* Times after `latest` cannot be true. Returns that of the record that it stops at. */
static uint64_t read_until(struct thread_log *log, uint64_t limit, uint64_t present,
			   uint64_t latest)
{
	struct ring_record record;
	uint64_t next = UINT64_MAX;
	while (peek(log, &record)) {
		record.tsc = record.tsc > latest ? present : record.tsc;
		if (record.tsc > limit) {
			next = record.tsc;
			break;
		}
		log->is_damaged = !take_record(
			log, &record, log->state->ring + log->tail % RING_SIZE + sizeof(record));
		log->tail += size_in_ring(&record);
		if (log->output->stops.sink->store.snapshots) {
			log->output->stretch_trace += record.size + sizeof(record);
		} else if (pt_stream_size(log->cpu->stream) >= CHUNK_SIZE) {
			__atomic_store_n(&log->state->tail, log->tail, __ATOMIC_RELEASE);
			virtual_cpus_write(log->output->cpus, log->cpu);
		}
	}
	__atomic_store_n(&log->state->tail, log->tail, __ATOMIC_RELEASE);
	return next;
}

static uint64_t fenced_tsc(void)
{
	_mm_lfence();
	uint64_t tsc = __rdtsc();
	_mm_lfence();
	return tsc;
}

uint64_t thread_logs_read(struct thread_log *const *logs, size_t count)
{
	struct unread {
		struct thread_log *log;
		uint64_t tsc;
	};
	g_autofree struct unread *active = g_new(struct unread, count);
	size_t active_count = 0;
	uint64_t present = fenced_tsc();
	for (size_t i = 0; i < count; i++) {
		logs[i]->head = __atomic_load_n(&logs[i]->state->head, __ATOMIC_ACQUIRE);
		if (logs[i]->head != logs[i]->tail)
			active[active_count++] = (struct unread){ logs[i], 0 };
	}
	uint64_t latest = fenced_tsc();
	while (active_count) {
		size_t first = 0;
		uint64_t second = present;
		for (size_t i = 1; i < active_count; i++) {
			second = MIN(second, MAX(active[i].tsc, active[first].tsc));
			first = active[i].tsc < active[first].tsc ? i : first;
		}
		active[first].tsc = read_until(active[first].log, second, present, latest);
		stretches_end_if_full(active[first].log->output, logs, count);
		if (active[first].tsc > present)
			active[first] = active[--active_count];
	}
	return present;
}

void thread_log_withdraw_entry(struct thread_log *log)
{
	uint32_t position = log->state->entry_position;
	if (position - log->tail < log->state->head - log->tail) {
		const struct ring_record *entry =
			(const void *)(log->state->ring + position % RING_SIZE / 8 * 8);
		log->overhead +=
			position % RING_SIZE + sizeof(*entry) <= RING_SIZE ? entry->overhead : 0;
		log->state->head = position;
	}
}

void thread_log_start_trace(struct thread_log *log, uint64_t pc)
{
	if (!pt_stream_is_enabled(log->cpu->stream) && !log->is_damaged)
		start_trace(log, pc, 0, false);
}

void thread_log_stop_trace(struct thread_log *log, uint64_t pc, unsigned pending, bool has_trapped)
{
	struct pt_stream *stream = log->cpu->stream;
	if (!pt_stream_is_enabled(stream) || log->is_damaged)
		return;
	take_staged(log);
	struct packets packets = packets_of_conditions(pending, false);
	pt_stream_append(stream, (const uint8_t *)&packets.bytes, packets.size);
	log->overhead += log->state->overhead;
	log->state->sites.past_overhead += log->state->overhead;
	log->state->overhead = 0;
	pt_stream_add_time(stream, stamp(log, 0));
	pt_stream_move(stream, pc);
	if (has_trapped)
		pt_stream_disable(stream);
	else
		pt_stream_interrupt(stream);
}

static void add_syscall_at_stop(struct thread_log *log)
{
	struct stop_log *stops = &log->output->stops;
	tracee_memory_reset(stops->memory, log->cpu->tid);
	add_syscall(log, 0, NULL, &stops->source);
}

void thread_log_add_entry(struct thread_log *log, const struct syscall_call *call,
			  bool began_earlier)
{
	log->call = *call;
	log->call_began_earlier = began_earlier;
	thread_log_start_trace(log, log->return_address - SYSCALL_SIZE);
	if (!log->is_muted)
		pt_stream_disable(log->cpu->stream);
	add_syscall_at_stop(log);
	log->call_began_earlier = false;
}

void thread_log_add_exit(struct thread_log *log, int64_t result)
{
	log->call.has_result = true;
	log->call.result = result;
	/* The runtime makes the calls that map code itself, so only names can have changed. */
	if (log->call.nr != SYS_mmap)
		sideband_log_add_syscall_effects(log->output->stops.sideband, event_at(log, 0),
						 &log->call);
	add_syscall_at_stop(log);
}
