/* The files that a recording maps, and the search for their bytes on this machine. */
#pragma once

#include "decoder/code.h"
#include "perfdata/metadata.h"
#include "perfdata/record.h"
#include "symbols/binary.h"
#include "timeline/jit_catalog.h"

enum module_state {
	MODULE_FOUND,
	/* Memory without a file, such as generated code. */
	MODULE_ANONYMOUS,
	MODULE_MISSING,
	/* A file of that name is there, but it is not the one that ran. */
	MODULE_DIFFERS,
};

/* The outcome of the search. Owners in `code` are `struct function`s. */
struct module_contents {
	struct code_file code;
	struct binary *binary; /* NULL unless found, and then `code` is empty */
	enum module_state state;
	bool is_saved_copy, has_saved_debug_file; /* taken from the recording */
	char *problem; /* printable, and names the module; NULL if all is well */
};

struct module;
struct modules;

/* Both arguments must outlive the result. */
struct modules *modules_create(const struct perfdata_metadata *metadata,
			       const struct binary_options *options);
void modules_destroy(struct modules *modules);

/* One module for each path and file. Nothing is opened yet. */
struct module *modules_of_mapping(struct modules *modules, const struct perfdata_mmap *mmap);
/* Every module so far, in order of first mapping. */
const GPtrArray *modules_all(const struct modules *modules);

/* The code that is in no module. */
struct jit_catalog *modules_jit(const struct modules *modules);

/* Printable. */
const char *module_path(const struct module *module);
/* As recorded, before any escapes. */
size_t module_path_length(const struct module *module);
/* Without a build id or a digest on record, a file at its path is taken for it. */
bool module_has_identity(const struct module *module);
/* Searches on first use. May be called from any thread. */
const struct module_contents *module_contents(struct module *module);
