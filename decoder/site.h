/* What lies at an address: its instruction and its owner, behind a cache of fixed size. */
#pragma once

#include "decoder/code.h"
#include "decoder/instruction.h"

struct site {
	uint64_t address;
	const void *space;
	/* NULL where there is no code. */
	const void *owner;
	const void *part; /* see code_source.part_at */
	struct instruction instruction;
	/* This many instructions from here on are known to lie in one part. */
	uint16_t even_run;
	uint8_t mode;
	bool has_code;
	bool is_entry;
};

struct site_cache;

struct site_cache *site_cache_create(void);
void site_cache_destroy(struct site_cache *cache);

/* The result lasts until the next call. `space` may be NULL. */
const struct site *site_cache_get(struct site_cache *cache, const struct code_source *code,
				  const void *space, enum pt_exec_mode mode, uint64_t address);

/* Sets `even_run` for a copy of a site, if the site is still in the cache. */
void site_cache_note_even_run(struct site_cache *cache, const struct site *site, uint32_t count);

/* Like mapping_at, but cuts the mapping to the bytes that its file has. */
bool site_find_mapping(const struct code_source *code, const void *space, uint64_t address,
		       struct code_mapping *ret);

/* Up to an instruction's bytes at `address`, from its `mapping` and those after it. Says how many.
 */
size_t site_read_bytes(const struct code_source *code, const void *space, uint64_t address,
		       struct code_mapping mapping, uint8_t ret[pt_max_insn_size]);
