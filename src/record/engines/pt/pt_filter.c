#include "record/engines/pt/pt_filter.h"

#include "record/core/error.h"
#include "record/target/program_files.h"
#include "symbols/lookup.h"

#include <inttypes.h>
#include <string.h>

/* A comma inside a C++ name separates nothing. */
#define SEPARATOR "[,\\n]\\s*(?=(?:filter|stop|tracestop|start)\\s)"
#define OPERAND "\\s*([^/@#\\s][^/@#]*?)\\s*(?:#\\s*(\\d+)\\s*)?"
#define RANGE "^\\s*(filter|stop|tracestop)\\s" OPERAND "(?:/" OPERAND ")?(?:@\\s*(\\S.*?))?\\s*$"

/* The groups of RANGE. Each operand is followed by its #N. */
enum { GROUP_ACTION = 1, GROUP_START = 2, GROUP_SIZE = 4, GROUP_FILE = 6 };

enum { PAGE = 4096 };

struct span {
	uint64_t start, end;
};

/* NULL if it was left out. */
static char *fetch(const GMatchInfo *match, int group)
{
	g_autofree char *text = g_match_info_fetch(match, group);
	return text && *text ? g_steal_pointer(&text) : NULL;
}

static bool parse_number(const char *text, uint64_t *ret)
{
	char *end = NULL;
	*ret = g_ascii_strtoull(text, &end, 0);
	return g_ascii_isdigit(*text) && !*end;
}

/* The function that the operand in `group` names. */
static bool find_function(const struct image *image, const GMatchInfo *match, int group,
			  struct span *ret, GError **error)
{
	g_autofree char *name = fetch(match, group);
	g_autofree char *ordinal = fetch(match, group + 1);
	g_autoptr(Lookup) lookup = lookup_create(name);
	g_autoptr(GArray) found = lookup_find(lookup, image, image->path, image->path);
	if (!found->len) {
		g_autofree char *miss = lookup_explain_miss(lookup);
		return record_reject(error, "%s (searched %s; name another file with @ FILE)", miss,
				     image->path);
	}
	uint64_t number = ordinal ? g_ascii_strtoull(ordinal, NULL, 10) : 1;
	if (!number || number > found->len || (!ordinal && found->len > 1))
		return record_reject(error, "'%s' names %u function%s in %s; choose with #1 to #%u",
				     name, found->len, found->len == 1 ? "" : "s", image->path,
				     found->len);
	const struct lookup_match *chosen = &g_array_index(found, struct lookup_match, number - 1);
	if (chosen->is_indirect)
		return record_reject(
			error,
			"'%s' is an IFUNC, whose code is chosen at run time; name one of its "
			"variants, or filter * @ %s",
			name, image->path);
	g_autoptr(Binary) binary = binary_open(image->path, NULL, error);
	if (!binary)
		return false;
	*ret = (struct span){ chosen->offset, binary_function_at(binary, chosen->offset)->end };
	return true;
}

static bool find_span(const struct image *image, const GMatchInfo *match, struct span *ret,
		      GError **error)
{
	g_autofree char *start = fetch(match, GROUP_START);
	g_autofree char *size = fetch(match, GROUP_SIZE);
	uint64_t number = 0;
	if (g_str_equal(start, "*"))
		*ret = (struct span){ 0, image->size };
	else if (parse_number(start, &number))
		*ret = (struct span){ number, number };
	else if (!find_function(image, match, GROUP_START, ret, error))
		return false;

	if (size && parse_number(size, &number)) {
		ret->end = ret->start + number;
	} else if (size) {
		struct span last = { 0 };
		if (!find_function(image, match, GROUP_SIZE, &last, error))
			return false;
		ret->end = last.end;
	}
	if (ret->start >= image->size)
		return record_reject(error,
				     "%s lies beyond the end of %s; give an offset in the file",
				     start, image->path);
	if (ret->end <= ret->start)
		return record_reject(
			error,
			"the range from %s is empty; follow it with / SIZE, or with / and a "
			"function that lies after it",
			start);
	return true;
}

/*
 * In a process that is running, the kernel gives a range to the first mapping that it overlaps or
 * even touches, executable or not. So it must start beyond the pages of the segments before its
 * own.
 */
static bool fit_to_code(const struct image *image, bool is_running, struct span *span,
			GError **error)
{
	uint64_t first_free = 0;
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
		uint64_t end = segment.p_offset + segment.p_filesz;
		if (segment.p_type != PT_LOAD)
			continue;
		if (!(segment.p_flags & PF_X) || span->start >= end ||
		    span->end <= segment.p_offset) {
			first_free = MAX(first_free, (end + PAGE - 1) / PAGE * PAGE + 1);
			continue;
		}
		if (is_running)
			span->start = MAX(span->start, first_free);
		return span->start < MIN(span->end, end) ||
		       record_reject(
			       error,
			       "the range shares its page of %s with data, where the kernel "
			       "cannot filter a running process; start the program under ptflow",
			       image->path);
	}
	return record_reject(error,
			     "0x%" PRIx64 " to 0x%" PRIx64
			     " of %s holds no code; give a function, or "
			     "an offset in an executable segment",
			     span->start, span->end, image->path);
}

static bool append_range(const char *text, const struct target *target, const char *command,
			 GString *out, GError **error)
{
	g_autoptr(GRegex) syntax = g_regex_new(RANGE, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	if (!g_regex_match(syntax, text, 0, &match))
		return record_reject(
			error, "bad range '%s'; write filter|stop START [/ SIZE] [@ FILE]", text);
	g_autofree char *file = fetch(match, GROUP_FILE);
	g_autofree char *path = program_files_find(target, command, file, error);
	if (!path)
		return false;
	if (strpbrk(path, " ,\n"))
		return record_reject(
			error, "the kernel takes no space or comma in a path; move or rename '%s'",
			path);
	g_autoptr(Image) image = image_open(path, error);
	struct span span = { 0 };
	if (!image || !find_span(image, match, &span, error) ||
	    !fit_to_code(image, !target->starts_at_exec, &span, error))
		return false;
	g_autofree char *action = fetch(match, GROUP_ACTION);
	g_string_append_printf(out, "%s%s 0x%" PRIx64 "/0x%" PRIx64 "@%s", out->len ? "," : "",
			       g_str_equal(action, "filter") ? "filter" : "stop", span.start,
			       span.end - span.start, path);
	return true;
}

static bool check_support(const struct pt_pmu *pmu, const struct target *target, unsigned count,
			  GError **error)
{
	uint64_t limit = pt_pmu_cap(pmu, "num_address_ranges", 0);
	if (!count)
		return record_reject(error, "no range is given; write, for example, 'filter main'");
	if (!pt_pmu_cap(pmu, "ip_filtering", 0) || !limit)
		return record_reject(error,
				     "this processor cannot filter by address (no ip_filtering); "
				     "use --from FUNCTION");
	if (target_is_cpu_wide(target))
		return record_reject(error,
				     "the kernel cannot filter by address with -a, -C or -G; trace "
				     "a command, or use -p");
	if (count > limit)
		return record_reject(error,
				     "%u ranges are given, and this processor has %" PRIu64
				     "; join neighbours as 'filter FIRST / LAST'",
				     count, limit);
	return true;
}

char *pt_filter_resolve(const char *text, const struct pt_pmu *pmu, const struct target *target,
			const char *command, GError **error)
{
	g_auto(GStrv) ranges = g_regex_split_simple(SEPARATOR, text, G_REGEX_RAW, 0);
	g_autoptr(GString) out = g_string_new(NULL);
	bool is_good = check_support(pmu, target, g_strv_length(ranges), error);
	for (char **range = ranges; is_good && *range; range++)
		is_good = append_range(*range, target, command, out, error);
	if (!is_good)
		g_prefix_error(error, "--filter: ");
	return is_good ? g_strdup(out->str) : NULL;
}

bool pt_filter_has_stop(const char *filter)
{
	return g_str_has_prefix(filter, "stop ") || strstr(filter, ",stop ");
}
