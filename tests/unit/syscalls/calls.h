/* Builds calls, and checks how they read. */
#pragma once

#include "syscalls/describe.h"
#include "syscalls/selection.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { POINTER = 0x1000 };

#define CALL_IN(ABI, NAME, ...)                                  \
	((struct syscall_call){ .abi = (ABI),                    \
				.has_args = true,                \
				.nr = syscall_number(ABI, NAME), \
				.args = { __VA_ARGS__ } })
#define CALL(NAME, ...) CALL_IN(SYSCALL_ABI_X86_64, NAME, __VA_ARGS__)
#define CALL32(NAME, ...) CALL_IN(SYSCALL_ABI_I386, NAME, __VA_ARGS__)

#define CAPTURE(ARGUMENT, BYTES, SIZE, FLAGS) \
	(&(struct syscall_capture){ (const uint8_t *)(BYTES), SIZE, ARGUMENT, FLAGS })
/* A string literal without its final NUL. */
#define TEXT(ARGUMENT, LITERAL, FLAGS) CAPTURE(ARGUMENT, LITERAL, sizeof(LITERAL) - 1, FLAGS)
#define OBJECT(ARGUMENT, VALUE) CAPTURE(ARGUMENT, &(VALUE), sizeof(VALUE), 0)

static inline struct syscall_call with(struct syscall_call call,
				       const struct syscall_capture *capture)
{
	call.captures = capture;
	call.capture_count = 1;
	return call;
}

static inline struct syscall_call returning(struct syscall_call call, int64_t result)
{
	call.has_result = true;
	call.result = result;
	return call;
}

static inline void assert_args(struct syscall_call call, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);

	syscall_append_args(&call, text);
	assert_string_equal(text->str, expected);
}

static inline void assert_result(struct syscall_call call, int64_t result, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);

	call = returning(call, result);
	syscall_append_result(&call, text);
	assert_string_equal(text->str, expected);
}
