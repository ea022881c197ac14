/* flamegraph.html, with a profile in place of its marker. */
#include "view/export/profile.h"
#include "view/export/spool.h"
#include "view/text.h"

#include "base/compare.h"

#include <inttypes.h>

static const unsigned char page_bytes[] = {
#include "flamegraph.inc"
	0
};

#define MARKER "@PROFILE@"

enum { MAX_BOXES = 50000 };

/* No more than MAX_BOXES nodes are heavier than the result. */
static uint64_t find_cutoff(const struct call_tree *profile)
{
	guint count = profile->nodes->len;
	if (count <= MAX_BOXES)
		return 0;
	g_autofree uint64_t *totals = g_new(uint64_t, count);
	for (guint i = 0; i < count; i++)
		totals[i] = ((const struct call_node *)profile->nodes->pdata[i])->total;
	qsort(totals, count, sizeof(*totals), compare_u64);
	return totals[count - 1 - MAX_BOXES];
}

/* Without a `<`, no name can end the script element that holds it. */
static void append_label(GString *out, const struct label *label)
{
	g_autoptr(GString) quoted = g_string_new(NULL);
	text_append_json(quoted, label->text, label->length);
	g_string_replace(quoted, "<", "\\u003c", 0);
	g_string_append_printf(out, "%s\"%u\":[%s,%d]", out->len ? "," : "", label->id, quoted->str,
			       label->kind);
}

static void append_profile(GString *out, const struct call_tree *profile)
{
	uint64_t cutoff = find_cutoff(profile), omitted = 0;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) labels = g_string_new(NULL);
	g_string_append_printf(out, "{\"boxes\":[[0,0,%" PRIu64 ",0,0]", profile->root.total);
	for (const struct call_node *node = profile->root.child; node;
	     node = call_node_next(node)) {
		if (node->total <= cutoff) {
			omitted += node->total > 0;
			continue;
		}
		if (g_hash_table_add(seen, (void *)node->label))
			append_label(labels, node->label);
		g_string_append_printf(out, ",[%u,%u,%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]",
				       node->depth, node->label->id, node->total, node->self,
				       node->calls);
	}
	g_string_append_printf(out,
			       "],\"labels\":{%s},\"weight\":\"%s\",\"gaps\":%" PRIu64
			       ",\"omitted\":%" PRIu64 ",\"full\":%d}",
			       labels->str, weight_name(profile->options.weight), profile->gaps,
			       omitted, profile->is_full);
}

int export_flamegraph(const struct export_job *job)
{
	g_autoptr(CallTree) profile = profile_create(job);
	struct spool spool = spool_create(job->fd);
	const char *page = (const char *)page_bytes;
	const char *marker = strstr(page, MARKER);
	g_string_append_len(spool.text, page, marker - page);
	append_profile(spool.text, profile);
	g_string_append(spool.text, marker + strlen(MARKER));
	return spool_finish(&spool);
}
