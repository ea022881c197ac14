#include "record/sink/sample_events.h"

#include "perfdata/writer_features.h"
#include "perfdata/writer_records.h"

#define FIELD(declaration, offset, size, is_signed) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

/* clang-format off */
#define FORMAT(name, fields, print) \
	"name: " name "\nID: %d\nformat:\n" \
	FIELD("unsigned short common_type", 0, 2, 0) \
	FIELD("unsigned char common_flags", 2, 1, 0) \
	FIELD("unsigned char common_preempt_count", 3, 1, 0) \
	FIELD("int common_pid", 4, 4, 1) "\n" \
	FIELD("long id", 8, 8, 1) fields "\nprint fmt: " print "\n"

#define ENTER_FORMAT FORMAT("sys_enter", FIELD("unsigned long args[6]", 16, 48, 0), \
	"\"NR %%ld (%%lx, %%lx, %%lx, %%lx, %%lx, %%lx)\", REC->id, REC->args[0], REC->args[1], " \
	"REC->args[2], REC->args[3], REC->args[4], REC->args[5]")
#define EXIT_FORMAT FORMAT("sys_exit", FIELD("long ret", 16, 8, 1), \
	"\"NR %%ld = %%ld\", REC->id, REC->ret")

/* Describes ftrace's pages. The file has none, but perf insists on parsing this. */
static const char header_page[] =
	FIELD(" u64 timestamp", 0, 8, 0)
	FIELD(" local_t commit", 8, 8, 1)
	FIELD(" int overwrite", 8, 1, 1)
	FIELD(" char data", 16, 4080, 1);
/* clang-format on */

static void append(GArray *events, const char *name, const uint64_t *id, uint64_t type,
		   uint64_t fields)
{
	struct perfdata_writer_event event = {
		.name = name,
		.attr = {
			.type = PERF_TYPE_TRACEPOINT,
			.config = type,
			.sample_period = 1,
			.sample_type = PERFDATA_WRITER_SAMPLE_TYPE | PERF_SAMPLE_RAW | fields,
			.sample_id_all = 1,
			.exclude_callchain_kernel = 1,
		},
		.ids = id,
		.id_count = 1,
	};
	g_array_append_val(events, event);
}

void sample_events_append(GArray *events)
{
	static const uint64_t ids[] = { SAMPLE_EVENTS_ENTER_ID, SAMPLE_EVENTS_EXIT_ID };
	append(events, "raw_syscalls:sys_enter", &ids[0], SAMPLE_EVENTS_ENTER_TYPE,
	       PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN);
	append(events, "raw_syscalls:sys_exit", &ids[1], SAMPLE_EVENTS_EXIT_TYPE, 0);
}

void sample_events_describe(struct perfdata_writer *writer)
{
	g_autofree char *entry = g_strdup_printf(ENTER_FORMAT, SAMPLE_EVENTS_ENTER_TYPE);
	g_autofree char *exit = g_strdup_printf(EXIT_FORMAT, SAMPLE_EVENTS_EXIT_TYPE);
	const char *formats[] = { entry, exit };
	struct perfdata_tracing_texts texts = {
		.header_page = header_page,
		.header_event = "",
		.system = "raw_syscalls",
		.formats = formats,
		.format_count = G_N_ELEMENTS(formats),
	};
	perfdata_writer_add_feature(writer, PERFDATA_FEATURE_TRACING_DATA,
				    perfdata_encode_tracing_data(&texts));
}
