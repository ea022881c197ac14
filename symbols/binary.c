#include "symbols/binary.h"

#include "base/printable.h"
#include "base/write_all.h"
#include "symbols/catalog.h"
#include "symbols/debugfile.h"
#include "symbols/ifunc.h"
#include "symbols/image.h"
#include "symbols/landing_pads.h"
#include "symbols/name.h"
#include "symbols/overloads.h"
#include "symbols/partition.h"
#include "symbols/role.h"
#include "symbols/short_name.h"
#include "symbols/source_map.h"
#include "symbols/stack_use.h"
#include "symbols/symtab.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A path only makes libipt faster, and a program may generate any number of images. */
enum { MEMORY_FD_LIMIT = 128 };

struct binary {
	struct image *image;
	char *path, *name, *symfs;
	enum name_style name_style;
	struct debug_server *debug_server;
	void (*warn)(const char *message);
	int memory_fd; /* behind `path` for an image in memory, otherwise -1 */

	/*
	 * Held to load anything, and for every use of libelf and libdw. Not a GMutex, which
	 * ThreadSanitizer cannot see.
	 */
	pthread_mutex_t lock;
	struct image *debug; /* NULL if there is none */
	struct cfi *cfi;
	GArray *symbols, *ifunc_choices;
	struct overloads *overloads; /* NULL until a C++ function is named */
	struct landing_pads *_Atomic landing_pads;
	struct source_map *_Atomic source_map;
	/* Published last: once it is set, `functions` can be read without the lock. */
	struct partition *_Atomic partition;
	struct function *_Atomic *functions; /* by the extent's number; NULL until first used */
};

static struct binary *binary_create(struct image *image, const char *name,
				    const struct binary_options *options)
{
	g_autofree char *base_name = g_path_get_basename(name);
	struct binary *binary = g_new0(struct binary, 1);
	binary->image = image;
	binary->name = printable_copy(base_name);
	binary->memory_fd = -1;
	if (options) {
		binary->symfs = g_strdup(options->symfs);
		binary->name_style = options->name_style;
		binary->debug_server = options->debug_server;
		binary->warn = options->warn;
	}
	pthread_mutex_init(&binary->lock, NULL);
	return binary;
}

struct binary *binary_open(const char *path, const struct binary_options *options, GError **error)
{
	struct image *image = options && options->accepts_raw ? image_open_code(path, error)
							      : image_open(path, error);
	if (!image)
		return NULL;
	struct binary *binary = binary_create(image, path, options);
	binary->path = g_strdup(path);
	return binary;
}

struct binary *binary_open_memory(const char *name, const void *bytes, size_t size,
				  const struct binary_options *options, GError **error)
{
	struct image *image = options && options->accepts_raw
				      ? image_from_code(name, bytes, size, error)
				      : image_from_bytes(name, bytes, size, error);
	if (!image)
		return NULL;
	struct binary *binary = binary_create(image, name, options);
	int fd = memfd_create("ptflow-image", MFD_CLOEXEC);
	if (fd >= 0 && fd < MEMORY_FD_LIMIT && !write_all(fd, bytes, size))
		binary->memory_fd = fd;
	else if (fd >= 0)
		close(fd);
	binary->path =
		binary->memory_fd < 0 ? g_strdup("") : g_strdup_printf("/proc/self/fd/%d", fd);
	return binary;
}

bool binary_set_debug_file(struct binary *binary, const void *bytes, size_t size, GError **error)
{
	binary->debug = image_from_bytes("its debug file", bytes, size, error);
	return binary->debug;
}

void binary_close(struct binary *binary)
{
	if (!binary)
		return;
	struct partition *partition = binary->partition;
	for (unsigned i = 0; partition && i < partition_count(partition); i++)
		g_free(binary->functions[i]);
	g_free((void *)binary->functions);
	partition_destroy(partition);
	g_clear_pointer(&binary->symbols, g_array_unref);
	g_clear_pointer(&binary->ifunc_choices, g_array_unref);
	overloads_destroy(binary->overloads);
	cfi_destroy(binary->cfi);
	source_map_destroy(binary->source_map);
	landing_pads_destroy(binary->landing_pads);
	image_close(binary->debug);
	image_close(binary->image);
	if (binary->memory_fd >= 0)
		close(binary->memory_fd);
	pthread_mutex_destroy(&binary->lock);
	g_free(binary->path);
	g_free(binary->name);
	g_free(binary->symfs);
	g_free(binary);
}

const uint8_t *binary_bytes(const struct binary *binary, uint64_t *size_ret)
{
	*size_ret = binary->image->size;
	return binary->image->bytes;
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

const char *binary_name(const struct binary *binary)
{
	return binary->name;
}

bool binary_is_raw(const struct binary *binary)
{
	return binary->image->is_raw;
}

const struct build_id *binary_build_id(const struct binary *binary)
{
	return &binary->image->build_id;
}

uint64_t binary_address_of(const struct binary *binary, uint64_t offset)
{
	return image_address_of(binary->image, offset);
}

static void load_debug(struct binary *binary)
{
	const struct binary_options options = { .symfs = binary->symfs,
						.debug_server = binary->debug_server };
	g_autofree char *problem = NULL;
	binary->debug = debugfile_obtain(
		binary->image, binary->memory_fd < 0 && *binary->path ? binary->path : NULL,
		&options, &problem);
	if (!problem || !binary->warn)
		return;
	g_autofree char *shown = printable_copy(problem);
	g_autofree char *message = g_strdup_printf("no debug file for %s: %s", binary->name, shown);
	binary->warn(message);
}

static void load_functions(struct binary *binary)
{
	const struct image *image = binary->image;
	if (!binary->debug)
		load_debug(binary);
	binary->cfi = cfi_create(image);
	binary->symbols = catalog_symbols(image, binary->debug);
	binary->ifunc_choices = ifunc_choices(image, binary->symbols);
	struct partition *partition = partition_create(catalog_functions(image, binary->symbols));
	binary->functions = g_malloc0_n(partition_count(partition), sizeof(*binary->functions));
	binary->partition = partition;
}

static char *name_extent(const struct binary *binary, const struct extent *extent)
{
	if (extent->symbol)
		return name_of_symbol(extent->symbol, binary->name_style);
	if (extent->source == EXTENT_NONE)
		return g_strdup_printf(binary->name[0] == '[' ? "%s" : "[%s]", binary->name);
	return g_strdup_printf("%s+0x%" PRIx64, binary->name,
			       binary_address_of(binary, extent->start));
}

static char *parameters_if_overloaded(struct binary *binary, const char *symbol)
{
	if (!g_str_has_prefix(symbol, "_Z"))
		return NULL;
	if (!binary->overloads)
		binary->overloads = overloads_create(binary->symbols);
	return overloads_parameters(binary->overloads, symbol);
}

static struct function *name_function(struct binary *binary, const struct extent *extent)
{
	g_autofree char *name = name_extent(binary, extent);
	if (binary->name_style != NAME_SHORT || extent->source == EXTENT_NONE)
		return function_create(name, name, extent->symbol, binary);
	const char *public = ifunc_public_name(binary->ifunc_choices, binary->symbols, extent);
	const char *symbol = public ? public : extent->symbol;
	if (!symbol)
		return function_create(name, name, NULL, binary);
	g_autofree char *public_name = public ? name_of_symbol(public, NAME_SHORT) : NULL;
	g_autofree char *stem = short_name_of(symbol, public ? public_name : name, NAME_SHORT);
	g_autofree char *parameters = parameters_if_overloaded(binary, symbol);
	const char *suffix = extent->source == EXTENT_INDIRECT_SYMBOL ? ".resolver" : "";
	if (parameters && g_str_has_suffix(stem, ".cold")) {
		suffix = ".cold";
		stem[strlen(stem) - strlen(suffix)] = '\0';
	}
	g_autofree char *short_name = g_strconcat(stem, parameters ? parameters : "", suffix, NULL);
	struct function *function = function_create(name, short_name, extent->symbol, binary);
	function->has_parameters = parameters != NULL;
	return function;
}

static struct function *describe_extent(struct binary *binary, const struct extent *extent)
{
	struct function *function = name_function(binary, extent);
	function->role = role_of(extent, binary->image, binary->cfi);
	function->stack_use = stack_use_of(extent, binary->image);
	function->is_listed = true;
	function->start = extent->start;
	function->end = extent->end;
	return function;
}

static const struct function *intern_function_at(struct binary *binary, uint64_t offset)
{
	pthread_mutex_lock(&binary->lock);
	if (!binary->partition)
		load_functions(binary);
	unsigned number = partition_find(binary->partition, offset);
	if (!binary->functions[number])
		binary->functions[number] =
			describe_extent(binary, partition_extent(binary->partition, number));
	pthread_mutex_unlock(&binary->lock);
	return binary->functions[number];
}

const struct function *binary_function_at(struct binary *binary, uint64_t offset)
{
	const struct partition *partition = binary->partition;
	const struct function *function =
		partition ? binary->functions[partition_find(partition, offset)] : NULL;
	return function ? function : intern_function_at(binary, offset);
}

/* An IFUNC's symbol stands at its resolver, but names what that chooses. */
static enum fit fit_of_aliases(const struct function *function, const struct pattern *pattern)
{
	const GArray *symbols = function->binary->symbols,
		     *choices = function->binary->ifunc_choices;
	enum fit best = FIT_NONE;
	for (unsigned i = extents_after(symbols, function->start);
	     i && extents_at(symbols, i - 1)->start == function->start; i--) {
		if (extents_at(symbols, i - 1)->source == EXTENT_INDIRECT_SYMBOL)
			continue;
		enum fit fit = pattern_fit_alias(pattern, symbols, i - 1, best + 1);
		best = MAX(best, fit);
	}
	for (unsigned i = 0; i < choices->len; i++) {
		const struct ifunc_choice *choice = &g_array_index(choices, struct ifunc_choice, i);
		if (choice->offset != function->start)
			continue;
		enum fit fit = pattern_fit_alias(pattern, symbols, choice->symbol, best + 1);
		best = MAX(best, fit);
	}
	return best;
}

enum fit function_fit(const struct function *function, const struct pattern *pattern)
{
	enum fit best = function->is_listed ? fit_of_aliases(function, pattern) : FIT_NONE;
	if (!function->is_listed || !function->symbol || function->role == FUNCTION_STUB) {
		enum fit fit = pattern_fit(
			pattern, function->symbol ? function->symbol : function->name, best + 1);
		best = MAX(best, fit);
	}
	/* Some short names are made up here, such as `strlen.resolver`, but can be typed as well.
	 */
	return g_str_equal(pattern_text(pattern), function->short_name) && function->is_listed &&
			       !best
		       ? FIT_SHORT
		       : best;
}

enum fit binary_best_fit(struct binary *binary, const struct pattern *pattern, enum fit least)
{
	pthread_mutex_lock(&binary->lock);
	if (!binary->partition)
		load_functions(binary);
	g_autoptr(GPtrArray) imports = symtab_imports(binary->image);
	pthread_mutex_unlock(&binary->lock);
	return pattern_best_fit(pattern, binary->symbols, imports, least);
}

struct source_map *binary_source_map(struct binary *binary)
{
	if (binary->source_map)
		return binary->source_map;
	const struct binary_options options = { .symfs = binary->symfs,
						.name_style = binary->name_style };
	pthread_mutex_lock(&binary->lock);
	if (!binary->partition)
		load_functions(binary);
	if (!binary->source_map)
		binary->source_map =
			source_map_create(binary, binary->image, binary->debug, &options);
	pthread_mutex_unlock(&binary->lock);
	return binary->source_map;
}

static const struct landing_pads *landing_pads_of(struct binary *binary)
{
	if (!binary->landing_pads) {
		pthread_mutex_lock(&binary->lock);
		if (!binary->landing_pads)
			binary->landing_pads = landing_pads_create(binary->image);
		pthread_mutex_unlock(&binary->lock);
	}
	return binary->landing_pads;
}

uint64_t binary_landing_pad(struct binary *binary, uint64_t offset)
{
	return landing_pads_find(landing_pads_of(binary), offset);
}

bool binary_is_landing_pad(struct binary *binary, uint64_t offset)
{
	return landing_pads_has(landing_pads_of(binary), offset);
}
