#include "symbols/source_unit.h"

#include "base/printable.h"
#include "symbols/die_ranges.h"
#include "symbols/name.h"
#include "symbols/short_name.h"

#include <dwarf.h>
#include <string.h>

/* Entries nested deeper than this are taken for damage. */
enum { NESTING_MAX = 1024 };

struct source_unit {
	/* Of a split unit, the skeleton, which has the line table. */
	Dwarf_Die die;
	struct binary *binary;
	enum name_style style;
	/* The rest is made on first use. The tables' keys are libdw's strings, by address. */
	GHashTable *paths, *functions;
	GPtrArray *scopes;
	GArray *ranges;
	_Atomic bool has_scopes;
	char *problem;
};

/* An entry yet to be visited. */
struct visit {
	Dwarf_Die die;
	const struct inline_scope *scope;
};

struct source_unit *source_unit_create(const Dwarf_Die *die, struct binary *binary,
				       enum name_style style)
{
	struct source_unit *unit = g_new(struct source_unit, 1);
	*unit = (struct source_unit){ *die, binary, style };
	return unit;
}

void source_unit_destroy(struct source_unit *unit)
{
	g_clear_pointer(&unit->paths, g_hash_table_unref);
	g_clear_pointer(&unit->functions, g_hash_table_unref);
	g_clear_pointer(&unit->scopes, g_ptr_array_unref);
	g_clear_pointer(&unit->ranges, g_array_unref);
	g_free(unit->problem);
	g_free(unit);
}

static bool fail(struct source_unit *unit, const char *problem)
{
	if (!unit->problem)
		unit->problem = g_strdup(problem);
	return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *ret)
{
	Dwarf_Attribute attribute;
	return !dwarf_formudata(dwarf_attr(die, name, &attribute), ret);
}

static const char *intern_path(struct source_unit *unit, const char *name)
{
	if (!unit->paths)
		unit->paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	char *path = g_hash_table_lookup(unit->paths, name);
	if (path)
		return path;
	const char *folder = text_of(&unit->die, DW_AT_comp_dir);
	g_autofree char *whole = folder && g_path_is_absolute(folder)
					 ? g_canonicalize_filename(name, folder)
					 : g_strdup(name);
	path = printable_copy(whole);
	g_hash_table_insert(unit->paths, (void *)name, path);
	return path;
}

static struct source_place make_place(struct source_unit *unit, const char *file, uint32_t line)
{
	return file && line ? (struct source_place){ intern_path(unit, file), line }
			    : (struct source_place){ 0 };
}

/* In C, a linkage name is an internal alias, such as `__GI_exit`. */
static const char *symbol_of(Dwarf_Die *die, enum name_style style)
{
	const char *name = text_of(die, DW_AT_name);
	const char *linkage = text_of(die, DW_AT_linkage_name);
	if (!linkage)
		linkage = text_of(die, DW_AT_MIPS_linkage_name);
	bool is_wanted =
		linkage && (!name || style == NAME_RAW || g_str_has_prefix(linkage, "_Z") ||
			    g_str_has_prefix(linkage, "_R"));
	return is_wanted ? linkage : name;
}

/* NULL if it is not known. The entry that says it may lie in another unit. */
static const char *declaring_file(struct source_unit *unit, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die owner;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&owner, &files, NULL))
		return NULL;
	const char *file = dwarf_filesrc(files, index, NULL, NULL);
	return file ? intern_path(unit, file) : NULL;
}

/* NULL if the entry has no name. */
static const struct function *intern_function(struct source_unit *unit, Dwarf_Die *die)
{
	const char *symbol = symbol_of(die, unit->style);
	struct function *function = g_hash_table_lookup(unit->functions, symbol);
	if (function || !symbol)
		return function;
	g_autofree char *name = name_of_symbol(symbol, unit->style);
	g_autofree char *short_name = short_name_of(symbol, name, unit->style);
	function = function_create(name, short_name, symbol, unit->binary);
	function->inlined_from = declaring_file(unit, die);
	g_hash_table_insert(unit->functions, (void *)symbol, function);
	return function;
}

static struct source_place call_place(struct source_unit *unit, Dwarf_Die *die)
{
	Dwarf_Files *files;
	Dwarf_Word file, line;
	if (!number_of(die, DW_AT_call_file, &file) || !number_of(die, DW_AT_call_line, &line) ||
	    dwarf_getsrcfiles(&unit->die, &files, NULL))
		return (struct source_place){ 0 };
	return make_place(unit, dwarf_filesrc(files, file, NULL, NULL), line);
}

/* Changes `scope` to the one that the entry's children lie in. */
static bool read_entry(struct source_unit *unit, Dwarf_Die *die, const struct inline_scope **scope)
{
	int tag = dwarf_tag(die);
	if (tag == DW_TAG_subprogram)
		*scope = NULL;
	if (tag != DW_TAG_inlined_subroutine)
		return tag != DW_TAG_invalid;
	struct inline_scope *inner = g_new(struct inline_scope, 1);
	*inner = (struct inline_scope){ intern_function(unit, die), call_place(unit, die),
					*scope ? (*scope)->depth + 1 : 1 };
	inner->call.scope = *scope;
	g_ptr_array_add(unit->scopes, inner);
	*scope = inner;
	return die_ranges_add(unit->ranges, die, inner);
}

static bool read_tree(struct source_unit *unit, const Dwarf_Die *root)
{
	g_autofree struct visit *pending = g_new(struct visit, NESTING_MAX);
	size_t count = 0;
	pending[count++] = (struct visit){ *root };
	for (const char *previous = NULL; count;) {
		if (count == NESTING_MAX)
			return fail(unit, "entries are nested too deeply");
		struct visit visit = pending[--count];
		/* A sibling that lies among the children would double the work at each level. */
		if (previous && (const char *)visit.die.addr <= previous)
			return fail(unit, "an entry is damaged");
		previous = visit.die.addr;
		int sibling = dwarf_siblingof(&visit.die, &pending[count].die);
		count += !sibling;
		if (sibling < 0 || !read_entry(unit, &visit.die, &visit.scope))
			return fail(unit, "an entry is damaged");
		int child = dwarf_child(&visit.die, &pending[count].die);
		if (child < 0)
			return fail(unit, "an entry is damaged");
		pending[count].scope = visit.scope;
		count += !child;
	}
	return true;
}

static bool read_scopes(struct source_unit *unit)
{
	uint8_t type;
	Dwarf_Die split;
	if (dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL))
		return fail(unit, dwarf_errmsg(-1));
	if (type != DW_UT_skeleton)
		return read_tree(unit, &unit->die);
	if (split.addr)
		return read_tree(unit, &split);
	const char *name = text_of(&unit->die, DW_AT_dwo_name);
	if (!name)
		name = text_of(&unit->die, DW_AT_GNU_dwo_name);
	g_autofree char *problem = g_strdup_printf("%s is missing, damaged or from another build",
						   name ? name : "a .dwo file");
	return fail(unit, problem);
}

bool source_unit_has_scopes(const struct source_unit *unit)
{
	return unit->has_scopes;
}

const struct inline_scope *source_unit_scope_at(struct source_unit *unit, uint64_t address)
{
	if (!unit->has_scopes) {
		unit->ranges = die_ranges_create();
		unit->scopes = g_ptr_array_new_with_free_func(g_free);
		unit->functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		if (!read_scopes(unit))
			g_array_set_size(unit->ranges, 0);
		die_ranges_seal(unit->ranges);
		unit->has_scopes = true;
	}
	return die_ranges_find(unit->ranges, address);
}

static size_t read_lines(struct source_unit *unit, Dwarf_Lines **ret)
{
	size_t count;
	if (!dwarf_hasattr(&unit->die, DW_AT_stmt_list))
		return 0;
	if (!dwarf_getsrclines(&unit->die, ret, &count))
		return count;
	fail(unit, "a line table is damaged");
	return 0;
}

static struct source_place place_of_row(struct source_unit *unit, Dwarf_Line *row)
{
	int line;
	if (!row || dwarf_lineno(row, &line))
		return (struct source_place){ 0 };
	return make_place(unit, dwarf_linesrc(row, NULL, NULL), (uint32_t)line);
}

struct source_place source_unit_place_at(struct source_unit *unit, uint64_t address)
{
	Dwarf_Lines *lines;
	struct source_place place = place_of_row(
		unit, read_lines(unit, &lines) ? dwarf_getsrc_die(&unit->die, address) : NULL);
	place.scope = source_unit_scope_at(unit, address);
	return place;
}

static bool ends_with_components(const char *path, const char *tail)
{
	size_t length = strlen(path), tail_length = strlen(tail);
	return g_str_has_suffix(path, tail) &&
	       (length == tail_length || path[length - tail_length - 1] == '/');
}

void source_unit_find_line(struct source_unit *unit, const char *file, uint32_t line,
			   GArray *addresses)
{
	Dwarf_Lines *lines = NULL;
	size_t count = read_lines(unit, &lines);
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(lines, i);
		int number;
		bool is_statement, is_end;
		Dwarf_Addr address;
		if (dwarf_lineno(row, &number) || (uint32_t)number != line ||
		    dwarf_linebeginstatement(row, &is_statement) || !is_statement ||
		    dwarf_lineendsequence(row, &is_end) || is_end || dwarf_lineaddr(row, &address))
			continue;
		const char *path = place_of_row(unit, row).file;
		if (path && ends_with_components(path, file))
			g_array_append_val(addresses, address);
	}
}

const char *source_unit_problem(const struct source_unit *unit)
{
	return unit->problem;
}
