#include "flow/name_set.h"

#include "base/near_names.h"
#include "base/printable.h"
#include "symbols/binary.h"
#include "symbols/pattern.h"

enum verdict { VERDICT_UNKNOWN, VERDICT_OUT, VERDICT_IN };

struct member {
	struct pattern *pattern;
	/* The best fit that is known to exist. */
	enum fit best;
	/* How many of the set's binaries are known to hold no better one. */
	unsigned searched;
	bool has_matched;
};

struct name_set {
	struct member *members;
	unsigned count, matched_count;
	GHashTable *verdicts;
	/* Those seen, in order and as a set. */
	GPtrArray *binaries;
	GHashTable *is_seen;
	/* The functions that are in by a fit which the next binary may beat. */
	GPtrArray *provisional;
};

struct name_set *name_set_create(char **patterns)
{
	if (!patterns)
		return NULL;
	struct name_set *set = g_new(struct name_set, 1);
	*set = (struct name_set){
		.members = g_new0(struct member, g_strv_length(patterns)),
		.verdicts = g_hash_table_new(NULL, NULL),
		.binaries = g_ptr_array_new(),
		.is_seen = g_hash_table_new(NULL, NULL),
		.provisional = g_ptr_array_new(),
	};
	for (; patterns[set->count]; set->count++)
		set->members[set->count].pattern = pattern_create(patterns[set->count]);
	return set;
}

void name_set_destroy(struct name_set *set)
{
	if (!set)
		return;
	for (unsigned i = 0; i < set->count; i++)
		pattern_destroy(set->members[i].pattern);
	g_free(set->members);
	g_hash_table_unref(set->verdicts);
	g_ptr_array_unref(set->binaries);
	g_hash_table_unref(set->is_seen);
	g_ptr_array_unref(set->provisional);
	g_free(set);
}

static void see_binary(struct name_set *set, struct binary *binary)
{
	if (!g_hash_table_add(set->is_seen, binary))
		return;
	g_ptr_array_add(set->binaries, binary);
	for (unsigned i = 0; i < set->provisional->len; i++)
		g_hash_table_insert(set->verdicts, set->provisional->pdata[i],
				    GINT_TO_POINTER(VERDICT_UNKNOWN));
	g_ptr_array_set_size(set->provisional, 0);
}

/* Symbol tables are searched only now, and only for better fits, which is much the cheaper. */
static bool is_best(const struct name_set *set, struct member *member, enum fit fit)
{
	member->best = MAX(member->best, fit);
	while (member->best == fit && fit < FIT_EXACT && member->searched < set->binaries->len) {
		enum fit better = binary_best_fit(set->binaries->pdata[member->searched++],
						  member->pattern, fit + 1);
		member->best = MAX(member->best, better);
	}
	return member->best == fit;
}

static enum verdict judge(struct name_set *set, const struct function *function)
{
	if (function->is_listed)
		see_binary(set, function->binary);
	enum fit closest = FIT_NONE;
	for (struct member *member = set->members; member < set->members + set->count; member++) {
		enum fit fit = function_fit(function, member->pattern);
		if (!fit || !is_best(set, member, fit))
			continue;
		closest = MAX(closest, fit);
		set->matched_count += !member->has_matched;
		member->has_matched = true;
	}
	if (closest && closest < FIT_EXACT)
		g_ptr_array_add(set->provisional, (void *)function);
	enum verdict verdict = closest ? VERDICT_IN : VERDICT_OUT;
	g_hash_table_insert(set->verdicts, (void *)function, GINT_TO_POINTER(verdict));
	return verdict;
}

bool name_set_has(struct name_set *set, const struct function *function)
{
	if (!set || !function)
		return false;
	enum verdict verdict = GPOINTER_TO_INT(g_hash_table_lookup(set->verdicts, function));
	return (verdict ? verdict : judge(set, function)) == VERDICT_IN;
}

void name_set_notice(struct name_set *set, const struct function *function)
{
	if (set && set->matched_count < set->count)
		name_set_has(set, function);
}

static char *explain(const struct name_set *set, const struct member *member)
{
	struct near_names *near = near_names_create(pattern_text(member->pattern));
	GHashTableIter iterator;
	void *function = NULL;
	g_hash_table_iter_init(&iterator, set->verdicts);
	while (g_hash_table_iter_next(&iterator, &function, NULL))
		near_names_offer(near, ((const struct function *)function)->short_name);
	g_autofree char *names = near_names_list(near);
	near_names_destroy(near);
	g_autofree char *text = printable_copy(pattern_text(member->pattern));
	g_autofree char *advice = pattern_advice(text, names);
	return g_strdup_printf(
		"no function that was seen matches '%s'%s%s", text,
		member->best ? ", since a closer match exists that was not seen" : "", advice);
}

char *name_set_explain_miss(const struct name_set *set)
{
	if (set->matched_count)
		return NULL;
	GString *message = g_string_new(NULL);
	for (unsigned i = 0; i < set->count; i++) {
		g_autofree char *miss = explain(set, &set->members[i]);
		g_string_append_printf(message, "%s%s", i ? "; " : "", miss);
	}
	return g_string_free(message, false);
}

void name_set_list_misses(const struct name_set *set, const char *flag, GPtrArray *messages)
{
	for (unsigned i = 0; set && i < set->count; i++) {
		if (set->members[i].has_matched)
			continue;
		g_autofree char *miss = explain(set, &set->members[i]);
		g_ptr_array_add(messages, g_strdup_printf("%s: %s", flag, miss));
	}
}
