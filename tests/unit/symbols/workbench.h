/*
 * Builds the fixture in a temporary directory, which is the current one during a test, and asks
 * binutils what is true of it.
 */
#pragma once

#include "symbols/binary.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

int workbench_enter(void **state);
int workbench_leave(void **state);
#define WORKBENCH_TEST(test) cmocka_unit_test_setup_teardown(test, workbench_enter, workbench_leave)
/* The test reads the compiler's flags with workbench_build(). */
#define WORKBENCH_VARIANT(test, flags)                                                   \
	{                                                                                \
#test " " flags, test, workbench_enter, workbench_leave, (void *)(flags) \
	}

/* Fails the test unless the shell command succeeds. Returns its output. */
char *shell_output(const char *format, ...) G_GNUC_PRINTF(1, 2);
#define shell(...) g_free(shell_output(__VA_ARGS__))
/* Skips the test, saying why, unless the shell command succeeds. */
void require(const char *command, const char *what);

/* Makes `program` and `stripped`, with the variant's flags, or skips if the toolchain cannot. */
void workbench_build(void **state);
/* The path of a file in fixtures/, to be freed. */
char *fixture_path(const char *name);
void copy_without_sections(const char *from, const char *to);

struct binary *must_open(const char *path);
/* What nm says of a symbol of `program`. */
uint64_t address_of(const char *symbol);
const struct function *function_at_address(struct binary *binary, uint64_t address);
const struct function *function_at_symbol(struct binary *binary, const char *symbol);
