/* Takes out of a demangled name what a person reading a trace does not need. */
#pragma once

#include "symbols/binary.h"

enum shortening {
	/* `[abi:cxx11]` goes. */
	SHORTEN_TAGS,
	/* So do inline and anonymous namespaces, and basic_string<char> is `std::string`. */
	SHORTEN_SPELLING,
	/* So do template arguments, a Rust method's trait, and the parameters in a scope. */
	SHORTEN_ALL,
};

/* `text` is a C++ or Rust name, or a list of parameters. The result is to be freed. */
char *shorten_name(const char *text, enum shortening level);
/* Shortens `name`, which is `symbol` in `style`, if that is NAME_SHORT. To be freed. */
char *short_name_of(const char *symbol, const char *name, enum name_style style);
