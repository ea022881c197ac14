#include "flow/file_uses.h"

#include "base/printable.h"
#include "flow/descriptors.h"

/* Names are interned up to this size, so that a recording cannot take all memory. */
enum { MAX_NAME_BYTES = 64 << 20 };

struct file_uses {
	struct descriptors *descriptors;
	/* Sets: of strings, and of struct file_use. */
	GHashTable *names, *pairs;
	size_t name_bytes;
	/* Of the call at hand. */
	struct file_use use;
	enum file_role role;
};

static guint hash_pair(const void *key)
{
	const struct file_use *use = key;
	return g_direct_hash(use->first) * 31 + g_direct_hash(use->second);
}

static gboolean are_pairs_equal(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct file_use));
}

struct file_uses *file_uses_create(void)
{
	struct file_uses *uses = g_new(struct file_uses, 1);
	*uses = (struct file_uses){
		descriptors_create(),
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		g_hash_table_new_full(hash_pair, are_pairs_equal, g_free, NULL),
	};
	return uses;
}

void file_uses_destroy(struct file_uses *uses)
{
	if (!uses)
		return;
	descriptors_destroy(uses->descriptors);
	g_hash_table_unref(uses->names);
	g_hash_table_unref(uses->pairs);
	g_free(uses);
}

static const char *intern_name(struct file_uses *uses, const char *raw)
{
	g_autofree char *name = printable_copy(raw);
	const char *known = g_hash_table_lookup(uses->names, name);
	if (known)
		return known;
	if (uses->name_bytes > MAX_NAME_BYTES)
		return "<names too many to keep>";
	uses->name_bytes += strlen(name) + sizeof(struct file_use);
	g_hash_table_add(uses->names, name);
	return g_steal_pointer(&name);
}

static void visit(struct used_file *file, enum file_role role, void *context)
{
	struct file_uses *uses = context;
	struct file_use *use = &uses->use;
	const char *raw = file->label ? file->label : file->path;
	/* Descriptors that a message carries are not what the call works on. */
	if (!raw || role == FILE_ROLE_DIRECTORY ||
	    (role == FILE_ROLE_LISTED && use->first && uses->role != role))
		return;
	if (!file->note)
		file->note = intern_name(uses, raw);
	if (!use->first || role == FILE_ROLE_OUTCOME)
		*use = (struct file_use){ file->note };
	else if (file->note != use->first && role == FILE_ROLE_LISTED)
		use->first = "<several descriptors>";
	else if (file->note != use->first && !use->second)
		use->second = file->note;
	uses->role = role;
}

static const struct file_use *find_use(struct file_uses *uses, const struct flow_event *event)
{
	uses->use = (struct file_use){ 0 };
	if (event->syscall)
		descriptors_follow(uses->descriptors, event->thread->pid, &event->syscall->call,
				   visit, uses);
	if (!uses->use.first)
		return NULL;
	struct file_use *use = g_hash_table_lookup(uses->pairs, &uses->use);
	if (!use) {
		use = g_memdup2(&uses->use, sizeof(*use));
		g_hash_table_add(uses->pairs, use);
	}
	return use;
}

void file_uses_apply(struct file_uses *uses, struct flow_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		struct flow_event *event = &batch->events[i];
		if (event->type == FLOW_SYSCALL)
			event->files = find_use(uses, event);
		else if (event->type == FLOW_FORK)
			descriptors_fork(uses->descriptors, event->parent->pid, event->thread->pid);
		else if (event->type == FLOW_EXEC)
			descriptors_exec(uses->descriptors, event->thread->pid);
	}
}
