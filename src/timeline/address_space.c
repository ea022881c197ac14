#include "timeline/address_space.h"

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

static bool search(const struct address_space *space, bool forward, uint64_t address,
		   struct mapping *visible)
{
	for (; space; space = forward ? space->next : space->previous) {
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
	*ret = (struct mapping){ .end = UINT64_MAX };
	return search(space, false, address, ret);
}

bool address_space_find_soon(const struct address_space *space, uint64_t address,
			     struct mapping *ret)
{
	return address_space_find(space, address, ret) ||
	       (space && search(space->next, true, address, ret));
}

const struct function *address_space_function(const struct address_space *space, uint64_t address)
{
	struct mapping mapping;
	if (!address_space_find(space, address, &mapping))
		return NULL;
	const struct module_contents *contents = module_contents(mapping.module);
	uint64_t offset = mapping.offset + (address - mapping.start);
	return offset < contents->code.size ? binary_function_at(contents->binary, offset) : NULL;
}
