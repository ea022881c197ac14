/* Tells the code of the C, C++ and Rust runtimes from that of the program and its libraries. */
#pragma once

#include "flow/event.h"
#include "flow/name_set.h"
#include "flow/origin.h"

enum code_class {
	CODE_PROGRAM,
	/* A thread's entry point in the C library. Elsewhere it is CODE_RUNTIME. */
	CODE_CLONE,
	CODE_RUNTIME,
	/* Any of the dynamic loader's functions. */
	CODE_LOADER,
	/* __libc_start_main, which runs the constructors, main and exit. */
	CODE_LIBC_START,
	CODE_EXIT,
	/* A function of the runtime that --from names. */
	CODE_WANTED,
};

enum { RECENT_CLASSES = 256 };

struct runtime_code {
	struct name_set *from;
	struct origins *origins;
	GHashTable *classes;
	struct recent_class {
		const struct function *function;
		enum code_class class;
	} recent[RECENT_CLASSES];
};

/* `from` may be NULL. */
void runtime_code_init(struct runtime_code *code, char **from);
void runtime_code_deinit(struct runtime_code *code);

enum code_class runtime_code_look_up(struct runtime_code *code, const struct function *function);

/* An unknown function, NULL, counts as the program's. */
static inline enum code_class runtime_code_class(struct runtime_code *code,
						 const struct function *function)
{
	struct recent_class *recent = &code->recent[((uintptr_t)function >> 4) % RECENT_CLASSES];
	if (G_UNLIKELY(recent->function != function))
		*recent = (struct recent_class){ function, runtime_code_look_up(code, function) };
	return recent->class;
}

/* Whether `call` opens a program's entry point, judged by the event after it. */
bool runtime_code_is_entry(struct runtime_code *code, const struct flow_event *call,
			   const struct flow_event *end);
