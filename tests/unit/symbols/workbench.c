#include "tests/unit/symbols/workbench.h"

#include "symbols/image.h"

#include <string.h>
#include <unistd.h>

static bool run(const char *command, char **output_ret, char **errors_ret)
{
	const char *arguments[] = { "/bin/sh", "-c", command, NULL };
	int status;
	return g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_DEFAULT, NULL, NULL, output_ret,
			    errors_ret, &status, NULL) &&
	       !status;
}

char *shell_output(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *command = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	char *output = NULL;
	g_autofree char *errors = NULL;
	if (!run(command, &output, &errors))
		fail_msg("%s: %s", command, errors);
	return output;
}

void require(const char *command, const char *what)
{
	char *output = NULL, *errors = NULL;
	bool works = run(command, &output, &errors);
	g_free(output);
	g_free(errors);
	if (works)
		return;
	print_message("# skipped: needs %s\n", what);
	skip();
}

int workbench_enter(G_GNUC_UNUSED void **state)
{
	g_autofree char *directory = g_dir_make_tmp("ptflow-symbols-XXXXXX", NULL);
	return directory ? chdir(directory) : -1;
}

int workbench_leave(G_GNUC_UNUSED void **state)
{
	g_autofree char *directory = g_get_current_dir();
	g_autofree char *quoted = g_shell_quote(directory);
	shell("rm -r %s", quoted);
	return chdir("/");
}

void workbench_build(void **state)
{
	const char *flags = *state ? *state : "";
	char probe[256];
	g_snprintf(probe, sizeof(probe),
		   "printf '#include <stdio.h>\\nint main(void){}' | cc %s -xc - -o probe", flags);
	if (*flags)
		require(probe, "a toolchain that can build this variant");
	shell("cc -O1 -Wl,--build-id %s '" FIXTURES "/program.c' '" FIXTURES "/shapes.S' -o program"
	      " && strip program -o stripped",
	      flags);
}

char *fixture_path(const char *name)
{
	return g_build_filename(FIXTURES, "..", name, NULL);
}

void copy_without_sections(const char *from, const char *to)
{
	g_autofree char *bytes = NULL;
	size_t size;
	assert_true(g_file_get_contents(from, &bytes, &size, NULL));
	if (bytes[EI_CLASS] == ELFCLASS64) {
		Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
		header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	} else {
		Elf32_Ehdr *header = (Elf32_Ehdr *)bytes;
		header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	}
	assert_true(g_file_set_contents(to, bytes, (gssize)size, NULL));
}

struct binary *must_open(const char *path)
{
	g_autoptr(GError) error = NULL;
	struct binary *binary = binary_open(path, NULL, &error);
	if (!binary)
		fail_msg("%s", error->message);
	return binary;
}

uint64_t address_of(const char *symbol)
{
	g_autofree char *line = shell_output("nm program | grep ' %s$'", symbol);
	return g_ascii_strtoull(line, NULL, 16);
}

const struct function *function_at_address(struct binary *binary, uint64_t address)
{
	g_autoptr(Image) image = image_open(binary_path(binary), NULL);
	struct region region = image_region_at(image, address, 1);
	assert_int_equal(region.size, 1);
	return binary_function_at(binary, region.offset);
}

const struct function *function_at_symbol(struct binary *binary, const char *symbol)
{
	return function_at_address(binary, address_of(symbol));
}
