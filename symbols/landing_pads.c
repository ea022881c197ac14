#include "symbols/landing_pads.h"

#include "base/compare.h"
#include "symbols/eh_encoding.h"
#include "symbols/eh_frame.h"

#include <stdlib.h>

struct guarded_code {
	struct region code; /* first, so that compare_u64() goes by its offset */
	uint64_t table;
};

struct landing_pads {
	const struct image *image;
	GArray *guarded; /* struct guarded_code, by offset */
};

/* A walk over one table's call sites. All are file offsets. */
struct site_walk {
	const struct image *image;
	struct cursor cursor;
	uint8_t encoding;
	uint64_t code_start, pads_start;
	/* The site at hand; `pad` is 0 if it has none. */
	uint64_t start, size, pad;
};

static void add_guarded(struct region code, uint64_t exception_table, void *guarded)
{
	struct guarded_code entry = { code, exception_table };
	if (exception_table)
		g_array_append_val((GArray *)guarded, entry);
}

struct landing_pads *landing_pads_create(const struct image *image)
{
	struct landing_pads *pads = g_new(struct landing_pads, 1);
	*pads = (struct landing_pads){ image,
				       g_array_new(false, false, sizeof(struct guarded_code)) };
	eh_frame_visit(image, add_guarded, pads->guarded);
	g_array_sort(pads->guarded, compare_u64);
	return pads;
}

void landing_pads_destroy(struct landing_pads *pads)
{
	if (!pads)
		return;
	g_array_unref(pads->guarded);
	g_free(pads);
}

static int locate(const void *key, const void *element)
{
	uint64_t offset = *(const uint64_t *)key;
	const struct region *code = &((const struct guarded_code *)element)->code;
	return offset < code->offset ? -1 : offset - code->offset >= code->size;
}

/* The walk is empty unless a table guards `offset`. */
static struct site_walk start_walk(const struct landing_pads *pads, uint64_t offset)
{
	const struct image *image = pads->image;
	const struct guarded_code *guarded =
		pads->guarded->len ? bsearch(&offset, pads->guarded->data, pads->guarded->len,
					     sizeof(*guarded), locate)
				   : NULL;
	if (!guarded)
		return (struct site_walk){ 0 };
	struct region table = image_region_at(image, guarded->table, UINT64_MAX);
	struct site_walk walk = {
		.image = image,
		.cursor = cursor_over(image->bytes + table.offset, table.size),
		.code_start = guarded->code.offset,
		.pads_start = guarded->code.offset,
	};
	struct cursor *cursor = &walk.cursor;
	uint8_t base_encoding = cursor_unsigned(cursor, 1);
	if (base_encoding != DW_EH_PE_omit)
		walk.pads_start =
			image_region_at(image, eh_read_address(image, cursor, base_encoding), 1)
				.offset;
	if (cursor_unsigned(cursor, 1) != DW_EH_PE_omit)
		eh_read_uleb128(cursor); /* where the types are */
	walk.encoding = cursor_unsigned(cursor, 1);
	uint64_t size = eh_read_uleb128(cursor);
	cursor->left = MIN(size, cursor->left);
	return walk;
}

static bool next_site(struct site_walk *walk)
{
	struct cursor *cursor = &walk->cursor;
	if (!cursor->left)
		return false;
	walk->start = walk->code_start + eh_read_number(walk->image, cursor, walk->encoding);
	walk->size = eh_read_number(walk->image, cursor, walk->encoding);
	uint64_t pad = eh_read_number(walk->image, cursor, walk->encoding);
	walk->pad = pad ? walk->pads_start + pad : 0;
	eh_read_uleb128(cursor); /* the action */
	return !cursor->overrun;
}

uint64_t landing_pads_find(const struct landing_pads *pads, uint64_t offset)
{
	for (struct site_walk walk = start_walk(pads, offset); next_site(&walk);) {
		if (offset - walk.start < walk.size)
			return walk.pad;
	}
	return 0;
}

bool landing_pads_has(const struct landing_pads *pads, uint64_t offset)
{
	for (struct site_walk walk = start_walk(pads, offset); next_site(&walk);) {
		if (walk.pad == offset)
			return true;
	}
	return false;
}
