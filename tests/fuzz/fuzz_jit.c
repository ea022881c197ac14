/* A jitdump or else a perf map: parsed, indexed, and compared with a search of every symbol. */
#include "target.h"
#include "timeline/jit_index.h"

enum { QUERIED_MAX = 32 };

/* The last of those that are loaded by `time`, or else the first to be loaded later. */
static const struct jit_symbol *search_all(const GArray *symbols, uint64_t address, uint64_t time)
{
	const struct jit_symbol *past = NULL, *future = NULL;
	for (guint i = 0; i < symbols->len; i++) {
		const struct jit_symbol *symbol = &g_array_index(symbols, struct jit_symbol, i);
		if (address < symbol->start || address >= symbol->end)
			continue;
		if (symbol->time <= time && (!past || symbol->time >= past->time))
			past = symbol;
		if (symbol->time > time && (!future || symbol->time <= future->time))
			future = symbol;
	}
	return past ? past : future;
}

static void check_description(struct jit_function *found, const struct jit_symbol *expected)
{
	const struct function *function = jit_function_describe(found);
	g_assert(function->end == expected->end - expected->start);
	g_assert(g_utf8_validate(function->name, function->name_length, NULL));
	for (const char *at = function->name; *at; at = g_utf8_next_char(at))
		g_assert(!g_unichar_iscntrl(g_utf8_get_char(at)));
}

static void query(struct jit_index *index, const GArray *symbols, uint64_t address, uint64_t time)
{
	if (address == UINT64_MAX)
		return;
	struct code_mapping range = { .end = UINT64_MAX };
	struct jit_function *found = jit_index_find(index, address, time, &range);
	const struct jit_symbol *expected = search_all(symbols, address, time);
	g_assert(!found == !expected);
	g_assert(range.start <= address && address < range.end);
	g_assert(search_all(symbols, range.start, time) == expected);
	g_assert(search_all(symbols, range.end - 1, time) == expected);
	if (!found)
		return;
	check_description(found, expected);
	if (jit_function_claim(found, &range))
		g_assert(range.file->bytes == expected->bytes + (range.start - expected->start) &&
			 range.file->bytes[range.file->size - 1] ==
				 expected->bytes[range.end - 1 - expected->start]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct jit_symbol));
	bool is_tsc;
	if (!jit_parse_dump(cursor_over(data, size), symbols, &is_tsc) && !symbols->len)
		jit_parse_map(cursor_over(data, size), symbols);
	struct jit_index *index = jit_index_create(symbols, NULL, size % 3);
	for (guint i = 0; i < MIN(symbols->len, QUERIED_MAX); i++) {
		const struct jit_symbol *symbol = &g_array_index(symbols, struct jit_symbol, i);
		query(index, symbols, symbol->start, symbol->time);
		query(index, symbols, symbol->end - 1, symbol->time - 1);
		query(index, symbols, symbol->end, jit_index_next_change(index, symbol->time));
	}
	jit_index_destroy(index);
	return 0;
}
