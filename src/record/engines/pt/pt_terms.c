#include "record/engines/pt/pt_terms.h"

#include "record/core/error.h"

#include <string.h>

#define PREFIX "intel_pt/"

/* The highest period that the defaults pick: an MTC every 8 crystal ticks, a PSB every 16 KiB. */
enum { PREFERRED_PERIOD = 3 };
/* The highest for coarse timing: an MTC every 512 crystal ticks. */
enum { COARSE_PERIOD = 9 };

struct term {
	char name[32];
	uint64_t value;
};

/* A non-zero value of a term needs `cap`, and must have its bit set in `values`. */
static const struct requirement {
	const char *term, *cap, *values;
} requirements[] = {
	{ "cyc", "psb_cyc", NULL },
	{ "cyc_thresh", "psb_cyc", "cycle_thresholds" },
	{ "psb_period", "psb_cyc", "psb_periods" },
	{ "mtc", "mtc", NULL },
	{ "mtc_period", "mtc", "mtc_periods" },
	{ "ptw", "ptwrite", NULL },
	{ "fup_on_ptw", "ptwrite", NULL },
	{ "pwr_evt", "power_event_trace", NULL },
};

static bool parse_term(const char *text, struct term *ret)
{
	size_t length = strspn(text, G_CSET_a_2_z G_CSET_DIGITS "_");
	if (!length || length >= sizeof(ret->name))
		return false;
	*ret = (struct term){ .value = 1 };
	memcpy(ret->name, text, length);
	length += strspn(text + length, " ");
	if (!text[length])
		return true;
	if (text[length] != '=')
		return false;
	const char *value = text + length + 1 + strspn(text + length + 1, " ");
	bool hex = g_str_has_prefix(value, "0x");
	return g_ascii_string_to_unsigned(hex ? value + 2 : value, hex ? 16 : 10, 0, UINT64_MAX,
					  &ret->value, NULL);
}

/* Appends a struct term to `terms` for each. */
static bool parse_event(const char *event, GArray *terms, GError **error)
{
	const char *start = g_str_has_prefix(event, PREFIX) ? event + strlen(PREFIX) : NULL;
	const char *end = start ? strchr(start, '/') : NULL;
	if (!end)
		return record_reject(error, "bad event '%s'; write it as intel_pt/TERMS/u", event);
	if (end[1] && !g_str_equal(end + 1, "u"))
		return record_reject(
			error, "bad modifier in '%s'; only user space is traced, so use /u", event);
	g_autofree char *list = g_strndup(start, (size_t)(end - start));
	g_auto(GStrv) texts = g_strsplit(list, ",", -1);
	for (char **text = texts; *text; text++) {
		struct term term;
		if (!parse_term(g_strstrip(*text), &term))
			return record_reject(error,
					     "bad term '%s' in '%s'; write NAME or NAME=NUMBER",
					     *text, event);
		g_array_append_val(terms, term);
	}
	return true;
}

bool pt_terms_check(const char *event, GError **error)
{
	g_autoptr(GArray) terms = g_array_new(false, false, sizeof(struct term));
	return parse_event(event, terms, error);
}

static uint64_t get_field(uint64_t config, uint64_t mask)
{
	return mask ? (config & mask) >> __builtin_ctzll(mask) : 0;
}

static uint64_t with_field(uint64_t config, uint64_t mask, uint64_t value)
{
	return mask ? (config & ~mask) | ((value << __builtin_ctzll(mask)) & mask) : config;
}

static uint64_t encode(const struct pt_pmu *pmu, const char *term, uint64_t value)
{
	return with_field(0, pt_pmu_term_mask(pmu, term), value);
}

static uint64_t pick_period(uint64_t allowed, unsigned highest)
{
	uint64_t short_enough = allowed & ((2U << highest) - 1);
	return (uint64_t)(short_enough ? 63 - __builtin_clzll(short_enough)
				       : __builtin_ctzll(allowed));
}

static uint64_t allowed_mtc_periods(const struct pt_pmu *pmu)
{
	return pt_pmu_cap(pmu, "mtc", 1) ? pt_pmu_cap(pmu, "mtc_periods", 0) : 0;
}

static uint64_t default_config(const struct pt_pmu *pmu)
{
	uint64_t config = encode(pmu, "tsc", 1);
	uint64_t mtc_periods = allowed_mtc_periods(pmu);
	uint64_t psb_periods =
		pt_pmu_cap(pmu, "psb_cyc", 1) ? pt_pmu_cap(pmu, "psb_periods", 0) : 0;
	if (mtc_periods)
		config |= encode(pmu, "mtc", 1) |
			  encode(pmu, "mtc_period", pick_period(mtc_periods, PREFERRED_PERIOD));
	if (mtc_periods && psb_periods)
		config |= encode(pmu, "psb_period", pick_period(psb_periods, PREFERRED_PERIOD));
	if (pt_pmu_term_mask(pmu, "pt") && pt_pmu_term_mask(pmu, "branch"))
		config |= encode(pmu, "pt", 1) | encode(pmu, "branch", 1);
	return config;
}

static bool apply_term(const struct pt_pmu *pmu, const struct term *term, uint64_t *config,
		       GError **error)
{
	uint64_t mask =
		g_str_equal(term->name, "config") ? UINT64_MAX : pt_pmu_term_mask(pmu, term->name);
	if (!mask) {
		g_autofree char *known = pt_pmu_list_terms(pmu);
		return record_reject(error, "intel_pt has no term '%s'; it has %s", term->name,
				     known);
	}
	if (term->value > get_field(mask, mask))
		return record_reject(error, "the intel_pt term %s is at most %" G_GUINT64_FORMAT,
				     term->name, get_field(mask, mask));
	*config = with_field(*config, mask, term->value);
	return true;
}

static bool check_requirement(const struct pt_pmu *pmu, const struct requirement *requirement,
			      uint64_t config, GError **error)
{
	uint64_t value = get_field(config, pt_pmu_term_mask(pmu, requirement->term));
	if (!value)
		return true;
	if (!pt_pmu_cap(pmu, requirement->cap, 1))
		return record_reject(error,
				     "this processor lacks the intel_pt term %s; leave it out",
				     requirement->term);
	if (!requirement->values)
		return true;
	uint64_t allowed = pt_pmu_cap(pmu, requirement->values, 0);
	if (value < 64 && ((allowed >> value) & 1))
		return true;
	g_autoptr(GString) list = g_string_new(NULL);
	for (unsigned bit = 0; bit < 64; bit++) {
		if ((allowed >> bit) & 1)
			g_string_append_printf(list, "%s%u", list->len ? ", " : "", bit);
	}
	return record_reject(error, "this processor lacks %s=%" G_GUINT64_FORMAT "; it allows %s",
			     requirement->term, value, list->len ? list->str : "0");
}

static bool check_config(const struct pt_pmu *pmu, uint64_t config, GError **error)
{
	/* Without `pt`, the kernel turns branch tracing on by itself and refuses the bit. */
	bool pt = config & pt_pmu_term_mask(pmu, "pt");
	bool branch = config & pt_pmu_term_mask(pmu, "branch");
	if (pt != branch)
		return record_reject(error,
				     "calls are traced only when the intel_pt terms pt and branch "
				     "agree; leave both out");
	if (config & (pt_pmu_term_mask(pmu, "notnt") | pt_pmu_term_mask(pmu, "event")))
		return record_reject(error,
				     "a trace made with the intel_pt term notnt or event cannot be "
				     "decoded; leave it out");
	for (size_t i = 0; i < G_N_ELEMENTS(requirements); i++) {
		if (!check_requirement(pmu, &requirements[i], config, error))
			return false;
	}
	return true;
}

bool pt_terms_to_config(const struct pt_pmu *pmu, const char *event, uint64_t *ret, GError **error)
{
	g_autoptr(GArray) terms = g_array_new(false, false, sizeof(struct term));
	if (!parse_event(event, terms, error))
		return false;
	*ret = default_config(pmu);
	for (unsigned i = 0; i < terms->len; i++) {
		if (!apply_term(pmu, &g_array_index(terms, struct term, i), ret, error))
			return false;
	}
	return check_config(pmu, *ret, error);
}

char *pt_terms_add_presets(const struct pt_pmu *pmu, const char *event, const char *timing,
			   bool is_filtered, const char **note_ret)
{
	bool is_fine = !g_strcmp0(timing, "fine");
	bool has_cycles = pt_pmu_cap(pmu, "psb_cyc", 1);
	uint64_t periods = allowed_mtc_periods(pmu);
	g_autoptr(GString) text = g_string_new(PREFIX);
	if (is_fine && has_cycles)
		g_string_append(text, "cyc,");
	/*
	 * A compressed return has no packet of its own to be timed by. Nor do decoders agree on
	 * where it leads once a call has left the traced ranges.
	 */
	if ((is_fine && has_cycles) || is_filtered)
		g_string_append(text, "noretcomp,");
	if (!g_strcmp0(timing, "coarse") && periods)
		g_string_append_printf(text, "mtc_period=%" G_GUINT64_FORMAT ",",
				       pick_period(periods, COARSE_PERIOD));

	*note_ret = NULL;
	if (timing && !periods && !has_cycles)
		*note_ret =
			"--timing has no effect: this processor has neither CYC nor MTC packets";
	else if (is_fine && !has_cycles)
		*note_ret = "timing is normal, not fine: this processor has no CYC packets";
	else if (timing && !is_fine && !periods)
		*note_ret =
			"times are sparse: this processor has no MTC packets; try --timing=fine";

	const char *own = event + strlen(PREFIX);
	if (*own == '/' && text->str[text->len - 1] == ',')
		g_string_truncate(text, text->len - 1);
	return g_strconcat(text->str, own, NULL);
}
