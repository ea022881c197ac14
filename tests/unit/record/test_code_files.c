#include "record/sink/code/code_files.h"

#include "perfdata/writer_records.h"
#include "tests/unit/symbols/workbench.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Above the kernel's limit, so that no process has it. */
enum { GONE_PID = 1 << 23, PAGE = 4096 };

static struct mmap2_record *describe(const char *name, uint32_t pid,
				     union perfdata_built_record *ret)
{
	struct stat status;
	assert_int_equal(stat(name, &status), 0);
	g_autofree char *path = g_canonicalize_filename(name, NULL);
	struct proc_mapping mapping = {
		.size = PAGE,
		.major = major(status.st_dev),
		.minor = minor(status.st_dev),
		.inode = status.st_ino,
		.path = path,
	};
	perfdata_build_mmap(&mapping, &(struct perfdata_writer_trailer){ pid, pid }, ret);
	return (struct mmap2_record *)ret;
}

static void shares_a_file_and_refuses_its_replacement(G_GNUC_UNUSED void **state)
{
	shell("cp /bin/sh program && cp /bin/sh other");
	union perfdata_built_record record;
	const struct mmap2_record *mapping = describe("program", GONE_PID, &record);
	struct code_files *early = code_files_create(), *late = code_files_create();
	struct code_file *file = code_files_open(early, mapping, 0);
	assert_non_null(file);
	code_file_unref(file);
	shell("mv other program");
	assert_ptr_equal(code_files_open(early, mapping, 0), file);
	assert_non_null(code_file_rule(file, 100));
	assert_null(code_files_open(late, mapping, 0));
	code_file_unref(file);
	code_files_destroy(early);
	code_files_destroy(late);
}

static void matches_by_build_id(G_GNUC_UNUSED void **state)
{
	shell("echo 'int main(){}' | cc -xc - -Wl,--build-id=0x01020304 -o program");
	union perfdata_built_record record;
	struct mmap2_record *mapping = describe("program", GONE_PID, &record);
	mapping->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	mapping->identity =
		(union mmap2_identity){ .build_id_size = 4, .build_id = { 1, 2, 3, 5 } };
	struct code_files *files = code_files_create();
	assert_null(code_files_open(files, mapping, 0));
	mapping->identity.build_id[3] = 4;
	struct code_file *file = code_files_open(files, mapping, 0);
	assert_non_null(file);
	code_file_unref(file);
	code_files_destroy(files);
}

static void does_not_read_a_file_that_was_overwritten(G_GNUC_UNUSED void **state)
{
	shell("cp /bin/sh program");
	union perfdata_built_record record;
	const struct mmap2_record *mapping = describe("program", GONE_PID, &record);
	struct code_files *files = code_files_create();
	struct code_file *old = code_files_open(files, mapping, 0);
	shell(": > program");
	assert_null(code_file_rule(old, 20000));
	shell("cat /bin/true > program");
	struct code_file *new = code_files_open(files, mapping, 0);
	assert_ptr_not_equal(new, old);
	assert_non_null(code_file_rule(new, 20000));
	code_file_unref(old);
	code_file_unref(new);
	code_files_destroy(files);
}

static void reaches_a_deleted_file_through_proc(G_GNUC_UNUSED void **state)
{
	require("cat \"$(ls -d /proc/$$/map_files/* | head -1)\" > /dev/null",
		"the right to open /proc/PID/map_files");
	shell("cp /bin/sh library");
	union perfdata_built_record record;
	struct mmap2_record *mapping = describe("library", getpid(), &record);
	int fd = open("library", O_RDONLY);
	void *address = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	unlink("library");
	mapping->address = (uintptr_t)address;
	struct code_files *files = code_files_create();
	struct code_file *file = code_files_open(files, mapping, 0);
	munmap(address, PAGE);
	assert_non_null(file);
	assert_non_null(code_file_rule(file, 20000));
	code_file_unref(file);
	code_files_destroy(files);
}

static void has_the_32_bit_vdso_of_a_process_that_has_gone(G_GNUC_UNUSED void **state)
{
	require("test -e /proc/sys/kernel/ns_last_pid -a -e /proc/sys/abi/vsyscall32",
		"a kernel with checkpointing and 32-bit programs");
	union perfdata_built_record record;
	struct proc_mapping mapping = { 0xf7000000, PAGE, .path = "[vdso]" };
	perfdata_build_mmap(&mapping, &(struct perfdata_writer_trailer){ GONE_PID }, &record);
	struct code_files *files = code_files_create();
	struct code_file *file = code_files_open(files, mmap2_record_from(&record.header), 0);
	assert_non_null(file);
	const struct image *image = code_file_image(file);
	assert_true(image->is_i386);
	assert_non_null(memmem(image->bytes, image->size, "__kernel_vsyscall", 17));
	code_file_unref(file);
	code_files_destroy(files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORKBENCH_TEST(shares_a_file_and_refuses_its_replacement),
		WORKBENCH_TEST(matches_by_build_id),
		WORKBENCH_TEST(does_not_read_a_file_that_was_overwritten),
		WORKBENCH_TEST(reaches_a_deleted_file_through_proc),
		WORKBENCH_TEST(has_the_32_bit_vdso_of_a_process_that_has_gone),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
