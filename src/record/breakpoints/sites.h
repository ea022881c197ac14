/* The addresses in one address space at which --from or --trigger must see a thread arrive. */
#pragma once

#include "record/sink/sink.h"
#include "symbols/lookup.h"

#include <sys/types.h>

enum site_kind {
	/* The first instruction of a function that was asked for. */
	SITE_ENTRY = 1 << 0,
	/* The resolver of such an IFUNC, until the function that it returns is known. */
	SITE_RESOLVER = 1 << 1,
	/* The function that the dynamic loader calls when it has loaded or unloaded a library. */
	SITE_LOADER = 1 << 2,
	/* Beside SITE_ENTRY, this bit and those above it tell which lookups found the site. */
	SITE_FIRST_LOOKUP = 1 << 3,
};

enum { SITES_MAX_LOOKUPS = 24 };

/* What was found in each file, for all address spaces. Borrows the lookups, and `sink`. Without
 * a sink it opens the files itself, and records no mappings. */
struct site_files *site_files_create(struct lookup *const *lookups, unsigned count,
				     struct sink *sink);
void site_files_destroy(struct site_files *files);

/* A copy of `parent`, or empty if that is NULL. */
struct sites *sites_create(struct site_files *files, const struct sites *parent);
void sites_destroy(struct sites *sites);

/*
 * Reads the mappings of the stopped thread in `trailer`. With `describes`, hands the sink those
 * that are new. Returns whether anything has changed.
 */
bool sites_refresh(struct sites *sites, const struct perfdata_writer_trailer *trailer,
		   bool describes);
/* A resolver has returned `function`. */
void sites_resolve(struct sites *sites, uint64_t resolver, uint64_t function);

/* A set of enum site_kind. */
unsigned sites_at(const struct sites *sites, uint64_t address);
/* An array of uint64_t, for the caller to free. */
GArray *sites_addresses(const struct sites *sites);
