#include "flow/call_sites.h"

#include "base/hash.h"
#include "flow/code_site.h"
#include "symbols/source_map.h"

enum { CACHE_BITS = 14 };

struct cached_place {
	uint64_t address;
	const struct address_space *space;
	const struct source_place *place;
};

struct call_sites {
	GPtrArray *maps; /* in order of first use */
	struct cached_place cache[1 << CACHE_BITS];
};

struct call_sites *call_sites_create(void)
{
	struct call_sites *sites = g_new0(struct call_sites, 1);
	sites->maps = g_ptr_array_new();
	return sites;
}

void call_sites_destroy(struct call_sites *sites)
{
	if (!sites)
		return;
	g_ptr_array_unref(sites->maps);
	g_free(sites);
}

static const struct source_place *look_up(struct call_sites *sites,
					  const struct recorded_thread *thread, uint64_t address)
{
	struct code_site code = code_site_find(thread, address);
	if (!code.binary)
		return NULL;
	struct source_map *map = binary_source_map(code.binary);
	if (!g_ptr_array_find(sites->maps, map, NULL))
		g_ptr_array_add(sites->maps, map);
	return source_map_place_at(map, code.offset);
}

const struct source_place *call_sites_find(struct call_sites *sites,
					   const struct recorded_thread *thread, uint64_t address)
{
	const struct address_space *space = process_space(thread->process);
	struct cached_place *cached = &sites->cache[hash_slot(address, CACHE_BITS)];
	if (cached->address != address || cached->space != space)
		*cached = (struct cached_place){ address, space, look_up(sites, thread, address) };
	return cached->place;
}

/* An address in the instruction that made the call, or 0. */
static uint64_t address_of_call(const struct flow_event *call)
{
	bool has_branch = call->kind == FRAME_INSTRUCTION || call->kind == FRAME_TAIL;
	return has_branch ? call->from : call->caller_address;
}

void call_sites_fill(struct call_sites *sites, const struct recorded_thread *thread,
		     struct flow_batch *batch, size_t first)
{
	for (size_t i = first; i < batch->count; i++) {
		struct flow_event *event = &batch->events[i];
		if (event->type != FLOW_CALL)
			continue;
		uint64_t address = address_of_call(event);
		event->site = address ? call_sites_find(sites, thread, address) : NULL;
	}
}

void call_sites_list_problems(const struct call_sites *sites, GPtrArray *lines)
{
	bool has_data = false;
	for (guint i = 0; i < sites->maps->len; i++) {
		char *problem = source_map_problem(sites->maps->pdata[i]);
		if (problem)
			g_ptr_array_add(lines, problem);
		has_data |= source_map_has_data(sites->maps->pdata[i]);
	}
	if (sites->maps->len && !has_data)
		g_ptr_array_add(lines, g_strdup("lines and inlined functions need debug data, and "
						"none was found; build with -g, or install the "
						"program's debug package"));
}
