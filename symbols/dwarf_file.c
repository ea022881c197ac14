#include "symbols/dwarf_file.h"

#include "symbols/debugfile.h"
#include "symbols/dwarf_memory.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct dwarf_file {
	Elf *elf;
	/* What `elf` reads, and edits as it decompresses, unless it has mapped the file. */
	char *copy;
	char *folder; /* of the mapped file, or NULL */
	Dwarf *dwarf;
	struct dwarf_file *supplement;
};

bool dwarf_file_is_in(const struct image *image)
{
	return image_section_named(image, ".debug_info") ||
	       image_section_named(image, ".zdebug_info");
}

static bool has_build_id(const struct image *image, const void *id, ssize_t size)
{
	g_autoptr(GBytes) bytes = size > 0 ? g_bytes_new_static(id, size) : NULL;
	return bytes && image->whole_build_id && g_bytes_equal(bytes, image->whole_build_id);
}

/* libdw finds a .dwo file beside the program only if it can ask a descriptor for its folder. */
static int reopen(struct dwarf_file *file, const struct image *image)
{
	int fd = image->path ? open(image->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
	if (fd < 0)
		return -1;
	file->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	const void *id = NULL;
	ssize_t size = file->elf ? dwelf_elf_gnu_build_id(file->elf, &id) : 0;
	if (has_build_id(image, id, size))
		return fd;
	elf_end(file->elf);
	close(fd);
	return -1;
}

static struct dwarf_file *open_alone(const struct image *image, GError **error)
{
	g_autoptr(DwarfFile) file = g_new0(struct dwarf_file, 1);
	int fd = reopen(file, image);
	if (fd >= 0) {
		g_autofree char *real_path = realpath(image->path, NULL);
		file->folder = g_path_get_dirname(real_path ? real_path : image->path);
	} else {
		file->copy = g_memdup2(image->bytes, image->size);
		file->elf = elf_memory(file->copy, image->size);
	}
	file->dwarf = dwarf_memory_begin(file->elf);
	/* libdw has asked by now, and a recording may have more binaries than we may keep open. */
	if (fd >= 0) {
		elf_cntl(file->elf, ELF_C_FDREAD);
		close(fd);
	}
	if (file->dwarf)
		return g_steal_pointer(&file);
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, dwarf_errmsg(-1));
	return NULL;
}

static GPtrArray *supplement_paths(const struct image *image, const char *symfs, const char *name,
				   const uint8_t *id, ssize_t id_size)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	const char *const roots[] = { symfs, "" };
	for (size_t i = !symfs; i < G_N_ELEMENTS(roots); i++) {
		g_ptr_array_add(paths, debugfile_path_by_id(roots[i], id, (size_t)id_size));
		if (g_path_is_absolute(name))
			g_ptr_array_add(paths, g_build_filename(roots[i], name, NULL));
	}
	g_autofree char *real_path = image->path ? realpath(image->path, NULL) : NULL;
	if (real_path && !g_path_is_absolute(name)) {
		g_autofree char *folder = g_path_get_dirname(real_path);
		g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
	}
	return paths;
}

/* libdw's own search knows no symfs, and takes a file of another build. */
static bool attach_supplement(struct dwarf_file *file, const struct image *image, const char *symfs,
			      GError **error)
{
	const char *name;
	const void *id;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &name, &id);
	if (id_size <= 0)
		return true;
	g_autoptr(GPtrArray) paths = supplement_paths(image, symfs, name, id, id_size);
	for (guint i = 0; i < paths->len && !file->supplement; i++) {
		g_autoptr(Image) candidate = image_open(paths->pdata[i], NULL);
		/* libdw would follow a further link by itself, to a file of any kind. */
		if (candidate && has_build_id(candidate, id, id_size) &&
		    !image_section_named(candidate, ".gnu_debugaltlink"))
			file->supplement = open_alone(candidate, NULL);
	}
	if (file->supplement)
		dwarf_setalt(file->dwarf, file->supplement->dwarf);
	else
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
			    "its shared part %s is missing, damaged or from another build", name);
	return file->supplement;
}

struct dwarf_file *dwarf_file_open(const struct image *image, const char *symfs, GError **error)
{
	g_autoptr(DwarfFile) file = open_alone(image, error);
	return file && attach_supplement(file, image, symfs, error) ? g_steal_pointer(&file) : NULL;
}

void dwarf_file_close(struct dwarf_file *file)
{
	while (file) {
		struct dwarf_file *supplement = file->supplement;
		dwarf_end(file->dwarf);
		elf_end(file->elf);
		g_free(file->copy);
		g_free(file->folder);
		g_free(file);
		file = supplement;
	}
}

/* Unlike dwarf_attr_integrate(), this opens no split unit. */
static const char *own_text(Dwarf_Die *unit, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr(unit, name, &attribute));
}

static bool is_special(const char *base, const char *folder, const char *name)
{
	if (g_path_is_absolute(name))
		folder = "/";
	g_autofree char *path =
		g_build_filename(g_path_is_absolute(folder) ? "/" : base, folder, name, NULL);
	struct stat status;
	return !stat(path, &status) && !S_ISREG(status.st_mode);
}

bool dwarf_file_unit_is_safe(const struct dwarf_file *file, Dwarf_Die *unit)
{
	const char *names[] = { own_text(unit, DW_AT_dwo_name),
				own_text(unit, DW_AT_GNU_dwo_name) };
	const char *compiled_in = own_text(unit, DW_AT_comp_dir);
	const char *base = file->folder ? file->folder : ".";
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (names[i] && (is_special(base, "", names[i]) ||
				 (compiled_in && is_special(base, compiled_in, names[i]))))
			return false;
	}
	return true;
}

Dwarf *dwarf_file_handle(const struct dwarf_file *file)
{
	return file->dwarf;
}
