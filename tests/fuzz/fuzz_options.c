/* Words of the form NAME=VALUE, ended by zero bytes, for the flags of recording and filtering. */
#include "cli/capture.h"
#include "cli/filter_flags.h"
#include "flow/filter.h"
#include "record/engines/pt/pt_filter.h"
#include "record/engines/pt/pt_terms.h"
#include "record/session/request.h"
#include "record/target/program_files.h"
#include "record/trigger/triggers.h"
#include "symbols/lookup.h"
#include "target.h"

#include <string.h>

static char *pmu_folder;

static void write_files(const char *subfolder, const char *files)
{
	g_autofree char *folder = g_build_filename(pmu_folder, subfolder, NULL);
	g_mkdir_with_parents(folder, 0700);
	g_auto(GStrv) words = g_strsplit_set(files, " =", -1);
	for (char **word = words; *word; word += 2) {
		g_autofree char *path = g_build_filename(folder, word[0], NULL);
		g_assert(g_file_set_contents(path, word[1], -1, NULL));
	}
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
	pmu_folder = g_dir_make_tmp("pmu-XXXXXX", NULL);
	write_files("format",
		    "pt=config:0 cyc=config:1 mtc=config:9 tsc=config:10 "
		    "noretcomp=config:11 ptw=config:12 branch=config:13 mtc_period=config:14-17 "
		    "cyc_thresh=config:19-22 psb_period=config:24-27 notnt=config:55");
	write_files("caps", "mtc=1 psb_cyc=1 ptwrite=0 mtc_periods=249 psb_periods=3f "
			    "cycle_thresholds=3fff ip_filtering=1 num_address_ranges=2");
	return 0;
}

/* In place of the real search, so that no path from the input is opened. */
char *program_files_find(G_GNUC_UNUSED const struct target *target,
			 G_GNUC_UNUSED const char *command, G_GNUC_UNUSED const char *name,
			 G_GNUC_UNUSED GError **error)
{
	return g_strdup("/bin/true");
}

/* Whatever is refused has a reason. */
static bool judge(bool is_accepted, GError **error)
{
	g_assert(is_accepted == !*error);
	g_clear_error(error);
	return is_accepted;
}

static void set_flag(const struct flag *flags, void *target, const char *word)
{
	size_t length = strcspn(word, "=");
	const char *value = word[length] ? word + length + 1 : NULL;
	GError *error = NULL;
	for (const struct flag *flag = flags; flag->name; flag++) {
		if (strncmp(flag->name, word, length) != 0 || flag->name[length])
			continue;
		if (value || !flag->value || *flag->value == '[')
			judge(flag->set((char *)target + flag->offset, value, &error), &error);
	}
}

static void configure_pt(const struct record_options *options)
{
	const struct pt_pmu pmu = { .directory = pmu_folder };
	const struct target target = { .kind = TARGET_COMMAND };
	GError *error = NULL;
	if (options->pt_event) {
		const char *note;
		uint64_t config;
		g_autofree char *event = pt_terms_add_presets(
			&pmu, options->pt_event, options->timing, options->address_filter, &note);
		g_assert(pt_terms_check(event, NULL));
		judge(pt_terms_to_config(&pmu, event, &config, &error), &error);
	}
	if (options->address_filter) {
		g_autofree char *ranges =
			pt_filter_resolve(options->address_filter, &pmu, &target, "true", &error);
		judge(ranges, &error);
	}
}

static void check_recording(struct record_options *options)
{
	options->command = (char *[]){ "true", NULL };
	struct engine_request request;
	GError *error = NULL;
	if (judge(request_parse(options, &request, &error), &error)) {
		const struct ring_sizes *sizes = &request.ring_sizes;
		g_assert(!(sizes->data & (sizes->data - 1)) && !(sizes->aux & (sizes->aux - 1)));
		configure_pt(options);
	}
	triggers_destroy(request.triggers);
}

static void match_names(char **patterns)
{
	for (; patterns && *patterns; patterns++) {
		g_autoptr(Lookup) lookup = lookup_create(*patterns);
		lookup_fits(lookup, "_ZNSt6vectorIiSaIiEE9push_backERKi.isra.0");
		g_free(lookup_explain_miss(lookup));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) words = g_string_new_len((const char *)data, (gssize)size);
	g_auto(RecordOptions) options = capture_defaults();
	struct flow_filter filter = { 0 };
	for (const char *word = words->str; word < words->str + size; word += strlen(word) + 1) {
		set_flag(capture_flags, &options, word);
		set_flag(filter_scope_flags, &filter, word);
		set_flag(filter_flags, &filter, word);
	}
	check_recording(&options);
	match_names(filter.from);
	flow_filter_deinit(&filter);
	return 0;
}
