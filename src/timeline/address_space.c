#include "timeline/address_space.h"

#include "symbols/jit_file.h"

/* Trace times lag only a little, so versions further ahead than this are not searched. */
enum { MAX_VERSIONS_AHEAD = 1024 };

static bool contains(const struct mapping *mapping, uint64_t address)
{
	return mapping->start <= address && address < mapping->end;
}

/* Narrows `visible`, a range around `address`, so that it leaves out `other`. */
static void exclude(struct mapping *visible, const struct mapping *other, uint64_t address)
{
	if (other->end <= address)
		visible->start = MAX(visible->start, other->end);
	else
		visible->end = MIN(visible->end, other->start);
}

static struct mapping clip(const struct mapping *mapping, const struct mapping *visible)
{
	uint64_t start = MAX(mapping->start, visible->start);
	return (struct mapping){
		.start = start,
		.end = MIN(mapping->end, visible->end),
		.offset = mapping->offset + (start - mapping->start),
		.module = mapping->module,
	};
}

static bool search_ahead(const struct address_space *space, uint64_t address,
			 struct mapping *visible)
{
	for (unsigned ahead = 0; space && ahead < MAX_VERSIONS_AHEAD;
	     space = space->next, ahead++) {
		if (contains(&space->mapping, address)) {
			*visible = clip(&space->mapping, visible);
			return true;
		}
		exclude(visible, &space->mapping, address);
	}
	return false;
}

bool address_space_find(const struct address_space *space, uint64_t address, struct mapping *ret)
{
	struct mapping_span span = mapping_tree_find(space ? space->tree : NULL, address);
	*ret = (struct mapping){ .start = span.start, .end = span.end };
	if (span.mapping)
		*ret = clip(span.mapping, ret);
	return span.mapping;
}

bool address_space_find_soon(const struct address_space *space, uint64_t address,
			     struct mapping *ret)
{
	if (!address_space_find(space, address, ret))
		return space && search_ahead(space->next, address, ret);
	/* A copy may be recognised only once the branch into it has been taken. */
	const struct mapping *next = space->next ? &space->next->mapping : NULL;
	if (next && next->is_copy && module_contents(ret->module)->state == MODULE_ANONYMOUS) {
		if (contains(next, address))
			*ret = clip(next, ret);
		else
			exclude(ret, next, address);
	}
	return true;
}

/* `module` is what is mapped at `address`, or NULL. Narrows `range` as jit_index_find does. */
static struct jit_function *find_generated(const struct address_space *space, struct module *module,
					   uint64_t address, struct code_mapping *range)
{
	const struct binary *binary = module ? module_contents(module)->binary : NULL;
	if (binary && !binary_is_raw(binary) && !jit_file_is_code_memory(module_path(module)))
		return NULL;
	const struct jit_code *jit = space ? space->jit ?: space->later_jit : NULL;
	if (!jit)
		return NULL;
	struct jit_function *function = jit_index_find(jit->dump, address, space->time, range);
	return function ? function : jit_index_find(jit->map, address, 0, range);
}

bool address_space_code(const struct address_space *space, uint64_t address,
			struct code_mapping *ret)
{
	struct mapping mapping;
	bool is_mapped = address_space_find_soon(space, address, &mapping);
	*ret = (struct code_mapping){ mapping.start, mapping.end, mapping.offset, NULL };
	if (is_mapped && module_contents(mapping.module)->binary)
		ret->file = &module_contents(mapping.module)->code;
	struct jit_function *function = find_generated(space, mapping.module, address, ret);
	return function ? jit_function_claim(function, ret) : ret->file != NULL;
}

const struct function *address_space_generated(const struct address_space *space, uint64_t address)
{
	struct mapping mapping;
	if (!space || !space->jit)
		return NULL;
	address_space_find(space, address, &mapping);
	struct code_mapping range = { .end = UINT64_MAX };
	struct jit_function *function = find_generated(space, mapping.module, address, &range);
	return function ? jit_function_describe(function) : NULL;
}

const struct function *address_space_function(const struct address_space *space, uint64_t address)
{
	const struct function *generated = address_space_generated(space, address);
	if (generated)
		return generated;
	struct mapping mapping;
	if (!address_space_find(space, address, &mapping))
		return NULL;
	const struct module_contents *contents = module_contents(mapping.module);
	uint64_t offset = mapping.offset + (address - mapping.start);
	return offset < contents->code.size ? binary_function_at(contents->binary, offset) : NULL;
}
