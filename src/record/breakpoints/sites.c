#include "record/breakpoints/sites.h"

#include "record/sink/code/code_map.h"
#include "symbols/catalog.h"
#include "symbols/got.h"

#include <sys/mman.h>
#include <sys/uio.h>

struct site_file {
	struct code_file *file;
	/* Of struct lookup_match: for each lookup, and for the loader's. */
	GArray *matches[SITES_MAX_LOOKUPS], *loaders;
	/* Of struct got_slot: those that may hold an IFUNC's target. NULL until needed. */
	GArray *slots;
	/* Of struct extent, for a file with an IFUNC that was asked for. NULL until needed. */
	GArray *symbols;
};

struct site_files {
	struct lookup *lookups[SITES_MAX_LOOKUPS], *loader;
	unsigned lookup_count;
	/* One of these two. */
	struct sink *sink;
	struct code_files *own_files;
	/* struct site_file, by its code_file. */
	GHashTable *by_file;
};

/* An executable mapping. */
struct placement {
	uint64_t start, size, offset, inode;
	/* NULL if it is not of an ELF file. */
	struct site_file *file;
};

struct choice {
	uint64_t resolver, function;
};

struct sites {
	struct site_files *files;
	GArray *placements, *choices;
	/* Sets of enum site_kind, by address. */
	GHashTable *kinds;
};

static void site_file_destroy(void *pointer)
{
	struct site_file *file = pointer;
	code_file_unref(file->file);
	for (unsigned i = 0; i < SITES_MAX_LOOKUPS; i++)
		g_clear_pointer(&file->matches[i], g_array_unref);
	g_clear_pointer(&file->loaders, g_array_unref);
	g_clear_pointer(&file->slots, g_array_unref);
	g_clear_pointer(&file->symbols, g_array_unref);
	g_free(file);
}

struct site_files *site_files_create(struct lookup *const *lookups, unsigned count,
				     struct sink *sink)
{
	struct site_files *files = g_new(struct site_files, 1);
	*files = (struct site_files){
		.loader = lookup_create("_dl_debug_state"),
		.lookup_count = count,
		.sink = sink,
		.own_files = sink ? NULL : code_files_create(),
		.by_file = g_hash_table_new_full(NULL, NULL, NULL, site_file_destroy),
	};
	for (unsigned i = 0; i < count; i++)
		files->lookups[i] = lookups[i];
	return files;
}

void site_files_destroy(struct site_files *files)
{
	g_hash_table_unref(files->by_file);
	g_clear_pointer(&files->own_files, code_files_destroy);
	lookup_destroy(files->loader);
	g_free(files);
}

static struct site_file *search(struct site_files *files, struct code_file *code, const char *name)
{
	struct site_file *file = g_hash_table_lookup(files->by_file, code);
	if (file)
		return file;
	const struct image *image = code_file_image(code);
	file = g_new0(struct site_file, 1);
	file->file = code_file_ref(code);
	for (unsigned i = 0; i < files->lookup_count; i++)
		file->matches[i] =
			lookup_find(files->lookups[i], image, name, code_file_path(code));
	/* Only a file without DT_NEEDED can be the dynamic loader. */
	if (!image_dynamic_value(image, DT_NEEDED))
		file->loaders = lookup_find(files->loader, image, name, code_file_path(code));
	g_hash_table_insert(files->by_file, code, file);
	return file;
}

static void *key_of(uint64_t address)
{
	return GSIZE_TO_POINTER(address); /* NOLINT(performance-no-int-to-ptr) */
}

unsigned sites_at(const struct sites *sites, uint64_t address)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(sites->kinds, key_of(address)));
}

static void add_site(struct sites *sites, uint64_t address, unsigned kind)
{
	g_hash_table_insert(sites->kinds, key_of(address), key_of(sites_at(sites, address) | kind));
}

static struct placement *placement_at(const struct sites *sites, unsigned index)
{
	return &g_array_index(sites->placements, struct placement, index);
}

static const struct placement *placement_of(const struct sites *sites, uint64_t address)
{
	for (unsigned i = 0; i < sites->placements->len; i++)
		if (address - placement_at(sites, i)->start < placement_at(sites, i)->size)
			return placement_at(sites, i);
	return NULL;
}

static bool add_choices(struct sites *sites, uint64_t resolver, unsigned kind)
{
	bool has_any = false;
	for (unsigned i = 0; i < sites->choices->len; i++) {
		struct choice choice = g_array_index(sites->choices, struct choice, i);
		if (choice.resolver == resolver && placement_of(sites, choice.function)) {
			add_site(sites, choice.function, kind);
			has_any = true;
		}
	}
	return has_any;
}

static void add_matches(struct sites *sites, const struct placement *place,
			const struct lookup *lookup, const GArray *matches, unsigned kind)
{
	for (unsigned i = 0; matches && i < matches->len; i++) {
		struct lookup_match match = g_array_index(matches, struct lookup_match, i);
		uint64_t address = place->start + match.offset - place->offset;
		if (match.offset - place->offset >= place->size ||
		    !lookup_still_means(lookup, &match))
			continue;
		if (!match.is_indirect)
			add_site(sites, address, kind);
		else if (!add_choices(sites, address, kind))
			add_site(sites, address, SITE_RESOLVER);
	}
}

static void rebuild(struct sites *sites)
{
	g_hash_table_remove_all(sites->kinds);
	for (unsigned i = 0; i < sites->placements->len; i++) {
		const struct placement *place = placement_at(sites, i);
		if (!place->file)
			continue;
		for (unsigned j = 0; j < sites->files->lookup_count; j++)
			add_matches(sites, place, sites->files->lookups[j], place->file->matches[j],
				    SITE_ENTRY | SITE_FIRST_LOOKUP << j);
		add_matches(sites, place, sites->files->loader, place->file->loaders, SITE_LOADER);
	}
}

struct sites *sites_create(struct site_files *files, const struct sites *parent)
{
	struct sites *sites = g_new(struct sites, 1);
	sites->files = files;
	sites->placements = parent ? g_array_copy(parent->placements)
				   : g_array_new(false, false, sizeof(struct placement));
	sites->choices = parent ? g_array_copy(parent->choices)
				: g_array_new(false, false, sizeof(struct choice));
	sites->kinds = g_hash_table_new(NULL, NULL);
	rebuild(sites);
	return sites;
}

void sites_destroy(struct sites *sites)
{
	g_array_unref(sites->placements);
	g_array_unref(sites->choices);
	g_hash_table_unref(sites->kinds);
	g_free(sites);
}

static void add_choice(struct sites *sites, uint64_t resolver, uint64_t function)
{
	g_array_append_val(sites->choices, ((struct choice){ resolver, function }));
}

void sites_resolve(struct sites *sites, uint64_t resolver, uint64_t function)
{
	add_choice(sites, resolver, function);
	rebuild(sites);
}

static bool is_wanted(const struct site_files *files, const char *symbol)
{
	for (unsigned i = 0; i < files->lookup_count; i++)
		if (lookup_fits(files->lookups[i], symbol))
			return true;
	return false;
}

static const GArray *slots_of(const struct site_files *files, struct site_file *file)
{
	if (file->slots)
		return file->slots;
	file->slots = g_array_new(false, false, sizeof(struct got_slot));
	g_autoptr(Got) got = got_create(code_file_image(file->file));
	g_autoptr(GList) slots = got_slots(got);
	for (const GList *link = slots; link; link = link->next) {
		const struct got_slot *slot = link->data;
		if (!slot->symbol || is_wanted(files, slot->symbol))
			g_array_append_vals(file->slots, slot, 1);
	}
	return file->slots;
}

/* What is added to a link-time address. A mapping's first bytes may belong to another segment. */
static uint64_t bias_of(const struct placement *place)
{
	const struct image *image = code_file_image(place->file->file);
	const struct section *text = image_section_named(image, ".text");
	uint64_t offset = text && text->region.offset - place->offset < place->size
				  ? text->region.offset
				  : place->offset + place->size / 2;
	return place->start + offset - place->offset - image_address_of(image, offset);
}

/* Until it is bound, a slot points into the PLT or holds its resolver. */
static bool may_be_choice(const struct sites *sites, uint64_t value, const struct placement *home)
{
	const struct placement *place = placement_of(sites, value);
	if (!place || !place->file || sites_at(sites, value) & SITE_RESOLVER)
		return false;
	if (!code_file_path(place->file->file))
		return true;
	const struct section *section = image_code_section_at(code_file_image(place->file->file),
							      value - place->start + place->offset);
	return place->file == home->file && section && !strstr(section->name, "plt");
}

static bool slot_is_of(const struct got_slot *slot, uint64_t bias, uint64_t resolver,
		       const struct placement *home)
{
	if (!slot->symbol)
		return slot->resolver + bias == resolver;
	uint64_t offset = resolver - home->start + home->offset;
	const GArray *symbols = home->file->symbols;
	for (unsigned i = extents_after(symbols, offset);
	     i > 0 && extents_at(symbols, i - 1)->start == offset; i--)
		if (g_str_equal(extents_at(symbols, i - 1)->symbol, slot->symbol))
			return true;
	return false;
}

/* An IFUNC that was resolved before we looked has left its target in the GOT of its callers. */
static void recover_choices(struct sites *sites, pid_t tid, uint64_t resolver)
{
	const struct placement *home = placement_of(sites, resolver);
	if (!home->file->symbols)
		home->file->symbols = catalog_symbols(code_file_image(home->file->file), NULL);
	for (unsigned i = 0; i < sites->placements->len; i++) {
		const struct placement *place = placement_at(sites, i);
		if (!place->file)
			continue;
		const GArray *slots = slots_of(sites->files, place->file);
		uint64_t bias = bias_of(place);
		size_t size = code_file_image(place->file->file)->is_elf64 ? 8 : 4;
		for (unsigned j = 0; j < slots->len; j++) {
			const struct got_slot *slot = &g_array_index(slots, struct got_slot, j);
			uint64_t value = 0;
			struct iovec ours = { &value, size };
			struct iovec theirs = { key_of(slot->address + bias), size };
			if (slot_is_of(slot, bias, resolver, home) &&
			    process_vm_readv(tid, &ours, 1, &theirs, 1, 0) > 0 &&
			    may_be_choice(sites, value, home))
				add_choice(sites, resolver, value);
		}
	}
}

static const struct placement *find_same(const GArray *placements, const struct placement *wanted)
{
	for (unsigned i = 0; i < placements->len; i++) {
		const struct placement *place = &g_array_index(placements, struct placement, i);
		if (place->start == wanted->start && place->size == wanted->size &&
		    place->offset == wanted->offset && place->inode == wanted->inode)
			return place;
	}
	return NULL;
}

static struct site_file *take_mapping(struct site_files *files, const struct proc_mapping *mapping,
				      const struct perfdata_writer_trailer *trailer, bool describes)
{
	union perfdata_built_record record;
	if (files->own_files) {
		struct code_file *code = code_files_open(
			files->own_files,
			mmap2_record_from(perfdata_build_mmap(mapping, trailer, &record)), 0);
		struct site_file *file = code ? search(files, code, mapping->path) : NULL;
		code_file_unref(code);
		return file;
	}
	if (describes)
		sink_add_record(files->sink, perfdata_build_mmap(mapping, trailer, &record));
	const struct code_range *range = code_map_find(
		sink_code_map(files->sink, trailer->pid, trailer->tid), mapping->start);
	/* An int3 in a shared mapping would reach the file. */
	if (!range || !range->file || mapping->flags & MAP_SHARED)
		return NULL;
	return search(files, range->file, mapping->path);
}

static void review_choices(struct sites *sites, const GArray *before, pid_t tid)
{
	for (unsigned i = sites->choices->len; i-- > 0;) {
		const struct placement *home = placement_of(
			sites, g_array_index(sites->choices, struct choice, i).resolver);
		if (!home || !find_same(before, home))
			g_array_remove_index_fast(sites->choices, i);
	}
	rebuild(sites);
	g_autoptr(GArray) addresses = sites_addresses(sites);
	for (unsigned i = 0; i < addresses->len; i++)
		if (sites_at(sites, g_array_index(addresses, uint64_t, i)) & SITE_RESOLVER)
			recover_choices(sites, tid, g_array_index(addresses, uint64_t, i));
	rebuild(sites);
}

bool sites_refresh(struct sites *sites, const struct perfdata_writer_trailer *trailer,
		   bool describes)
{
	g_autoptr(GArray) mappings = proc_maps_read((pid_t)trailer->tid, PROT_EXEC);
	if (!mappings || !mappings->len)
		return false;
	g_autoptr(GArray) before = sites->placements;
	sites->placements = g_array_new(false, false, sizeof(struct placement));
	bool has_changed = before->len != mappings->len;
	for (unsigned i = 0; i < mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(mappings, struct proc_mapping, i);
		struct placement place = { mapping->start, mapping->size, mapping->offset,
					   mapping->inode };
		const struct placement *known = find_same(before, &place);
		place.file = known ? known->file
				   : take_mapping(sites->files, mapping, trailer, describes);
		has_changed |= !known;
		g_array_append_val(sites->placements, place);
	}
	if (has_changed)
		review_choices(sites, before, (pid_t)trailer->tid);
	return has_changed;
}

GArray *sites_addresses(const struct sites *sites)
{
	GArray *addresses = g_array_new(false, false, sizeof(uint64_t));
	GHashTableIter iterator;
	void *key = NULL;
	g_hash_table_iter_init(&iterator, sites->kinds);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		uint64_t address = GPOINTER_TO_SIZE(key);
		g_array_append_val(addresses, address);
	}
	return addresses;
}
