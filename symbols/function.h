/* A stretch of code in a binary, and what is known about it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct binary;

enum function_role {
	FUNCTION_PLAIN,
	/* Code that no symbol and no unwind entry covers; it may hold several functions. */
	FUNCTION_UNKNOWN,
	/* One PLT entry, named after its relocation's symbol where it has one, or the PLT's head.
	 */
	FUNCTION_STUB,
	/* The dynamic loader's lazy-binding trampoline, which ends by jumping to the real callee.
	 */
	FUNCTION_BINDER,
	/* A part split from a function, such as `main.cold`: entered by jumps, never called. */
	FUNCTION_FRAGMENT,
	/* A retpoline: it stands for an indirect jump or a return. */
	FUNCTION_THUNK,
};

/* What a function does with the stack pointer, beyond keeping a frame. */
enum stack_use {
	STACK_ORDINARY,
	/* Saves it with its return address, to be jumped back to: setjmp, getcontext. */
	STACK_MARKS,
	/* Loads another stack pointer and jumps: longjmp, setcontext. */
	STACK_LOADS,
	/* Saves its own and loads another: swapcontext, Boost's jump_fcontext. */
	STACK_SWAPS,
	/* Loads another and makes calls on that stack: Go's mcall and morestack. */
	STACK_HOPS,
};

/* Interned: one object per function, immutable, living as long as its binary. */
struct function {
	/*
	 * Ready to print: valid UTF-8 without control characters. `git+0x1f4500` for a function
	 * that has bounds and no symbol; `[git]` for FUNCTION_UNKNOWN.
	 */
	const char *name;
	/*
	 * What people are shown, where programs get `name`: `std::vector::push_back`, `memcpy`,
	 * `area(int)` for an overload. It equals `name` in other styles than NAME_SHORT.
	 */
	const char *short_name;
	uint32_t name_length, short_name_length;
	enum function_role role;
	enum stack_use stack_use;
	/* Neither name holds a character that JSON must escape. */
	bool name_is_json_safe;
	bool has_symbol;
	/* `short_name` ends in an overload's parameters, perhaps with `const` or `.cold` after
	 * them. */
	bool has_parameters;
	/* From its binary's tables: neither inlined nor generated. */
	bool is_listed;
	/* File offsets. Hand-written code may hold one function inside another. */
	uint64_t start, end;
	struct binary *binary;
	/* As the file spells it, and so not printable; or NULL. */
	const char *symbol;
	/* Of an inlined function: its source file, printable; or NULL. */
	const char *inlined_from;
};

/* A plain function without bounds. Both names are printable. To be freed with g_free. */
struct function *function_create(const char *name, const char *short_name, const char *symbol,
				 struct binary *binary);
