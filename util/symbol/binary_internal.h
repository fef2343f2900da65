/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up binary.h. */
#ifndef PERF_LOCKS_SYMBOL_BINARY_INTERNAL_H
#define PERF_LOCKS_SYMBOL_BINARY_INTERNAL_H

#include "base/cursor.h"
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

/* See binary_go.c. */
struct go_table {
	struct cursor names, units, files, values, functions;
	u64 text, nr_functions;
	u64 runtime_main, own_main; /* the addresses of runtime.main and main.main */
	u8 instruction_size, wrapper_role;
	bool is_read, is_before_1_20;
};

struct binary {
	const char *name; /* for messages */
	const char *path;
	char *debug_path;
	Dwfl_Callbacks callbacks;
	struct file_guard guard, debug_guard;
	struct binary_lines lines;
	struct go_table go;
	Dwfl *dwfl;
	Dwfl_Module *module;
	char build_id[BUILD_ID_TEXT_SIZE];
	VEC(struct binary_symbol) symbols;
	struct binary_links links;
	struct map jumps;		/* out of the functions that have been decoded */
	struct map arguments, counters; /* what binary_values.c has found */
	bool symbols_read, links_read;
};

void binary_lines__release(struct binary_lines *lines);
/* The name of the section after *@at, which starts as NULL; NULL after the last. */
const char *binary__next_section(struct binary *binary, Elf_Scn **at, GElf_Shdr *header);
/* Once it is inflated; 0 if there is none. */
u64 binary__section_size(struct binary *binary, const char *name);

/* These do nothing, or are false, but in Go's code. */
void binary_go__add_symbols(struct binary *binary);
bool binary_go__unwind_rule(struct binary *binary, u64 addr, struct unwind_rule *rule);

#endif
