#include "view/report/files.h"

#include "flow/file_uses.h"
#include "syscalls/decode.h"
#include "syscalls/describe.h"
#include "view/text.h"

#include <sys/socket.h>

enum { SHOWN_USERS = 3, NONE = -1 };

/* A syscall that moves data. */
struct transfer {
	const char *name;
	/* Which of its files it reads and writes. */
	int source, target;
	/* The argument that may hold MSG_PEEK, if not 0. */
	unsigned flags;
	bool counts_messages;
};

static const struct transfer *find_transfer(const struct syscall_call *call)
{
	static const struct transfer transfers[] = {
		{ "read", 0, NONE },
		{ "write", NONE, 0 },
		{ "pread64", 0, NONE },
		{ "pwrite64", NONE, 0 },
		{ "readv", 0, NONE },
		{ "writev", NONE, 0 },
		{ "preadv", 0, NONE },
		{ "pwritev", NONE, 0 },
		{ "preadv2", 0, NONE },
		{ "pwritev2", NONE, 0 },
		{ "recvfrom", 0, NONE, 3 },
		{ "sendto", NONE, 0 },
		{ "recvmsg", 0, NONE, 2 },
		{ "sendmsg", NONE, 0 },
		{ "recvmmsg", 0, NONE, 3, true },
		{ "sendmmsg", NONE, 0, 0, true },
		{ "sendfile", 1, 0 },
		{ "sendfile64", 1, 0 },
		{ "splice", 0, 1 },
		{ "copy_file_range", 0, 1 },
		{ "tee", NONE, 1 },
	};
	const char *name = syscall_name(call->abi, call->nr);
	for (size_t i = 0; name && i < G_N_ELEMENTS(transfers); i++) {
		if (g_str_equal(transfers[i].name, name))
			return &transfers[i];
	}
	return NULL;
}

/* False if some of the messages are not on record. */
static bool sum_messages(const struct syscall_call *call, int64_t *ret)
{
	g_auto(SyscallValues) values;
	syscall_decode_args(call, SYSCALL_DETAIL_BRIEF, &values);
	int64_t left = call->result;
	*ret = 0;
	for (size_t i = 0; i < values.count && left; i++) {
		if (!g_strcmp0(values.items[i].name, "msg_len")) {
			*ret += (int64_t)values.items[i].number;
			left--;
		}
	}
	return !left;
}

static void add_bytes(struct report_row *const *rows, size_t count, const struct syscall_call *call)
{
	const struct transfer *transfer =
		call->has_result && call->result > 0 ? find_transfer(call) : NULL;
	if (!transfer || (transfer->flags && call->args[transfer->flags] & MSG_PEEK))
		return;
	int64_t bytes = call->result;
	bool is_whole = !transfer->counts_messages || sum_messages(call, &bytes);
	const int files[] = { transfer->source, transfer->target };
	const enum report_column columns[] = { COLUMN_READ, COLUMN_WRITTEN };
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		if (files[i] == NONE)
			continue;
		/* A copy within one file has one row. */
		struct report_row *row = rows[MIN((size_t)files[i], count - 1)];
		row->values[columns[i]] += bytes;
		row->partial |= is_whole ? 0 : COLUMN_BIT(columns[i]);
	}
}

static void add_user(struct report_row *row, struct report_row *process)
{
	if (!row->users)
		row->users = g_ptr_array_new();
	/* The newest is the likeliest. */
	for (guint i = row->users->len; i--;) {
		if (row->users->pdata[i] == process)
			return;
	}
	g_ptr_array_add(row->users, process);
}

size_t report_files_add(struct report_table *table, const struct flow_event *event,
			struct report_row *process, struct report_row *ret[MAX_FILES_OF_SYSCALL])
{
	if (!event->files)
		return 0;
	const char *const names[] = { event->files->first, event->files->second };
	size_t count = names[1] ? 2 : 1;
	for (size_t i = 0; i < count; i++) {
		ret[i] = report_table_get(table, names[i], names[i], NULL);
		add_user(ret[i], process);
	}
	add_bytes(ret, count, &event->syscall->call);
	return count;
}

void report_file_append_users(const struct report_row *row, GString *out)
{
	if (!row->users)
		return;
	for (guint i = 0; i < MIN(row->users->len, SHOWN_USERS); i++) {
		const struct report_row *user = row->users->pdata[i];
		g_string_append_printf(out, "%s%s[%d]", i ? ", " : "  (", user->name, user->pid);
	}
	if (row->users->len > SHOWN_USERS)
		g_string_append_printf(out, ", %u more", row->users->len - SHOWN_USERS);
	g_string_append_c(out, ')');
}

void report_file_append_json_users(const struct report_row *row, GString *out)
{
	g_string_append(out, ",\"users\":[");
	for (guint i = 0; row->users && i < row->users->len; i++) {
		const struct report_row *user = row->users->pdata[i];
		text_append_json_value(out, i ? ",{\"name\":" : "{\"name\":", user->name);
		g_string_append_printf(out, ",\"pid\":%d}", user->pid);
	}
	g_string_append_c(out, ']');
}
