#include "decoder/graph.h"

#include "decoder/report.h"

/* More jumps in a row than this are taken for a loop, which is left to libipt. */
enum { MAX_FOLDED_JUMPS = 64 };

struct graph_section {
	const struct code_file *file;
	uint64_t offset, size;
	GHashTable *blocks; /* start -> link */
};

static guint hash_section(const void *key)
{
	const struct graph_section *section = key;

	return g_direct_hash(section->file) ^ (guint)(section->offset * 31 + section->size);
}

static gboolean sections_equal(const void *first, const void *second)
{
	const struct graph_section *a = first;
	const struct graph_section *b = second;

	return a->file == b->file && a->offset == b->offset && a->size == b->size;
}

static void free_section(void *pointer)
{
	struct graph_section *section = pointer;

	g_hash_table_unref(section->blocks);
	g_free(section);
}

struct graph *graph_create(enum pt_exec_mode mode)
{
	struct graph *graph = g_new0(struct graph, 1);

	graph->mode = mode;
	graph->sections = g_hash_table_new_full(hash_section, sections_equal, free_section, NULL);
	return graph;
}

void graph_destroy(struct graph *graph)
{
	if (!graph)
		return;
	g_hash_table_unref(graph->sections);
	g_free(graph->links);
	g_free(graph->exits);
	g_free(graph->origins);
	g_free(graph);
}

static uint32_t make_link(uint32_t index, enum link_kind kind)
{
	return index << LINK_KIND_BITS | kind;
}

static uint32_t add_block(struct graph *graph, enum link_kind kind, const struct block_exit *exit,
			  const struct block_origin *origin)
{
	if (graph->count == graph->capacity) {
		graph->capacity = MAX(2 * graph->capacity, 1024);
		graph->links = g_renew(struct block_links, graph->links, graph->capacity);
		graph->exits = g_renew(struct block_exit, graph->exits, graph->capacity);
		graph->origins = g_renew(struct block_origin, graph->origins, graph->capacity);
	}

	uint32_t index = graph->count++;
	/* An unresolved link names its own place. */
	for (uint32_t taken = 0; taken < 2; taken++)
		graph->links[index].next[taken] = make_link(2 * index + taken, LINK_UNRESOLVED);
	graph->exits[index] = *exit;
	graph->origins[index] = *origin;
	return make_link(index, kind);
}

static struct code_owner owner_at(const struct graph_section *section, uint64_t offset)
{
	return section->file->owner_at(section->file, section->offset + offset);
}

/* Moves `offset` to the first instruction that is not plain. */
static struct instruction find_branch(const struct graph *graph,
				      const struct graph_section *section, uint32_t *offset)
{
	const uint8_t *bytes = section->file->bytes + section->offset;

	while (*offset < section->size) {
		struct instruction instruction =
			instruction_decode(bytes + *offset, section->size - *offset, graph->mode);

		if (instruction.kind != INSTRUCTION_PLAIN)
			return instruction;
		*offset += instruction.size;
	}
	return (struct instruction){ .kind = INSTRUCTION_UNUSUAL };
}

static enum link_kind kind_of(struct instruction instruction)
{
	switch (instruction.kind) {
	case INSTRUCTION_CONDITION:
		return LINK_CONDITION;
	case INSTRUCTION_CALL:
		return LINK_CALL;
	case INSTRUCTION_JUMP:
		return LINK_JUMP;
	case INSTRUCTION_RETURN:
		return LINK_RETURN;
	case INSTRUCTION_INDIRECT_CALL:
		return LINK_INDIRECT_CALL;
	case INSTRUCTION_INDIRECT_JUMP:
		return LINK_INDIRECT_JUMP;
	default:
		return LINK_OTHER;
	}
}

static struct block_exit describe_exit(struct instruction instruction, uint32_t from)
{
	struct branch branch = report_describe(instruction);

	return (struct block_exit){
		.from = from,
		.kind = branch.kind,
		.flags = branch.flags,
		.size = branch.size,
		.pushes_return = instruction_pushes_return(instruction),
	};
}

static void describe_target(struct block_exit *exit, struct block_origin *origin)
{
	const struct graph_section *section = origin->section;

	origin->leaves_section = (uint64_t)origin->target >= section->size;
	if (origin->leaves_section)
		return;

	struct code_owner owner = owner_at(section, (uint64_t)origin->target);
	exit->to = (uint32_t)origin->target;
	exit->to_owner = owner.tag;
	if (owner.start == section->offset + exit->to)
		exit->flags |= BRANCH_TO_ENTRY;
}

static uint32_t build_block(struct graph *graph, struct graph_section *section, uint32_t start)
{
	struct block_origin origin = { .section = section, .start = start };
	struct block_exit exit = { 0 };
	uint32_t offset = start;

	for (int jumps = 0; jumps <= MAX_FOLDED_JUMPS; jumps++) {
		struct instruction instruction = find_branch(graph, section, &offset);
		enum link_kind kind = kind_of(instruction);

		if (kind == LINK_OTHER)
			break;
		exit = describe_exit(instruction, offset);
		origin.last_size = instruction.size;
		origin.target = (int64_t)offset + instruction.size + instruction.displacement;
		/* A condition's owner matters only once it is taken. */
		if (kind != LINK_CONDITION)
			exit.from_owner = owner_at(section, offset).tag;
		if (instruction_needs_trace(instruction))
			return add_block(graph, kind, &exit, &origin);

		describe_target(&exit, &origin);
		if (origin.leaves_section)
			break;
		if (kind == LINK_CALL || exit.to_owner != exit.from_owner)
			return add_block(graph, kind, &exit, &origin);
		offset = exit.to;
	}
	return add_block(graph, LINK_OTHER, &exit, &origin);
}

static uint32_t find_block(struct graph *graph, struct graph_section *section, uint32_t start)
{
	void *found;

	if (g_hash_table_lookup_extended(section->blocks, GUINT_TO_POINTER(start), NULL, &found))
		return GPOINTER_TO_UINT(found);

	uint32_t link = build_block(graph, section, start);
	g_hash_table_insert(section->blocks, GUINT_TO_POINTER(start), GUINT_TO_POINTER(link));
	return link;
}

static uint32_t find_successor(struct graph *graph, uint32_t index, bool taken)
{
	struct block_exit exit = graph->exits[index];
	struct block_origin origin = graph->origins[index];
	uint32_t next = exit.from + origin.last_size;

	if (!taken || origin.target == next)
		return find_block(graph, origin.section, next);
	if (!(exit.flags & BRANCH_CONDITIONAL) || origin.is_edge)
		return find_block(graph, origin.section, exit.to);

	exit.from_owner = owner_at(origin.section, exit.from).tag;
	describe_target(&exit, &origin);
	origin.is_edge = true;
	if (origin.leaves_section)
		return add_block(graph, LINK_OTHER, &exit, &origin);
	if (exit.to_owner != exit.from_owner)
		return add_block(graph, LINK_JUMP, &exit, &origin);
	return find_block(graph, origin.section, exit.to);
}

uint32_t graph_resolve(struct graph *graph, uint32_t link)
{
	uint32_t index = link_index(link) / 2;
	uint32_t taken = link_index(link) % 2;
	uint32_t resolved = find_successor(graph, index, taken);

	graph->links[index].next[taken] = resolved;
	return resolved;
}

static struct graph_section *find_section(struct graph *graph, const struct code_mapping *mapping)
{
	struct graph_section key = { mapping->file, mapping->offset,
				     mapping->end - mapping->start };
	struct graph_section *section = g_hash_table_lookup(graph->sections, &key);

	if (!section) {
		section = g_memdup2(&key, sizeof(key));
		section->blocks = g_hash_table_new(NULL, NULL);
		g_hash_table_add(graph->sections, section);
	}
	return section;
}

bool graph_add_target(struct graph *graph, const struct code_source *code, const void *space,
		      uint64_t address)
{
	struct code_mapping mapping;

	if (!site_find_mapping(code, space, address, &mapping) ||
	    mapping.end - mapping.start > INT32_MAX)
		return false;

	struct graph_section *section = find_section(graph, &mapping);
	uint32_t offset = (uint32_t)(address - mapping.start);
	struct code_owner owner = owner_at(section, offset);

	*graph_target_slot(graph, address) = (struct graph_target){
		.address = address,
		.space = space,
		.owner = owner.tag,
		.link = find_block(graph, section, offset),
		.offset = offset,
		.is_entry = owner.start == section->offset + offset,
	};
	return true;
}
