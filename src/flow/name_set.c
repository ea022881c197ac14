#include "flow/name_set.h"

#include "base/near_names.h"
#include "base/printable.h"
#include "symbols/lookup.h"

enum verdict { VERDICT_UNKNOWN, VERDICT_OUT, VERDICT_IN };

struct name_set {
	char **patterns;
	GPtrArray *lookups;
	GHashTable *verdicts;
	bool has_matched;
};

struct name_set *name_set_create(char **patterns)
{
	if (!patterns)
		return NULL;
	struct name_set *set = g_new(struct name_set, 1);
	*set = (struct name_set){ patterns,
				  g_ptr_array_new_with_free_func((GDestroyNotify)lookup_destroy),
				  g_hash_table_new(NULL, NULL) };
	for (char **pattern = patterns; *pattern; pattern++)
		g_ptr_array_add(set->lookups, lookup_create(*pattern));
	return set;
}

void name_set_destroy(struct name_set *set)
{
	if (!set)
		return;
	g_ptr_array_unref(set->lookups);
	g_hash_table_unref(set->verdicts);
	g_free(set);
}

bool name_set_has(struct name_set *set, const struct function *function)
{
	if (!set || !function)
		return false;
	enum verdict verdict = GPOINTER_TO_INT(g_hash_table_lookup(set->verdicts, function));
	if (verdict == VERDICT_UNKNOWN) {
		verdict = VERDICT_OUT;
		for (guint i = 0; i < set->lookups->len; i++) {
			if (lookup_fits_name(set->lookups->pdata[i], function->name))
				verdict = VERDICT_IN;
		}
		set->has_matched |= verdict == VERDICT_IN;
		g_hash_table_insert(set->verdicts, (void *)function, GINT_TO_POINTER(verdict));
	}
	return verdict == VERDICT_IN;
}

char *name_set_explain_miss(const struct name_set *set)
{
	if (set->has_matched)
		return NULL;
	struct near_names *near = near_names_create(set->patterns[0]);
	GHashTableIter iterator;
	void *function = NULL;
	g_hash_table_iter_init(&iterator, set->verdicts);
	while (g_hash_table_iter_next(&iterator, &function, NULL))
		near_names_offer(near, ((const struct function *)function)->name);
	g_autofree char *names = near_names_list(near);
	near_names_destroy(near);
	g_autofree char *patterns = g_strjoinv("' or '", set->patterns);
	g_autofree char *printable = printable_copy(patterns);
	return g_strdup_printf("no function that was seen matches '%s'%s%s", printable,
			       *names ? "; the nearest are: " : "", names);
}
