#include "timeline/jit_catalog.h"

#include "perfdata/extension.h"
#include "symbols/jit_file.h"
#include "timeline/trace_setup.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

struct generator {
	struct jit_code code;
	GBytes *map, *dump;
	bool has_sought_dump;
};

struct jit_catalog {
	const struct perfdata_metadata *metadata;
	const struct binary_options *options;
	GHashTable *by_pid;
	GPtrArray *notes;
	/* An empty ELF image, as the binary of generated functions. */
	struct binary *binary;
};

static void destroy_generator(void *data)
{
	struct generator *generator = data;
	jit_index_destroy(generator->code.map);
	jit_index_destroy(generator->code.dump);
	g_bytes_unref(generator->map);
	g_bytes_unref(generator->dump);
	g_free(generator);
}

struct jit_catalog *jit_catalog_create(const struct perfdata_metadata *metadata,
				       const struct binary_options *options)
{
	struct jit_catalog *catalog = g_new(struct jit_catalog, 1);
	*catalog = (struct jit_catalog){
		.metadata = metadata,
		.options = options,
		.by_pid = g_hash_table_new_full(NULL, NULL, NULL, destroy_generator),
		.notes = g_ptr_array_new_with_free_func(g_free),
	};
	return catalog;
}

void jit_catalog_destroy(struct jit_catalog *catalog)
{
	g_hash_table_unref(catalog->by_pid);
	g_ptr_array_unref(catalog->notes);
	binary_close(catalog->binary);
	g_free(catalog);
}

const GPtrArray *jit_catalog_notes(const struct jit_catalog *catalog)
{
	return catalog->notes;
}

G_GNUC_PRINTF(2, 3) static void note(struct jit_catalog *catalog, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_ptr_array_add(catalog->notes, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

/* Only perf's recordings look on disk, where the file may by now be another process's. */
static GBytes *fetch(struct jit_catalog *catalog, GHashTable *saved, int32_t pid, const char *name)
{
	GBytes *bytes = g_hash_table_lookup(saved, GINT_TO_POINTER(pid));
	if (bytes || catalog->metadata->is_from_ptflow)
		return bytes ? g_bytes_ref(bytes) : NULL;

	const char *symfs = catalog->options->symfs;
	g_autofree char *path = g_build_filename(symfs ? symfs : "/", name, NULL);
	g_autoptr(GError) error = NULL;
	int root = open(symfs ? symfs : "/", O_PATH | O_CLOEXEC);
	if (root < 0)
		return NULL;
	int fd = jit_file_open(root, name, geteuid(), &error);
	close(root);
	if (fd >= 0) {
		bytes = jit_file_read(fd, &error);
		close(fd);
	}
	if (error)
		note(catalog, "%s is left out: %s", path, error->message);
	return bytes;
}

static struct cursor cursor_over_bytes(GBytes *bytes)
{
	return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static struct jit_index *create_index(struct jit_catalog *catalog, const GArray *symbols)
{
	static const Elf64_Ehdr empty = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
	};
	if (!catalog->binary)
		catalog->binary = binary_open_memory("[jit]", &empty, sizeof(empty), NULL, NULL);
	return jit_index_create(symbols, catalog->binary, catalog->options->name_style);
}

static void load_map(struct jit_catalog *catalog, struct generator *generator, int32_t pid)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", pid);
	generator->map = fetch(catalog, catalog->metadata->perf_maps, pid, path);
	if (!generator->map)
		return;
	g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct jit_symbol));
	size_t bad_lines = jit_parse_map(cursor_over_bytes(generator->map), symbols);
	if (bad_lines)
		note(catalog, "%s: skipped %zu of its lines, which are not 'START SIZE NAME'", path,
		     bad_lines);
	generator->code.map = create_index(catalog, symbols);
}

static uint64_t monotonic_to_tsc(const struct extension_clocks clocks[2], uint64_t time)
{
	__int128 ticks = (__int128)(int64_t)(time - clocks[0].monotonic) *
			 (int64_t)(clocks[1].tsc - clocks[0].tsc);
	return clocks[0].tsc + (uint64_t)(ticks / (clocks[1].monotonic - clocks[0].monotonic));
}

/* Puts the symbols on the recording's clock. False if it could only estimate. */
static bool convert_times(const struct perfdata_metadata *metadata, GArray *symbols, bool is_tsc,
			  const struct extension_clocks clocks[2], uint64_t announced)
{
	const struct trace_setup setup = trace_setup_read(metadata);
	bool is_monotonic = metadata->traits.has_monotonic_clock;
	if (!is_tsc && is_monotonic)
		return true;
	bool is_exact = setup.is_timed && !is_monotonic &&
			(is_tsc || clocks[1].monotonic > clocks[0].monotonic);
	struct jit_symbol *all = (struct jit_symbol *)symbols->data;
	uint64_t first = symbols->len ? all->time : 0;
	bool has_rate = clocks[1].tsc > clocks[0].tsc;
	for (guint i = 0; i < symbols->len; i++) {
		uint64_t time = all[i].time;
		if (is_exact)
			time = trace_clock_to_ns(&setup.config.clock,
						 is_tsc ? time : monotonic_to_tsc(clocks, time));
		else if (is_tsc && has_rate)
			time = announced + (uint64_t)((unsigned __int128)(time - first) *
						      (clocks[1].monotonic - clocks[0].monotonic) /
						      (clocks[1].tsc - clocks[0].tsc));
		else
			time = announced + (time - first);
		all[i].time = time;
	}
	return is_exact;
}

static void load_dump(struct jit_catalog *catalog, struct generator *generator,
		      const struct perfdata_record *record)
{
	const struct perfdata_metadata *metadata = catalog->metadata;
	const char *path = record->mmap.path;
	generator->has_sought_dump = true;
	generator->dump = fetch(catalog, metadata->jitdumps, record->pid, path);
	if (!generator->dump)
		return;
	struct cursor dump = cursor_over_bytes(generator->dump);
	struct extension_clocks clocks[2] = { 0 };
	if (metadata->is_from_ptflow)
		cursor_copy(&dump, clocks, sizeof(clocks));
	g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct jit_symbol));
	bool is_tsc = false;
	if (dump.left && !jit_parse_dump(dump, symbols, &is_tsc))
		note(catalog, "%s is damaged; using the %u functions before the damage", path,
		     symbols->len);
	if (!symbols->len)
		return;
	bool is_exact = convert_times(metadata, symbols, is_tsc, clocks, record->time);
	generator->code.dump = create_index(catalog, symbols);
	if (!is_exact && jit_index_next_change(generator->code.dump, 0) != UINT64_MAX)
		note(catalog,
		     "%s reuses addresses and has another clock than the recording, so code that "
		     "ran just before it was replaced may be taken for its successor",
		     path);
}

const struct jit_code *jit_catalog_add_mapping(struct jit_catalog *catalog,
					       const struct perfdata_record *record)
{
	bool is_dump = jit_file_is_dump(record->mmap.path);
	if (!is_dump && !jit_file_is_code_memory(record->mmap.path))
		return NULL;
	void *key = GINT_TO_POINTER(record->pid);
	const struct perfdata_metadata *metadata = catalog->metadata;
	if (metadata->is_from_ptflow && !g_hash_table_contains(metadata->perf_maps, key) &&
	    !g_hash_table_contains(metadata->jitdumps, key))
		return NULL;
	struct generator *generator = g_hash_table_lookup(catalog->by_pid, key);
	if (!generator) {
		generator = g_new0(struct generator, 1);
		g_hash_table_insert(catalog->by_pid, key, generator);
		load_map(catalog, generator, record->pid);
	}
	if (is_dump && !generator->has_sought_dump)
		load_dump(catalog, generator, record);
	return generator->code.map || generator->code.dump ? &generator->code : NULL;
}
