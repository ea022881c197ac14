/* A command as one would type it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static inline void shell_words_append(char *const *words, size_t count, GString *out)
{
	for (size_t i = 0; i < count; i++) {
		bool is_plain = *words[i] && !strpbrk(words[i], " \t\n'\"\\$`;&|<>()*?[]{}#~!");
		g_autofree char *quoted = is_plain ? g_strdup(words[i]) : g_shell_quote(words[i]);
		g_string_append_printf(out, "%s%s", i ? " " : "", quoted);
	}
}
