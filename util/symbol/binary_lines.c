// SPDX-License-Identifier: GPL-2.0
/*
 * The source line at an address, and the inlined calls that lead to it.
 *
 * libdw's own searches fail on common builds. It finds a unit only by .debug_aranges, which clang
 * does not write, and an inlined function only in the same unit, where LTO does not put it. So
 * units and their functions are indexed here by address, and inlined calls are found from the
 * function down. With split DWARF the lines are in the program, and the functions in a .dwo file.
 */
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"
#include "symbol/binary_internal.h"

#include <dwarf.h>
#include <string.h>

#define MOST_CHEAP_BYTES (4 << 20)
#define MAX_INLINED_CALLS 64
#define COMPRESSED_WITH_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */

static void add_ranges(die_index *index, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (start < end)
			vec__push(index, (struct die_range){ start, end, *die });
	}
}

static int compare_ranges(const void *left, const void *right)
{
	const struct die_range *a = left, *b = right;

	return CMP(a->start, b->start);
}

/* Code that the linker has dropped is listed at 0, where the search for any other passes it by. */
static Dwarf_Die *die_at(const die_index *index, u64 addr)
{
	size_t low = 0, high = index->nr;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index->at[middle].start <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low && addr < index->at[low - 1].end ? &index->at[low - 1].die : NULL;
}

static bool has_zstd_sections(Elf *elf)
{
	GElf_Chdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at));) {
		if (gelf_getchdr(at, &header) && header.ch_type == COMPRESSED_WITH_ZSTD)
			return true;
	}
	return false;
}

static void read_units(struct binary *binary)
{
	struct binary_lines *lines = &binary->lines;
	Dwarf *dwarf = dwfl_module_getdwarf(binary->module, &lines->bias);
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL))
		add_ranges(&lines->units, &die);
	vec__sort(&lines->units, compare_ranges);
	lines->are_read = true;
	if (!lines->units.nr && has_zstd_sections(binary->debug_guard.elf ?: binary->guard.elf))
		pr_warn("--lines: the debug sections of %s are compressed with zstd, which this libelf cannot read.\n"
			"Convert them with objcopy --compress-debug-sections=zlib.",
			binary->name);
}

bool binary__has_lines(struct binary *binary)
{
	if (binary__has_changed(binary))
		return false;
	if (!binary->lines.are_read)
		read_units(binary);
	return binary->lines.units.nr;
}

bool binary__has_cheap_lines(struct binary *binary)
{
	u64 size = binary__section_size(binary, ".debug_info");

	return size && size <= MOST_CHEAP_BYTES;
}

static int add_function(Dwarf_Die *function, void *index)
{
	add_ranges(index, function);
	return DWARF_CB_OK;
}

static const die_index *functions_of(struct binary *binary, Dwarf_Die *unit)
{
	struct binary_lines *lines = &binary->lines;
	die_index *functions = map__find(&lines->functions, &unit->addr, sizeof(unit->addr));
	Dwarf_Die split = {};
	u8 type = 0;

	if (functions)
		return functions;
	functions =
		map__add(&lines->functions, &unit->addr, sizeof(unit->addr), sizeof(*functions));
	dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
	if (type != DW_UT_skeleton || split.addr) {
		dwarf_getfuncs(type == DW_UT_skeleton ? &split : unit, add_function, functions, 0);
	} else if (!lines->lacks_split_unit) {
		lines->lacks_split_unit = true;
		pr_warn("--lines: a .dwo file of %s is not where the compiler left it, so inlined calls are missing",
			binary->name);
	}
	vec__sort(functions, compare_ranges);
	return functions;
}

/* The outermost comes first. */
static size_t find_inlined_calls(const Dwarf_Die *function, u64 addr,
				 Dwarf_Die calls[MAX_INLINED_CALLS])
{
	Dwarf_Die die = *function;
	bool has_more = !dwarf_child(&die, &die);
	size_t nr = 0;

	while (has_more && nr < MAX_INLINED_CALLS) {
		if (dwarf_haspc(&die, addr) <= 0) {
			has_more = !dwarf_siblingof(&die, &die);
			continue;
		}
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			calls[nr++] = die;
		has_more = !dwarf_child(&die, &die);
	}
	return nr;
}

static const char *relative_to_unit(Dwarf_Die *unit, const char *file)
{
	Dwarf_Attribute attr;
	const char *dir = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attr));

	if (!file)
		return "?";
	if (dir && starts_with(file, dir) && file[strlen(dir)] == '/')
		file += strlen(dir) + 1;
	return starts_with(file, "./") ? file + 2 : file;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attr;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attr), &value) ? 0 : value;
}

static void write_place(FILE *out, const char *function, const char *file, u64 line)
{
	if (function) {
		text__write(out, function, "");
		fputs(" at ", out);
	}
	text__write(out, file, "");
	fprintf(out, ":%llu%s", line, function ? "\n" : "");
}

const char *binary__lines(struct binary *binary, u64 addr)
{
	Dwarf_Die calls[MAX_INLINED_CALLS], *unit, *function;
	struct text_buffer buffer;
	const char *file, *lines;
	Dwarf_Files *files;
	Dwarf_Line *place;
	size_t nr;
	FILE *out;
	int line;

	if (!binary__has_lines(binary))
		return NULL;
	addr -= binary->lines.bias;
	unit = die_at(&binary->lines.units, addr);
	place = unit ? dwarf_getsrc_die(unit, addr) : NULL;
	if (!place || dwarf_lineno(place, &line) || dwarf_getsrcfiles(unit, &files, NULL))
		return NULL;
	file = dwarf_linesrc(place, NULL, NULL);
	function = die_at(functions_of(binary, unit), addr);
	nr = function ? find_inlined_calls(function, addr, calls) : 0;
	out = text__open(&buffer);
	while (nr--) {
		write_place(out, dwarf_diename(&calls[nr]) ?: "?", relative_to_unit(unit, file),
			    line);
		file = dwarf_filesrc(files, number_of(&calls[nr], DW_AT_call_file), NULL, NULL);
		line = number_of(&calls[nr], DW_AT_call_line);
	}
	write_place(out, NULL, relative_to_unit(unit, file), line);
	lines = intern(text__close(&buffer));
	free(buffer.data);
	return lines;
}

void binary_lines__release(struct binary_lines *lines)
{
	die_index *functions;

	map__for_each(functions, &lines->functions)
		vec__free(functions);
	map__clear(&lines->functions);
	vec__free(&lines->units);
}
