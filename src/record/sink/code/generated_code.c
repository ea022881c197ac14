#include "record/sink/code/generated_code.h"

#include <elf.h>

void generated_code_wrap(uint64_t address, const void *code, size_t size, GByteArray *ret)
{
	const struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
		uint64_t padding;
	} headers = {
		.file = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			.e_type = ET_EXEC,
			.e_machine = EM_X86_64,
			.e_version = EV_CURRENT,
			.e_phoff = sizeof(Elf64_Ehdr),
			.e_ehsize = sizeof(Elf64_Ehdr),
			.e_phentsize = sizeof(Elf64_Phdr),
			.e_phnum = 1,
		},
		.segment = {
			.p_type = PT_LOAD,
			.p_flags = PF_R | PF_X,
			.p_offset = GENERATED_CODE_OFFSET,
			.p_vaddr = address,
			.p_filesz = size,
			.p_memsz = size,
		},
	};
	G_STATIC_ASSERT(sizeof(headers) == GENERATED_CODE_OFFSET);
	g_byte_array_append(ret, (const uint8_t *)&headers, sizeof(headers));
	g_byte_array_append(ret, code, (guint)size);
}
