#include "view/diff/node_words.h"
#include "view/diff/print.h"
#include "view/text.h"

/* Appends keys, without braces. */
static void append_words(const struct joint_tree *tree, uint32_t node, enum run run, GString *out)
{
	static const char *const kinds[] = {
		[LABEL_CALL] = "call", [LABEL_SYSCALL] = "syscall", [LABEL_SIGNAL] = "signal",
		[LABEL_EXIT] = "exit", [LABEL_DATA] = "data",	    [LABEL_RESULT] = "data",
	};
	text_append_json_value(out, "\"kind\":", kinds[label_of(tree, node)->kind]);
	text_append_json_value(out, ",\"text\":", node_text(tree, node, run));
	const struct source_place *site = node_site(tree, node, run);
	if (site) {
		text_append_json_value(out, ",\"file\":", site->file);
		g_string_append_printf(out, ",\"line\":%u", site->line);
	}
}

static void append_place(const struct joint_tree *tree, uint32_t node, enum run run, GString *out)
{
	if (!node) {
		g_string_append(out, "null");
		return;
	}
	const struct visit *visit = &tree->nodes[node].visits[run];
	append_words(tree, node, run, g_string_append_c(out, '{'));
	text_append_json_value(out, ",\"thread\":", node_thread(tree, node, run));
	g_string_append_printf(out, ",\"count\":%u,\"path\":[", visit->count);
	g_autoptr(GArray) callers = node_callers(tree, node);
	for (guint i = 0; i < callers->len; i++) {
		append_words(tree, g_array_index(callers, uint32_t, i), run,
			     g_string_append(out, i ? ",{" : "{"));
		g_string_append_c(out, '}');
	}
	g_string_append(out, "],\"after\":[");
	const char *moments[MOMENTS_BEFORE];
	unsigned count = node_moments_before(tree, node, run, moments);
	for (unsigned i = 0; i < count; i++)
		text_append_json_value(out, i ? "," : "", moments[i]);
	g_string_append(out, "]}");
}

static void append_pair(const struct joint_tree *tree, const char *event,
			const uint32_t nodes[RUNS], GString *out)
{
	text_append_json_value(out, "{\"event\":", event);
	for (enum run run = 0; run < RUNS; run++) {
		g_string_append_printf(out, ",\"%s\":", run_name(run));
		append_place(tree, nodes[run], run, out);
	}
	g_string_append(out, "}\n");
}

static void append_list(const struct findings *findings, enum run run, uint64_t top, GString *out)
{
	const GArray *real = findings->real[run];
	for (guint i = 0; i < MIN(real->len, top); i++) {
		const struct difference *difference = &g_array_index(real, struct difference, i);
		text_append_json_value(out, "{\"event\":\"only\",\"run\":", run_name(run));
		append_place(findings->tree, difference->node, run,
			     g_string_append(out, ",\"what\":"));
		append_place(findings->tree, difference->effect, run,
			     g_string_append(out, ",\"effect\":"));
		g_string_append(out, "}\n");
	}
}

void diff_append_jsonl(const struct findings *findings, const struct diff_layout *layout,
		       GString *out)
{
	const struct joint_tree *tree = findings->tree;
	const char *verdict = layout->is_incomplete ? "unknown" : "same";
	if (findings_differ(findings)) {
		verdict = "different";
		append_pair(tree, "parting", findings->parting, out);
	}
	for (unsigned i = 0; i < findings->clue_count; i++)
		append_pair(tree, "data", findings->clues[i], out);
	append_list(findings, RUN_BAD, layout->top, out);
	append_list(findings, RUN_GOOD, layout->top, out);
	text_append_json_value(out, "{\"event\":\"summary\",\"verdict\":", verdict);
	text_append_json_value(out, ",\"good_end\":", tree->endings[RUN_GOOD]);
	text_append_json_value(out, ",\"bad_end\":", tree->endings[RUN_BAD]);
	g_string_append_printf(out, ",\"complete\":%s,\"minor\":%u,\"notes\":[",
			       layout->is_incomplete ? "false" : "true", findings->minor_count);
	for (guint i = 0; i < layout->notes->len; i++)
		text_append_json_value(out, i ? "," : "", layout->notes->pdata[i]);
	g_string_append(out, "]}\n");
}
