#include "view/labels.h"

#include "symbols/source_place.h"
#include "view/event_words.h"

#include <string.h>

#define UNKNOWN "[unknown]"

struct labels {
	GHashTable *by_text[LABEL_KINDS];
	GHashTable *by_function;
	GHashTable *overloads; /* by both names; NULL unless they are separated */
	uint32_t count;
};

struct labels *labels_create(void)
{
	struct labels *labels = g_new0(struct labels, 1);
	for (size_t kind = 0; kind < LABEL_KINDS; kind++)
		labels->by_text[kind] =
			g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	labels->by_function = g_hash_table_new(NULL, NULL);
	return labels;
}

void labels_separate_overloads(struct labels *labels)
{
	labels->overloads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void labels_destroy(struct labels *labels)
{
	for (size_t kind = 0; kind < LABEL_KINDS; kind++)
		g_hash_table_unref(labels->by_text[kind]);
	g_hash_table_unref(labels->by_function);
	g_clear_pointer(&labels->overloads, g_hash_table_unref);
	g_free(labels);
}

static struct label *create_label(struct labels *labels, enum label_kind kind, const char *text)
{
	size_t length = strlen(text);
	struct label *label = g_malloc(sizeof(*label) + length + 1);
	*label = (struct label){ .id = ++labels->count, .kind = kind, .length = length };
	memcpy(label->text, text, length + 1);
	return label;
}

static struct label *intern(struct labels *labels, enum label_kind kind, const char *text)
{
	struct label *label = g_hash_table_lookup(labels->by_text[kind], text);
	if (!label) {
		label = create_label(labels, kind, text);
		g_hash_table_insert(labels->by_text[kind], label->text, label);
	}
	return label;
}

static struct label *intern_function(struct labels *labels, const struct function *function)
{
	if (!function || !function->has_parameters || !labels->overloads)
		return intern(labels, LABEL_FUNCTION, function ? function->name : UNKNOWN);
	g_autofree char *key = g_strconcat(function->name, "\t", function->short_name, NULL);
	struct label *label = g_hash_table_lookup(labels->overloads, key);
	if (!label) {
		label = create_label(labels, LABEL_FUNCTION, function->name);
		g_hash_table_insert(labels->overloads, g_steal_pointer(&key), label);
	}
	return label;
}

const struct label *label_of_function(struct labels *labels, const struct function *function)
{
	struct label *label = g_hash_table_lookup(labels->by_function, function);
	if (!label) {
		label = intern_function(labels, function);
		if (!label->function)
			label->function = function;
		g_hash_table_insert(labels->by_function, (void *)function, label);
	}
	return label;
}

const struct label *label_of_call(struct labels *labels, const struct function *function,
				  const struct source_place *site)
{
	const struct label *label = label_of_function(labels, function);
	if (!site || !site->file)
		return label;
	g_autofree char *text = g_strdup_printf("%s at %s:%u", label->text,
						source_place_file_name(site), site->line);
	return intern(labels, LABEL_FUNCTION, text);
}

const struct label *label_of_syscall(struct labels *labels, const struct syscall_record *syscall)
{
	char room[SYSCALL_NAME_SIZE];
	return intern(labels, LABEL_SYSCALL,
		      syscall ? syscall_name_or_number(&syscall->call, room) : "syscall");
}

const struct label *label_of_thread(struct labels *labels, const struct thread_identity *thread)
{
	return intern(labels, LABEL_THREAD, thread->comm && *thread->comm ? thread->comm : UNKNOWN);
}
