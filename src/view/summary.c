#include "view/summary.h"

#include "base/printable.h"
#include "base/shell_words.h"
#include "symbols/jit_file.h"
#include "view/signal_words.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <time.h>

/* Everything is printed through this, which escapes what the file may hold. */
G_GNUC_PRINTF(3, 4) static void field(FILE *out, const char *label, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *value = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *printable = printable_copy(value);
	fprintf(out, "%-10s %s\n", label, printable);
}

static void text_field(FILE *out, const char *label, const char *text, const char *aside)
{
	if (!text || !*text)
		text = "not recorded";
	if (aside && *aside)
		field(out, label, "%s (%s)", text, aside);
	else
		field(out, label, "%s", text);
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void print_command(FILE *out, const GPtrArray *words)
{
	g_autoptr(GString) line = g_string_new(NULL);
	shell_words_append((char *const *)words->pdata, words->len, line);
	text_field(out, "command", line->str, NULL);
}

static void print_start(FILE *out, const struct perfdata_metadata *metadata)
{
	time_t seconds = (time_t)(metadata->start.since_1970 / 1000000000);
	struct tm local;
	char text[64] = "";
	if (seconds && localtime_r(&seconds, &local))
		strftime(text, sizeof(text), "%F %T %z", &local);
	text_field(out, "started", text, NULL);
}

static void print_origin(FILE *out, const struct perfdata_file *file)
{
	const struct perfdata_metadata *metadata = &file->metadata;
	g_autofree char *size = g_format_size(file->size);
	field(out, "file", "%s, %s", file->name, size);
	if (metadata->is_from_ptflow) {
		field(out, "engine", "%s", metadata->engine_name);
		field(out, "format", "ptflow's perf.data, version %" PRIu32,
		      metadata->format_version);
	} else {
		field(out, "format", "perf's own perf.data");
	}
	print_command(out, metadata->command_line);
	print_start(out, metadata);
	text_field(out, "host", metadata->hostname, NULL);
	text_field(out, "kernel", metadata->kernel, metadata->arch);
	text_field(out, "processor", metadata->cpu_description, metadata->cpuid);
}

static void print_pt_configuration(FILE *out, const struct perfdata_metadata *metadata)
{
	static const struct {
		const char *name;
		enum perfdata_pt_word mask;
	} terms[] = {
		{ "tsc", PERFDATA_PT_TSC_MASK },
		{ "mtc", PERFDATA_PT_MTC_MASK },
		{ "mtc_period", PERFDATA_PT_MTC_PERIOD_MASK },
		{ "cyc", PERFDATA_PT_CYC_MASK },
		{ "noretcomp", PERFDATA_PT_NORETCOMP_MASK },
	};
	const uint64_t *words = metadata->pt;
	const struct perf_event_attr *attr =
		perfdata_attrs_of_type(&metadata->attrs, words[PERFDATA_PT_PMU_TYPE]);
	if (!metadata->has_pt || !attr)
		return;
	g_autoptr(GString) text = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(terms); i++) {
		uint64_t mask = words[terms[i].mask];
		if (mask)
			g_string_append_printf(text, " %s=%llu", terms[i].name,
					       (attr->config & mask) >> __builtin_ctzll(mask));
	}
	const char *modes = attr->exclude_user ? "kernel" : "user and kernel";
	field(out, "pt", "config=0x%llx%s; %s mode, per %s%s", attr->config, text->str,
	      attr->exclude_kernel ? "user" : modes, words[PERFDATA_PT_PER_CPU] ? "CPU" : "thread",
	      words[PERFDATA_PT_SNAPSHOT] ? ", snapshots" : "");
}

static void print_amounts(FILE *out, const struct perfdata_file *file,
			  const struct first_pass *first_pass)
{
	if (first_pass->last_time)
		field(out, "duration", "%.6f s",
		      (double)(first_pass->last_time - first_pass->first_time) / 1e9);
	else
		field(out, "duration", "not recorded");
	if (first_pass->overhead)
		field(out, "overhead", "%.6f s in all threads, left out of the durations of calls",
		      (double)first_pass->overhead / 1e9);

	const GArray *chunks = file->metadata.chunks;
	uint64_t trace_bytes = 0;
	for (guint i = 0; i < chunks->len; i++)
		trace_bytes += g_array_index(chunks, struct perfdata_chunk, i).size;
	g_autofree char *trace_size = g_format_size(trace_bytes);
	field(out, "trace", "%s", trace_bytes ? trace_size : "none");

	if (!first_pass->syscalls) {
		field(out, "syscalls", "none");
		return;
	}
	g_autofree char *syscall_size = g_format_size(first_pass->syscall_bytes);
	field(out, "syscalls", "%" PRIu64 " in %s, %" PRIu64 " with call paths",
	      first_pass->syscalls, syscall_size, first_pass->syscalls_with_stack);
}

static void print_saved_files(FILE *out, const struct saved_files *files)
{
	struct saved_totals totals = saved_files_totals(files);
	unsigned code = totals.copies[EXTENSION_FILE_CODE];
	unsigned debug = totals.copies[EXTENSION_FILE_DEBUG];
	g_autofree char *size = g_format_size(totals.packed_size);
	if (code || debug)
		field(out, "saved", "%u binar%s and %u debug file%s in %s", code,
		      code == 1 ? "y" : "ies", debug, plural(debug), size);
}

static void print_jit_files(FILE *out, const struct perfdata_metadata *metadata)
{
	unsigned maps = g_hash_table_size(metadata->perf_maps);
	unsigned dumps = g_hash_table_size(metadata->jitdumps);
	if (maps || dumps)
		field(out, "jit", "%u perf map%s and %u jitdump%s saved", maps, plural(maps), dumps,
		      plural(dumps));
}

static void print_losses(FILE *out, const struct perfdata_file *file,
			 const struct first_pass *first_pass)
{
	uint64_t silences = 0;
	for (guint i = 0; i < first_pass->trace_losses->len; i++)
		silences += g_array_index(first_pass->trace_losses, struct trace_loss, i).hole ==
			    HOLE_VMX;
	const struct {
		uint64_t count;
		const char *noun, *rest;
	} losses[] = {
		{ first_pass->lost_records, "record", "dropped while recording" },
		{ first_pass->trace_losses->len - silences, "gap",
		  "in the trace, from a full ring" },
		{ silences, "gap", "in the trace, from VT-x" },
		{ first_pass->malformed_records, "record", "malformed" },
	};
	unsigned lines = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(losses); i++) {
		if (losses[i].count)
			field(out, lines++ ? "" : "losses", "%" PRIu64 " %s%s %s", losses[i].count,
			      losses[i].noun, plural(losses[i].count), losses[i].rest);
	}
	if (file->is_cut_short)
		field(out, lines++ ? "" : "losses", "the file is cut short");
	else if (file->may_be_cut_short)
		field(out, lines++ ? "" : "losses", "the file may be cut short");
	if (file->damage_offset)
		field(out, lines++ ? "" : "losses", "the file is damaged near byte %" PRIu64,
		      file->damage_offset);
	if (first_pass->stop.excess)
		field(out, lines++ ? "" : "losses", "%s", first_pass->stop.excess);
	if (!lines)
		field(out, "losses", "none on record");
}

/* A program may handle a fault and run on, so each comes with how its thread ended. */
static void print_faults(FILE *out, const struct first_pass *first_pass)
{
	const GPtrArray *all = threads_all(first_pass->threads);
	for (guint i = 0; i < all->len; i++) {
		const struct recorded_thread *thread = all->pdata[i];
		const struct last_fault *fault =
			g_hash_table_lookup(first_pass->last_faults, thread->process);
		if (!fault || fault->thread != thread)
			continue;
		int32_t status = thread->wait_status;
		bool is_crash =
			status >= 0 && WIFSIGNALED(status) &&
			(WTERMSIG(status) == fault->signal.number || WTERMSIG(status) == SIGABRT);
		g_autoptr(GString) text = g_string_new(NULL);
		signal_append_description(&fault->signal, text);
		field(out, is_crash ? "crash" : "last fault", "%s", text->str);
		g_string_truncate(text, 0);
		if (status >= 0)
			wait_status_append_description(status, g_string_append(text, ", "));
		field(out, "", "in thread %d (%s)%s", thread->identity->tid,
		      thread->identity->comm ? thread->identity->comm : "?", text->str);
	}
}

/* By process, with each one's first thread first. */
static int compare_threads(const void *first, const void *second)
{
	const struct recorded_thread *a = *(const struct recorded_thread *const *)first;
	const struct recorded_thread *b = *(const struct recorded_thread *const *)second;
	if (a->identity->pid != b->identity->pid)
		return a->identity->pid < b->identity->pid ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

static void print_threads(FILE *out, const struct threads *threads)
{
	const GPtrArray *all = threads_all(threads);
	g_autoptr(GPtrArray) tasks = g_ptr_array_new();
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < all->len; i++) {
		struct recorded_thread *thread = all->pdata[i];
		/* Records of the kernel and of the idle task name no thread. */
		if (thread->identity->tid <= 0)
			continue;
		g_ptr_array_add(tasks, thread);
		g_hash_table_add(processes, thread->process);
	}
	g_ptr_array_sort(tasks, compare_threads);

	guint process_count = g_hash_table_size(processes);
	fputc('\n', out);
	field(out, "threads", "%u in %u process%s", tasks->len, process_count,
	      process_count == 1 ? "" : "es");
	for (guint i = 0; i < tasks->len; i++) {
		const struct thread_identity *who =
			((struct recorded_thread *)tasks->pdata[i])->identity;
		const char *name = who->comm ? who->comm : "(no name on record)";
		if (who->tid == who->pid)
			field(out, "", "%d %s", who->pid, name);
		else
			field(out, "", "%d/%d %s", who->pid, who->tid, name);
	}
}

static void print_binary(FILE *out, struct module *module)
{
	static const char *const states[] = { [MODULE_FOUND] = "found",
					      [MODULE_ANONYMOUS] = "no file",
					      [MODULE_MISSING] = "missing",
					      [MODULE_DIFFERS] = "differs" };
	const struct module_contents *contents = module_contents(module);
	const char *path = module_path(module);
	g_autoptr(GString) line = g_string_new(NULL);
	g_string_printf(line, "%-8s %s", states[contents->state], path);
	if (contents->is_saved_copy) {
		g_string_append(line, " in the recording");
	} else if (contents->state == MODULE_FOUND && *path == '/') {
		g_autofree char *place = printable_copy(binary_path(contents->binary));
		if (!g_str_equal(place, path))
			g_string_append_printf(line, " at %s", place);
		if (!module_has_identity(module))
			g_string_append(line, " (no build id on record to check it by)");
	}
	if (contents->has_saved_debug_file)
		g_string_append(line, ", with its debug file");
	field(out, "", "%s", line->str);
	if (contents->problem && contents->state != MODULE_ANONYMOUS)
		field(out, "", "%-8s %s", "", contents->problem);
}

static void print_binaries(FILE *out, const struct modules *modules)
{
	const GPtrArray *mapped = modules_all(modules);
	g_autoptr(GPtrArray) all = g_ptr_array_new();
	/* A compiler maps its jitdump only to announce it. */
	for (guint i = 0; i < mapped->len; i++) {
		if (!jit_file_is_dump(module_path(mapped->pdata[i])))
			g_ptr_array_add(all, mapped->pdata[i]);
	}
	unsigned found = 0;
	for (guint i = 0; i < all->len; i++)
		found += module_contents(all->pdata[i])->state == MODULE_FOUND;
	fputc('\n', out);
	field(out, "binaries", "%u of %u found", found, all->len);
	for (guint i = 0; i < all->len; i++)
		print_binary(out, all->pdata[i]);
}

void summary_print(FILE *out, const struct perfdata_file *file, const struct first_pass *first_pass,
		   const struct modules *modules)
{
	print_origin(out, file);
	print_pt_configuration(out, &file->metadata);
	print_amounts(out, file, first_pass);
	print_saved_files(out, file->metadata.files);
	print_jit_files(out, &file->metadata);
	print_losses(out, file, first_pass);
	print_faults(out, first_pass);
	const GPtrArray *notes = file->metadata.notes;
	for (guint i = 0; i < notes->len; i++)
		field(out, i ? "" : "notes", "%s", (const char *)notes->pdata[i]);
	g_autoptr(GError) unsupported = NULL;
	if (!perfdata_file_check_supported(file, &unsupported))
		field(out, "warning", "%s", unsupported->message);
	print_threads(out, first_pass->threads);
	print_binaries(out, modules);
}
