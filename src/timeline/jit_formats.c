#include "timeline/jit_formats.h"

enum {
	SYMBOLS_MAX = 1 << 22,
	NAME_LENGTH_MAX = 1024,
	HEX_DIGITS_MAX = 16,
	DUMP_MAGIC = 0x4a695444,
	DUMP_FLAG_TSC = 1,
	DUMP_CODE_LOAD = 0,
	DUMP_CODE_MOVE = 1,
};

struct dump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct dump_record {
	uint32_t type, size;
	uint64_t time;
};

/* The name and the code follow. */
struct dump_load {
	uint32_t pid, tid;
	uint64_t mapped_at, address, size, index;
};

struct dump_move {
	uint32_t pid, tid;
	uint64_t mapped_at, old_address, address, size, index;
};

static bool add_symbol(GArray *symbols, struct jit_symbol symbol)
{
	if (symbol.end < symbol.start || symbols->len >= SYMBOLS_MAX)
		return false;
	symbol.name_length = MIN(symbol.name_length, NAME_LENGTH_MAX);
	if (symbol.end > symbol.start)
		g_array_append_val(symbols, symbol);
	return true;
}

static void skip_prefix(struct cursor *text, const char *prefix)
{
	size_t length = strlen(prefix);
	if (text->left >= length && !g_ascii_strncasecmp((const char *)text->at, prefix, length))
		cursor_take(text, length);
}

static void trim(struct cursor *line)
{
	while (line->left && g_ascii_isspace(*line->at))
		cursor_take(line, 1);
	while (line->left && g_ascii_isspace(line->at[line->left - 1]))
		line->left--;
}

/* Takes a number and the blanks that must follow it. */
static bool take_hex(struct cursor *line, uint64_t *ret)
{
	skip_prefix(line, "0x");
	size_t digits = 0;
	for (*ret = 0; line->left && g_ascii_isxdigit(*line->at); digits++)
		*ret = *ret << 4 | (uint64_t)g_ascii_xdigit_value((char)*cursor_take(line, 1));
	if (!digits || digits > HEX_DIGITS_MAX || !line->left || !g_ascii_isspace(*line->at))
		return false;
	trim(line);
	return true;
}

static bool parse_line(struct cursor line, GArray *symbols)
{
	uint64_t start, size;
	trim(&line);
	return !line.left ||
	       (take_hex(&line, &start) && take_hex(&line, &size) &&
		add_symbol(symbols, (struct jit_symbol){ .start = start,
							 .end = start + size,
							 .name = (const char *)line.at,
							 .name_length = line.left }));
}

size_t jit_parse_map(struct cursor text, GArray *symbols)
{
	size_t bad_lines = 0;
	skip_prefix(&text, "\xef\xbb\xbf");
	while (text.left) {
		size_t length = 0;
		while (length < text.left && text.at[length] != '\n' && text.at[length] != '\r')
			length++;
		bad_lines += !parse_line(cursor_split(&text, MIN(length + 1, text.left)), symbols);
	}
	return bad_lines;
}

/* `loaded` maps a code index to the length that `symbols` had after its load. */
static bool parse_load(struct cursor body, uint64_t time, GArray *symbols, GHashTable *loaded)
{
	struct dump_load load;
	cursor_copy(&body, &load, sizeof(load));
	const char *name = cursor_string(&body);
	const uint8_t *bytes = cursor_take(&body, load.size);
	if (!bytes ||
	    !add_symbol(symbols, (struct jit_symbol){ load.address, load.address + load.size, name,
						      strlen(name), bytes, time }))
		return false;
	if (load.size)
		g_hash_table_insert(loaded, GSIZE_TO_POINTER(load.index),
				    GUINT_TO_POINTER(symbols->len));
	return true;
}

static bool parse_move(struct cursor body, uint64_t time, GArray *symbols, GHashTable *loaded)
{
	struct dump_move move;
	cursor_copy(&body, &move, sizeof(move));
	guint after = GPOINTER_TO_UINT(g_hash_table_lookup(loaded, GSIZE_TO_POINTER(move.index)));
	if (body.overrun || !after)
		return !body.overrun;
	struct jit_symbol symbol = g_array_index(symbols, struct jit_symbol, after - 1);
	symbol.end = move.address + MIN(move.size, symbol.end - symbol.start);
	symbol.start = move.address;
	symbol.time = time;
	return add_symbol(symbols, symbol);
}

bool jit_parse_dump(struct cursor dump, GArray *symbols, bool *is_tsc_ret)
{
	struct dump_header header;
	cursor_copy(&dump, &header, sizeof(header));
	*is_tsc_ret = header.flags & DUMP_FLAG_TSC;
	if (header.magic != DUMP_MAGIC || !cursor_take(&dump, header.size - sizeof(header)))
		return false;

	g_autoptr(GHashTable) loaded = g_hash_table_new(NULL, NULL);
	while (dump.left >= sizeof(struct dump_record)) {
		struct dump_record record;
		cursor_copy(&dump, &record, sizeof(record));
		if (record.size < sizeof(record))
			return false;
		struct cursor body = cursor_split(&dump, record.size - sizeof(record));
		if (body.overrun)
			break;
		if ((record.type == DUMP_CODE_LOAD &&
		     !parse_load(body, record.time, symbols, loaded)) ||
		    (record.type == DUMP_CODE_MOVE &&
		     !parse_move(body, record.time, symbols, loaded)))
			return false;
	}
	return true;
}
