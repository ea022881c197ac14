#include "perfdata/syscall_layout.h"

#include <event-parse.h>
#include <glib.h>

static void describe(struct tep_event *event, const char *values_name, int values_size,
		     struct syscall_tracepoint *ret)
{
	const struct tep_format_field *nr = tep_find_field(event, "id");
	const struct tep_format_field *values = tep_find_field(event, values_name);
	if (!nr || !values || nr->size != sizeof(int64_t) || values->size != values_size)
		return;
	*ret = (struct syscall_tracepoint){
		.is_known = true,
		.id = (uint64_t)event->id,
		.nr_offset = (uint32_t)nr->offset,
		.values_offset = (uint32_t)values->offset,
	};
}

/* libtraceevent trusts its input and leaks what it rejects, so it gets only the kernel's shape. */
static bool is_well_formed(const char *text)
{
#define WORD "(?!const\\b|volatile\\b)[a-z][a-z0-9_]{0,31}"
#define FIELDS                                              \
	"(\\tfield:(" WORD " ){1,3}" WORD "(\\[[1-9]\\])?;" \
	"\\toffset:\\d{1,4};\\tsize:\\d{1,4};\\tsigned:[01];\\n){1,16}\\n"
	return g_regex_match_simple(
		"\\Aname: sys_(enter|exit)\\nID: \\d{1,5}\\nformat:\\n" FIELDS FIELDS "\\z", text,
		G_REGEX_RAW, 0);
}

static void read_format(struct cursor format, struct syscall_layout *layout)
{
	/* The print format is a language of its own, and of no use here. */
	g_autofree char *text = g_strndup((const char *)format.at, format.left);
	char *print = strstr(text, "print fmt:");
	if (print)
		*print = '\0';
	if (!is_well_formed(text))
		return;
	g_autofree char *fields = g_strconcat(text, "print fmt: \"\"\n", NULL);

	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;
	if (tep && !tep_parse_format(tep, &event, fields, strlen(fields), "raw_syscalls") &&
	    event) {
		if (!strcmp(event->name, "sys_enter"))
			describe(event, "args", 6 * sizeof(uint64_t), &layout->enter);
		else if (!strcmp(event->name, "sys_exit"))
			describe(event, "ret", sizeof(int64_t), &layout->exit);
	}
	tep_free(tep);
}

static struct cursor take_sized(struct cursor *data)
{
	return cursor_split(data, cursor_u64(data));
}

void syscall_layout_read(struct cursor data, struct syscall_layout *layout)
{
	const size_t magic_size = 10;
	const size_t machine_size = 6; /* byte order, size of long, page size */
	cursor_take(&data, magic_size);
	cursor_string(&data);
	cursor_take(&data, machine_size);
	for (int header = 0; header < 2; header++) {
		cursor_string(&data);
		take_sized(&data);
	}
	for (uint32_t ftrace = cursor_u32(&data); ftrace && !data.overrun; ftrace--)
		take_sized(&data);

	for (uint32_t systems = cursor_u32(&data); systems && !data.overrun; systems--) {
		bool wanted = !strcmp(cursor_string(&data), "raw_syscalls");
		for (uint32_t events = cursor_u32(&data); events && !data.overrun; events--) {
			struct cursor format = take_sized(&data);
			if (wanted && format.left)
				read_format(format, layout);
		}
	}
}
