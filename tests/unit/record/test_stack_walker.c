/* Walks copies of this program's own stack. */
#include "perfdata/writer_records.h"
#include "record/sink/code/process_maps.h"
#include "record/sink/stack_walker.h"
#include "tests/unit/symbols/workbench.h"

#include <execinfo.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { STACK_MAX = 4 << 20, BACKTRACE_MAX = 128 };

struct snapshot {
	struct process_maps *maps;
	const struct code_map *map;
	struct user_state user;
	void *backtrace[BACKTRACE_MAX];
	size_t backtrace_count;
	struct call_path path, whole;
	uint8_t stack[STACK_MAX];
};

typedef void callback(struct snapshot *snapshot);
typedef void relay(struct snapshot *snapshot, callback *next);

/* Functions without CFI that call `next`. The first has a stale return address in its frame. */
relay framed, framed_quietly, frameless;
extern const char relays_end[];
__asm__(".text\n"
	"framed: push %rbp; mov %rsp, %rbp; push 8(%rbp); push $0; call *%rsi; leave; ret\n"
	"framed_quietly: push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret\n"
	"frameless: push $0; call *%rsi; pop %rax; ret\n"
	"relays_end: int3");

static void read_own_map(struct snapshot *snapshot)
{
	struct perfdata_writer_trailer trailer = { getpid(), getpid() };
	union perfdata_built_record record;
	g_autoptr(GArray) mappings = proc_maps_read(getpid(), PROT_EXEC);
	for (unsigned i = 0; i < mappings->len; i++) {
		const void *mapping = &g_array_index(mappings, struct proc_mapping, i);
		process_maps_add_record(snapshot->maps,
					perfdata_build_mmap(mapping, &trailer, &record));
	}
	snapshot->map = process_maps_of_thread(snapshot->maps, trailer.pid, trailer.tid);
}

static NOINLINE void take(struct snapshot *snapshot)
{
	ucontext_t context;
	getcontext(&context);
	const greg_t *r = context.uc_mcontext.gregs;
	struct iovec here = { snapshot->stack, STACK_MAX },
		     there = { (void *)r[REG_RSP], STACK_MAX };
	long size = syscall(SYS_process_vm_readv, getpid(), &here, 1L, &there, 1L, 0L);
	assert_true(size > 0);
	snapshot->user = (struct user_state){
		.registers = { [USER_BX] = r[REG_RBX],
			       [USER_BP] = r[REG_RBP],
			       [USER_SP] = r[REG_RSP],
			       [USER_IP] = r[REG_RIP] },
		.known_registers = 1 << USER_BX | 1 << USER_BP | 1 << USER_SP | 1 << USER_IP,
		.copies = { { r[REG_RSP], snapshot->stack, size } },
	};
	snapshot->backtrace_count = backtrace(snapshot->backtrace, BACKTRACE_MAX);
	read_own_map(snapshot);
	stack_walk(snapshot->map, &snapshot->user, STACK_WALK_FROM_INSTRUCTION, &snapshot->whole);
}

static const struct call_path *walk_again(struct snapshot *snapshot)
{
	stack_walk(snapshot->map, &snapshot->user, STACK_WALK_FROM_INSTRUCTION, &snapshot->path);
	return &snapshot->path;
}

static int set_up(void **state)
{
	struct snapshot *snapshot = g_new0(struct snapshot, 1);
	snapshot->maps = process_maps_create();
	*state = snapshot;
	return 0;
}

static int tear_down(void **state)
{
	struct snapshot *snapshot = *state;
	process_maps_destroy(snapshot->maps);
	g_free(snapshot);
	return 0;
}

static NOINLINE void descend(struct snapshot *snapshot, int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		descend(snapshot, depth - 1);
	else
		take(snapshot);
	__asm__ volatile("");
}

static void agrees_with_backtrace(void **state)
{
	struct snapshot *snapshot = *state;
	descend(snapshot, 20);
	const struct call_path *path = &snapshot->whole;
	assert_true(path->is_complete);
	assert_true(path->count > 23);
	/* A sanitizer adds a frame of its own to backtrace(). */
	assert_in_range(snapshot->backtrace_count, path->count, path->count + 1);
	for (size_t i = 1; i < path->count; i++)
		assert_int_equal(path->addresses[path->count - i],
				 (uintptr_t)snapshot->backtrace[snapshot->backtrace_count - i]);
}

static void a_short_copy_gives_the_inner_frames(void **state)
{
	struct snapshot *snapshot = *state;
	descend(snapshot, 5);
	size_t full = snapshot->user.copies[0].size, previous = 1;
	for (size_t size = 0; size <= full; size++) {
		snapshot->user.copies[0].size = size;
		const struct call_path *path = walk_again(snapshot);
		assert_in_range(path->count, previous, snapshot->whole.count);
		assert_memory_equal(path->addresses, snapshot->whole.addresses, path->count * 8);
		assert_int_equal(path->is_complete, path->count == snapshot->whole.count);
		previous = path->count;
	}
	assert_int_equal(previous, snapshot->whole.count);
}

static void reads_a_second_copy(void **state)
{
	struct snapshot *snapshot = *state;
	descend(snapshot, 5);
	struct memory_copy *copies = snapshot->user.copies;
	copies[1] =
		(struct memory_copy){ copies->address + 64, copies->bytes + 64, copies->size - 64 };
	copies->size = 64;
	assert_true(walk_again(snapshot)->is_complete);
	assert_int_equal(snapshot->path.count, snapshot->whole.count);
}

static void a_very_deep_stack_is_cut(void **state)
{
	struct snapshot *snapshot = *state;
	descend(snapshot, CALL_PATH_MAX);
	assert_false(snapshot->whole.is_complete);
	assert_in_range(snapshot->whole.count, CALL_PATH_MAX - 1, CALL_PATH_MAX);
}

static void garbage_gives_no_frames(void **state)
{
	struct snapshot *snapshot = *state;
	take(snapshot);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (size_t i = 0; i < snapshot->user.copies[0].size; i++)
		snapshot->stack[i] = (uint8_t)g_rand_int(random);
	assert_int_equal(walk_again(snapshot)->count, 1);
	assert_false(snapshot->path.is_complete);
}

/* Words that point into code and into the stack reach every kind of rule. */
static void plausible_garbage_gives_only_code_addresses(void **state)
{
	struct snapshot *snapshot = *state;
	take(snapshot);
	const struct code_range *libc = code_map_find(snapshot->map, (uintptr_t)getppid);
	struct user_state *user = &snapshot->user;
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	uint64_t words[256];
	user->copies[0] = (struct memory_copy){ 0x10000, (uint8_t *)words, sizeof(words) };
	user->registers[USER_SP] = user->registers[USER_BP] = 0x10000;
	for (int round = 0; round < 3000; round++) {
		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			words[i] = i && g_rand_boolean(random)
					   ? 0x10000 + g_rand_int(random) % sizeof(words)
					   : libc->start +
						     g_rand_int(random) % (libc->end - libc->start);
		user->registers[USER_IP] = words[0];
		const struct call_path *path = walk_again(snapshot);
		for (size_t i = 0; i < path->count; i++)
			assert_true(path->addresses[i] == PERF_CONTEXT_USER ||
				    code_map_find(snapshot->map, path->addresses[i]) == libc);
	}
}

/* Keeps a frame pointer, so that one is there to be followed by mistake. */
static NOINLINE void *call_through(struct snapshot *snapshot, relay *function)
{
	function(snapshot, take);
	return __builtin_frame_address(0) ? __builtin_return_address(0) : NULL;
}

static void check_relay(struct snapshot *snapshot, relay *function, bool can_be_passed)
{
	void *return_address = call_through(snapshot, function);
	const struct call_path *path = &snapshot->whole;
	assert_in_range(path->addresses[1] - (uintptr_t)function, 1, 16);
	assert_int_equal(path->is_complete, can_be_passed);
	if (can_be_passed)
		assert_int_equal(path->addresses[3], (uintptr_t)return_address);
	else
		assert_int_equal(path->count, 2);
}

static void follows_only_a_function_s_own_frame_pointer(void **state)
{
	check_relay(*state, framed, true);
	check_relay(*state, framed_quietly, true);
	check_relay(*state, frameless, false);
}

static void does_the_same_in_generated_code(void **state)
{
	const char *start = (const char *)framed;
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code + 64, start, relays_end - start);
	assert_int_equal(mprotect(code, 4096, PROT_READ | PROT_EXEC), 0);
	check_relay(*state, (relay *)(code + 64 + ((const char *)framed_quietly - start)), true);
	check_relay(*state, (relay *)(code + 64 + ((const char *)frameless - start)), false);
	munmap(code, 4096);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(agrees_with_backtrace),
		TEST(a_short_copy_gives_the_inner_frames),
		TEST(reads_a_second_copy),
		TEST(a_very_deep_stack_is_cut),
		TEST(garbage_gives_no_frames),
		TEST(plausible_garbage_gives_only_code_addresses),
		TEST(follows_only_a_function_s_own_frame_pointer),
		TEST(does_the_same_in_generated_code),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
