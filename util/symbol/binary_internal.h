/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up binary.h. */
#ifndef PERF_LOCKS_SYMBOL_BINARY_INTERNAL_H
#define PERF_LOCKS_SYMBOL_BINARY_INTERNAL_H

#include "base/map.h"
#include "base/vec.h"
#include "symbol/binary.h"

#include <elfutils/libdwfl.h>

struct binary {
	Dwfl *dwfl;
	Dwfl_Module *module;
	char build_id[BUILD_ID_TEXT_SIZE];
	VEC(struct binary_symbol) symbols;
	struct binary_links links;
	struct map jumps; /* out of the functions that have been decoded */
	bool symbols_read, links_read;
};

/* The name of the section after *@at, which starts as NULL; NULL after the last. */
const char *binary__next_section(struct binary *binary, Elf_Scn **at, GElf_Shdr *header);

#endif
