/* `thread;caller;callee weight`, one call path a line. */
#include "view/export/profile.h"
#include "view/export/spool.h"
#include "view/text.h"

static void append_frame(GString *path, const struct label *label)
{
	size_t start = path->len;
	g_string_append_len(path, label->text, (gssize)label->length);
	/* The format has no escapes. Labels hold no control characters. */
	g_strdelimit(path->str + start, ";", ':');
	/* The mark by which flame graph tools know the kernel. */
	if (label->kind == LABEL_SYSCALL)
		g_string_append(path, "_[k]");
}

int export_folded(const struct export_job *job)
{
	g_autoptr(CallTree) profile = profile_create(job);
	g_autoptr(GString) path = g_string_new(NULL);
	/* The length of `path` at each depth. */
	g_autoptr(GArray) lengths = g_array_new(false, true, sizeof(size_t));
	struct spool spool = spool_create(job->fd);
	for (const struct call_node *node = profile->root.child; node && !spool.error;
	     node = call_node_next(node)) {
		g_array_set_size(lengths, node->depth);
		g_string_truncate(path, g_array_index(lengths, size_t, node->depth - 1));
		if (node->depth > 1)
			g_string_append_c(path, ';');
		append_frame(path, node->label);
		g_array_append_val(lengths, path->len);
		if (!node->self)
			continue;
		char *at = put_bytes(text_reserve(spool.text, path->len), path->str, path->len);
		text_commit(spool.text,
			    put_string(put_unsigned(put_string(at, " "), node->self), "\n"));
		spool_drain(&spool);
	}
	return spool_finish(&spool);
}
