#include "record/engines/step/code_lookup.h"

#include "record/sink/code/code_map.h"

struct code_lookup {
	struct sink *sink;
	/* From a reference to a struct code_file to its struct binary, or to NULL. */
	GHashTable *binaries;
};

static void release_file(void *file)
{
	code_file_unref(file);
}

static void close_binary(void *binary)
{
	if (binary)
		binary_close(binary);
}

struct code_lookup *code_lookup_create(struct sink *sink)
{
	struct code_lookup *lookup = g_new(struct code_lookup, 1);
	*lookup = (struct code_lookup){ sink, g_hash_table_new_full(NULL, NULL, release_file,
								    close_binary) };
	return lookup;
}

void code_lookup_destroy(struct code_lookup *lookup)
{
	g_hash_table_unref(lookup->binaries);
	g_free(lookup);
}

struct code_place code_lookup_find(struct code_lookup *lookup, const struct tracee *tracee,
				   uint64_t address)
{
	const struct code_range *range =
		code_map_find(sink_code_map(lookup->sink, tracee->pid, tracee->tid), address);
	if (!range || !range->file)
		return (struct code_place){ 0 };
	if (!g_hash_table_contains(lookup->binaries, range->file)) {
		const char *path = code_file_path(range->file);
		g_hash_table_insert(lookup->binaries, code_file_ref(range->file),
				    path ? binary_open(path, NULL, NULL) : NULL);
	}
	struct binary *binary = g_hash_table_lookup(lookup->binaries, range->file);
	uint64_t offset = address - range->start + range->offset;
	return (struct code_place){ binary ? binary_function_at(binary, offset) : NULL, offset };
}
