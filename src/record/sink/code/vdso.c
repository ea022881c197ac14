#include "record/sink/code/vdso.h"

#include "base/proc_maps.h"
#include "base/proc_task.h"

#include <asm/prctl.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The area holds the image and the kernel's data pages before it. */
enum { PAGE = 4096, AREA_SIZE = 64 * PAGE };

GBytes *vdso_copy_64(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!image)
		return NULL;
	/* The section headers come last, and the mapping is of whole pages. */
	size_t end = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	return g_bytes_new_static(image, (end + PAGE - 1) / PAGE * PAGE);
}

static GBytes *read_image(int fd, uint64_t position, size_t size)
{
	g_autofree uint8_t *image = g_malloc(size);
	if (pread(fd, image, size, (off_t)position) != (ssize_t)size ||
	    memcmp(image, ELFMAG, SELFMAG) != 0 || image[EI_CLASS] != ELFCLASS32)
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&image), size);
}

static GBytes *copy_from_process(const struct mmap2_record *mapping)
{
	g_autofree char *path = g_strdup_printf("/proc/%" PRIu32 "/mem", mapping->pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	GBytes *image = read_image(fd, mapping->address, mapping->length);
	close(fd);
	return image;
}

/* The range of our own vDSO and its data pages, which adjoin. */
static void find_own_area(uint64_t *start_ret, uint64_t *end_ret)
{
	*start_ret = *end_ret = 0;
	g_autoptr(GArray) mappings = proc_maps_read(PROC_SELF, PROT_NONE);
	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(mappings, struct proc_mapping, i);
		if (!g_str_has_prefix(mapping->path, "[vvar") &&
		    !g_str_equal(mapping->path, MMAP2_VDSO_NAME))
			continue;
		*start_ret = *start_ret ?: mapping->start;
		*end_ret = mapping->start + mapping->size;
	}
}

/* Trades our vDSO for the 32-bit one, as checkpointing tools do, and writes the area to `fd`. */
static G_NORETURN void run_child(uint64_t start, uint64_t end, int fd)
{
	long area = syscall(SYS_mmap, NULL, AREA_SIZE, PROT_NONE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0L);
	syscall(SYS_munmap, area, (long)AREA_SIZE);
	syscall(SYS_munmap, start, end - start);
	if (syscall(SYS_arch_prctl, ARCH_MAP_VDSO_32, area) >= 0)
		for (long at = 0; at < AREA_SIZE; at += PAGE)
			syscall(SYS_pwrite64, fd, area + at, (long)PAGE, at);
	for (;;)
		syscall(SYS_exit_group, 0);
}

static GBytes *copy_from_child(size_t size)
{
	uint64_t start, end;
	find_own_area(&start, &end);
	int fd = memfd_create("ptflow-vdso", MFD_CLOEXEC);
	if (fd < 0)
		return NULL;
	/* A fork that ends without SIGCHLD, so that nothing else notices it. */
	pid_t child = (pid_t)syscall(SYS_clone, 0L, NULL, NULL, NULL, 0L);
	if (child == 0)
		run_child(start, end, fd);
	while (child > 0 && waitpid(child, NULL, __WALL) < 0 && errno == EINTR)
		continue;
	GBytes *image = NULL;
	for (uint64_t at = 0; !image && at < AREA_SIZE; at += PAGE)
		image = read_image(fd, at, size);
	close(fd);
	return image;
}

GBytes *vdso_copy_32(const struct mmap2_record *mapping)
{
	if (mapping->length < EI_NIDENT || mapping->length > AREA_SIZE)
		return NULL;
	GBytes *image = copy_from_process(mapping);
	return image ? image : copy_from_child(mapping->length);
}
