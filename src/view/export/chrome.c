/* The JSON of Chrome's trace viewer, one event a line. */
#include "view/export/slices.h"
#include "view/text.h"

struct chrome {
	struct slice_writer writer;
	const char *separator;
};

static char *begin_event(struct chrome *chrome, const char *phase, const struct slice_track *track)
{
	char *at = put_string(text_reserve(chrome->writer.spool.text, 0), chrome->separator);
	chrome->separator = ",\n";
	at = put_string(put_string(at, "{\"ph\":"), phase);
	at = put_signed(put_string(at, ",\"pid\":"), track->pid);
	return put_signed(put_string(at, ",\"tid\":"), track->tid);
}

static void write_name(struct chrome *chrome, const struct slice_track *track, const char *key,
		       const char *name)
{
	GString *out = chrome->writer.spool.text;
	text_commit(out, begin_event(chrome, "\"M\"", track));
	g_string_append_printf(out, ",\"name\":\"%s\",\"args\":{\"name\":", key);
	text_append_json(out, name, strlen(name));
	g_string_append(out, "}}");
}

static void name_track(struct slice_writer *writer, const struct slice_track *track,
		       const char *name)
{
	if (track->pid == track->tid)
		write_name((struct chrome *)writer, track, "process_name", name);
	write_name((struct chrome *)writer, track, "thread_name", name);
}

static void write_edge(struct slice_writer *writer, const struct slice_edge *edge)
{
	static const char *const phases[] = {
		[SLICE_BEGIN] = "\"B\"",
		[SLICE_END] = "\"E\"",
		[SLICE_INSTANT] = "\"i\",\"s\":\"t\"",
	};
	GString *out = writer->spool.text;
	char *at = begin_event((struct chrome *)writer, phases[edge->phase], edge->track);
	at = put_unsigned(put_string(at, ",\"ts\":"), edge->time / 1000);
	at = put_padded(put_string(at, "."), edge->time % 1000, 3, '0');
	if (edge->category)
		at = put_string(put_string(put_string(at, ",\"cat\":\""), edge->category), "\"");
	text_commit(out, put_string(at, ",\"name\":"));
	text_append_json(out, edge->name, strlen(edge->name));
	for (size_t i = 0; i < edge->detail_count; i++) {
		const struct slice_detail *detail = &edge->details[i];
		at = put_string(text_reserve(out, 0), i ? ",\"" : ",\"args\":{\"");
		at = put_string(put_string(at, detail->key), "\":");
		text_commit(out, detail->text ? at : put_unsigned(at, detail->number));
		if (detail->text)
			text_append_json(out, detail->text, strlen(detail->text));
	}
	g_string_append(out, edge->detail_count ? "}}" : "}");
}

int export_chrome(const struct export_job *job)
{
	struct chrome chrome = { { name_track, write_edge, spool_create(job->fd) }, "\n" };
	g_string_append(chrome.writer.spool.text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	slices_write(job, &chrome.writer);
	g_string_append(chrome.writer.spool.text, "\n]}\n");
	return spool_finish(&chrome.writer.spool);
}
