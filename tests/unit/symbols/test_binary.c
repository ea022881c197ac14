#include "tests/unit/symbols/workbench.h"

#include <elf.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>

static void maps_offsets_to_link_time_addresses(void **state)
{
	workbench_build(state);
	g_autoptr(Binary) binary = must_open("./program");
	uint64_t size;
	const uint8_t *bytes = binary_bytes(binary, &size);
	uint64_t offset = (const uint8_t *)memmem(bytes, size, "<marker>", 8) - bytes;
	assert_int_equal(binary_address_of(binary, offset), address_of("marked"));

	const struct function *function = binary_function_at(binary, offset);
	assert_string_equal(function->name, "marked");
	assert_int_equal(function->name_length, strlen("marked"));
	assert_int_equal(function->start, offset);
	assert_ptr_equal(function->binary, binary);
	assert_string_equal(binary_name(binary), "program");
}

static void reads_the_build_id_as_the_kernel_cuts_it(void **state)
{
	workbench_build(state);
	copy_without_sections("program", "bare");
	g_autoptr(Binary) binary = must_open("bare");
	const struct build_id *id = binary_build_id(binary);
	g_autoptr(GString) hex = g_string_new(NULL);
	for (unsigned i = 0; i < id->size; i++)
		g_string_append_printf(hex, "%02x", id->bytes[i]);
	g_autofree char *truth =
		shell_output("readelf -n program | awk '/Build ID/ { printf \"%%.40s\", $3 }'");
	assert_string_equal(hex->str, truth);
}

static void spells_names_as_asked(void **state)
{
	workbench_build(state);
	shell("objcopy --redefine-sym marked=_Z6markedi --redefine-sym 'outer=a\"b' program "
	      "renamed");
	g_autoptr(Binary) plain = must_open("renamed");
	g_autoptr(Binary) full =
		binary_open("renamed", &(struct binary_options){ .name_style = NAME_FULL }, NULL);
	assert_string_equal(function_at_symbol(plain, "marked")->name, "marked");
	assert_string_equal(function_at_symbol(full, "marked")->name, "marked(int)");
	assert_true(function_at_symbol(plain, "marked")->name_is_json_safe);
	assert_false(function_at_symbol(plain, "outer")->name_is_json_safe);
}

static void assert_refused(const char *path, const char *message)
{
	g_autoptr(GError) error = NULL;
	assert_null(binary_open(path, NULL, &error));
	assert_string_equal(error->message, message);
}

static void says_why_a_file_is_refused(void **state)
{
	workbench_build(state);
	shell("echo text > text && : > empty && mkfifo fifo && head -c 30 program > cut &&"
	      " printf '\\267' | dd of=stripped bs=1 seek=18 conv=notrunc");
	assert_refused("missing", "cannot read missing: No such file or directory");
	assert_refused("text", "text is not an ELF file");
	assert_refused("empty", "empty is empty, not an ELF file");
	assert_refused("cut", "cut has a damaged ELF header; reinstall or rebuild it");
	assert_refused("stripped", "stripped is an ELF file for a processor other than x86");
	assert_refused("fifo", "fifo is not a regular file");
	assert_refused("/dev/null", "/dev/null is not a regular file");
	assert_refused(".", ". is not a regular file");
}

static void opens_the_vdso_from_memory(G_GNUC_UNUSED void **state)
{
	const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!vdso) {
		require("false", "a kernel with a vDSO");
		return;
	}
	size_t size = vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize;
	g_autoptr(Binary) binary = binary_open_memory("[vdso]", vdso, size, NULL, NULL);

	g_autofree char *copy = NULL;
	size_t copy_size;
	assert_true(g_file_get_contents(binary_path(binary), &copy, &copy_size, NULL));
	assert_int_equal(copy_size, size);
	assert_memory_equal(copy, vdso, size);

	assert_true(g_file_set_contents("vdso", copy, (gssize)size, NULL));
	g_autofree char *line = shell_output("nm -D vdso | grep __vdso_clock_gettime");
	assert_string_equal(function_at_address(binary, g_ascii_strtoull(line, NULL, 16))->name,
			    "clock_gettime");
	assert_string_equal(binary_function_at(binary, 0)->name, "[vdso]");
}

enum { THREADS = 4, LOOKUPS = 8192 };

struct lookups {
	struct binary *binary;
	pthread_barrier_t *start;
	const struct function *found[LOOKUPS];
};

static void *look_up(void *argument)
{
	struct lookups *lookups = argument;
	pthread_barrier_wait(lookups->start);
	for (unsigned i = 0; i < LOOKUPS; i++) {
		const struct function *function = binary_function_at(lookups->binary, i * 64);
		lookups->found[i] = function->name[0] ? function : NULL;
	}
	return NULL;
}

static void threads_get_the_same_objects(void **state)
{
	workbench_build(state);
	g_autoptr(Binary) binary = must_open("stripped");
	g_autofree struct lookups *lookups = g_new(struct lookups, THREADS);
	pthread_t threads[THREADS];
	pthread_barrier_t start;
	pthread_barrier_init(&start, NULL, THREADS);
	for (int i = 0; i < THREADS; i++) {
		lookups[i].binary = binary;
		lookups[i].start = &start;
		assert_int_equal(pthread_create(&threads[i], NULL, look_up, &lookups[i]), 0);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	pthread_barrier_destroy(&start);
	for (int i = 0; i < THREADS; i++)
		for (unsigned j = 0; j < LOOKUPS; j++)
			assert_ptr_equal(lookups[i].found[j], binary_function_at(binary, j * 64));
}

/* Returns whether the bytes could be opened. */
static bool check_answers_are_sane(const char *bytes, size_t size)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Binary) binary = binary_open_memory("damaged", bytes, size, NULL, &error);
	assert_true(!binary != !error);
	for (uint64_t offset = 0; binary && offset < size; offset += 8) {
		const struct function *function = binary_function_at(binary, offset);
		assert_in_range(offset, function->start, function->end - 1);
		assert_true(g_utf8_validate(function->name, function->name_length, NULL));
	}
	return binary != NULL;
}

static void damage(GRand *random, char *bytes, size_t size)
{
	for (int left = g_rand_int_range(random, 1, 40); left; left--) {
		/* Half of the file is padding, where damage would test nothing. */
		size_t at;
		do
			at = g_rand_int_range(random, 1, (int)size - 8);
		while (!bytes[at] && !bytes[at - 1]);
		memset(bytes + at, g_rand_boolean(random) ? 0xff : g_rand_int_range(random, 0, 256),
		       g_rand_int_range(random, 0, 4) ? 1 : 8);
	}
}

static void survives_damage(void **state)
{
	enum { ROUNDS = 600 };
	static const char *const paths[] = { "program", "stripped", "bare" };
	workbench_build(state);
	copy_without_sections("stripped", "bare");
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned opened = 0;
	for (unsigned round = 0; round < ROUNDS; round++) {
		g_autofree char *bytes = NULL;
		size_t size;
		assert_true(g_file_get_contents(paths[round % 3], &bytes, &size, NULL));
		damage(random, bytes, size);
		if (round % 10 == 0)
			size = g_rand_int_range(random, 0, (int)size);
		opened += check_answers_are_sane(bytes, size);
	}
	assert_in_range(opened, ROUNDS / 2, ROUNDS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORKBENCH_TEST(maps_offsets_to_link_time_addresses),
		WORKBENCH_VARIANT(maps_offsets_to_link_time_addresses, "-no-pie"),
		WORKBENCH_VARIANT(maps_offsets_to_link_time_addresses, "-fuse-ld=lld"),
		WORKBENCH_VARIANT(maps_offsets_to_link_time_addresses, "-m32 -no-pie"),
		WORKBENCH_TEST(reads_the_build_id_as_the_kernel_cuts_it),
		WORKBENCH_VARIANT(reads_the_build_id_as_the_kernel_cuts_it, "-Wl,--build-id=none"),
		WORKBENCH_VARIANT(
			reads_the_build_id_as_the_kernel_cuts_it,
			"-Wl,--build-id=0x0102030405060708090a0b0c0d0e0f101112131415161718"),
		WORKBENCH_TEST(spells_names_as_asked),
		WORKBENCH_TEST(says_why_a_file_is_refused),
		WORKBENCH_TEST(opens_the_vdso_from_memory),
		WORKBENCH_VARIANT(threads_get_the_same_objects, "-static"),
		WORKBENCH_TEST(survives_damage),
		WORKBENCH_VARIANT(survives_damage, "-m32"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
