#include "view/browse/words.h"

#include "symbols/source_place.h"
#include "view/browse/navigation.h"
#include "view/took.h"

#include <inttypes.h>

static char *put_run_time(char *at, const struct node *run, const struct timeline_facts *facts)
{
	if (!run->is_measured || !run->duration)
		return put_mark(at, run->is_measured ? ' ' : '?');
	return facts->has_branches ? put_frame_time(at, facts, run->duration)
				   : put_took(at, run->duration, ' ');
}

static char *put_node_time(char *at, const struct node *node, const struct timeline_facts *facts)
{
	if (node->type == NODE_RUN)
		return put_run_time(at, node, facts);
	if (node->type != NODE_CALL)
		return node->is_measured ? put_took(at, node->duration, ' ') : put_mark(at, ' ');
	bool is_known = node->is_measured &&
			(node->duration || !node->is_inferred || facts->counts_instructions);
	return put_frame_time(at, facts, is_known ? node->duration : FLOW_NO_DURATION);
}

void node_append_columns(const struct node *node, const struct timeline_facts *facts, GString *out)
{
	char *at = text_reserve(out, 0);
	at = facts->is_timed ? put_seconds(at, node->time, 3) : put_string(at, "         -");
	text_commit(out, put_node_time(at, node, facts));
}

void node_append_name(const struct node *node, GString *out)
{
	if (node->type != NODE_CALL)
		g_string_append(out, node->text);
	else if (node->has_function)
		g_string_append(out, node->function->short_name);
	else if (node->address)
		g_string_append_printf(out, "0x%" PRIx64, node->address);
	else
		g_string_append_c(out, '?');
}

static void append_marks(const struct node *node, GString *out)
{
	const struct {
		bool applies;
		const char *mark;
	} marks[] = {
		{ node->kind == FRAME_TAIL, "tail call" },
		{ node->kind == FRAME_INLINE, "inlined" },
		{ node->kind == FRAME_SIGNAL, "signal handler" },
		{ node->kind == FRAME_FIBER, node->is_new_fiber ? "new fiber" : "resumed" },
		{ node->end_kind == FRAME_FIBER, "suspended" },
		{ node->end_kind == FRAME_UNWOUND, "unwound" },
		{ node->is_uncertain, "uncertain" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
		if (marks[i].applies)
			g_string_append_printf(out, "  <%s>", marks[i].mark);
	}
}

/* What a run does in each turn. This recurses no deeper than MAX_RUN_NESTING. */
static void append_turn(const struct lane *lane, uint32_t run, GString *out)
{
	const char *separator = "";
	uint32_t index = run + 1;
	for (uint32_t left = lane->nodes[run].run.period; left--; index = lane->nodes[index].end) {
		const struct node *node = &lane->nodes[index];
		/* A later turn may have stayed for its gap. */
		if (node->is_hidden && !lane->nodes[run].holds_gap)
			continue;
		g_string_append(out, separator);
		separator = ", ";
		if (node->type == NODE_RUN) {
			append_turn(lane, index, g_string_append(out, "(many x "));
			g_string_append_c(out, ')');
		} else if (node->type == NODE_SYSCALL) {
			g_string_append_len(out, node->text,
					    (gssize)node_syscall_name_length(node));
			g_string_append(out, node->has_failed ? "(...) failed" : "(...)");
		} else {
			node_append_name(node, out);
			g_string_append(out, "()");
		}
	}
}

static void append_fold(const struct lane *lane, uint32_t index, GString *out)
{
	const struct node *node = &lane->nodes[index];
	if (!node->is_unfolded && lane_has_children(lane, index))
		g_string_append_printf(out, "  {%u}%s", node->end - index - 1,
				       node->holds_gap ? "  !!! gap inside" : "");
}

void lane_append_label(const struct lane *lane, uint32_t index, GString *out)
{
	const struct node *node = &lane->nodes[index];
	if (node->type == NODE_RUN) {
		g_string_append_printf(out, "%u x ", node->run.turns);
		append_turn(lane, index, out);
		append_fold(lane, index, out);
		return;
	}
	const char *call = lane->valued_calls ? g_hash_table_lookup(lane->valued_calls,
								    GUINT_TO_POINTER(index))
					      : NULL;
	if (!call)
		node_append_name(node, out);
	if (node->type != NODE_CALL)
		return;
	g_string_append(out, call ?: "()");
	append_fold(lane, index, out);
	append_marks(node, out);
	const struct source_place *site = lane->sites ? lane->sites[index] : NULL;
	if (site && site->file)
		g_string_append_printf(out, "  at %s:%u", source_place_file_name(site), site->line);
}

void pane_append_heading(const struct pane *pane, GString *out)
{
	static const char *const columns[] = {
		[PANE_BY_SELF] = "self", [PANE_BY_TOTAL] = "total", [PANE_BY_CALLS] = "calls"
	};
	const struct call_tree *tree = pane->callers ?: pane->tree;
	g_string_append_printf(out, "%11s%11s%11s%10s   %s by %s, in %s%s", "total", "self",
			       "calls", "syscalls", pane->callee ? "callers" : "report",
			       columns[pane->order], weight_name(tree->options.weight),
			       tree->is_full ? "; some paths are cut short" : "");
}

static void append_weight(enum weight weight, uint64_t amount, bool is_partial, GString *out)
{
	char text[32];
	bool is_time = weight == WEIGHT_TIME || weight == WEIGHT_SYSCALL_TIME;
	*(is_time && amount ? put_duration(text, amount) : put_unsigned(text, amount)) = '\0';
	g_string_append_printf(out, "%10s%c", text, is_partial ? '+' : ' ');
}

void pane_append_columns(const struct pane *pane, int index, GString *out)
{
	const struct call_node *node = &pane_row(pane, index)->node;
	g_string_append_c(out, ' ');
	append_weight(pane->tree->options.weight, node->total, node->is_partial, out);
	append_weight(pane->tree->options.weight, node->self, false, out);
	/* Frames that were only inferred cannot be counted. */
	if (node->calls)
		g_string_append_printf(out, "%10" PRIu64, node->calls);
	else
		g_string_append_printf(out, "%10s", "?");
	g_string_append_printf(out, "%10" PRIu64, node->syscalls);
}

void pane_append_label(const struct pane *pane, int index, GString *out)
{
	const struct pane_row *row = pane_row(pane, index);
	const struct label *label = row->node.label;
	if (pane->callee) {
		const char *fold = row->is_unfolded ? "-" : "+";
		g_string_append_printf(out, "%*s%s ", (int)(2 * (row->node.depth - 1)), "",
				       row->node.child ? fold : " ");
	}
	g_string_append(out, label->function ? label->function->short_name : label->text);
	if (label->kind == LABEL_SYSCALL)
		g_string_append(out, "  <syscall>");
}
