#include "decoder/images.h"

#include "decoder/site.h"

#include <glib.h>

enum {
	/* libipt searches its sections one by one, so start afresh when there are this many. */
	MAX_SECTIONS = 2048,
	MAX_IMAGES = 1024,
	/* Of files and block caches, which are mostly never touched. */
	MAX_MAPPED_BYTES = 1 << 30,
};

/* A section's block cache does not tell execution modes apart, so each mode has its own. */
struct shelf {
	struct pt_image_section_cache *sections;
	unsigned section_count;
	GHashTable *images; /* space -> struct pt_image */
};

struct images {
	struct shelf shelves[ptem_64bit + 1];
	GHashTable *unopenable; /* set of struct code_file */
	const struct code_source *code;
	const void *space;
	struct shelf *shelf;
	struct pt_image *image;
	struct pt_image *calls;
	uint64_t last_missing;
};

static void free_image(void *image)
{
	pt_image_free(image);
}

static void shelf_deinit(struct shelf *shelf)
{
	if (shelf->images)
		g_hash_table_unref(shelf->images);
	pt_iscache_free(shelf->sections);
}

static void shelf_init(struct shelf *shelf)
{
	*shelf = (struct shelf){
		.sections = pt_iscache_alloc(NULL),
		.images = g_hash_table_new_full(NULL, NULL, NULL, free_image),
	};
	if (!shelf->sections)
		g_error("out of memory for a section cache");
	pt_iscache_set_limit(shelf->sections, MAX_MAPPED_BYTES);
}

static int read_call(uint8_t *buffer, size_t size, const struct pt_asid *asid G_GNUC_UNUSED,
		     uint64_t address G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
	static const uint8_t call_rax[] = { 0xff, 0xd0 };

	size = MIN(size, sizeof(call_rax));
	memcpy(buffer, call_rax, size);
	return (int)size;
}

struct images *images_create(void)
{
	struct images *images = g_new0(struct images, 1);

	images->unopenable = g_hash_table_new(NULL, NULL);
	images->calls = pt_image_alloc(NULL);
	if (!images->calls)
		g_error("out of memory for a code image");
	pt_image_set_callback(images->calls, read_call, NULL);
	return images;
}

void images_destroy(struct images *images)
{
	if (!images)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(images->shelves); i++)
		shelf_deinit(&images->shelves[i]);
	g_hash_table_unref(images->unopenable);
	pt_image_free(images->calls);
	g_free(images);
}

static void add_section(struct images *images, const struct code_mapping *mapping)
{
	const struct code_file *file = mapping->file;

	if (!file->path || g_hash_table_contains(images->unopenable, file))
		return;

	int section = pt_iscache_add_file(images->shelf->sections, file->path, mapping->offset,
					  mapping->end - mapping->start, mapping->start);
	if (section < 0 ||
	    pt_image_add_cached(images->image, images->shelf->sections, section, NULL) < 0)
		g_hash_table_add(images->unopenable, (void *)file);
	else
		images->shelf->section_count = MAX(images->shelf->section_count, (unsigned)section);
}

/* Called where the image has no section. It adds one, since only sections get a block cache. */
static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid G_GNUC_UNUSED,
		     uint64_t address, void *context)
{
	struct images *images = context;
	struct code_mapping mapping;

	if (!site_find_mapping(images->code, images->space, address, &mapping)) {
		images->last_missing = address;
		return -pte_nomap;
	}
	add_section(images, &mapping);
	size = MIN(size, mapping.end - address);
	memcpy(buffer, mapping.file->bytes + mapping.offset + (address - mapping.start), size);
	return (int)size;
}

struct pt_image *images_select(struct images *images, const struct code_source *code,
			       const void *space, enum pt_exec_mode mode)
{
	struct shelf *shelf = &images->shelves[mode];

	if (!shelf->images || shelf->section_count > MAX_SECTIONS) {
		shelf_deinit(shelf);
		shelf_init(shelf);
	}

	struct pt_image *image = g_hash_table_lookup(shelf->images, space);
	if (!image) {
		if (g_hash_table_size(shelf->images) >= MAX_IMAGES)
			g_hash_table_remove_all(shelf->images);
		image = pt_image_alloc(NULL);
		if (!image)
			g_error("out of memory for a code image");
		pt_image_set_callback(image, read_code, images);
		g_hash_table_insert(shelf->images, (void *)space, image);
	}
	images->code = code;
	images->space = space;
	images->shelf = shelf;
	images->image = image;
	return image;
}

struct pt_image *images_of_calls(const struct images *images)
{
	return images->calls;
}

uint64_t images_last_missing(const struct images *images)
{
	return images->last_missing;
}
