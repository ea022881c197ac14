#include "symbols/image.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Linkers make a handful. The bounds keep damaged headers from slowing every lookup. */
enum {
	SEGMENTS_MAX = 256,
	CODE_SECTIONS_MAX = 1024,
	NOTE_TABLES_MAX = 64,
	NOTES_SIZE_MAX = 64 << 10
};

static struct region clip_to_file(const struct image *image, uint64_t offset, uint64_t size,
				  uint64_t address)
{
	if (offset >= image->size)
		return (struct region){ 0 };
	return (struct region){ offset, MIN(size, image->size - offset), address };
}

static void read_build_id(struct image *image, struct region notes, uint64_t alignment)
{
	if (image->whole_build_id || image->note_tables++ >= NOTE_TABLES_MAX)
		return;
	notes.size = MIN(notes.size, NOTES_SIZE_MAX);
	Elf_Data *data = image_table(image, notes, alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	GElf_Nhdr note;
	size_t next = 0, name, id;
	while (data && (next = gelf_getnote(data, next, &note, &name, &id))) {
		const char *bytes = data->d_buf;
		if (note.n_type != NT_GNU_BUILD_ID || !note.n_descsz ||
		    note.n_namesz != sizeof("GNU") ||
		    memcmp(bytes + name, "GNU", sizeof("GNU")) != 0)
			continue;
		image->whole_build_id = g_bytes_new(bytes + id, note.n_descsz);
		image->build_id.size = MIN(note.n_descsz, BUILD_ID_MAX);
		memcpy(image->build_id.bytes, bytes + id, image->build_id.size);
		return;
	}
}

static void add_segment(struct image *image, struct region region)
{
	if (region.size && image->segments->len < SEGMENTS_MAX)
		g_array_append_val(image->segments, region);
}

static void read_program_headers(struct image *image)
{
	GElf_Phdr header;
	unsigned indices = 0; /* libdw takes the first */
	for (int i = 0; gelf_getphdr(image->elf, i, &header); i++) {
		struct region region =
			clip_to_file(image, header.p_offset, header.p_filesz, header.p_vaddr);
		if (header.p_type == PT_LOAD)
			add_segment(image, region);
		else if (header.p_type == PT_DYNAMIC)
			image->dynamic = region;
		else if (header.p_type == PT_GNU_EH_FRAME && !indices++)
			image->eh_frame_index = region;
		else if (header.p_type == PT_NOTE)
			read_build_id(image, region, header.p_align);
	}
}

static void read_section_headers(struct image *image)
{
	size_t count, names;
	if (elf_getshdrnum(image->elf, &count) || elf_getshdrstrndx(image->elf, &names))
		return;
	/* The images that JIT tools write may have sections only. */
	bool has_segments = image->segments->len > 0;
	for (size_t i = 0; i < count; i++) {
		GElf_Shdr header;
		if (!gelf_getshdr(elf_getscn(image->elf, i), &header))
			return;
		const char *name = elf_strptr(image->elf, names, header.sh_name);
		struct section section = {
			.name = name ? name : "",
			.type = header.sh_type,
			.link = header.sh_link,
			.is_code = (header.sh_flags & SHF_EXECINSTR) != 0,
		};
		if (header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL)
			section.region = clip_to_file(image, header.sh_offset, header.sh_size,
						      header.sh_addr);
		g_array_append_val(image->sections, section);
		if (header.sh_type == SHT_NOTE)
			read_build_id(image, section.region, header.sh_addralign);
		if (section.is_code && image->code_sections->len < CODE_SECTIONS_MAX)
			g_array_append_vals(image->code_sections, &(unsigned){ i }, 1);
		if (!has_segments && section.is_code)
			add_segment(image, section.region);
	}
}

/* What libelf would allocate to decompress the section, by its header; 0 if not compressed. */
static uint64_t unpacked_size(const struct image *image, const GElf_Shdr *header)
{
	struct region region = clip_to_file(image, header->sh_offset, header->sh_size, 0);
	union {
		Elf64_Chdr wide;
		Elf32_Chdr narrow;
		struct __attribute__((packed)) {
			char magic[4];
			uint64_t size;
		} gnu;
	} start = { 0 };
	memcpy(&start, image->bytes + region.offset, MIN(region.size, sizeof(start)));
	if (header->sh_flags & SHF_COMPRESSED)
		return image->is_elf64 ? start.wide.ch_size : start.narrow.ch_size;
	bool is_gnu = !(header->sh_flags & SHF_ALLOC) && header->sh_type != SHT_NOBITS &&
		      !memcmp(start.gnu.magic, "ZLIB", sizeof(start.gnu.magic));
	return is_gnu ? GUINT64_FROM_BE(start.gnu.size) : 0;
}

static bool unpacks_within_limit(const struct image *image)
{
	/* Bytes from memory may have been unpacked once already, and the ratios would multiply. */
	uint64_t room =
		MIN(image_expansion_limit(image->size), image->path ? UINT64_MAX : INT32_MAX);
	GElf_Shdr header;
	for (size_t i = 0; gelf_getshdr(elf_getscn(image->elf, i), &header); i++) {
		if (__builtin_sub_overflow(room, unpacked_size(image, &header), &room))
			return false;
	}
	return true;
}

static bool refuse(const char *name, const char *reason, GError **error)
{
	g_autofree char *shown = g_filename_display_name(name);
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s %s", shown, reason);
	return false;
}

static bool fail_with_errno(const char *name, GError **error)
{
	int code = errno;
	g_autofree char *shown = g_filename_display_name(name);
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code), "cannot read %s: %s", shown,
		    g_strerror(code));
	return false;
}

static bool read_headers(struct image *image, const char *name, GError **error)
{
	elf_version(EV_CURRENT);
	image->elf = elf_memory((char *)image->bytes, image->size);
	GElf_Ehdr header;
	if (!gelf_getehdr(image->elf, &header))
		return refuse(name, "has a damaged ELF header; reinstall or rebuild it", error);
	if (header.e_ident[EI_DATA] != ELFDATA2LSB ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_386))
		return refuse(name, "is an ELF file for a processor other than x86", error);
	image->is_elf64 = header.e_ident[EI_CLASS] == ELFCLASS64;
	image->is_i386 = header.e_machine == EM_386;
	image->entry = header.e_entry;
	image->is_at_fixed_address = header.e_type == ET_EXEC;
	if (!unpacks_within_limit(image))
		return refuse(
			name,
			"has compressed sections of an implausible size; reinstall or rebuild it",
			error);
	read_program_headers(image);
	read_section_headers(image);
	return true;
}

static struct image *image_create(void)
{
	struct image *image = g_new0(struct image, 1);
	image->segments = g_array_new(false, false, sizeof(struct region));
	image->sections = g_array_new(false, false, sizeof(struct section));
	image->code_sections = g_array_new(false, false, sizeof(unsigned));
	return image;
}

/* Private and writable, since libelf edits a section's header in place when it decompresses it. */
static bool map(struct image *image, const char *name, int fd, size_t size, GError **error)
{
	if (!size)
		return refuse(name, "is empty, not an ELF file", error);
	int flags = MAP_PRIVATE | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
	if (bytes == MAP_FAILED)
		return fail_with_errno(name, error);
	image->bytes = bytes;
	image->size = size;
	return true;
}

/* Checked before opening, since opening a device can have effects, and after, against a swap. */
static bool map_file(struct image *image, const char *path, GError **error)
{
	struct stat status;
	if (stat(path, &status))
		return fail_with_errno(path, error);
	if (!S_ISREG(status.st_mode))
		return refuse(path, "is not a regular file", error);
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fail_with_errno(path, error);
	bool mapped = !fstat(fd, &status) && S_ISREG(status.st_mode)
			      ? map(image, path, fd, status.st_size, error)
			      : refuse(path, "is not a regular file", error);
	image->owner = status.st_uid;
	close(fd);
	return mapped;
}

/* libelf is given a header without tables, so that every query finds nothing. */
static bool read_headers_if_any(struct image *image, const char *name, GError **error)
{
	if (image->size >= SELFMAG && !memcmp(image->bytes, ELFMAG, SELFMAG))
		return read_headers(image, name, error);
	image->is_raw = image->is_elf64 = true;
	image->stand_in = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
	};
	elf_version(EV_CURRENT);
	image->elf = elf_memory((char *)&image->stand_in, sizeof(image->stand_in));
	return true;
}

struct image *image_open_code(const char *path, GError **error)
{
	g_autoptr(Image) image = image_create();
	image->path = g_strdup(path);
	if (!map_file(image, path, error) || !read_headers_if_any(image, path, error))
		return NULL;
	return g_steal_pointer(&image);
}

struct image *image_from_code(const char *name, const void *bytes, size_t size, GError **error)
{
	g_autoptr(Image) image = image_create();
	if (!map(image, name, -1, size, error))
		return NULL;
	memcpy((void *)image->bytes, bytes, size);
	return read_headers_if_any(image, name, error) ? g_steal_pointer(&image) : NULL;
}

/* Takes `image`, which may be NULL. */
static struct image *require_elf(struct image *image, const char *name, GError **error)
{
	if (!image || !image->is_raw)
		return image;
	image_close(image);
	refuse(name, "is not an ELF file", error);
	return NULL;
}

struct image *image_open(const char *path, GError **error)
{
	return require_elf(image_open_code(path, error), path, error);
}

struct image *image_from_bytes(const char *name, const void *bytes, size_t size, GError **error)
{
	return require_elf(image_from_code(name, bytes, size, error), name, error);
}

void image_close(struct image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	if (image->bytes)
		munmap((void *)image->bytes, image->size);
	g_bytes_unref(image->whole_build_id);
	g_array_unref(image->segments);
	g_array_unref(image->sections);
	g_array_unref(image->code_sections);
	g_free(image->path);
	g_free(image);
}

const struct section *image_section_named(const struct image *image, const char *name)
{
	for (unsigned i = 0; i < image->sections->len; i++) {
		const struct section *section = &g_array_index(image->sections, struct section, i);
		if (section->region.size && g_str_equal(section->name, name))
			return section;
	}
	return NULL;
}

const struct section *image_code_section_at(const struct image *image, uint64_t offset)
{
	for (unsigned i = 0; i < image->code_sections->len; i++) {
		const struct section *section =
			&g_array_index(image->sections, struct section,
				       g_array_index(image->code_sections, unsigned, i));
		if (offset - section->region.offset < section->region.size)
			return section;
	}
	return NULL;
}

struct region image_region_at(const struct image *image, uint64_t address, uint64_t size)
{
	for (unsigned i = 0; i < image->segments->len; i++) {
		const struct region *segment = &g_array_index(image->segments, struct region, i);
		uint64_t inside = address - segment->address;
		if (inside < segment->size)
			return (struct region){ segment->offset + inside,
						MIN(size, segment->size - inside), address };
	}
	return (struct region){ 0 };
}

uint64_t image_address_of(const struct image *image, uint64_t offset)
{
	for (unsigned i = 0; i < image->segments->len; i++) {
		const struct region *segment = &g_array_index(image->segments, struct region, i);
		if (offset - segment->offset < segment->size)
			return segment->address + (offset - segment->offset);
	}
	return offset;
}

bool image_read(const struct image *image, uint64_t address, unsigned size, uint64_t *ret)
{
	struct region region = image_region_at(image, address, size);
	*ret = 0;
	memcpy(ret, image->bytes + region.offset, region.size);
	return region.size == size;
}

Elf_Data *image_table(const struct image *image, struct region region, Elf_Type type)
{
	if (!region.size)
		return NULL;
	return elf_getdata_rawchunk(image->elf, (int64_t)region.offset, region.size, type);
}

uint64_t image_dynamic_value(const struct image *image, int64_t tag)
{
	Elf_Data *table = image_table(image, image->dynamic, ELF_T_DYN);
	GElf_Dyn entry;
	for (int i = 0; gelf_getdyn(table, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

struct region image_dynamic_region(const struct image *image, int64_t address_tag, int64_t size_tag)
{
	return image_region_at(image, image_dynamic_value(image, address_tag),
			       image_dynamic_value(image, size_tag));
}
