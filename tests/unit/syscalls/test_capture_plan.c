/* Captures from this process's own memory, and checks how the call then reads. */
#include "calls.h"
#include "syscalls/captures.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT(OBJECT) ((uintptr_t)(OBJECT))

enum { STRING_LIMIT = 8, ERESTARTSYS = 512 };

struct bench {
	struct syscall_call call;
	GArray *captures;
	GPtrArray *blocks;
};

static size_t read_own(G_GNUC_UNUSED void *context, uint64_t address, void *ret, size_t size,
		       bool stops_at_nul)
{
	size_t done = 0;
	for (uint8_t *bytes = ret; done < size && !(stops_at_nul && done && !bytes[done - 1]);
	     done++) {
		const struct iovec ours = { bytes + done, 1 };
		const struct iovec theirs = { (void *)(address + done), 1 };
		if (process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0) != 1)
			break;
	}
	return done;
}

static void capture(struct bench *bench)
{
	const struct capture_source source = { read_own, .string_limit = STRING_LIMIT };
	struct captures *captures = g_new(struct captures, 1);
	struct capture_batch batch;
	g_ptr_array_add(bench->blocks, captures);
	captures_begin(captures, &bench->call, &source);
	assert_false(captures_take(captures, &source, &batch));
	const uint8_t *at = batch.bytes;
	for (size_t i = 0; i < batch.count; i++) {
		struct capture_header header;
		memcpy(&header, at, sizeof(header));
		size_t prefix = header.argument == CAPTURE_BY_ADDRESS ? sizeof(uint64_t) : 0;
		at += sizeof(header);
		struct syscall_capture piece = { at + prefix, header.size - prefix, header.argument,
						 header.flags };
		memcpy(&piece.address, at, prefix);
		g_array_append_val(bench->captures, piece);
		at += header.size;
	}
	assert_ptr_equal(at, batch.bytes + batch.size);
	bench->call.captures = (const void *)bench->captures->data;
	bench->call.capture_count = bench->captures->len;
}

static void enter(struct bench *bench, struct syscall_call call)
{
	g_array_set_size(bench->captures, 0);
	bench->call = call;
	capture(bench);
}

static void leave(struct bench *bench, int64_t result)
{
	bench->call = returning(bench->call, result);
	capture(bench);
}

static void assert_reads(const struct bench *bench, const char *pattern)
{
	g_autoptr(GString) text = g_string_new(NULL);
	syscall_append_args(&bench->call, text);
	if (bench->call.has_result)
		syscall_append_result(&bench->call, g_string_append(text, " = "));
	if (!g_pattern_match_simple(pattern, text->str))
		fail_msg("%s", text->str);
}

static void lengths_are_as_wide_as_the_kernel_takes_them(void **state)
{
	struct pollfd polled[2] = { { 3, POLLIN } };
	enter(*state, CALL("poll", AT(polled), UINT64_C(1) << 32 | 1, 0));
	assert_reads(*state, "[{fd=3, events=POLLIN}], 1, 0");
	enter(*state, CALL("write", 1, AT("hello world"), UINT64_C(1) << 32));
	assert_reads(*state, "1, \"hello wo\"..., 4294967296");
}

static void an_address_ends_where_its_room_did(void **state)
{
	struct sockaddr_in address = { AF_INET, htons(0x4142), { 0x09090909 } };
	int length = 4;
	enter(*state, CALL("accept", 3, AT(&address), AT(&length)));
	length = sizeof(address);
	leave(*state, 5);
	assert_reads(*state, "3, {sa_family=AF_INET, sa_data=\"AB\"...}, [4 => 16] = 5");
}

static void received_data_is_shared_out_among_iovecs(void **state)
{
	char data[] = "abcdefgh";
	struct iovec vectors[] = { { data, 2 }, { data + 2, 4 }, { data + 6, 2 } };
	enter(*state, CALL("readv", 3, AT(vectors), 3));
	leave(*state, 3);
	assert_reads(*state, "3, [{iov_base=\"ab\", iov_len=2}, {iov_base=\"c\", iov_len=4}, "
			     "{iov_base=\"\", iov_len=2}], 3 = 3");
}

static void each_message_has_its_own_total(void **state)
{
	char data[] = "abcdefgh";
	struct iovec vectors[] = { { data, 4 }, { data + 4, 4 } };
	struct mmsghdr messages[3] = { { { .msg_iov = vectors, .msg_iovlen = 1 }, 1 },
				       { { .msg_iov = vectors + 1, .msg_iovlen = 1 }, 3 } };
	enter(*state, CALL("recvmmsg", 3, AT(messages), 3));
	leave(*state, 2);
	assert_reads(*state, "3, [{*\"a\"*msg_len=1}, {*\"efg\"*msg_len=3}], 3, 0, NULL = 2");
}

static void messages_that_were_not_sent_are_marked(void **state)
{
	struct mmsghdr messages[2] = { 0 };
	enter(*state, CALL("sendmmsg", 3, AT(messages), 2));
	leave(*state, 1);
	assert_reads(*state, "3, [{*msg_len=0}, ...], 2, 0 = 1");
}

static void a_wait_that_may_find_no_child_shows_no_usage(void **state)
{
	struct rusage usage = { 0 };
	enter(*state, CALL("waitid", P_ALL, 0, 0, WEXITED | WNOHANG, AT(&usage)));
	leave(*state, 0);
	assert_reads(*state, "P_ALL, 0, NULL, *, 0x* = 0");
}

static void what_a_failed_call_did_not_write_is_not_shown(void **state)
{
	char data[] = "stale";
	struct iovec vector = { data, 4 };
	struct msghdr message = { .msg_iov = &vector, .msg_iovlen = 1, .msg_flags = MSG_TRUNC };
	enter(*state, CALL("recvmsg", 3, AT(&message), 0));
	leave(*state, -EAGAIN);
	assert_reads(*state, "3, {*iov_base=0x*, msg_controllen=0, ...}, 0 = -1 EAGAIN");
}

static void the_rest_of_a_sleep_is_written_only_on_interruption(void **state)
{
	struct timespec times[] = { { 2 }, { 1 } };
	enter(*state, CALL("nanosleep", AT(times), AT(times + 1)));
	leave(*state, 0);
	assert_reads(*state, "{tv_sec=2, tv_nsec=0}, 0x* = 0");
	enter(*state, CALL("nanosleep", AT(times), AT(times + 1)));
	leave(*state, -ERESTARTSYS);
	assert_reads(*state, "{tv_sec=2, tv_nsec=0}, {tv_sec=1, tv_nsec=0} = ? ERESTARTSYS");
}

static void select_has_notes(void **state)
{
	uint64_t sets[] = { 1 << 3 | 1 << 4 | 1 << 6, 1 << 3 };
	enter(*state, CALL("select", 5, AT(sets), AT(sets + 1)));
	sets[0] = 1 << 4;
	sets[1] = 0;
	leave(*state, 1);
	assert_reads(*state, "5, [3 4], [3], NULL, NULL = 1 (in [4])");
}

static void the_command_selects_what_is_copied(void **state)
{
	struct bench *bench = *state;
	struct timespec timeout = { 1 };
	enter(bench, CALL("futex", POINTER, FUTEX_WAKE_PRIVATE, 1, AT(&timeout)));
	assert_int_equal(bench->call.capture_count, 0);
	enter(bench, CALL("futex", POINTER, FUTEX_WAIT_PRIVATE, 1, AT(&timeout)));
	assert_reads(bench, "0x1000, FUTEX_WAIT_PRIVATE, 1, {tv_sec=1, tv_nsec=0}");
	struct linger linger = { 1, 5 };
	enter(bench, CALL("setsockopt", 3, SOL_SOCKET, SO_LINGER, AT(&linger), sizeof(linger)));
	assert_reads(bench, "3, SOL_SOCKET, SO_LINGER, {l_onoff=1, l_linger=5}, 8");
}

static void the_environment_is_not_copied(void **state)
{
	const char *words[] = { "ls", "", NULL };
	enter(*state, CALL("execve", AT("/bin/ls"), AT(words), AT(words)));
	assert_reads(*state, "\"/bin/ls\", [\"ls\", \"\"], 0x*");
}

static void a_string_is_cut_only_if_it_goes_on(void **state)
{
	g_autofree char *name = g_strnfill(257, 'x');
	enter(*state, CALL("mq_unlink", AT(name)));
	assert_reads(*state, "\"x*x\"...");
	enter(*state, CALL("mq_unlink", AT(name + 1)));
	assert_reads(*state, "\"x*x\"");
}

static void unreadable_memory_and_unknown_calls_give_nothing(void **state)
{
	struct bench *bench = *state;
	const struct iovec vector = { (void *)POINTER, 4 };
	enter(bench, CALL("writev", 1, AT(&vector), 1));
	assert_reads(bench, "1, [{iov_base=0x1000, iov_len=4}], 1");
	enter(bench, CALL("no such call", AT(&vector)));
	assert_int_equal(bench->call.capture_count, 0);
}

static int set_up(void **state)
{
	struct bench *bench = *state = g_new0(struct bench, 1);
	bench->captures = g_array_new(false, false, sizeof(struct syscall_capture));
	bench->blocks = g_ptr_array_new_with_free_func(g_free);
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;
	g_array_unref(bench->captures);
	g_ptr_array_unref(bench->blocks);
	g_free(bench);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lengths_are_as_wide_as_the_kernel_takes_them),
		cmocka_unit_test(an_address_ends_where_its_room_did),
		cmocka_unit_test(received_data_is_shared_out_among_iovecs),
		cmocka_unit_test(each_message_has_its_own_total),
		cmocka_unit_test(messages_that_were_not_sent_are_marked),
		cmocka_unit_test(a_wait_that_may_find_no_child_shows_no_usage),
		cmocka_unit_test(what_a_failed_call_did_not_write_is_not_shown),
		cmocka_unit_test(the_rest_of_a_sleep_is_written_only_on_interruption),
		cmocka_unit_test(select_has_notes),
		cmocka_unit_test(the_command_selects_what_is_copied),
		cmocka_unit_test(the_environment_is_not_copied),
		cmocka_unit_test(a_string_is_cut_only_if_it_goes_on),
		cmocka_unit_test(unreadable_memory_and_unknown_calls_give_nothing),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
