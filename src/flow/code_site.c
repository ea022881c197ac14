#include "flow/code_site.h"

struct code_site code_site_find(const struct recorded_thread *thread, uint64_t address)
{
	struct mapping mapping;
	if (!address_space_find_soon(process_space(thread->process), address, &mapping))
		return (struct code_site){ 0 };
	const struct module_contents *contents = module_contents(mapping.module);
	return (struct code_site){ contents->binary, contents->code.bytes, contents->code.size,
				   address - mapping.start + mapping.offset };
}
