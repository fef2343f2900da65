// SPDX-License-Identifier: GPL-2.0
/*
 * A binary's segments and links, and its tables for unwinding.
 *
 * For each instruction, .eh_frame or .debug_frame has a row that tells where the frame's base is
 * and where registers are saved. libdw finds the row, and arch__unwind_rule() reduces it to what
 * BPF can follow. A row that needs more, such as another register, cuts the stack. The index of
 * that table, .eh_frame_hdr, survives stripping, and so tells where nameless functions start.
 *
 * The file is a traced program's and may be damaged: all that we parse ourselves comes through
 * binary__bytes(), which checks the bounds.
 */
#include "base/cursor.h"
#include "base/intern.h"
#include "base/text.h"
#include "symbol/binary_internal.h"

#include <dwarf.h>
#include <string.h>
#include <unistd.h>

static Elf *elf_of(struct binary *binary)
{
	GElf_Addr bias;

	return dwfl_module_getelf(binary->module, &bias);
}

/* The next program header of that type, from *@index on. */
static bool next_segment(struct binary *binary, u32 type, int *index, GElf_Phdr *segment)
{
	while (gelf_getphdr(elf_of(binary), (*index)++, segment)) {
		if (segment->p_type == type)
			return true;
	}
	return false;
}

static bool has_interpreter(struct binary *binary)
{
	GElf_Phdr segment;
	int i = 0;

	return next_segment(binary, PT_INTERP, &i, &segment);
}

bool binary__is_program(struct binary *binary)
{
	const struct binary_links *links = binary__links(binary);
	GElf_Ehdr header;

	/* Old linkers do not mark a PIE. libc has an interpreter too. */
	return (gelf_getehdr(elf_of(binary), &header) && header.e_type == ET_EXEC) ||
	       links->is_pie || (has_interpreter(binary) && !links->soname);
}

bool binary__is_static(struct binary *binary)
{
	return !has_interpreter(binary) && binary__is_program(binary);
}

static void read_links(Elf *elf, Elf_Data *table, size_t strings, struct binary_links *links)
{
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(table, i, &entry) && entry.d_tag != DT_NULL; i++) {
		const char *name = elf_strptr(elf, strings, entry.d_un.d_val);

		if (entry.d_tag == DT_FLAGS_1)
			links->is_pie = entry.d_un.d_val & DF_1_PIE;
		else if (name && entry.d_tag == DT_SONAME)
			links->soname = intern(name);
		else if (name && entry.d_tag == DT_NEEDED)
			vec__push(&links->needed, intern(basename(name)));
	}
}

const struct binary_links *binary__links(struct binary *binary)
{
	Elf *elf = elf_of(binary);
	Elf_Scn *at = NULL;
	GElf_Shdr header;

	while (!binary->links_read && (at = elf_nextscn(elf, at))) {
		if (gelf_getshdr(at, &header) && header.sh_type == SHT_DYNAMIC)
			read_links(elf, elf_getdata(at, NULL), header.sh_link, &binary->links);
	}
	binary->links_read = true;
	return &binary->links;
}

static const char *next_section(Elf *elf, Elf_Scn **at, GElf_Shdr *header)
{
	size_t names;

	while (!elf_getshdrstrndx(elf, &names) && (*at = elf_nextscn(elf, *at))) {
		if (gelf_getshdr(*at, header))
			return elf_strptr(elf, names, header->sh_name) ?: "";
	}
	return NULL;
}

const char *binary__next_section(struct binary *binary, Elf_Scn **at, GElf_Shdr *header)
{
	return next_section(elf_of(binary), at, header);
}

static Elf_Scn *find_section(Elf *elf, const char *wanted)
{
	Elf_Scn *at = NULL;
	GElf_Shdr header;

	for (const char *name; (name = next_section(elf, &at, &header));) {
		if (!strcmp(name, wanted))
			return at;
	}
	return NULL;
}

u64 binary__section_size(struct binary *binary, const char *name)
{
	Elf_Scn *section = find_section(elf_of(binary), name);
	GElf_Chdr compressed;
	GElf_Shdr header;

	if (gelf_getchdr(section, &compressed))
		return compressed.ch_size;
	return gelf_getshdr(section, &header) ? header.sh_size : 0;
}

bool binary__section_has(struct binary *binary, const char *section, const char *text)
{
	Elf_Data *data = elf_rawdata(find_section(elf_of(binary), section), NULL);

	return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

bool binary__is_stub(struct binary *binary, u64 addr)
{
	Elf_Scn *at = NULL;
	GElf_Shdr header;

	for (const char *name; (name = binary__next_section(binary, &at, &header));) {
		if ((header.sh_flags & SHF_EXECINSTR) && addr - header.sh_addr < header.sh_size)
			return starts_with(name, ".plt") || !strcmp(name, ".iplt");
	}
	return false;
}

static const char *symbol_name(struct binary *binary, size_t table, size_t index)
{
	Elf_Scn *section = elf_getscn(elf_of(binary), table);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(section, &header) ||
	    !gelf_getsym(elf_getdata(section, NULL), index, &symbol))
		return NULL;
	return elf_strptr(elf_of(binary), header.sh_link, symbol.st_name);
}

const char *binary__bound_name(struct binary *binary, u64 addr)
{
	Elf_Scn *at = NULL;
	GElf_Shdr header;
	GElf_Rela entry;

	for (const char *name; (name = binary__next_section(binary, &at, &header));) {
		Elf_Data *data = strcmp(name, ".rela.plt") ? NULL : elf_getdata(at, NULL);

		for (int i = 0; data && gelf_getrela(data, i, &entry); i++) {
			name = entry.r_offset == addr ? symbol_name(binary, header.sh_link,
								    GELF_R_SYM(entry.r_info)) :
							NULL;
			if (name)
				return demangle(name);
		}
	}
	return NULL;
}

u64 binary__thread_local_bytes(struct binary *binary)
{
	GElf_Phdr segment;
	int i = 0;

	return next_segment(binary, PT_TLS, &i, &segment) ? segment.p_memsz + segment.p_align : 0;
}

u64 binary__code_start(struct binary *binary)
{
	GElf_Phdr segment;

	for (int i = 0; next_segment(binary, PT_LOAD, &i, &segment);) {
		if (segment.p_flags & PF_X)
			return segment.p_vaddr;
	}
	return 0;
}

void binary__extent(struct binary *binary, u64 *start, u64 *end)
{
	GElf_Phdr segment;

	*start = ~0ULL;
	*end = 0;
	for (int i = 0; next_segment(binary, PT_LOAD, &i, &segment);) {
		*start = MIN(*start, segment.p_vaddr);
		*end = MAX(*end, segment.p_vaddr + segment.p_memsz);
	}
}

bool binary__has_address(struct binary *binary, u64 addr)
{
	GElf_Phdr segment;

	for (int i = 0; next_segment(binary, PT_LOAD, &i, &segment);) {
		if (addr - segment.p_vaddr < segment.p_memsz)
			return true;
	}
	return binary__has_changed(binary);
}

bool binary__code_address(struct binary *binary, u64 offset, u64 *addr)
{
	GElf_Phdr segment;

	for (int i = 0; next_segment(binary, PT_LOAD, &i, &segment);) {
		/* A mapping starts at the page that the segment does. */
		if ((segment.p_flags & PF_X) &&
		    offset >= segment.p_offset - segment.p_offset % getpagesize() &&
		    offset < segment.p_offset + segment.p_filesz) {
			*addr = offset - segment.p_offset + segment.p_vaddr;
			return true;
		}
	}
	return false;
}

static bool file_offset(struct binary *binary, u64 addr, u64 size, u32 flags, u64 *offset)
{
	GElf_Phdr segment;

	for (int i = 0; next_segment(binary, PT_LOAD, &i, &segment);) {
		u64 into = addr - segment.p_vaddr;

		if ((segment.p_flags & flags) == flags && into < segment.p_filesz &&
		    size <= segment.p_filesz - into) {
			*offset = segment.p_offset + into;
			return true;
		}
	}
	return false;
}

bool binary__code_offset(struct binary *binary, u64 addr, u64 *offset)
{
	return file_offset(binary, addr, 1, PF_X, offset);
}

const u8 *binary__bytes(struct binary *binary, u64 addr, u64 size)
{
	size_t file_size;
	const char *file = elf_rawfile(elf_of(binary), &file_size);
	u64 offset;

	if (!file || !file_offset(binary, addr, size, 0, &offset) || offset > file_size ||
	    size > file_size - offset)
		return NULL;
	return (const u8 *)file + offset;
}

u64 binary__word(struct binary *binary, u64 addr)
{
	const u8 *bytes = binary__bytes(binary, addr, sizeof(u64));
	u64 word = 0;

	if (bytes)
		memcpy(&word, bytes, sizeof(word));
	return word;
}

struct code binary__text(struct binary *binary, u64 addr)
{
	GElf_Phdr segment;

	for (int i = 0; next_segment(binary, PT_LOAD, &i, &segment);) {
		if ((segment.p_flags & PF_X) && addr - segment.p_vaddr < segment.p_filesz)
			return binary__code(binary, segment.p_vaddr, segment.p_filesz);
	}
	return (struct code){};
}

u64 binary__function_start(struct binary *binary, u64 addr)
{
	/*
	 * The one encoding that linkers write: sorted pairs of 32-bit offsets from the table's
	 * head.
	 */
	static const u8 usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
				    DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const size_t head = 12, pair = 8;
	const u8 *table = NULL;
	GElf_Phdr segment;
	const u8 *range;
	u64 start = 0;
	s32 entry = 0;
	u32 size = 0;
	int i = 0;

	if (next_segment(binary, PT_GNU_EH_FRAME, &i, &segment) && segment.p_filesz >= head)
		table = binary__bytes(binary, segment.p_vaddr, segment.p_filesz);
	if (!table || memcmp(table, usual, sizeof(usual)))
		return 0;
	for (size_t low = 0, high = (segment.p_filesz - head) / pair; low < high;) {
		size_t middle = low + (high - low) / 2;
		s32 offset;

		memcpy(&offset, table + head + middle * pair, sizeof(offset));
		if (segment.p_vaddr + offset <= addr) {
			start = segment.p_vaddr + offset;
			memcpy(&entry, table + head + middle * pair + sizeof(offset),
			       sizeof(entry));
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	/* The table may have only some functions. An entry has its size after three other words. */
	range = binary__bytes(binary, segment.p_vaddr + entry + 3 * sizeof(size), sizeof(size));
	if (range)
		memcpy(&size, range, sizeof(size));
	return addr - start < size ? start : 0;
}

static bool find_rule(Dwarf_CFI *table, u64 addr, struct unwind_rule *rule)
{
	Dwarf_Frame *row;

	if (!table || dwarf_cfi_addrframe(table, addr, &row))
		return false;
	*rule = arch__unwind_rule(row, addr);
	free(row);
	return true;
}

/* To open one debug section, libdw inflates them all. Few files have this one. */
static Dwarf_CFI *debug_frame_of(struct binary *binary, Dwarf_Addr *bias)
{
	Elf *elf = binary->debug_guard.elf ?: elf_of(binary);

	if (binary__has_changed(binary) ||
	    (find_section(elf, ".debug_info") && !find_section(elf, ".debug_frame")))
		return NULL;
	return dwfl_module_dwarf_cfi(binary->module, bias);
}

struct unwind_rule binary__unwind_rule(struct binary *binary, u64 addr)
{
	struct unwind_rule rule = NO_UNWIND_RULE;
	Dwarf_Addr bias = 0;
	Dwarf_CFI *table;

	if (file_guard__has_changed(&binary->guard) || binary_go__unwind_rule(binary, addr, &rule))
		return rule;
	table = dwfl_module_eh_cfi(binary->module, &bias);
	if (find_rule(table, addr - bias, &rule))
		return rule;
	/* Only GNU ld describes its stubs. Once it is bound, a stub is a single jump. */
	if (binary__is_stub(binary, addr))
		return arch__entry_rule();
	table = debug_frame_of(binary, &bias);
	if (find_rule(table, addr - bias, &rule) || binary__has_changed(binary))
		return rule;
	return arch__rule_without_table(binary__text(binary, addr), addr);
}
