#include "view/diff/node_words.h"
#include "view/diff/print.h"

enum { PATH_FRAMES = 6, ROW_FRAMES = 2 };

static void append_node(const struct joint_tree *tree, uint32_t node, enum run run, GString *out)
{
	g_string_append(out, node_text(tree, node, run));
	const struct source_place *site = node_site(tree, node, run);
	if (site)
		g_string_append_printf(out, " (%s:%u)", source_place_file_name(site), site->line);
}

/* The innermost callers, from main at most. False if there are none. */
static bool append_callers(const struct joint_tree *tree, uint32_t node, enum run run, guint most,
			   GString *out)
{
	g_autoptr(GArray) callers = node_callers(tree, node);
	guint first = callers->len;
	bool is_at_main = false;
	while (first && callers->len - first < most && !is_at_main)
		is_at_main = g_str_equal(
			node_text(tree, g_array_index(callers, uint32_t, --first), run), "main");
	if (first && !is_at_main && most == PATH_FRAMES)
		g_string_append(out, "... > ");
	for (guint i = first; i < callers->len; i++) {
		uint32_t caller = g_array_index(callers, uint32_t, i);
		g_string_append(out, i > first ? " > " : "");
		if (most == PATH_FRAMES && !(is_at_main && i == first))
			append_node(tree, caller, run, out);
		else
			g_string_append(out, node_text(tree, caller, run));
	}
	return callers->len;
}

static void append_pair(const struct joint_tree *tree, const uint32_t nodes[RUNS], GString *out)
{
	for (enum run run = 0; run < RUNS; run++) {
		g_string_append_printf(out, "  %-6s  ", run_name(run));
		if (nodes[run])
			append_node(tree, nodes[run], run, out);
		else
			g_string_append(out, "(not seen to do this here)");
		g_string_append_c(out, '\n');
	}
}

static void append_parting(const struct findings *findings, GString *out)
{
	const struct joint_tree *tree = findings->tree;
	enum run run = findings->parting[RUN_BAD] ? RUN_BAD : RUN_GOOD;
	uint32_t node = findings->parting[run];
	g_string_append_printf(out, "The runs part in %s\n  under   ",
			       node_thread(tree, node, run));
	if (!append_callers(tree, node, run, PATH_FRAMES, out))
		g_string_append(out, "no known function");
	g_string_append_c(out, '\n');
	const char *moments[MOMENTS_BEFORE];
	unsigned count = node_moments_before(tree, node, run, moments);
	for (unsigned i = 0; i < count; i++)
		g_string_append_printf(out, "  %-6s  %s\n", i ? "" : "after", moments[i]);
	append_pair(tree, findings->parting, out);
	if (findings->clue_count)
		g_string_append(out, "Data that differed before that\n");
	for (unsigned i = 0; i < findings->clue_count; i++)
		append_pair(tree, findings->clues[i], out);
}

static void append_row(const struct joint_tree *tree, const struct difference *difference,
		       GString *out)
{
	uint32_t node = difference->node;
	if (append_callers(tree, node, difference->run, ROW_FRAMES, g_string_append(out, "  ")))
		g_string_append(out, " > ");
	if (label_of(tree, node)->kind == LABEL_EXIT)
		g_string_append_printf(out, "%s ", node_thread(tree, node, difference->run));
	append_node(tree, node, difference->run, out);
	if (difference->effect && difference->effect != node)
		append_node(tree, difference->effect, difference->run,
			    g_string_append(out, " ... "));
	g_string_append_c(out, '\n');
}

/* Where not all fit, those with an effect go before the others. */
static void append_list(const struct findings *findings, enum run run, uint64_t top, GString *out)
{
	const GArray *real = findings->real[run];
	if (!real->len)
		return;
	const struct difference *list = &g_array_index(real, struct difference, 0);
	uint64_t effects = 0;
	for (guint i = 0; i < real->len; i++)
		effects += list[i].effect && effects < top;
	uint64_t others = top - effects;
	g_string_append_printf(out, "Only in the %s run", run_name(run));
	if (real->len > top)
		g_string_append_printf(out, " (%u of %u; see --top)", (guint)top, real->len);
	g_string_append_c(out, '\n');
	for (guint i = 0; i < real->len; i++) {
		uint64_t *room = list[i].effect ? &effects : &others;
		if (*room) {
			--*room;
			append_row(findings->tree, &list[i], out);
		}
	}
}

void diff_append_text(const struct findings *findings, const struct diff_layout *layout,
		      GString *out)
{
	const char *const *endings = findings->tree->endings;
	if (findings_differ(findings)) {
		append_parting(findings, out);
		append_list(findings, RUN_BAD, layout->top, out);
		append_list(findings, RUN_GOOD, layout->top, out);
		if (endings[RUN_GOOD] && endings[RUN_BAD])
			g_string_append_printf(out, "The end: good %s, bad %s\n", endings[RUN_GOOD],
					       endings[RUN_BAD]);
	} else {
		g_string_append(out,
				layout->is_incomplete
					? "Cannot tell: no real difference in the part compared"
					: "No real difference");
		if (findings->has_other_results)
			g_string_append(out, ", but numbers or binary data in the output differ");
		if (findings->minor_count)
			g_string_append_printf(out, " (%u minor; see --all)",
					       findings->minor_count);
		g_string_append(out, ".\n");
	}
	for (guint i = 0; i < layout->notes->len; i++)
		g_string_append_printf(out, "%s\n", (char *)layout->notes->pdata[i]);
}
