#include "timeline/modules.h"

#include "base/printable.h"
#include "timeline/module_search.h"

struct modules {
	const struct perfdata_metadata *metadata;
	const struct binary_options *options;
	GHashTable *set;
	GPtrArray *all;
	struct jit_catalog *jit;
};

static guint hash_module(const void *key)
{
	const struct module *module = key;
	guint hash = g_str_hash(module->path) ^ g_direct_hash(module->file);
	for (size_t i = 0; i < module->id.size; i++)
		hash = hash * 31 + module->id.bytes[i];
	return hash;
}

static gboolean equal_modules(const void *first, const void *second)
{
	const struct module *a = first;
	const struct module *b = second;
	return !strcmp(a->path, b->path) && a->is_32_bit_vdso == b->is_32_bit_vdso &&
	       a->file == b->file && !memcmp(&a->id, &b->id, sizeof(a->id));
}

static void destroy_module(void *data)
{
	struct module *module = data;
	binary_close(module->contents.binary);
	pthread_mutex_destroy(&module->lock);
	g_free(module->contents.problem);
	g_free(module->path);
	g_free(module->printable_path);
	g_free(module);
}

struct modules *modules_create(const struct perfdata_metadata *metadata,
			       const struct binary_options *options)
{
	struct modules *modules = g_new(struct modules, 1);
	*modules = (struct modules){
		.metadata = metadata,
		.options = options,
		.jit = jit_catalog_create(metadata, options),
		.set = g_hash_table_new(hash_module, equal_modules),
		.all = g_ptr_array_new_with_free_func(destroy_module),
	};
	return modules;
}

void modules_destroy(struct modules *modules)
{
	if (!modules)
		return;
	g_hash_table_unref(modules->set);
	g_ptr_array_unref(modules->all);
	jit_catalog_destroy(modules->jit);
	g_free(modules);
}

static struct build_id recorded_id(const struct modules *modules, const struct perfdata_mmap *mmap,
				   const struct recorded_file *file)
{
	struct cursor bytes = mmap->build_id;
	GBytes *listed = g_hash_table_lookup(modules->metadata->build_ids, mmap->path);
	if (!bytes.left && file)
		bytes = cursor_over(file->facts.build_id, file->facts.build_id_size);
	else if (!bytes.left && listed)
		bytes = cursor_over(g_bytes_get_data(listed, NULL), g_bytes_get_size(listed));
	struct build_id id = { .size = (uint8_t)MIN(bytes.left, BUILD_ID_MAX) };
	if (id.size)
		cursor_copy(&bytes, id.bytes, id.size);
	return id;
}

struct module *modules_of_mapping(struct modules *modules, const struct perfdata_mmap *mmap)
{
	const struct recorded_file *file =
		saved_files_find(modules->metadata->files, mmap->identity, mmap->path);
	struct module key = {
		.metadata = modules->metadata,
		.options = modules->options,
		.path = (char *)mmap->path,
		.id = recorded_id(modules, mmap, file),
		.file = file,
		.is_32_bit_vdso = !strcmp(mmap->path, VDSO) && mmap->start <= UINT32_MAX,
	};
	struct module *module = g_hash_table_lookup(modules->set, &key);
	if (module)
		return module;

	module = g_memdup2(&key, sizeof(key));
	module->path = g_strdup(mmap->path);
	module->printable_path = printable_copy(mmap->path);
	pthread_mutex_init(&module->lock, NULL);
	g_hash_table_add(modules->set, module);
	g_ptr_array_add(modules->all, module);
	return module;
}

const GPtrArray *modules_all(const struct modules *modules)
{
	return modules->all;
}

struct jit_catalog *modules_jit(const struct modules *modules)
{
	return modules->jit;
}

const char *module_path(const struct module *module)
{
	return module->printable_path;
}

size_t module_path_length(const struct module *module)
{
	return strlen(module->path);
}

bool module_has_identity(const struct module *module)
{
	return module->id.size || (module->file && module->file->digest);
}

const struct module_contents *module_contents(struct module *module)
{
	if (!atomic_load(&module->is_searched)) {
		pthread_mutex_lock(&module->lock);
		if (!atomic_load(&module->is_searched))
			module_search(module);
		atomic_store(&module->is_searched, true);
		pthread_mutex_unlock(&module->lock);
	}
	return &module->contents;
}
