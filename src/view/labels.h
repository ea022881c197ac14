/* The names of frames, syscalls and threads, each kept once and numbered. */
#pragma once

#include "flow/event.h"

enum label_kind { LABEL_FUNCTION, LABEL_SYSCALL, LABEL_THREAD, LABEL_KINDS };

struct label {
	uint32_t id; /* counts up from 1 */
	enum label_kind kind;
	/* The first that had this label, or NULL. It lives only as long as its flow. */
	const struct function *function;
	size_t length;
	char text[];
};

struct labels;

struct labels *labels_create(void);
/* From now on, overloads get a label each, though their texts are equal. */
void labels_separate_overloads(struct labels *labels);
void labels_destroy(struct labels *labels);
typedef struct labels Labels;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Labels, labels_destroy)

/* `function` and `syscall` may be NULL. Results live as long as `labels`. */
const struct label *label_of_function(struct labels *labels, const struct function *function);
/* As `name at file:line`, if `site` is known. */
const struct label *label_of_call(struct labels *labels, const struct function *function,
				  const struct source_place *site);
const struct label *label_of_syscall(struct labels *labels, const struct syscall_record *syscall);
const struct label *label_of_thread(struct labels *labels, const struct thread_identity *thread);
