#include "view/runtime_code.h"

#include "symbols/binary.h"

void runtime_code_init(struct runtime_code *code, char **from)
{
	*code = (struct runtime_code){ .from = name_set_create(from),
				       .origins = origins_create(NULL),
				       .classes = g_hash_table_new(NULL, NULL) };
}

void runtime_code_deinit(struct runtime_code *code)
{
	name_set_destroy(code->from);
	origins_destroy(code->origins);
	g_hash_table_unref(code->classes);
}

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
	while (*prefixes && !g_str_has_prefix(text, *prefixes))
		prefixes++;
	return *prefixes;
}

static bool is_runtime_file(const char *name)
{
	static const char *const files[] = {
		"libc.so",    "libc-2.", "libm.so",    "libm-2.",   "libpthread", "libdl.",
		"libdl-2.",   "librt.",	 "librt-2.",   "libgcc_s.", "libstdc++.", "libc++.",
		"libc++abi.", "libstd-", "libunwind.", "[vdso]",    NULL,
	};
	return has_any_prefix(name, files);
}

/* For what is linked into the program: the compiler's start files, allocators, a static libc. */
static bool is_runtime_name(const char *name)
{
	static const char *const prefixes[] = { "__rust", "__rdl_", "_Unwind_", "__cxa_", "__libc_",
						"_IO_",	  "_dl_",   "_nl_",	NULL };
	static const char *const start_files[] = { "_init",
						   "_fini",
						   "frame_dummy",
						   "register_tm_clones",
						   "deregister_tm_clones",
						   "__do_global_dtors_aux",
						   NULL };
	return has_any_prefix(name, prefixes) || g_strv_contains(start_files, name);
}

static enum code_class classify(struct runtime_code *code, const struct function *function)
{
	const char *file = function->binary ? binary_name(function->binary) : "";
	const char *name = function->name;
	if (g_str_has_prefix(name, "__libc_start_main"))
		return CODE_LIBC_START;
	if (g_str_has_prefix(file, "ld-linux") || g_str_has_prefix(file, "ld-2.") ||
	    function->role == FUNCTION_BINDER)
		return CODE_LOADER;
	if (g_str_equal(name, "exit"))
		return CODE_EXIT;
	if (g_str_equal(name + strspn(name, "_"), "clone") ||
	    g_str_equal(name + strspn(name, "_"), "clone3"))
		return is_runtime_file(file) ? CODE_CLONE : CODE_PROGRAM;
	return is_runtime_file(file) || g_str_has_prefix(file, "ld-musl") ||
			       is_runtime_name(name) || origins_is_standard(code->origins, function)
		       ? CODE_RUNTIME
		       : CODE_PROGRAM;
}

enum code_class runtime_code_look_up(struct runtime_code *code, const struct function *function)
{
	void *known = NULL;
	if (!function || g_hash_table_lookup_extended(code->classes, function, NULL, &known))
		return GPOINTER_TO_INT(known);
	enum code_class class = classify(code, function);
	if (class != CODE_PROGRAM && name_set_has(code->from, function))
		class = CODE_WANTED;
	g_hash_table_insert(code->classes, (void *)function, GINT_TO_POINTER(class));
	return class;
}

bool runtime_code_is_entry(struct runtime_code *code, const struct flow_event *call,
			   const struct flow_event *end)
{
	const struct flow_event *next = call + 1;
	return !call->depth && next < end && next->type == FLOW_CALL &&
	       next->thread == call->thread &&
	       runtime_code_class(code, next->function) == CODE_LIBC_START &&
	       !name_set_has(code->from, call->function);
}
