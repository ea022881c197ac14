#include "decoder/graph.h"

#include "decoder/report.h"
#include "decoder/shapes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* More jumps in a row than this are taken for a loop, which is left to libipt. */
enum { MAX_FOLDED_JUMPS = 64 };
/* So is code that goes on for this many bytes without a branch. */
enum { MAX_STRAIGHT_SIZE = 1 << 16 };

/* The arrays have their full size from the start, and take memory as they fill: 90 MB at most. */
enum { MAX_SIZE = GRAPH_MAX_BLOCKS * sizeof(struct block) };
enum {
	ORIGINS_SIZE = GRAPH_MAX_BLOCKS * sizeof(struct block_origin),
	NUMBERS_SIZE = (MAX_SIZE >> LINK_KIND_BITS) * sizeof(uint32_t),
};
enum { HUGE_PAGE_SIZE = 2 << 20 };
/* Blocks that start near each other are sought in the same cache line. */
enum { BUCKET_COUNT = 1 << 18, BYTES_PER_BUCKET = 16 };

struct graph {
	uint8_t *blocks;
	struct block_origin *origins;
	uint32_t *origin_numbers; /* by link_index */
	/* By start: the link of the latest block, or 0. */
	_Atomic uint32_t *buckets;
	struct shapes *shapes;
	_Atomic bool is_full;

	/* What is often written has a cache line of its own. */
	char separator[64];
	/* The number of blocks, and in the upper half their size. */
	_Atomic uint64_t used;
	/* Guards the rest. */
	pthread_mutex_t lock;
	GHashTable *sections, *seams;
};

/* An instruction that lies across two mappings, as a file of its own. */
struct seam {
	struct code_file file;
	struct seam_key {
		struct code_owner owner;
		const void *part;
		uint8_t bytes[16];
	} key;
};

struct graph_section {
	const struct code_file *file;
	uint64_t offset, size;
	const void *(*part_at)(const void *owner, uint64_t offset); /* or NULL */
	uint32_t first_bucket;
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

	return a->file == b->file && a->offset == b->offset && a->size == b->size &&
	       a->part_at == b->part_at;
}

static struct code_owner seam_owner_at(const struct code_file *file, uint64_t offset G_GNUC_UNUSED)
{
	return ((const struct seam *)file)->key.owner;
}

static uint32_t make_link(uint32_t index, enum link_kind kind)
{
	return index << LINK_KIND_BITS | kind;
}

static struct block *block_at(struct graph *graph, uint32_t link)
{
	return (struct block *)link_block(graph->blocks, link);
}

static uint32_t add_block(struct graph *graph, enum link_kind kind, const struct block_exit *exit,
			  const struct block_origin *origin)
{
	if (graph->is_full)
		return LINK_NO_ROOM;

	uint64_t size =
		kind == LINK_CONDITION ? offsetof(struct block, exit) : sizeof(struct block);
	uint64_t used = atomic_fetch_add(&graph->used, size << 32 | 1);
	uint32_t number = (uint32_t)used, index = link_index(used >> 32);

	if (number >= GRAPH_MAX_BLOCKS) {
		graph->is_full = true;
		return LINK_NO_ROOM;
	}

	struct block *block = block_at(graph, used >> 32);
	/* An unresolved link names its own place. */
	for (uint32_t taken = 0; taken < 2; taken++)
		atomic_init(&block->next[taken], make_link(2 * index + taken, LINK_UNRESOLVED));
	if (kind != LINK_CONDITION)
		block->exit = *exit;
	graph->origin_numbers[index] = number;
	graph->origins[number] = *origin;
	return make_link(index, kind);
}

/* Huge pages save TLB misses on much code. The first would only take time to clear. */
static void *allocate_huge(size_t size)
{
	uint8_t *area = mmap(NULL, size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (area == MAP_FAILED)
		g_error("out of memory for the graph of blocks");

	size_t lead = -(uintptr_t)area % HUGE_PAGE_SIZE;

	if (lead)
		munmap(area, lead);
	munmap(area + lead + size, HUGE_PAGE_SIZE - lead);
	madvise(area + lead + HUGE_PAGE_SIZE, size - HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	return area + lead;
}

struct graph *graph_create(enum pt_exec_mode mode)
{
	struct graph *graph = g_new(struct graph, 1);

	*graph = (struct graph){
		.blocks = allocate_huge(MAX_SIZE),
		.origins = allocate_huge(ORIGINS_SIZE),
		.origin_numbers = allocate_huge(NUMBERS_SIZE),
		.buckets = g_malloc0_n(BUCKET_COUNT, sizeof(*graph->buckets)),
		/* The lock is held for less time than sleeping on it would take. */
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.shapes = shapes_create(mode),
		.sections = g_hash_table_new_full(hash_section, sections_equal, g_free, NULL),
		.seams = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
					       (GDestroyNotify)g_bytes_unref, g_free),
	};
	/* The first block is that of LINK_NO_ROOM. */
	add_block(graph, LINK_OTHER, &(struct block_exit){ 0 }, &(struct block_origin){ 0 });
	return graph;
}

void graph_destroy(struct graph *graph)
{
	if (!graph)
		return;
	g_hash_table_unref(graph->sections);
	g_hash_table_unref(graph->seams);
	g_free((void *)graph->buckets);
	shapes_destroy(graph->shapes);
	pthread_mutex_destroy(&graph->lock);
	munmap(graph->blocks, MAX_SIZE);
	munmap(graph->origins, ORIGINS_SIZE);
	munmap(graph->origin_numbers, NUMBERS_SIZE);
	g_free(graph);
}

bool graph_is_full(const struct graph *graph)
{
	return graph->is_full;
}

const uint8_t *graph_blocks(const struct graph *graph)
{
	return graph->blocks;
}

const struct block_origin *graph_origin(const struct graph *graph, uint32_t link)
{
	return &graph->origins[graph->origin_numbers[link_index(link)]];
}

static struct code_owner owner_at(const struct graph_section *section, uint64_t offset)
{
	return section->file->owner_at(section->file, section->offset + offset);
}

static const void *part_at(const struct graph_section *section, uint64_t offset)
{
	if (!section->part_at || offset >= section->size)
		return NULL;
	if (section->file->owner_at == seam_owner_at)
		return ((const struct seam *)section->file)->key.part;
	return section->part_at(owner_at(section, offset).tag, section->offset + offset);
}

static bool leaves_part(const struct graph_section *section, const void *part, uint64_t offset)
{
	return section->part_at && offset < section->size && part_at(section, offset) != part;
}

/*
 * Moves `origin` on to the first instruction at or after its target that is not plain, or that is
 * the last in `part`. If none can be decoded, the result is unusual and only the target has moved.
 */
static struct instruction find_branch(const struct graph *graph, const void *part,
				      struct block_origin *origin)
{
	const struct graph_section *section = origin->section;
	const uint8_t *bytes = section->file->bytes + section->offset;
	uint64_t offset = (uint64_t)origin->target;
	uint64_t end = MIN(section->size, offset + MAX_STRAIGHT_SIZE);

	while (offset < end) {
		struct instruction instruction =
			shapes_decode(graph->shapes, bytes + offset, section->size - offset);

		if (instruction.kind == INSTRUCTION_UNUSUAL)
			break;
		origin->last = (uint32_t)offset;
		offset += instruction.size;
		if (instruction.kind != INSTRUCTION_PLAIN || leaves_part(section, part, offset)) {
			origin->last_instruction = instruction;
			origin->target = (int64_t)offset + instruction.displacement;
			return instruction;
		}
	}
	origin->target = (int64_t)offset;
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

static bool returns_to_owner(const struct graph_section *section, const struct block_exit *exit)
{
	uint64_t next = (uint64_t)exit->from + exit->size;

	return exit->pushes_return && next < section->size &&
	       owner_at(section, next).tag == exit->from_owner && !part_at(section, next);
}

/* `left` is how many bytes there were to decode it from. */
static bool may_be_cut(struct instruction instruction, uint64_t left)
{
	return instruction.kind == INSTRUCTION_UNUSUAL && left < pt_max_insn_size;
}

static enum link_kind describe_crossing(struct block_exit *exit, struct block_origin *origin)
{
	*exit = (struct block_exit){
		.from = origin->last,
		.to = (uint32_t)origin->target,
		.to_owner = part_at(origin->section, (uint64_t)origin->target),
		.kind = BRANCH_CROSSING,
	};
	origin->is_crossing = true;
	return LINK_JUMP;
}

static enum link_kind describe_block(const struct graph *graph, struct block_exit *exit,
				     struct block_origin *origin)
{
	const struct graph_section *section = origin->section;
	const void *part = part_at(section, origin->start);

	origin->target = origin->start;
	for (int jumps = 0; jumps <= MAX_FOLDED_JUMPS; jumps++) {
		struct instruction instruction = find_branch(graph, part, origin);
		enum link_kind kind = kind_of(instruction);

		if (instruction.kind == INSTRUCTION_PLAIN)
			return describe_crossing(exit, origin);
		/* A condition's owner matters only once it is taken. */
		if (kind == LINK_CONDITION)
			return kind;
		if (kind == LINK_OTHER) {
			*exit = (struct block_exit){ .from = origin->last, .from_part = part };
			origin->runs_off =
				may_be_cut(instruction, section->size - (uint64_t)origin->target);
			break;
		}
		*exit = describe_exit(instruction, origin->last);
		exit->from_owner = owner_at(section, origin->last).tag;
		exit->from_part = part;
		exit->returns_to_owner = returns_to_owner(section, exit);
		if (instruction_needs_trace(instruction))
			return kind;

		describe_target(exit, origin);
		if (origin->leaves_section)
			break;
		if (kind == LINK_CALL || exit->to_owner != exit->from_owner)
			return kind;
		if (leaves_part(section, part, exit->to))
			return describe_crossing(exit, origin);
	}
	return LINK_OTHER;
}

/* Two threads may build blocks at once, and the bucket may then lose one. It is built again. */
static uint32_t find_block(struct graph *graph, struct graph_section *section, uint32_t start)
{
	_Atomic uint32_t *bucket =
		&graph->buckets[(section->first_bucket + start / BYTES_PER_BUCKET) % BUCKET_COUNT];
	struct block_origin origin = { .section = section, .start = start, .earlier = *bucket };

	for (uint32_t link = origin.earlier; link;) {
		const struct block_origin *known = graph_origin(graph, link);

		if (known->start == start && known->section == section)
			return link;
		link = known->earlier;
	}

	struct block_exit exit = { 0 };
	enum link_kind kind = describe_block(graph, &exit, &origin);
	uint32_t link = add_block(graph, kind, &exit, &origin);

	if (link != LINK_NO_ROOM)
		atomic_store_explicit(bucket, link, memory_order_release);
	return link;
}

static uint32_t add_edge(struct graph *graph, enum link_kind kind, const struct block_exit *exit,
			 struct block_origin origin)
{
	origin.is_edge = true;
	return add_block(graph, kind, exit, &origin);
}

/* The block at the origin's target, or the crossing that comes before it. */
static uint32_t find_arrival(struct graph *graph, struct block_origin origin, bool is_reported)
{
	struct graph_section *section = origin.section;
	uint32_t target = (uint32_t)origin.target;

	if (!section->part_at || origin.is_crossing)
		return find_block(graph, section, target);

	struct block_exit exit = { .from = origin.last,
				   .from_part = part_at(section, origin.last) };

	origin.runs_off = target == section->size;
	if (origin.runs_off)
		return add_edge(graph, LINK_OTHER, &exit, origin);
	if (!report_is_crossing(exit.from_part, part_at(section, target), is_reported,
				instruction_pushes_return(origin.last_instruction)))
		return find_block(graph, section, target);

	enum link_kind kind = describe_crossing(&exit, &origin);
	return add_edge(graph, kind, &exit, origin);
}

static uint32_t find_successor(struct graph *graph, uint32_t block, bool taken)
{
	struct block_origin origin = *graph_origin(graph, block);
	uint32_t next = origin.last + origin.last_instruction.size;

	if (origin.last_instruction.kind != INSTRUCTION_CONDITION || origin.is_edge)
		return taken ? find_arrival(graph, origin, true)
			     : find_block(graph, origin.section, next);
	if (!taken || origin.target == next) {
		origin.target = next;
		return find_arrival(graph, origin, false);
	}

	struct block_exit exit = describe_exit(origin.last_instruction, origin.last);

	exit.from_owner = owner_at(origin.section, exit.from).tag;
	describe_target(&exit, &origin);
	if (origin.leaves_section) {
		exit.from_part = part_at(origin.section, exit.from);
		return add_edge(graph, LINK_OTHER, &exit, origin);
	}
	return exit.to_owner == exit.from_owner ? find_arrival(graph, origin, false)
						: add_edge(graph, LINK_JUMP, &exit, origin);
}

uint32_t graph_resolve(struct graph *graph, uint32_t link)
{
	uint32_t block = make_link(link_index(link) / 2, 0);
	uint32_t taken = link_index(link) % 2;
	_Atomic uint32_t *place = &block_at(graph, block)->next[taken];

	if (*place == link)
		atomic_store_explicit(place, find_successor(graph, block, taken),
				      memory_order_release);
	return *place;
}

static struct graph_section *find_section(struct graph *graph, const struct code_source *code,
					  const struct code_mapping *mapping)
{
	struct graph_section key = { mapping->file, mapping->offset, mapping->end - mapping->start,
				     code->part_at };
	struct graph_section *section = g_hash_table_lookup(graph->sections, &key);

	if (!section) {
		section = g_memdup2(&key, sizeof(key));
		section->first_bucket = g_hash_table_size(graph->sections) * 0x9e3779b1U;
		g_hash_table_add(graph->sections, section);
	}
	return section;
}

/* Puts a seam in the place of `mapping` if the instruction at `address` needs one. */
static bool join_mappings(struct graph *graph, const struct code_source *code, const void *space,
			  uint64_t address, struct code_mapping *mapping)
{
	uint64_t offset = mapping->offset + (address - mapping->start);
	uint64_t left = mapping->end - address;
	if (left >= pt_max_insn_size ||
	    !may_be_cut(shapes_decode(graph->shapes, mapping->file->bytes + offset, left), left))
		return true;

	struct seam_key key = { .owner = mapping->file->owner_at(mapping->file, offset) };
	size_t size = site_read_bytes(code, space, address, *mapping, key.bytes);
	struct instruction instruction = shapes_decode(graph->shapes, key.bytes, size);
	if (instruction.kind == INSTRUCTION_UNUSUAL)
		return false;
	key.part = code->part_at ? code->part_at(key.owner.tag, offset) : NULL;
	key.owner.start = key.owner.start == offset ? 0 : UINT64_MAX;

	g_autoptr(GBytes) name = g_bytes_new(&key, sizeof(key));
	pthread_mutex_lock(&graph->lock);
	struct seam *seam = g_hash_table_lookup(graph->seams, name);
	if (!seam) {
		seam = g_new(struct seam, 1);
		*seam = (struct seam){ { .bytes = seam->key.bytes,
					 .size = instruction.size,
					 .owner_at = seam_owner_at },
				       key };
		g_hash_table_insert(graph->seams, g_steal_pointer(&name), seam);
	}
	pthread_mutex_unlock(&graph->lock);
	*mapping = (struct code_mapping){ address, address + instruction.size, 0, &seam->file };
	return true;
}

bool graph_find_target(struct graph *graph, const struct code_source *code, const void *space,
		       uint64_t address, struct graph_target *ret)
{
	struct code_mapping mapping;

	if (!site_find_mapping(code, space, address, &mapping) ||
	    mapping.end - mapping.start > INT32_MAX ||
	    !join_mappings(graph, code, space, address, &mapping))
		return false;

	uint32_t offset = (uint32_t)(address - mapping.start);
	struct code_owner owner = mapping.file->owner_at(mapping.file, mapping.offset + offset);

	pthread_mutex_lock(&graph->lock);
	struct graph_section *section = find_section(graph, code, &mapping);
	pthread_mutex_unlock(&graph->lock);
	*ret = (struct graph_target){
		.address = address,
		.space = space,
		.owner = owner.tag,
		.part = part_at(section, offset),
		.link = find_block(graph, section, offset),
		.offset = offset,
		.is_entry = owner.start == mapping.offset + offset,
	};
	return true;
}
