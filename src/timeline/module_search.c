#include "timeline/module_search.h"

#include "base/printable.h"
#include "symbols/trusted_path.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

/* A larger file without a build id would take too long to compare. */
enum { MAX_DIGESTED_GIB = 2 };

static char *id_in_hex(const struct build_id *id)
{
	GString *hex = g_string_new(id->size ? "" : "none");
	for (size_t i = 0; i < id->size; i++)
		g_string_append_printf(hex, "%02x", id->bytes[i]);
	return g_string_free(hex, false);
}

static void set_problem(struct module *module, enum module_state state, const char *problem)
{
	g_free(module->contents.problem);
	module->contents.state = state;
	module->contents.problem = printable_copy(problem);
}

static bool accept(struct module *module, struct binary *binary)
{
	module->contents.binary = binary;
	return binary;
}

/* A recording that was cut short may have the size alone. */
static bool has_recorded_contents(const struct recorded_file *file, const struct binary *binary)
{
	uint64_t size;
	const uint8_t *bytes = binary_bytes(binary, &size);
	if (size != file->facts.size || !file->digest)
		return size == file->facts.size;
	return saved_files_digest_fits(file->digest, bytes, size);
}

/* NULL if there is none. Old files pad short ids with zeros, so sizes are not compared. */
static char *find_difference(const struct module *module, const struct binary *binary)
{
	if (!module->id.size)
		return !module->file || !module->file->facts.size ||
				       has_recorded_contents(module->file, binary)
			       ? NULL
			       : g_strdup("no build id, and other contents");
	if (!memcmp(binary_build_id(binary)->bytes, module->id.bytes, BUILD_ID_MAX))
		return NULL;
	g_autofree char *recorded = id_in_hex(&module->id);
	g_autofree char *found = id_in_hex(binary_build_id(binary));
	return g_strdup_printf("build id %.12s, recorded %.12s", found, recorded);
}

static bool is_too_large_to_compare(const struct module *module, const struct binary *binary)
{
	uint64_t size;
	binary_bytes(binary, &size);
	return !module->id.size && module->file && module->file->digest &&
	       size == module->file->facts.size && size > (uint64_t)MAX_DIGESTED_GIB << 30;
}

/* Takes ownership of `binary`. */
static bool accept_if_same(struct module *module, struct binary *binary)
{
	if (binary && is_too_large_to_compare(module, binary)) {
		g_autofree char *problem = g_strdup_printf(
			"%s has no build id and is over %d GiB, the limit for comparing contents",
			module->path, MAX_DIGESTED_GIB);
		set_problem(module, MODULE_MISSING, problem);
		binary_close(binary);
		return false;
	}
	g_autofree char *difference = binary ? find_difference(module, binary) : NULL;
	if (!difference)
		return accept(module, binary);
	g_autofree char *problem =
		g_strdup_printf("%s is not the file that ran (%s)", module->path, difference);
	set_problem(module, MODULE_DIFFERS, problem);
	binary_close(binary);
	return false;
}

/* Only an ELF file has a build id. */
static struct binary_options options_for_file(const struct module *module)
{
	struct binary_options options = *module->options;
	options.accepts_raw = !module->id.size;
	return options;
}

static bool try_file(struct module *module, const char *path)
{
	g_autoptr(GError) error = NULL;
	const struct binary_options options = options_for_file(module);
	struct binary *binary = binary_open(path, &options, &error);
	if (!binary && !module->contents.problem)
		set_problem(module, MODULE_MISSING, error->message);
	return accept_if_same(module, binary);
}

/* `perf record` keeps a copy of each file that it saw. */
static bool try_perf_cache(struct module *module, const char *leaf)
{
	if (module->id.size < 2)
		return false;
	g_autofree char *hex = id_in_hex(&module->id);
	g_autofree char *path = g_strdup_printf("%s/.debug/.build-id/%.2s/%s/%s", g_get_home_dir(),
						hex, hex + 2, leaf);
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return false;
	g_autoptr(GError) doubt = NULL;
	if (trusted_path_check_cache(path, &doubt))
		return try_file(module, path);
	g_autofree char *problem = g_strdup_printf("perf's copy of %s, %s, is left out: %s",
						   module->path, path, doubt->message);
	set_problem(module, MODULE_MISSING, problem);
	return false;
}

static bool try_own_vdso(struct module *module)
{
	struct utsname system;
	const Elf64_Ehdr *image = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
	if (!image || module->is_32_bit_vdso || uname(&system))
		return false;
	if (!module->id.size && g_strcmp0(module->metadata->kernel, system.release))
		return false;
	size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	return accept_if_same(module, binary_open_memory(VDSO, image, size, module->options, NULL));
}

static bool try_saved_image(struct module *module)
{
	GBytes *image =
		g_hash_table_lookup(module->metadata->images[module->is_32_bit_vdso], module->path);
	return image &&
	       accept(module, binary_open_memory(module->path, g_bytes_get_data(image, NULL),
						 g_bytes_get_size(image), module->options, NULL));
}

static bool try_saved_copy(struct module *module)
{
	struct saved_files *files = module->metadata->files;
	if (!saved_files_has(files, module->file, EXTENSION_FILE_CODE))
		return false;
	g_autoptr(GError) error = NULL;
	g_autoptr(GBytes) copy =
		saved_files_unpack(files, module->file, EXTENSION_FILE_CODE, &error);
	const struct binary_options options = options_for_file(module);
	if (copy && accept(module, binary_open_memory(module->path, g_bytes_get_data(copy, NULL),
						      g_bytes_get_size(copy), &options, &error))) {
		module->contents.is_saved_copy = true;
		return true;
	}
	g_autofree char *problem = g_strdup_printf("the recording's copy of %s %s%s", module->path,
						   copy ? "is unusable: " : "", error->message);
	set_problem(module, MODULE_MISSING, problem);
	return false;
}

static void add_saved_debug_file(struct module *module)
{
	struct saved_files *files = module->metadata->files;
	if (!saved_files_has(files, module->file, EXTENSION_FILE_DEBUG))
		return;
	g_autoptr(GError) error = NULL;
	g_autoptr(GBytes) copy =
		saved_files_unpack(files, module->file, EXTENSION_FILE_DEBUG, &error);
	module->contents.has_saved_debug_file =
		copy && binary_set_debug_file(module->contents.binary, g_bytes_get_data(copy, NULL),
					      g_bytes_get_size(copy), &error);
	if (!error)
		return;
	g_autofree char *problem =
		g_strdup_printf("the recording's debug file for %s %s%s", module->path,
				copy ? "is unusable: " : "", error->message);
	set_problem(module, MODULE_FOUND, problem);
}

static bool search_files(struct module *module)
{
	const char *symfs = module->options->symfs;
	if (module->file && !module->file->facts.size && !module->id.size) {
		g_autofree char *problem = g_strdup_printf(
			"%s was out of the recorder's reach, or could change as it ran",
			module->path);
		set_problem(module, MODULE_MISSING, problem);
		/* Without a build id or digest, a file under --symfs is taken on trust. */
		if (!symfs)
			return false;
	}
	g_autofree char *under_symfs = symfs ? g_build_filename(symfs, module->path, NULL) : NULL;
	/* Outside --symfs, a file is accepted only by its build id or digest. */
	return (symfs && try_file(module, under_symfs)) || try_saved_copy(module) ||
	       ((!symfs || module_has_identity(module)) && try_file(module, module->path)) ||
	       try_perf_cache(module, "elf");
}

static bool search(struct module *module)
{
	if (try_saved_image(module))
		return true;
	if (!strcmp(module->path, VDSO)) {
		set_problem(module, MODULE_MISSING, "the recording's vDSO is not this kernel's");
		return try_perf_cache(module, "vdso") || try_own_vdso(module);
	}
	if (module->path[0] != '/' || g_str_has_prefix(module->path, "//anon")) {
		g_autofree char *problem =
			g_strdup_printf("code in %s has no file, so its bytes are not on record",
					module->path[0] == '/' ? "anonymous memory" : module->path);
		set_problem(module, MODULE_ANONYMOUS, problem);
		return false;
	}
	return search_files(module);
}

static struct code_owner function_as_owner(const struct code_file *file, uint64_t offset)
{
	const struct module_contents *contents = (const struct module_contents *)file;
	const struct function *function = binary_function_at(contents->binary, offset);
	return (struct code_owner){ .tag = function,
				    .start = function->start,
				    .end = function->end };
}

void module_search(struct module *module)
{
	struct module_contents *contents = &module->contents;
	if (!search(module))
		return;
	g_clear_pointer(&contents->problem, g_free);
	contents->state = MODULE_FOUND;
	add_saved_debug_file(module);
	contents->code.bytes = binary_bytes(contents->binary, &contents->code.size);
	contents->code.path = binary_path(contents->binary);
	contents->code.owner_at = function_as_owner;
}
