/* The size of a line of the processor's caches, in bytes. */
#pragma once

enum { CACHE_LINE = 64 };
