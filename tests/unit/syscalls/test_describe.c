#include "calls.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

static void test_open_has_a_mode_only_when_it_creates(G_GNUC_UNUSED void **state)
{
	assert_args(CALL("openat", AT_FDCWD, POINTER, O_CLOEXEC | O_DIRECTORY, 0777),
		    "AT_FDCWD, 0x1000, O_RDONLY|O_CLOEXEC|O_DIRECTORY");
	assert_args(CALL("openat", 0xffffff9c, 0, O_WRONLY | O_CREAT, 0644),
		    "AT_FDCWD, NULL, O_WRONLY|O_CREAT, 0644");
	assert_args(CALL("open", POINTER, O_RDWR | O_TMPFILE, 0), "0x1000, O_RDWR|O_TMPFILE, 000");
	assert_args(CALL("open", POINTER, O_SYNC | 0x40000000),
		    "0x1000, O_RDONLY|O_SYNC|0x40000000");
}

static void test_flags_and_constants(G_GNUC_UNUSED void **state)
{
	assert_args(CALL("mmap", 0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			 0xffffffff, 0),
		    "NULL, 8192, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0");
	assert_args(CALL("mprotect", POINTER, 4096, 0), "0x1000, 4096, PROT_NONE");
	assert_args(CALL("access", POINTER, 0), "0x1000, F_OK");
	assert_args(CALL("unlinkat", 3, POINTER, 0), "3, 0x1000, 0");
	assert_args(CALL("lseek", 3, -5, SEEK_END), "3, -5, SEEK_END");
	assert_args(CALL("lseek", 3, 0, 99), "3, 0, 0x63");
	assert_args(CALL("kill", -1, 9), "-1, SIGKILL");
	assert_args(CALL("kill", 7, 0), "7, 0");
	assert_args(CALL("mknod", POINTER, 010600, 0), "0x1000, S_IFIFO|0600");
	assert_args(CALL("msgget", 0, 01600), "IPC_PRIVATE, IPC_CREAT|0600");
	assert_args(CALL("fchown", 3, 0xffffffff, 4000000000), "3, -1, 4000000000");
	assert_args(CALL("getpid", 1, 2), "");
}

static void test_the_operation_decides_the_arguments(G_GNUC_UNUSED void **state)
{
	assert_args(CALL("futex", POINTER, FUTEX_WAKE_PRIVATE, 1, 9, 9, 9),
		    "0x1000, FUTEX_WAKE_PRIVATE, 1");
	assert_args(CALL("futex", POINTER, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 0, 0,
			 9, -1),
		    "0x1000, FUTEX_WAIT_BITSET_PRIVATE|FUTEX_CLOCK_REALTIME, 0, NULL, "
		    "FUTEX_BITSET_MATCH_ANY");
	assert_args(CALL("fcntl", 3, F_GETFL, 9), "3, F_GETFL");
	assert_args(CALL("fcntl", 3, F_SETFD, 1), "3, F_SETFD, FD_CLOEXEC");
	assert_args(CALL("ioctl", 1, TIOCGWINSZ, POINTER), "1, TIOCGWINSZ, 0x1000");
	assert_args(CALL("ioctl", 1, _IOR(0xee, 2, int), 0),
		    "1, _IOC(_IOC_READ, 0xee, 0x2, 0x4), 0");
	assert_args(CALL("prctl", PR_SET_PDEATHSIG, 15, 9), "PR_SET_PDEATHSIG, SIGTERM");
	assert_args(CALL("socket", AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 6),
		    "AF_INET6, SOCK_STREAM|SOCK_CLOEXEC, IPPROTO_TCP");
	assert_args(CALL("socket", AF_NETLINK, SOCK_RAW, 0), "AF_NETLINK, SOCK_RAW, NETLINK_ROUTE");
}

static void test_i386_joins_split_values(G_GNUC_UNUSED void **state)
{
	assert_args(CALL32("pread64", 3, POINTER, 9, 1, 2), "3, 0x1000, 9, 8589934593");
	assert_args(CALL("pread64", 3, POINTER, 9, 1, 2), "3, 0x1000, 9, 1");
	assert_args(CALL32("_llseek", 3, 0xffffffff, 0xfffffffe, 0, 1), "3, -2, NULL, SEEK_CUR");
	assert_args(CALL32("fallocate", 3, 0, 0, 1, 5, 0), "3, 0, 4294967296, 5");
	assert_args(CALL("preadv2", 3, POINTER, 1, -1, 0, 8), "3, 0x1000, 1, -1, RWF_NOWAIT");
	assert_args(CALL32("lseek", 3, 0xffffffff, 1), "3, -1, SEEK_CUR");
	assert_args(CALL32("setuid", 0xffff), "-1");
	assert_args(CALL32("chdir", 0xdead00001000), "0x1000");
	assert_args(CALL32("mmap2", 0, 1, 1, 1, 3, 2), "NULL, 1, PROT_READ, MAP_SHARED, 3, 0x2000");
}

static void test_clone_order_differs(G_GNUC_UNUSED void **state)
{
	assert_args(CALL("clone", CLONE_VM | 17, 0, 1, 2, 3),
		    "flags=CLONE_VM|SIGCHLD, stack=NULL, parent_tid=0x1, child_tid=0x2, tls=0x3");
	assert_args(CALL32("clone", CLONE_VM | 17, 0, 1, 2, 3),
		    "flags=CLONE_VM|SIGCHLD, stack=NULL, parent_tid=0x1, tls=0x2, child_tid=0x3");
}

static void test_i386_arguments_in_memory(G_GNUC_UNUSED void **state)
{
	uint32_t map[] = { 0, 4096, PROT_READ, MAP_PRIVATE, -1, 0 };
	uint32_t send[] = { 3, POINTER, 5, MSG_NOSIGNAL, 9, 9 };

	assert_args(with(CALL32("mmap", POINTER), OBJECT(0, map)),
		    "{addr=NULL, len=4096, prot=PROT_READ, flags=MAP_PRIVATE, fd=-1, offset=0}");
	assert_args(with(CALL32("socketcall", 9, POINTER), OBJECT(1, send)),
		    "SYS_SEND, {fd=3, buf=0x1000, len=5, flags=MSG_NOSIGNAL}");
	assert_args(with(CALL32("socketcall", 21, POINTER), OBJECT(1, send)), "0x15, 0x1000");
}

static void test_unknown_number(G_GNUC_UNUSED void **state)
{
	struct syscall_call call = CALL("no such call", 0, 1, 2, 3, 4, 255);

	assert_null(syscall_name(SYSCALL_ABI_X86_64, -1));
	assert_null(syscall_name(SYSCALL_ABI_X86_64, 400));
	assert_null(syscall_name(SYSCALL_ABI_I386, INT64_MAX));
	assert_args(call, "0, 0x1, 0x2, 0x3, 0x4, 0xff");
	assert_result(call, -38, "-1 ENOSYS");
}

static void test_results(G_GNUC_UNUSED void **state)
{
	assert_result(CALL("read", 0), 12, "12");
	assert_result(CALL("read", 0), -11, "-1 EAGAIN");
	assert_result(CALL("read", 0), -512, "? ERESTARTSYS");
	assert_result(CALL("read", 0), -516, "? ERESTART_RESTARTBLOCK");
	assert_result(CALL("read", 0), -524, "-1 ENOTSUPP");
	assert_result(CALL("read", 0), -4095, "-1 (errno 4095)");
	assert_result(CALL("lseek", 0), INT64_MIN, "-9223372036854775808");
	assert_result(CALL("mmap", 0), 0x7f3a52c00000, "0x7f3a52c00000");
	assert_result(CALL32("mmap2", 0), (int32_t)0xf7f00000, "0xf7f00000");
	assert_result(CALL32("open", 0), 0xfffffffe, "-1 ENOENT");
	assert_result(CALL("umask", 0), 022, "022");
	assert_result(CALL("fcntl", 3, F_GETFL), 0x802, "0x802 (flags O_RDWR|O_NONBLOCK)");
	assert_result(CALL("fcntl", 3, F_GETFD), 0, "0");
	assert_result(CALL("fcntl", 3, F_GETSIG), 10, "10 (SIGUSR1)");
	assert_result(CALL("fcntl", 3, F_GETSIG), 0, "0");
	assert_result(CALL("sched_getscheduler", 0), 0, "0 (SCHED_OTHER)");
}

static void test_facts_about_calls(G_GNUC_UNUSED void **state)
{
	struct syscall_call pending = CALL("read", 0);

	pending.result = -2;
	assert_null(syscall_error_name(&pending));
	pending.has_result = true;
	assert_string_equal(syscall_error_name(&pending), "ENOENT");
	assert_false(syscall_returns(SYSCALL_ABI_X86_64, 231));
	assert_false(syscall_returns(SYSCALL_ABI_I386, 1));
	assert_true(syscall_returns(SYSCALL_ABI_X86_64, 1));
	assert_true(syscall_returns_descriptor(&CALL("fcntl", 3, F_DUPFD)));
	assert_false(syscall_returns_descriptor(&CALL("fcntl", 3, F_GETFD)));
	assert_string_equal(syscall_signal_name(11), "SIGSEGV");
	assert_string_equal(syscall_signal_name(34), "SIGRT_2");
	assert_null(syscall_signal_name(0));
	assert_null(syscall_signal_name(65));
}

static void test_strings_and_buffers(G_GNUC_UNUSED void **state)
{
	struct syscall_call chdir_call = CALL("chdir", POINTER);

	assert_args(with(chdir_call, TEXT(0, "/etc", 0)), "\"/etc\"");
	assert_args(with(chdir_call, TEXT(0, "/etc\0junk", 0)), "\"/etc\"");
	assert_args(with(chdir_call, TEXT(0, "/et", SYSCALL_CAPTURE_CUT)), "\"/et\"...");
	assert_args(with(chdir_call, TEXT(1, "/etc", 0)), "0x1000");
	assert_args(with(CALL("write", 1, POINTER, 3), TEXT(1, "a\0\n", 0)), "1, \"a\\0\\n\", 3");
	assert_args(with(CALL("writev", 1, POINTER, 2), TEXT(1, "ab", 0)),
		    "1, [{iov_base=\"ab\"}, ...], 2");
}

static void test_argv_but_never_the_environment(G_GNUC_UNUSED void **state)
{
	struct syscall_call call = CALL("execve", 0, POINTER, POINTER);

	assert_args(with(call, TEXT(1, "ls\0\0-l\0", 0)), "NULL, [\"ls\", \"\", \"-l\"], 0x1000");
	assert_args(with(call, TEXT(1, "ls\0-", SYSCALL_CAPTURE_CUT)),
		    "NULL, [\"ls\", \"-\"..., ...], 0x1000");
	assert_args(with(call, TEXT(1, "", 0)), "NULL, [], 0x1000");
	assert_args(with(call, TEXT(2, "KEY=secret", 0)), "NULL, 0x1000, 0x1000");
}

static void test_descriptor_paths(G_GNUC_UNUSED void **state)
{
	enum { PATH = SYSCALL_CAPTURE_DESCRIPTOR_PATH };

	assert_args(with(CALL("close", 3), TEXT(0, "/etc/passwd", PATH)), "3</etc/passwd>");
	assert_args(with(CALL("close", 3), TEXT(0, "/a>b", PATH | SYSCALL_CAPTURE_CUT)),
		    "3</a\\76b...>");
	assert_args(with(CALL("close", 3), TEXT(0, "UNIX:[1->2,\"\n\"]", PATH)),
		    "3<UNIX:[1->2,\"\\n\"]>");
	assert_args(with(CALL("close", 3), TEXT(0, "/a><char 1:3>", PATH)), "3</a\\76<char 1:3>>");
	assert_args(with(CALL("chdir", POINTER), TEXT(0, "/x", PATH)), "0x1000");
	assert_result(with(CALL("dup", 3), TEXT(SYSCALL_MAX_ARGS, "/x", PATH)), 4, "4</x>");
}

static void test_values(G_GNUC_UNUSED void **state)
{
	struct syscall_call call =
		with(CALL("openat", 0xffffff9c, POINTER, 0x100000002), TEXT(1, "/etc\0", 0));
	struct syscall_plain_arg values[SYSCALL_MAX_ARGS];

	assert_int_equal(syscall_plain_args(&call, values), 4);
	assert_true(values[0].is_signed && values[0].is_descriptor && !values[0].is_path);
	assert_int_equal(values[0].number, -100);
	assert_null(values[0].text);
	assert_true(values[1].is_path && !values[1].is_descriptor);
	assert_int_equal(values[1].text_size, 4);
	assert_memory_equal(values[1].text, "/etc", 4);
	assert_int_equal(values[2].number, 2);

	/* Scripts rely on what the first release gave for these. */
	call = with(CALL("prctl", PR_GET_NAME, POINTER), TEXT(1, "name", 0));
	syscall_plain_args(&call, values);
	assert_null(values[1].text);
	assert_int_equal(values[1].number, POINTER);
	syscall_plain_args(&CALL("request_key", 0, 0, 0, 0xfffffffe), values);
	assert_true(values[3].is_signed);
	assert_int_equal(values[3].number, -2);
}

/* Each capture has a block of its own, so that a sanitizer sees any read beyond it. */
static void describe_random_call(GRand *random, enum syscall_abi abi, int64_t nr, GString *out)
{
	struct syscall_capture captures[SYSCALL_MAX_ARGS + 1];
	struct syscall_call call = { abi,
				     true,
				     true,
				     nr,
				     .result = g_rand_int_range(random, -600, 9999),
				     .captures = captures,
				     .capture_count = G_N_ELEMENTS(captures) };
	g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; i < G_N_ELEMENTS(captures); i++) {
		int range = g_rand_boolean(random) ? 20 : 256;
		uint16_t size = g_rand_int_range(random, 1, range);
		uint8_t *bytes = g_malloc(size);

		for (size_t at = 0; at < size; at++)
			bytes[at] = g_rand_int_range(random, 0, 4)
					    ? g_rand_int_range(random, 0, range)
					    : 0;
		g_ptr_array_add(blocks, bytes);
		uint64_t word = g_rand_boolean(random) ? bytes[0]
						       : g_rand_int(random) * UINT64_C(0x100000001);
		captures[i] =
			(struct syscall_capture){ bytes, size,
						  g_rand_boolean(random) ? i : CAPTURE_BY_ADDRESS,
						  g_rand_int_range(random, 0, 6), word };
		if (i < SYSCALL_MAX_ARGS)
			call.args[i] = word;
	}
	syscall_append_args(&call, out);
	syscall_append_result(&call, out);
}

static void test_any_call_gives_clean_text(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GString) text = g_string_new(NULL);

	for (int i = 0; i < 2 * 40 * SYSCALL_NR_LIMIT; i++) {
		g_string_truncate(text, 0);
		describe_random_call(random, i % 2, i / 2 % SYSCALL_NR_LIMIT, text);
		assert_true(g_utf8_validate_len(text->str, text->len, NULL));
		for (const char *at = text->str; *at; at = g_utf8_next_char(at))
			assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
	}
}

static void test_identical_calls_read_alike(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) first = g_string_new(NULL);
	g_autoptr(GString) second = g_string_new(NULL);
	unsigned spare_registers = 0;
	for (int64_t nr = 0; nr < SYSCALL_NR_LIMIT; nr++) {
		for (size_t i = 0; i < SYSCALL_MAX_ARGS; i++) {
			const struct syscall_call a = { .has_args = true, .nr = nr };
			struct syscall_call b = a;
			b.args[i] = UINT64_MAX;
			if (!syscall_is_identical(&a, &b))
				continue;
			spare_registers++;
			syscall_append_args(&a, g_string_truncate(first, 0));
			syscall_append_args(&b, g_string_truncate(second, 0));
			assert_string_equal(first->str, second->str);
		}
	}
	assert_true(spare_registers > 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_open_has_a_mode_only_when_it_creates),
		cmocka_unit_test(test_flags_and_constants),
		cmocka_unit_test(test_the_operation_decides_the_arguments),
		cmocka_unit_test(test_i386_joins_split_values),
		cmocka_unit_test(test_clone_order_differs),
		cmocka_unit_test(test_i386_arguments_in_memory),
		cmocka_unit_test(test_unknown_number),
		cmocka_unit_test(test_results),
		cmocka_unit_test(test_facts_about_calls),
		cmocka_unit_test(test_strings_and_buffers),
		cmocka_unit_test(test_argv_but_never_the_environment),
		cmocka_unit_test(test_descriptor_paths),
		cmocka_unit_test(test_values),
		cmocka_unit_test(test_identical_calls_read_alike),
		cmocka_unit_test(test_any_call_gives_clean_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
