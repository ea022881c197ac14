#include "view/path_text.h"

#include "symbols/binary.h"
#include "symbols/source_place.h"
#include "syscalls/describe.h"

/* The columns that a path aims for. It always keeps its innermost frames. */
enum { PATH_WIDTH = 88, LEAST_INNER_STEPS = 2 };
/* Of a deeper path, only this many frames at each end are looked at. */
enum { END_FRAMES = 96 };

#define ELLIPSIS "..."

/* A frame that is left after collapsing. */
struct step {
	const struct path_frame *frame;
	/* Frames before it are left out. */
	bool follows_omission;
};

struct steps {
	struct step at[2 * END_FRAMES];
	size_t count;
	bool ends_in_omission;
};

static bool is_named(const struct function *function)
{
	return function && function->has_symbol;
}

/* Whether the name says no more than the syscall's: `__open64_nocancel` around `openat`. */
static bool is_wrapper(const struct function *function, const char *syscall)
{
	static const char *const prefixes[] = { "GI_", "libc_", "internal_", "runtime." };
	static const char *const suffixes[] = { "_chk", "_2", "_nocancel", "_nostatus", "64" };
	static const char *const generic[] = { "syscall", "syscall_cancel", "syscall_cancel_arch",
					       "lstat",	  "waitpid",	    NULL };
	if (!is_named(function))
		return false;
	if (strstr(function->name, "syscall.Syscall") ||
	    strstr(function->name, "syscall.RawSyscall"))
		return true;
	const char *name = function->name + strspn(function->name, "_");
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(name, prefixes[i]))
			name += strlen(prefixes[i]) + strspn(name + strlen(prefixes[i]), "_");
	}
	char stem[32];
	g_strlcpy(stem, name, sizeof(stem));
	stem[strcspn(stem, ".@")] = '\0';
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		if (g_str_has_suffix(stem, suffixes[i]))
			stem[strlen(stem) - strlen(suffixes[i])] = '\0';
	}
	return g_str_equal(stem, syscall) || g_strv_contains(generic, stem) ||
	       (strlen(stem) > 3 && strstr(syscall, stem));
}

/* A wrapper stays if it is the only frame, or tells the line that made the syscall. */
static size_t count_without_wrappers(const struct path_frame *frames, size_t count,
				     const struct syscall_record *syscall)
{
	const char *name = syscall ? syscall_name(syscall->call.abi, syscall->call.nr) : NULL;
	while (name && count > 1 && !frames[count - 1].site &&
	       is_wrapper(frames[count - 1].function, name))
		count--;
	return count;
}

static const struct binary *binary_of(const struct path_frame *frame)
{
	return frame->function ? frame->function->binary : NULL;
}

/* A nameless frame is a step only where the path enters its file. Recursion is one step. */
static void add_step(struct steps *steps, const struct path_frame *frame)
{
	const struct function *function = frame->function;
	if (!is_named(function) &&
	    (!binary_of(frame) ||
	     (steps->count && binary_of(steps->at[steps->count - 1].frame) == binary_of(frame)))) {
		steps->ends_in_omission |=
			!binary_of(frame) || is_named(steps->at[steps->count - 1].frame->function);
		return;
	}
	for (size_t i = 0; is_named(function) && i < steps->count; i++) {
		if (steps->at[i].frame->function == function) {
			steps->count = i + 1;
			steps->ends_in_omission = true;
			return;
		}
	}
	steps->at[steps->count++] = (struct step){ frame, steps->ends_in_omission };
	steps->ends_in_omission = false;
}

static void append_frame(const struct path_frame *frame, GString *out)
{
	const struct function *function = frame->function;
	if (function->has_symbol)
		g_string_append_len(out, function->short_name, function->short_name_length);
	else if (binary_name(function->binary)[0] == '[')
		g_string_append(out, binary_name(function->binary));
	else
		g_string_append_printf(out, "[%s]", binary_name(function->binary));
	if (frame->site && frame->site->file)
		g_string_append_printf(out, " at %s:%u", source_place_file_name(frame->site),
				       frame->site->line);
}

static size_t step_width(const struct step *step)
{
	const struct function *function = step->frame->function;
	return strlen(PATH_SEPARATOR) +
	       (step->follows_omission ? strlen(ELLIPSIS PATH_SEPARATOR) : 0) +
	       (function->has_symbol ? function->short_name_length
				     : strlen(binary_name(function->binary)) + 2);
}

/* Where the program's own code called out: its last step in package main, or else in its file. */
static size_t find_last_own(const struct steps *steps)
{
	size_t first =
		steps->count > 1 && !strcmp(steps->at[0].frame->function->name, "start_thread");
	for (size_t own = steps->count; own--;) {
		if (g_str_has_prefix(steps->at[own].frame->function->name, "main."))
			return own;
	}
	size_t own = steps->count - 1;
	while (binary_of(steps->at[own].frame) != binary_of(steps->at[first].frame))
		own--;
	return own;
}

/* The first of the innermost steps that fit beside the first step and `own`. */
static size_t find_first_inner(const struct steps *steps, size_t own)
{
	size_t width = step_width(&steps->at[0]) + (own ? step_width(&steps->at[own]) : 0);
	size_t first = steps->count;
	for (; first > 1; first--) {
		width += first - 1 == own ? 0 : step_width(&steps->at[first - 1]);
		if (width > PATH_WIDTH && steps->count - first >= LEAST_INNER_STEPS)
			break;
	}
	return first;
}

static void append_steps(const struct steps *steps, GString *out)
{
	size_t own = find_last_own(steps);
	size_t first_inner = find_first_inner(steps, own);
	bool has_omission = false;
	for (size_t i = 0; i < steps->count; i++) {
		bool is_shown = !i || i == own || i >= first_inner;
		has_omission |= steps->at[i].follows_omission || !is_shown;
		if (!is_shown)
			continue;
		if (i)
			g_string_append(out, PATH_SEPARATOR);
		if (has_omission)
			g_string_append(out, ELLIPSIS PATH_SEPARATOR);
		append_frame(steps->at[i].frame, out);
		has_omission = false;
	}
	if (steps->ends_in_omission)
		g_string_append(out, PATH_SEPARATOR ELLIPSIS);
}

void path_text_append(const struct path_frame *frames, size_t count,
		      const struct syscall_record *syscall, GString *out)
{
	struct steps steps;
	steps.count = 0;
	steps.ends_in_omission = false;
	count = count_without_wrappers(frames, count, syscall);
	for (size_t i = 0; i < count; i++) {
		if (i == END_FRAMES && count - i > END_FRAMES) {
			i = count - END_FRAMES;
			steps.ends_in_omission = true;
		}
		add_step(&steps, &frames[i]);
	}
	if (steps.count)
		append_steps(&steps, out);
	else
		g_string_append(out, ELLIPSIS);
}
