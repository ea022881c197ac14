#include "calls.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static void test_times_in_both_abis(G_GNUC_UNUSED void **state)
{
	int64_t wide[] = { 1, 500 };
	int32_t narrow[] = { -1, 500 };
	int32_t padded[] = { 1, 0, 500, 0x7777 };

	assert_args(with(CALL("nanosleep", POINTER), OBJECT(0, wide)),
		    "{tv_sec=1, tv_nsec=500}, NULL");
	assert_args(with(CALL32("nanosleep", POINTER), OBJECT(0, narrow)),
		    "{tv_sec=-1, tv_nsec=500}, NULL");
	assert_args(with(CALL32("clock_gettime64", 1, POINTER), OBJECT(1, padded)),
		    "CLOCK_MONOTONIC, {tv_sec=1, tv_nsec=500}");
	assert_args(with(CALL("gettimeofday", POINTER), OBJECT(0, wide)),
		    "{tv_sec=1, tv_usec=500}, NULL");
}

static void test_a_short_capture_prints_as_a_pointer(G_GNUC_UNUSED void **state)
{
	int32_t half[] = { 1, 0, 500 };

	assert_args(with(CALL("nanosleep", POINTER), OBJECT(0, half)), "0x1000, NULL");
	assert_args(with(CALL("fstat", 3, POINTER), OBJECT(1, half)), "3, 0x1000");
}

static void test_descriptors(G_GNUC_UNUSED void **state)
{
	int pair[] = { 3, 4 };
	struct pollfd polled[] = { { 3, POLLIN | POLLOUT, POLLHUP }, { -1, 0, 0 } };
	struct epoll_event event = { EPOLLIN | EPOLLET, { .u64 = 16 } };

	assert_args(with(CALL("pipe2", POINTER, O_CLOEXEC), OBJECT(0, pair)), "[3, 4], O_CLOEXEC");
	assert_args(with(CALL("poll", POINTER, 2, -1), OBJECT(0, polled)),
		    "[{fd=3, events=POLLIN|POLLOUT}, {fd=-1, events=0}], 2, -1");
	assert_args(with(CALL("epoll_ctl", 4, EPOLL_CTL_ADD, 3, POINTER), OBJECT(3, event)),
		    "4, EPOLL_CTL_ADD, 3, {events=EPOLLIN|EPOLLET, data=0x10}");
}

static void assert_status(int status, int64_t result, const char *expected)
{
	g_autofree char *args = g_strconcat("-1, ", expected, ", WNOHANG, NULL", NULL);

	assert_args(with(returning(CALL("wait4", -1, POINTER, 1), result), OBJECT(1, status)),
		    args);
}

static void test_wait_status(G_GNUC_UNUSED void **state)
{
	assert_status(0x300, 7, "[{WIFEXITED(s) && WEXITSTATUS(s) == 3}]");
	assert_status(0x8b, 7, "[{WIFSIGNALED(s) && WTERMSIG(s) == SIGSEGV && WCOREDUMP(s)}]");
	assert_status(0x4057f, 7, "[{WIFSTOPPED(s) && WSTOPSIG(s) == SIGTRAP}|0x40000]");
	assert_status(0xffff, 7, "[{WIFCONTINUED(s)}]");
	assert_status(0x300, 0, "0x1000");
}

static void test_signals(G_GNUC_UNUSED void **state)
{
	uint64_t few = 1 << (SIGINT - 1) | UINT64_C(1) << 63;
	uint64_t most = ~(uint64_t)(1 << (SIGKILL - 1));
	uint32_t action[] = { 1, SA_RESTART, 0, 1, 0 };

	assert_args(with(CALL("rt_sigprocmask", SIG_BLOCK, POINTER, 0, 8), OBJECT(1, few)),
		    "SIG_BLOCK, [INT RT_32], NULL, 8");
	assert_args(with(CALL("rt_sigsuspend", POINTER, 8), OBJECT(0, most)), "~[KILL], 8");
	assert_args(with(CALL32("rt_sigaction", SIGPIPE, POINTER, 0, 8), OBJECT(1, action)),
		    "SIGPIPE, {sa_handler=SIG_IGN, sa_mask=[HUP], sa_flags=SA_RESTART}, NULL, 8");
}

static void test_processes(G_GNUC_UNUSED void **state)
{
	struct clone_args clone = { .flags = CLONE_VM | CLONE_CLEAR_SIGHAND,
				    .exit_signal = SIGCHLD,
				    .stack = 0x2000,
				    .stack_size = 0x9000 };
	struct rlimit limit = { 8 << 20, RLIM_INFINITY };

	assert_args(with(CALL("clone3", POINTER, 88), OBJECT(0, clone)),
		    "{flags=CLONE_VM|CLONE_CLEAR_SIGHAND, exit_signal=SIGCHLD, stack=0x2000, "
		    "stack_size=0x9000}, 88");
	assert_args(with(CALL("prlimit64", 0, RLIMIT_STACK, 0, POINTER), OBJECT(3, limit)),
		    "0, RLIMIT_STACK, NULL, {rlim_cur=8192*1024, rlim_max=RLIM64_INFINITY}");
}

static void test_file_status(G_GNUC_UNUSED void **state)
{
	struct stat file = { .st_mode = S_IFREG | S_ISUID | 0755, .st_size = 42 };
	struct stat device = { .st_mode = S_IFCHR | 0666, .st_rdev = makedev(1, 3) };
	struct statx extended = { .stx_mask = STATX_SIZE, .stx_size = 42 };

	assert_args(with(CALL("fstat", 3, POINTER), OBJECT(1, file)),
		    "3, {st_mode=S_IFREG|S_ISUID|0755, st_size=42, ...}");
	assert_args(with(CALL("fstat", 3, POINTER), OBJECT(1, device)),
		    "3, {st_mode=S_IFCHR|0666, st_rdev=makedev(0x1, 0x3), ...}");
	assert_args(with(CALL("statx", 3, 0, 0, STATX_SIZE, POINTER), OBJECT(4, extended)),
		    "3, NULL, AT_STATX_SYNC_AS_STAT, STATX_SIZE, "
		    "{stx_mask=STATX_SIZE, stx_attributes=0, stx_size=42, ...}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_times_in_both_abis),
		cmocka_unit_test(test_a_short_capture_prints_as_a_pointer),
		cmocka_unit_test(test_descriptors),
		cmocka_unit_test(test_wait_status),
		cmocka_unit_test(test_signals),
		cmocka_unit_test(test_processes),
		cmocka_unit_test(test_file_status),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
