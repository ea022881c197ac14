/* Walks the stack at every syscall of fixtures/call_paths.c, which is run under ptrace. */
#include "perfdata/writer_records.h"
#include "record/sink/code/process_maps.h"
#include "record/sink/stack_walker.h"
#include "tests/unit/symbols/workbench.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	CHECKPOINTS = 8,
	/* Three in the handlers of each of two threads, and as many in their returns. */
	SIGNAL_FRAMES_MIN = 12,
	GETPGRP_I386 = 65,
	CODE_SEGMENT_I386 = 0x23,
};

struct tracer {
	struct process_maps *maps;
	struct call_path path;
	/* backtrace() itself sees through .eh_frame only. */
	bool compares;
	unsigned checkpoints, signal_frames, cut;
};

static bool read_memory(void *context, uint64_t address, void *ret, size_t size)
{
	struct iovec here = { ret, size }, there = { (void *)address, size };
	return process_vm_readv(*(pid_t *)context, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static const struct code_map *read_map(struct tracer *tracer, pid_t tid)
{
	struct perfdata_writer_trailer trailer = { tid, tid };
	union perfdata_built_record record;
	g_autoptr(GArray) mappings = proc_maps_read(tid, PROT_EXEC);
	for (unsigned i = 0; i < mappings->len; i++) {
		const void *mapping = &g_array_index(mappings, struct proc_mapping, i);
		process_maps_add_record(tracer->maps,
					perfdata_build_mmap(mapping, &trailer, &record));
	}
	return process_maps_of_thread(tracer->maps, tid, tid);
}

static struct user_state read_state(pid_t *tid)
{
	struct user_regs_struct r;
	assert_int_equal(ptrace(PTRACE_GETREGS, *tid, 0, &r), 0);
	return (struct user_state){
		.registers = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
			       r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip },
		.known_registers = (1 << USER_REGISTERS) - 1,
		.is_32_bit = r.cs == CODE_SEGMENT_I386,
		.read = read_memory,
		.context = tid,
	};
}

/* The two agree from the checkpoint's caller outwards. */
static void compare_with_backtrace(const struct call_path *path, pid_t tid, const uint64_t *args)
{
	uint64_t frames = args[0], count = args[1], word = args[2];
	assert_true(count >= 3);
	size_t ours = path->count;
	for (uint64_t theirs = count - 1; theirs > 0; theirs--) {
		uint64_t expected = 0;
		assert_true(read_memory(&tid, frames + theirs * word, &expected, word));
		assert_true(ours > 2);
		if (path->addresses[--ours] == PERF_CONTEXT_USER)
			ours--;
		assert_int_equal(path->addresses[ours], expected);
	}
	assert_in_range(ours, 2, 3); /* the checkpoint, syscall(), and i386's vDSO */
}

static void at_syscall(struct tracer *tracer, pid_t tid)
{
	struct __ptrace_syscall_info call;
	assert_true(ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call) > 0);
	if (call.op != PTRACE_SYSCALL_INFO_ENTRY)
		return;
	struct user_state user = read_state(&tid);
	struct call_path *path = &tracer->path;
	stack_walk(read_map(tracer, tid), &user, STACK_WALK_FROM_SYSCALL, path);
	if (!path->is_complete) {
		print_message("# syscall %d is cut after %zu frames\n", (int)call.entry.nr,
			      path->count);
		tracer->cut++;
	}
	for (size_t i = 0; i < path->count; i++)
		tracer->signal_frames += path->addresses[i] == PERF_CONTEXT_USER;
	if (call.entry.nr != (user.is_32_bit ? GETPGRP_I386 : SYS_getpgrp))
		return;
	tracer->checkpoints++;
	if (tracer->compares && path->is_complete)
		compare_with_backtrace(path, tid, call.entry.args);
}

static pid_t start_program(void)
{
	pid_t child = fork();
	if (!child) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0))
			_exit(1);
		execl("./program", "./program", NULL);
		_exit(2);
	}
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	if (!WIFSTOPPED(status)) {
		assert_int_equal(status, W_EXITCODE(1, 0));
		print_message("# skipped: ptrace is not permitted\n");
		skip();
	}
	ptrace(PTRACE_SETOPTIONS, child, 0,
	       PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
		       PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
	return child;
}

static void check_program(bool compares)
{
	pid_t tid = start_program();
	g_autofree struct tracer *tracer = g_new0(struct tracer, 1);
	tracer->maps = process_maps_create();
	tracer->compares = compares;
	ptrace(PTRACE_SYSCALL, tid, 0, 0);
	for (int status; (tid = waitpid(-1, &status, __WALL)) > 0;) {
		if (!WIFSTOPPED(status))
			continue;
		long number = WSTOPSIG(status);
		if (number == (SIGTRAP | 0x80))
			at_syscall(tracer, tid);
		ptrace(PTRACE_SYSCALL, tid, 0, number == SIGUSR1 || number == SIGUSR2 ? number : 0);
	}
	process_maps_destroy(tracer->maps);
	assert_int_equal(tracer->cut, 0);
	assert_int_equal(tracer->checkpoints, CHECKPOINTS);
	assert_true(tracer->signal_frames >= SIGNAL_FRAMES_MIN);
}

static void build(const char *flags)
{
	g_autofree char *probe =
		g_strdup_printf("echo 'int main(){}' | cc %s -xc - -o probe && ./probe", flags);
	require(probe, "a toolchain for these flags");
	shell("cc -pthread %s '%s/call_paths.c' -o program", flags, FIXTURES);
}

static void agrees_with_backtrace(void **state)
{
	build(*state);
	check_program(true);
}

static void uses_debug_frame(void **state)
{
	build(*state);
	check_program(false);
}

static void uses_debug_frame_of_debug_file(void **state)
{
	build(*state);
	shell("objcopy --only-keep-debug --compress-debug-sections program program.debug && "
	      "objcopy --strip-all --add-gnu-debuglink=program.debug program");
	check_program(false);
}

/* Steps through the start of the loader, prologues and epilogues included. */
static void walks_from_any_instruction(void **state)
{
	const int steps = 20000;
	build(*state);
	pid_t tid = start_program();
	g_autofree struct tracer *tracer = g_new0(struct tracer, 1);
	tracer->maps = process_maps_create();
	const struct code_map *map = read_map(tracer, tid);
	int complete = 0, status;
	for (int i = 0; i < steps; i++) {
		struct user_state user = read_state(&tid);
		stack_walk(map, &user, STACK_WALK_FROM_INSTRUCTION, &tracer->path);
		complete += tracer->path.is_complete;
		ptrace(PTRACE_SINGLESTEP, tid, 0, 0);
		assert_int_equal(waitpid(tid, &status, 0), tid);
	}
	kill(tid, SIGKILL);
	waitpid(tid, &status, 0);
	process_maps_destroy(tracer->maps);
	assert_in_range(complete, steps * 99 / 100, steps);
}

#define NO_EH_FRAME "-O2 -g -fno-asynchronous-unwind-tables"

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORKBENCH_VARIANT(agrees_with_backtrace, "-O0"),
		WORKBENCH_VARIANT(agrees_with_backtrace, "-O2 -s"),
		WORKBENCH_VARIANT(agrees_with_backtrace, "-O2 -s -static"),
		WORKBENCH_VARIANT(agrees_with_backtrace, "-O2 -static-pie"),
		WORKBENCH_VARIANT(agrees_with_backtrace, "-O0 -m32"),
		WORKBENCH_VARIANT(agrees_with_backtrace, "-O2 -s -m32"),
		WORKBENCH_VARIANT(agrees_with_backtrace, "-O2 -s -m32 -static"),
		WORKBENCH_VARIANT(uses_debug_frame, NO_EH_FRAME),
		WORKBENCH_VARIANT(uses_debug_frame_of_debug_file, NO_EH_FRAME),
		WORKBENCH_VARIANT(walks_from_any_instruction, "-O2"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
