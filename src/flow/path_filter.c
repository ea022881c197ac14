#include "flow/path_filter.h"

struct search {
	const struct path_patterns *patterns;
	bool is_found;
};

/* The name under which a file was opened counts too, since it may be a symbolic link. */
static bool file_matches(const struct path_patterns *patterns, const struct used_file *file)
{
	return (file->path && path_patterns_match(patterns, file->path)) ||
	       (g_strcmp0(file->resolved, file->path) && file->resolved &&
		path_patterns_match(patterns, file->resolved)) ||
	       (file->spelling && path_patterns_match_spelling(patterns, file->spelling));
}

static void visit(struct used_file *file, G_GNUC_UNUSED enum file_role role, void *context)
{
	static const bool answers[] = { false, true };
	struct search *search = context;
	if (!file->note)
		file->note = &answers[file_matches(search->patterns, file)];
	search->is_found |= *(const bool *)file->note;
}

bool path_filter_matches(const struct path_patterns *patterns, struct descriptors *descriptors,
			 int32_t pid, const struct syscall_call *call)
{
	struct search search = { patterns };
	descriptors_follow(descriptors, pid, call, visit, &search);
	return search.is_found;
}
