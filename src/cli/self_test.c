#include "cli/self_test.h"

#include "syscalls/describe.h"

#include "cli/self_test_calls.h"
#include "flow/flow.h"
#include "view/gap_words.h"

#include <errno.h>
#include <unistd.h>

/* A transcript has `NAME(` for a call, `)` for a return, and a word for a syscall or a gap. */
#define CALLS(syscall) "test(leaf()leaf()leaf()outer(inner(" syscall ")leaf()))"
#define CALL_PATH "test(outer(inner(lseek)))"
enum { TRANSCRIPT_LIMIT = 120 };

struct transcript {
	GString *text;
	/* Frames of the sequence that are open. */
	unsigned depth;
};

void self_test_run(void)
{
	ptflow_test();
	_exit(0);
}

static const char *short_name(const struct function *function)
{
	if (!function)
		return "?";
	if (g_str_equal(function->name, SELF_TEST_FUNCTION))
		return "test";
	if (g_str_has_prefix(function->name, SELF_TEST_FUNCTION "_"))
		return function->name + strlen(SELF_TEST_FUNCTION "_");
	return function->name;
}

static const char *syscall_word(const struct syscall_record *syscall)
{
	if (!syscall)
		return "syscall";
	const struct syscall_call *call = &syscall->call;
	bool is_right = syscall_is(&syscall->call, "lseek") && call->has_args &&
			call->args[1] == SELF_TEST_OFFSET && call->has_result &&
			call->result == -EBADF;
	return is_right ? "lseek" : "wrong-syscall";
}

static void transcribe(struct transcript *transcript, const struct flow_event *event)
{
	bool begins = event->type == FLOW_CALL && event->function &&
		      g_str_equal(event->function->name, SELF_TEST_FUNCTION);
	if ((!transcript->depth && !begins) || transcript->text->len > TRANSCRIPT_LIMIT)
		return;
	switch (event->type) {
	case FLOW_CALL:
		transcript->depth++;
		g_string_append_printf(transcript->text, "%s(", short_name(event->function));
		break;
	case FLOW_RETURN:
		transcript->depth--;
		g_string_append_c(transcript->text, ')');
		break;
	case FLOW_SYSCALL:
		g_string_append(transcript->text, syscall_word(event->syscall));
		break;
	case FLOW_GAP:
		g_string_append_printf(transcript->text, "<gap: %s>",
				       gap_reason_name(event->gap->reason));
		break;
	default:
		break;
	}
}

static char *transcribe_all(struct timeline *timeline, GPtrArray *notes)
{
	g_autoptr(Flow) flow = flow_create(timeline, &(struct flow_options){ 0 });
	struct transcript transcript = { g_string_new(NULL) };
	struct flow_batch batch = { 0 };
	while (flow_next(flow, &batch)) {
		for (size_t i = 0; i < batch.count; i++)
			transcribe(&transcript, &batch.events[i]);
	}
	flow_batch_deinit(&batch);
	g_ptr_array_extend_and_steal(
		notes, gap_totals_summarise(flow_gap_totals(flow), timeline_facts(timeline)));
	return g_string_free(transcript.text, false);
}

bool self_test_check(struct perfdata_file *file, bool has_calls, GPtrArray *notes, GError **error)
{
	const struct timeline_options options = { .decoder = DECODER_FAST };
	g_autoptr(TaskPool) pool = task_pool_create(1);
	g_autoptr(Timeline) timeline = timeline_create(file, &options, pool, error);
	if (!timeline)
		return false;
	const struct timeline_facts *facts = timeline_facts(timeline);
	for (guint i = 0; i < facts->notes->len; i++)
		g_ptr_array_add(notes, g_strdup(facts->notes->pdata[i]));

	const char *expected = CALL_PATH;
	/* An ordinary user may be allowed PT but no tracepoints, and a note then says so. */
	if (has_calls)
		expected = facts->has_syscalls ? CALLS("lseek") : CALLS("syscall");
	g_autofree char *seen = transcribe_all(timeline, notes);
	if (g_str_equal(seen, expected))
		return true;
	g_set_error(error, PERFDATA_FILE_ERROR, 0,
		    "the recording is wrong: %s ran, but it shows %s", expected,
		    *seen ? seen : "none of that");
	return false;
}
