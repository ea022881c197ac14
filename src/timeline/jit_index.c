#include "timeline/jit_index.h"

#include "base/compare.h"
#include "symbols/name.h"
#include "symbols/short_name.h"

#include <pthread.h>

/* Code bytes that belong to a single function. */
struct owned_code {
	struct code_file file;
	const struct function *function;
};

struct jit_function {
	struct jit_symbol symbol; /* first, so that compare_u64() goes by its start */
	struct jit_index *index;
	/* The highest end of this function and those that start before it. */
	uint64_t reach;
	guint position; /* in the file */
	/* One past the nearest function before it that ends later; 0 if none does. */
	guint outer;
	/* It takes the place of an earlier one. */
	bool is_replacement;
	/* Another name is given for its addresses, with no time to tell them apart. */
	bool is_ambiguous;
	/* Made on first use. */
	struct function *description;
	GSList *code; /* struct owned_code */
};

struct jit_index {
	struct jit_function *functions; /* by start */
	guint count;
	GArray *changes; /* uint64_t, rising */
	struct binary *binary;
	enum name_style style;
	pthread_mutex_t lock;
};

static bool have_same_name(const struct jit_symbol *a, const struct jit_symbol *b)
{
	return a->name_length == b->name_length && !memcmp(a->name, b->name, a->name_length);
}

/* The bound keeps a file that puts everything at one address from taking quadratic time. */
static void find_overlaps(struct jit_index *index, struct jit_function *function)
{
	const ptrdiff_t compared_max = 256;
	const struct jit_symbol *symbol = &function->symbol;
	struct jit_function *first = function - MIN(function - index->functions, compared_max);
	for (struct jit_function *other = function;
	     other > first && (--other)->reach > symbol->start;) {
		if (other->symbol.end <= symbol->start)
			continue;
		if (!symbol->bytes && !have_same_name(symbol, &other->symbol))
			function->is_ambiguous = other->is_ambiguous = true;
		function->is_replacement |= other->symbol.time < symbol->time;
		other->is_replacement |= other->symbol.time > symbol->time;
	}
}

static guint find_outer(const struct jit_function *functions, guint number)
{
	guint outer = number;
	while (outer && functions[outer - 1].symbol.end <= functions[number].symbol.end)
		outer = functions[outer - 1].outer;
	return outer;
}

struct jit_index *jit_index_create(const GArray *symbols, struct binary *binary,
				   enum name_style style)
{
	struct jit_index *index = g_new(struct jit_index, 1);
	*index = (struct jit_index){
		.functions = g_new(struct jit_function, symbols->len + 1),
		.count = symbols->len,
		.changes = g_array_new(false, false, sizeof(uint64_t)),
		.binary = binary,
		.style = style,
	};
	pthread_mutex_init(&index->lock, NULL);
	for (guint i = 0; i < index->count; i++)
		index->functions[i] = (struct jit_function){ .symbol = g_array_index(
								     symbols, struct jit_symbol, i),
							     .index = index,
							     .position = i };
	qsort(index->functions, index->count, sizeof(*index->functions), compare_u64);
	uint64_t reach = 0;
	for (guint i = 0; i < index->count; i++) {
		reach = MAX(reach, index->functions[i].symbol.end);
		index->functions[i].reach = reach;
		index->functions[i].outer = find_outer(index->functions, i);
		find_overlaps(index, &index->functions[i]);
	}
	for (guint i = 0; i < index->count; i++) {
		if (index->functions[i].is_replacement)
			g_array_append_val(index->changes, index->functions[i].symbol.time);
	}
	g_array_sort(index->changes, compare_u64);
	return index;
}

void jit_index_destroy(struct jit_index *index)
{
	if (!index)
		return;
	for (guint i = 0; i < index->count; i++) {
		g_free(index->functions[i].description);
		g_slist_free_full(index->functions[i].code, g_free);
	}
	pthread_mutex_destroy(&index->lock);
	g_array_unref(index->changes);
	g_free(index->functions);
	g_free(index);
}

/* The elements are sorted by the uint64_t that each begins with. */
static guint count_up_to(const void *elements, guint count, size_t size, uint64_t limit)
{
	guint low = 0;
	while (low < count) {
		guint middle = low + (count - low) / 2;
		if (*(const uint64_t *)((const char *)elements + middle * size) <= limit)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

uint64_t jit_index_next_change(const struct jit_index *index, uint64_t time)
{
	const GArray *changes = index->changes;
	guint past = count_up_to(changes->data, changes->len, sizeof(uint64_t), time);
	return past < changes->len ? g_array_index(changes, uint64_t, past) : UINT64_MAX;
}

static bool is_preferred(const struct jit_function *a, const struct jit_function *b, uint64_t time)
{
	if (a->symbol.time == b->symbol.time)
		return a->position > b->position;
	bool are_both_past = a->symbol.time <= time && b->symbol.time <= time;
	return (a->symbol.time > b->symbol.time) == are_both_past;
}

static void narrow(struct code_mapping *range, uint64_t address, uint64_t boundary)
{
	if (boundary > address) {
		range->end = MIN(range->end, boundary);
	} else if (boundary > range->start) {
		range->offset += boundary - range->start;
		range->start = boundary;
	}
}

struct jit_function *jit_index_find(const struct jit_index *index, uint64_t address, uint64_t time,
				    struct code_mapping *range)
{
	if (!index)
		return NULL;
	G_STATIC_ASSERT(offsetof(struct jit_function, symbol.start) == 0);
	guint i = count_up_to(index->functions, index->count, sizeof(*index->functions), address);
	struct jit_function *best = NULL;
	guint next = i;
	while (i && index->functions[i - 1].reach > address) {
		struct jit_function *function = &index->functions[--i];
		if (function->symbol.end <= address) {
			narrow(range, address, function->symbol.end);
			i = function->outer;
		} else if (!best || is_preferred(function, best, time)) {
			best = function;
		}
	}
	if (i)
		narrow(range, address, index->functions[i - 1].reach);
	if (best) {
		narrow(range, address, best->symbol.start);
		narrow(range, address, best->symbol.end);
	}
	while (next < index->count && index->functions[next].symbol.start < range->end && best &&
	       !is_preferred(&index->functions[next], best, time))
		next++;
	if (next < index->count)
		narrow(range, address, index->functions[next].symbol.start);
	return best;
}

static struct function *create_description(const struct jit_function *function)
{
	const struct jit_symbol *symbol = &function->symbol;
	g_autofree char *raw = g_strndup(symbol->name, symbol->name_length);
	g_autofree char *plain = name_of_symbol(*raw ? raw : "[jit]", function->index->style);
	g_autofree char *name = g_strconcat(plain, function->is_ambiguous ? "?" : "", NULL);
	g_autofree char *short_name = short_name_of(raw, name, function->index->style);
	struct function *description =
		function_create(name, short_name, raw, function->index->binary);
	description->end = symbol->end - symbol->start;
	return description;
}

const struct function *jit_function_describe(struct jit_function *function)
{
	pthread_mutex_lock(&function->index->lock);
	if (!function->description)
		function->description = create_description(function);
	pthread_mutex_unlock(&function->index->lock);
	return function->description;
}

static struct code_owner sole_owner(const struct code_file *file, G_GNUC_UNUSED uint64_t offset)
{
	return (struct code_owner){ ((const struct owned_code *)file)->function, 0, file->size };
}

static const struct code_file *intern_code(struct jit_function *function, const uint8_t *bytes,
					   uint64_t size)
{
	const struct owned_code wanted = { { .bytes = bytes, .size = size, .owner_at = sole_owner },
					   jit_function_describe(function) };
	struct code_file *file = NULL;
	pthread_mutex_lock(&function->index->lock);
	for (const GSList *link = function->code; link && !file; link = link->next) {
		struct code_file *known = link->data;
		if (known->bytes == bytes && known->size == size)
			file = known;
	}
	if (!file) {
		file = g_memdup2(&wanted, sizeof(wanted));
		function->code = g_slist_prepend(function->code, file);
	}
	pthread_mutex_unlock(&function->index->lock);
	return file;
}

bool jit_function_claim(struct jit_function *function, struct code_mapping *range)
{
	const struct jit_symbol *symbol = &function->symbol;
	const struct code_file *file = range->file;
	uint64_t size = range->end - range->start;
	if (file && range->offset < file->size)
		range->file = intern_code(function, file->bytes + range->offset,
					  MIN(size, file->size - range->offset));
	else if (symbol->bytes)
		range->file =
			intern_code(function, symbol->bytes + (range->start - symbol->start), size);
	else
		return false;
	range->offset = 0;
	return true;
}
