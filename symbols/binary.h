/*
 * One ELF file: its bytes, its identity and its functions, all addressed by file offset.
 * Tables are loaded on first use. Every query may be made from any thread.
 */
#pragma once

#include "symbols/function.h"
#include "symbols/pattern.h"

#include <glib.h>

enum { BUILD_ID_MAX = 20 };

/* A zero size means that there is none. Longer ids are cut, as the kernel and perf cut them. */
struct build_id {
	uint8_t bytes[BUILD_ID_MAX];
	uint8_t size;
};

enum name_style {
	NAME_SHORT, /* demangled, without parameters or Rust's hashes */
	NAME_FULL,  /* demangled, with them */
	NAME_RAW,   /* as the linker knows it */
};

struct binary_options {
	/* Prefix under which separate debug files are looked for first, or NULL. */
	const char *symfs;
	enum name_style name_style;
	/* Takes a file that is not ELF for code without names. */
	bool accepts_raw;
	/* Asked for the debug files that are not installed, or NULL. It must outlive the binary. */
	struct debug_server *debug_server;
	/* Called, from any thread, about debug data that cannot be used; or NULL. */
	void (*warn)(const char *message);
};

/* Opens regular files only, and holds no descriptor. `options` may be NULL, and is copied. */
struct binary *binary_open(const char *path, const struct binary_options *options, GError **error);
/* For an image that has no file, such as the vDSO. The bytes are copied. */
struct binary *binary_open_memory(const char *name, const void *bytes, size_t size,
				  const struct binary_options *options, GError **error);
/* Gives the separate debug file, before any query, in place of a search. The bytes are copied. */
bool binary_set_debug_file(struct binary *binary, const void *bytes, size_t size, GError **error);
void binary_close(struct binary *binary);
typedef struct binary Binary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_close)

const uint8_t *binary_bytes(const struct binary *binary, uint64_t *size_ret);
/* A path that opens the same bytes in this process, or "" for some images in memory. */
const char *binary_path(const struct binary *binary);
/* The base name, ready to print. */
const char *binary_name(const struct binary *binary);
/* It is not ELF. */
bool binary_is_raw(const struct binary *binary);
const struct build_id *binary_build_id(const struct binary *binary);

/* The function that contains `offset`. Never NULL: see FUNCTION_UNKNOWN. */
const struct function *binary_function_at(struct binary *binary, uint64_t offset);
/* The link-time address of `offset`, as objdump and addr2line know it. */
uint64_t binary_address_of(const struct binary *binary, uint64_t offset);

/* How well a function of any origin fits, by any of its aliases or an IFUNC that may choose it. */
enum fit function_fit(const struct function *function, const struct pattern *pattern);
/* As pattern_best_fit, for the whole file. */
enum fit binary_best_fit(struct binary *binary, const struct pattern *pattern, enum fit least);

/* Its lines and inlined functions. Never NULL; the first call opens the debug data. */
struct source_map *binary_source_map(struct binary *binary);

/* Where an exception lands that passes the instruction at `offset`; 0 if it lands nowhere. */
uint64_t binary_landing_pad(struct binary *binary, uint64_t offset);
bool binary_is_landing_pad(struct binary *binary, uint64_t offset);
