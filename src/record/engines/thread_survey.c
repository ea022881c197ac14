#include "record/engines/thread_survey.h"

#include "base/clock.h"
#include "base/proc_task.h"
#include "record/perf/running_sample.h"
#include "record/ptrace/memory.h"
#include "record/synth/syscall_log.h"
#include "record/trigger/perf_clock.h"

#include <string.h>

/* How long the running threads get, all together, to yield their samples. */
enum { SAMPLING_US = 50000 };
/* /proc/TID/syscall has the number, the arguments if that is not negative, SP and IP. */
enum { WORDS_OUTSIDE_SYSCALL = 3, WORDS_IN_SYSCALL = WORDS_OUTSIDE_SYSCALL + SYSCALL_MAX_ARGS };

struct surveyor {
	const struct thread_survey *survey;
	struct tracee_memory *memory;
	struct syscall_log syscalls;
	/* From CLOCK_MONOTONIC to the recording's clock. */
	uint64_t clock_offset;
	int64_t sampling_deadline;
};

static struct surveyor *create_surveyor(const struct thread_survey *survey)
{
	struct surveyor *surveyor = g_new0(struct surveyor, 1);
	surveyor->survey = survey;
	surveyor->memory = tracee_memory_create();
	surveyor->syscalls.selection = survey->request->selection;
	return surveyor;
}

static void destroy_surveyor(struct surveyor *surveyor)
{
	tracee_memory_destroy(surveyor->memory);
	g_free(surveyor);
}

static bool read_whole(void *memory, uint64_t address, void *ret, size_t size)
{
	return tracee_memory_read(memory, address, ret, size) == size;
}

static void set_register(struct user_state *user, enum user_register name, uint64_t value)
{
	user->registers[name] = value;
	user->known_registers |= 1U << name;
}

/* Every way into an i386 syscall returns to just after an `int $0x80`. */
static void take_call(struct tracee_memory *memory, const uint64_t words[WORDS_IN_SYSCALL],
		      struct syscall_call *call, struct user_state *user)
{
	static const enum user_register holders[][SYSCALL_MAX_ARGS] = {
		[SYSCALL_ABI_X86_64] = { USER_DI, USER_SI, USER_DX, USER_R10, USER_R8, USER_R9 },
		[SYSCALL_ABI_I386] = { USER_BX, USER_CX, USER_DX, USER_SI, USER_DI, USER_BP },
	};
	uint8_t code[2];
	bool is_i386 =
		read_whole(memory, user->registers[USER_IP] - sizeof(code), code, sizeof(code)) &&
		code[0] == 0xcd && code[1] == 0x80;
	*call = (struct syscall_call){ .abi = is_i386 ? SYSCALL_ABI_I386 : SYSCALL_ABI_X86_64,
				       .has_args = true,
				       .nr = (int32_t)words[0] };
	for (size_t i = 0; i < SYSCALL_MAX_ARGS; i++) {
		call->args[i] = is_i386 ? (uint32_t)words[i + 1] : words[i + 1];
		set_register(user, holders[call->abi][i], words[i + 1]);
	}
	user->is_32_bit = is_i386 && user->registers[USER_SP] <= UINT32_MAX;
}

/* Fills in as much of `call` and `user` as the kernel tells. */
static enum extension_found_state look_at(struct tracee_memory *memory, pid_t tid, char letter,
					  struct syscall_call *call, struct user_state *user)
{
	g_autofree char *text = proc_read_file(tid, "syscall");
	if (text ? g_str_has_prefix(text, "running") : letter == 'R')
		return EXTENSION_FOUND_RUNNING;
	uint64_t words[WORDS_IN_SYSCALL];
	size_t count = 0;
	for (char *at = text; at && *at && *at != '\n' && count < WORDS_IN_SYSCALL;)
		words[count++] = g_ascii_strtoull(at, &at, 0);
	/* The kernel's own workers have no user registers. */
	if (count >= WORDS_OUTSIDE_SYSCALL && words[count - 1]) {
		set_register(user, USER_SP, words[count - 2]);
		set_register(user, USER_IP, words[count - 1]);
		if (count == WORDS_IN_SYSCALL)
			take_call(memory, words, call, user);
	}
	if (letter == 'T' || letter == 't')
		return EXTENSION_FOUND_STOPPED;
	return call->has_args ? EXTENSION_FOUND_IN_SYSCALL : EXTENSION_FOUND_WAITING;
}

/* Returns the syscall in which the thread was recorded; one without `has_args` if none. */
static struct syscall_call survey_thread(struct surveyor *surveyor, pid_t tid, char letter)
{
	const struct thread_survey *survey = surveyor->survey;
	const struct syscall_call none = { 0 };
	struct task_event at = { (pid_t)proc_status_number(tid, "Tgid", 0, 0), tid, .cpu = -1 };
	if (!at.pid)
		return none;
	tracee_memory_reset(surveyor->memory, tid);
	struct syscall_call call = none;
	struct user_state user = { .read = read_whole, .context = surveyor->memory };
	enum extension_found_state state = look_at(surveyor->memory, tid, letter, &call, &user);
	if (state != EXTENSION_FOUND_IN_SYSCALL)
		call = none;
	if (survey->request->selection && !syscall_log_selects(&surveyor->syscalls, &call))
		return none;
	if (call.has_args && !survey->sees_exits)
		state = EXTENSION_FOUND_IN_UNWATCHED_SYSCALL;

	g_autofree void *sample = NULL;
	if (state == EXTENSION_FOUND_RUNNING && survey->samples_running)
		sample = running_sample_take(tid, surveyor->sampling_deadline, &user);
	struct capture_source source = tracee_memory_source(
		surveyor->memory, survey->request->string_limit, survey->request->decode_fds);
	struct observation found =
		syscall_log_observe(&surveyor->syscalls, at, &call, call.has_args ? &source : NULL);
	found.call.has_args = call.has_args;
	found.user = user.known_registers ? &user : NULL;
	sink_add_found_thread(survey->sink, &found, state, surveyor->clock_offset);
	return call;
}

void thread_survey_all(const struct thread_survey *survey, const struct target *target)
{
	/* The offset errs on the late side, as the times of these events must. */
	uint64_t before = clock_now();
	uint64_t perf_time;
	if (!perf_clock_read(survey->uses_bpf_clock, &perf_time)) {
		messages_note(survey->sink->messages,
			      "threads are not shown until they act: perf's clock cannot be read");
		return;
	}
	struct surveyor *surveyor = create_surveyor(survey);
	surveyor->clock_offset = perf_time - before;
	surveyor->sampling_deadline = g_get_monotonic_time() + SAMPLING_US;
	g_autoptr(GArray) threads = target_list_threads(target);
	for (unsigned i = 0; i < threads->len; i++) {
		pid_t tid = g_array_index(threads, pid_t, i);
		char letter = proc_state(tid);
		if (!strchr("ZX", letter))
			survey_thread(surveyor, tid, letter);
	}
	destroy_surveyor(surveyor);
}

void thread_survey_uninterruptible(const struct thread_survey *survey, const struct target *target,
				   GHashTable *calls)
{
	struct surveyor *surveyor = create_surveyor(survey);
	g_autoptr(GArray) threads = target_list_threads(target);
	for (unsigned i = 0; i < threads->len; i++) {
		pid_t tid = g_array_index(threads, pid_t, i);
		if (proc_state(tid) != 'D')
			continue;
		struct syscall_call call = survey_thread(surveyor, tid, 'D');
		if (call.has_args)
			g_hash_table_insert(calls, GINT_TO_POINTER(tid),
					    g_memdup2(&call, sizeof(call)));
	}
	destroy_surveyor(surveyor);
}
