#include "record/engines/translate/valued_calls.h"

#include "record/prototypes/prototypes.h"
#include "record/sink/code/code_map.h"

/* A function, in whichever process. Its prototype is sought only when it is first called. */
struct valued_function {
	struct code_file *file;
	uint64_t offset;
};

struct valued_calls {
	struct sink *sink;
	GPtrArray *lookups;
	struct prototypes *prototypes;
	/* The number in a site's tag is a position in `functions` plus one. */
	GPtrArray *functions;
	GHashTable *numbers;
};

static guint hash_function(const void *key)
{
	const struct valued_function *function = key;
	return g_direct_hash(function->file) ^ (guint)function->offset;
}

static gboolean is_same_function(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct valued_function));
}

static void destroy_function(void *function)
{
	code_file_unref(((struct valued_function *)function)->file);
	g_free(function);
}

static void tag_site(void *context, const struct perfdata_writer_trailer *thread, uint64_t address,
		     G_GNUC_UNUSED unsigned kinds, struct site_tag *tag)
{
	struct valued_calls *calls = context;
	const struct code_range *range =
		code_map_find(sink_code_map(calls->sink, thread->pid, thread->tid), address);
	if (!range || !range->file)
		return;
	const struct valued_function key = { range->file, address - range->start + range->offset };
	tag->values = GPOINTER_TO_UINT(g_hash_table_lookup(calls->numbers, &key));
	if (tag->values || calls->functions->len == PLAN_NUMBERS - 1)
		return;
	struct valued_function *function = g_memdup2(&key, sizeof(key));
	code_file_ref(function->file);
	g_ptr_array_add(calls->functions, function);
	tag->values = calls->functions->len;
	g_hash_table_insert(calls->numbers, function, GUINT_TO_POINTER(calls->functions->len));
	if (calls->functions->len == PLAN_NUMBERS - 1)
		messages_note(calls->sink->messages,
			      "--args records only the first %u functions that match; use a "
			      "narrower pattern",
			      calls->functions->len);
}

struct valued_calls *valued_calls_create(const struct engine_request *request,
					 struct watched_sites *sites, struct sink *sink)
{
	if (!request->args)
		return NULL;
	struct valued_calls *calls = g_new(struct valued_calls, 1);
	*calls = (struct valued_calls){
		.sink = sink,
		.lookups = g_ptr_array_new_with_free_func((GDestroyNotify)lookup_destroy),
		.prototypes = prototypes_create(sink->store.writer),
		.functions = g_ptr_array_new_with_free_func(destroy_function),
		.numbers = g_hash_table_new(hash_function, is_same_function),
	};
	for (unsigned i = 0; i < request->args->len; i++) {
		const char *pattern = request->args->pdata[i];
		g_ptr_array_add(calls->lookups, lookup_create(pattern));
		perfdata_writer_add_extension(sink->store.writer, EXTENSION_ARGS, 0, pattern,
					      strlen(pattern));
	}
	watched_sites_add_user(sites,
			       &(struct site_user){ (struct lookup *const *)calls->lookups->pdata,
						    calls->lookups->len, tag_site, calls });
	return calls;
}

void valued_calls_destroy(struct valued_calls *calls)
{
	if (!calls)
		return;
	prototypes_destroy(calls->prototypes);
	g_hash_table_unref(calls->numbers);
	g_ptr_array_unref(calls->functions);
	g_ptr_array_unref(calls->lookups);
	g_free(calls);
}

void valued_calls_fill_plan(struct valued_calls *calls, struct value_plan *plan)
{
	uint32_t index = __atomic_load_n(&plan->prototype, __ATOMIC_RELAXED) - 1;
	if (!calls || index >= calls->functions->len)
		return;
	const struct valued_function *function = calls->functions->pdata[index];
	const struct mmap2_record *mapping = code_file_mapping(function->file);
	g_autofree char *name = g_path_get_basename(mapping ? mapping->path : "[vdso]");
	*plan = *prototypes_plan(calls->prototypes, code_file_image(function->file),
				 code_file_path(function->file), name, function->offset);
}

void valued_calls_tell_misses(const struct valued_calls *calls)
{
	for (unsigned i = 0; calls && i < calls->lookups->len; i++) {
		if (lookup_has_matched(calls->lookups->pdata[i]))
			continue;
		g_autofree char *miss = lookup_explain_miss(calls->lookups->pdata[i]);
		messages_say(calls->sink->messages, "--args: %s", miss);
	}
}
