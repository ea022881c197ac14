/* Follows each process's descriptors and current directory, to say which files a syscall uses. */
#pragma once

#include "syscalls/selection.h"

/* A file, socket or the like. Copies of a descriptor share one. The strings are raw, or NULL. */
struct used_file {
	/* The kernel's word if that is on record, else `resolved`. */
	char *path;
	/* The path that the program gave: as path_resolve() has it, and as it was written. */
	char *resolved, *spelling;
	/* For what has no path of its own: `TCP to 127.0.0.1:80`, `<pipe 2>`, `<descriptor 1>`. */
	char *label;
	/* Of a socket whose making is on record; static. */
	const char *protocol;
	/* The visitor's own. It is NULL at first, and again whenever a name changes. */
	const void *note;
};

enum file_role {
	FILE_ROLE_PATH,
	FILE_ROLE_DESCRIPTOR,
	/* A descriptor from which a path counts. */
	FILE_ROLE_DIRECTORY,
	/* One in memory, as those of poll are. */
	FILE_ROLE_LISTED,
	/* What the call has opened, accepted or addressed. These come last. */
	FILE_ROLE_OUTCOME,
};

/* The file is valid during the visit only. */
typedef void file_visitor(struct used_file *file, enum file_role role, void *context);

struct descriptors *descriptors_create(void);
void descriptors_destroy(struct descriptors *descriptors);

/* Adds the syscalls that are needed to follow paths. */
void descriptors_add_needs(struct syscall_selection *selection);

/* Visits the call's paths, and then its descriptors. It must be given every call, in order. */
void descriptors_follow(struct descriptors *descriptors, int32_t pid,
			const struct syscall_call *call, file_visitor *visit, void *context);
void descriptors_fork(struct descriptors *descriptors, int32_t parent_pid, int32_t pid);
void descriptors_exec(struct descriptors *descriptors, int32_t pid);
