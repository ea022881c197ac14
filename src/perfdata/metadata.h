/* What a recording says about itself, in its header, its features and its tool records. */
#pragma once

#include "perfdata/attrs.h"
#include "perfdata/chunk.h"
#include "perfdata/extension.h"
#include "perfdata/format.h"
#include "perfdata/saved_files.h"
#include "perfdata/syscall_layout.h"
#include "perfdata/traits.h"

/* Strings are as the file has them, and NULL where it has none. */
struct perfdata_metadata {
	struct perfdata_attrs attrs;
	struct syscall_layout syscalls;
	/* It has a manifest, and so holds the strings, stacks and JIT files that perf's lack. */
	bool is_from_ptflow;
	char *engine_name; /* only for display */
	struct engine_traits traits;
	uint32_t format_version;
	char *from; /* see EXTENSION_FROM */
	uint32_t from_count;
	struct extension_start start; /* zeros if not recorded */
	char *arch, *cpuid, *cpu_description, *hostname, *kernel;
	GPtrArray *command_line, *notes; /* char * */
	GHashTable *build_ids;		 /* path -> GBytes */
	GHashTable *images[2];		 /* name -> GBytes; indexed by "is 32-bit" */
	struct saved_files *files;
	GHashTable *perf_maps, *jitdumps; /* pid -> GBytes, an extension's payload */
	bool has_values;
	GHashTable *prototypes; /* number -> GBytes */
	bool is_directory;

	bool has_pt;
	uint64_t pt[PERFDATA_PT_WORDS];
	GArray *chunks; /* struct perfdata_chunk, in file order */

	GByteArray *unfinished_extension;
};

void perfdata_metadata_init(struct perfdata_metadata *metadata);
void perfdata_metadata_deinit(struct perfdata_metadata *metadata);

void perfdata_metadata_add_feature(struct perfdata_metadata *metadata, uint64_t feature,
				   struct cursor body);

/* Takes in a tool record. `payload` is what follows outside its header's size, if anything. */
void perfdata_metadata_add_record(struct perfdata_metadata *metadata, struct cursor record,
				  struct cursor payload);
