/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up binary.h. */
#ifndef PERF_LOCKS_SYMBOL_BINARY_INTERNAL_H
#define PERF_LOCKS_SYMBOL_BINARY_INTERNAL_H

#include "base/map.h"
#include "base/vec.h"
#include "symbol/binary.h"
#include "symbol/file_guard.h"

#include <elfutils/libdwfl.h>

struct die_range {
	u64 start, end;
	Dwarf_Die die;
};

/* By address. */
typedef VEC(struct die_range) die_index;

struct binary_lines {
	die_index units;
	struct map functions; /* a die_index for each unit that has been asked about */
	Dwarf_Addr bias;
	bool are_read, lacks_split_unit;
};

struct binary {
	const char *name; /* for messages */
	char *debug_path;
	Dwfl_Callbacks callbacks;
	struct file_guard guard, debug_guard;
	struct binary_lines lines;
	Dwfl *dwfl;
	Dwfl_Module *module;
	char build_id[BUILD_ID_TEXT_SIZE];
	VEC(struct binary_symbol) symbols;
	struct binary_links links;
	struct map jumps; /* out of the functions that have been decoded */
	bool symbols_read, links_read;
};

void binary_lines__release(struct binary_lines *lines);
/* The name of the section after *@at, which starts as NULL; NULL after the last. */
const char *binary__next_section(struct binary *binary, Elf_Scn **at, GElf_Shdr *header);

#endif
