#include "record/prototypes/dwarf_prototype.h"

#include "record/prototypes/entry_place.h"
#include "record/prototypes/type_class.h"
#include "record/prototypes/type_shape.h"
#include "runtime/protocol.h"

#include <string.h>

enum { ORIGINS_MAX = 8, PARAMETERS_MAX = 256 };

struct parameter {
	Dwarf_Die declared, type;
	/* Its entry in this copy of the function has a location or a value. */
	bool is_located;
	struct place by_dwarf, by_abi;
};

struct signature {
	Dwarf_Die *function;
	uint64_t entry;
	GArray *parameters;
	bool is_variadic, is_from_gcc;
	/* LLVM may have dropped or replaced parameters, or dropped the result, under the same name.
	 */
	bool may_be_reshaped;
};

static Dwarf_Die origin_of(Dwarf_Die die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die next;
	for (unsigned i = 0;
	     i < ORIGINS_MAX &&
	     dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &next);
	     i++)
		die = next;
	return die;
}

static bool find_instance(Dwarf_Die *scope, const Dwarf_Die *declared, bool is_in_pack,
			  Dwarf_Die *ret)
{
	FOR_EACH_CHILD (child, scope) {
		if (dwarf_tag(child) == DW_TAG_GNU_formal_parameter_pack) {
			if (!is_in_pack && find_instance(child, declared, true, ret))
				return true;
		} else if (origin_of(*child).addr == declared->addr) {
			*ret = *child;
			return true;
		}
	}
	return false;
}

static void forget_if_on_stack(struct place *place)
{
	for (unsigned i = 0; i < place->count; i++)
		if (place->pieces[i].source == SOURCE_MEMORY && place->pieces[i].reg == RSP)
			place->count = 0;
}

/* A copy of a function may reorder its parameters or leave some out, so its origin lists them. */
static void list_parameters(struct signature *signature, Dwarf_Die *scope, bool is_in_pack)
{
	FOR_EACH_CHILD (child, scope) {
		int tag = dwarf_tag(child);
		signature->is_variadic |= tag == DW_TAG_unspecified_parameters;
		if (tag == DW_TAG_GNU_formal_parameter_pack && !is_in_pack)
			list_parameters(signature, child, true);
		/* Go lists its results among the parameters. */
		if (tag != DW_TAG_formal_parameter ||
		    die_has_flag(child, DW_AT_variable_parameter) ||
		    signature->parameters->len == PARAMETERS_MAX)
			continue;
		struct parameter parameter = { *child };
		Dwarf_Die instance;
		/* The parameter's own entry is a type of which nothing is known. */
		if (!die_type(child, &parameter.type))
			parameter.type = *child;
		if (find_instance(signature->function, child, false, &instance)) {
			parameter.is_located = dwarf_hasattr(&instance, DW_AT_location) ||
					       dwarf_hasattr(&instance, DW_AT_const_value);
			parameter.by_dwarf =
				entry_place(signature->function, &instance, signature->entry);
			/* Others may count from where the prologue leaves the stack pointer. */
			if (!signature->is_from_gcc)
				forget_if_on_stack(&parameter.by_dwarf);
		} else if (die_has_flag(child, DW_AT_artificial) &&
			   g_strcmp0(dwarf_diename(child), "this") && signature->parameters->len) {
			/* gcc's `__in_chrg`, which only some variants of a destructor take. */
			continue;
		}
		g_array_append_val(signature->parameters, parameter);
	}
}

static struct parameter *parameter_at(const struct signature *signature, unsigned index)
{
	return &g_array_index(signature->parameters, struct parameter, index);
}

static bool is_type(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	return tag == DW_TAG_base_type || tag == DW_TAG_pointer_type || tag == DW_TAG_imported_unit;
}

/* With -g1, or from an assembler, every function looks like `void f()`. */
static bool describes_types(Dwarf_Die *unit)
{
	if (dwarf_srclang(unit) == DW_LANG_Mips_Assembler)
		return false;
	FOR_EACH_CHILD (child, unit)
		if (is_type(child))
			return true;
	return false;
}

static bool is_c(int language)
{
	enum { C17 = 0x2c };
	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == C17;
}

static bool is_c_family(int language)
{
	enum { CXX17 = 0x2a, CXX20 = 0x2b };
	return is_c(language) || language == DW_LANG_C_plus_plus ||
	       language == DW_LANG_C_plus_plus_03 || language == DW_LANG_C_plus_plus_11 ||
	       language == DW_LANG_C_plus_plus_14 || language == CXX17 || language == CXX20;
}

/* Whether the symbol has a suffix such as `.isra.0`, other than those that are `harmless`. */
static bool is_clone(const char *symbol, const char *const *harmless)
{
	g_auto(GStrv) parts = g_strsplit(symbol ?: "", ".", -1);
	for (size_t i = 1; parts[0] && parts[i]; i++)
		if (!g_ascii_isdigit(*parts[i]) && !g_strv_contains(harmless, parts[i]))
			return true;
	return false;
}

/* Of LLVM's code, which without optimisation has a frame pointer and describes no calls. */
static bool is_optimised(Dwarf_Die *function)
{
	return dwarf_hasattr(function, DW_AT_call_all_calls) ||
	       dwarf_hasattr(function, DW_AT_GNU_all_call_sites) ||
	       die_frame_base(function) != DW_OP_reg6;
}

/* Older versions leave DW_CC_nocall off a function whose unused result they have dropped. */
static bool marks_dropped_results(const char *producer)
{
	static const char prefix[] = "clang version ";
	const char *version = strstr(producer ?: "", prefix);
	return version && g_ascii_strtoull(version + strlen(prefix), NULL, 10) >= 16;
}

static bool contradicts(const struct parameter *parameter)
{
	const struct place *said = &parameter->by_dwarf, *due = &parameter->by_abi;
	if (!said->count || due->count != 1 || due->is_indirect || said->pieces->at ||
	    said->pieces->source == SOURCE_CONSTANT)
		return false;
	return said->pieces->source != due->pieces->source ||
	       said->pieces->reg != due->pieces->reg ||
	       said->pieces->operand != due->pieces->operand;
}

/* A register that holds one member of a structure holds the others that the ABI puts there. */
static void widen_pieces(struct place *said, const struct place *due)
{
	for (struct piece *piece = said->pieces; piece < said->pieces + said->count; piece++)
		for (const struct piece *whole = due->pieces; whole < due->pieces + due->count;
		     whole++)
			if (!due->is_indirect && piece->source == SOURCE_REGISTER &&
			    whole->source == SOURCE_REGISTER && piece->reg == whole->reg &&
			    piece->at == whole->at)
				piece->size = whole->size;
}

/* Fills in `by_abi`. False if the function does not take its arguments there after all. */
static bool place_by_abi(struct signature *signature, struct abi_cursor *cursor, bool promotes)
{
	for (unsigned i = 0; i < signature->parameters->len; i++) {
		struct parameter *parameter = parameter_at(signature, i);
		struct abi_type type = type_classify(&parameter->type);
		parameter->by_abi = abi_place_argument(cursor, &type);
		if (contradicts(parameter))
			return false;
		if (!signature->may_be_reshaped)
			widen_pieces(&parameter->by_dwarf, &parameter->by_abi);
		bool is_absent = !parameter->is_located ||
				 (parameter->by_dwarf.count &&
				  parameter->by_dwarf.pieces->source == SOURCE_CONSTANT);
		cursor->is_lost |=
			signature->may_be_reshaped && is_absent && parameter->by_abi.count;
		/* Without a prototype, a float arrives as a double. */
		if (promotes && type.classes[0] == CLASS_SSE && type.size == sizeof(float) &&
		    dwarf_tag(&parameter->type) == DW_TAG_base_type)
			parameter->by_abi.count = parameter->by_dwarf.count = 0;
	}
	return true;
}

/* LLVM's callers pass anything at all for what the function does not use, and has no place for. */
static const struct place *choose_place(const struct signature *signature,
					const struct parameter *parameter)
{
	if (!parameter->by_abi.count)
		return &parameter->by_dwarf;
	if (signature->is_from_gcc || (parameter->is_located && !parameter->by_dwarf.count))
		return &parameter->by_abi;
	return &parameter->by_dwarf;
}

static void add_arguments(const struct signature *signature, bool follows_abi, bool is_foreign,
			  struct prototype_builder *builder)
{
	for (unsigned i = 0; i < signature->parameters->len; i++) {
		struct parameter *parameter = parameter_at(signature, i);
		struct place place =
			follows_abi ? *choose_place(signature, parameter) : parameter->by_dwarf;
		/* In another convention, a place on the stack may be where the prologue puts it. */
		if (is_foreign)
			forget_if_on_stack(&place);
		g_auto(Shape) shape = type_shape(&parameter->type);
		prototype_builder_add(builder, VALUES_AT_ENTRY, dwarf_diename(&parameter->declared),
				      &shape, &place);
	}
}

bool dwarf_prototype_build(Dwarf_Die *function, uint64_t entry, const char *symbol, bool is_local,
			   struct prototype_builder *builder)
{
	static const char *const suffixes[] = { "constprop", "lto_priv",   "llvm",
						"__uniq",    "localalias", NULL };
	Dwarf_Die origin = origin_of(*function), unit, result;
	if (!dwarf_diecu(&origin, &unit, NULL, NULL))
		return false;
	Dwarf_Attribute attribute;
	const char *producer =
		dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_producer, &attribute));
	/* dwz moves entries to units that name no compiler. */
	if (dwarf_tag(&unit) == DW_TAG_partial_unit && dwarf_diecu(function, &unit, NULL, NULL))
		producer = dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute));
	g_autoptr(GArray) parameters = g_array_new(false, false, sizeof(struct parameter));
	struct signature signature = { function, entry, parameters,
				       .is_from_gcc = g_str_has_prefix(producer ?: "", "GNU ") };
	signature.may_be_reshaped = !signature.is_from_gcc && is_optimised(function) &&
				    (is_local || !die_has_flag(function, DW_AT_external));
	list_parameters(&signature, &origin, false);
	int language = dwarf_srclang(&unit);
	bool has_result = die_type(function, &result);
	bool is_prototyped = die_has_flag(function, DW_AT_prototyped);
	if (language == DW_LANG_Mips_Assembler ||
	    (!parameters->len && !has_result && !is_prototyped && !describes_types(&unit)))
		return false;

	uint64_t convention = die_number(function, DW_AT_calling_convention, DW_CC_normal);
	bool is_usual = is_c_family(language) && convention == DW_CC_normal;
	struct abi_cursor cursor = { 0 };
	struct abi_type result_type = has_result ? type_classify(&result) : (struct abi_type){ 0 };
	struct place result_place = abi_place_result(&cursor, &result_type);
	bool should_follow_abi = is_usual && !is_clone(symbol, suffixes + 1);
	bool follows_abi = should_follow_abi &&
			   place_by_abi(&signature, &cursor, is_c(language) && !is_prototyped);
	bool is_foreign = should_follow_abi && !follows_abi;
	add_arguments(&signature, follows_abi, is_foreign, builder);
	builder->header.flags |= signature.is_variadic ? PROTOTYPE_VARIADIC : 0;
	if (!has_result)
		return true;
	/* A clone with constant arguments keeps its result. */
	if (!is_usual || is_foreign || is_clone(symbol, suffixes) ||
	    (signature.may_be_reshaped && !marks_dropped_results(producer)))
		result_place.count = 0;
	g_auto(Shape) shape = type_shape(&result);
	prototype_builder_add(builder, VALUES_AT_RETURN, NULL, &shape, &result_place);
	return true;
}
