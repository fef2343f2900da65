// SPDX-License-Identifier: GPL-2.0
#include "symbol/binary_internal.h"
#include "base/vec.h"
#include "base/intern.h"
#include "base/text.h"

#include <dwarf.h>
#include <fcntl.h>
#include <libiberty/demangle.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* How far back a symbol that encloses smaller ones is looked for. */
#define ENCLOSING_SYMBOLS 16

static const Dwfl_Callbacks callbacks = {
	.find_elf = dwfl_build_id_find_elf,
	.find_debuginfo = dwfl_standard_find_debuginfo,
	.section_address = dwfl_offline_section_address,
};

void build_id__format(const void *bytes, size_t size, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; i < size && i < BUILD_ID_TEXT_SIZE / 2; i++)
		sprintf(text + 2 * i, "%02x", ((const u8 *)bytes)[i]);
}

void build_id__from_notes(const char *path, char text[BUILD_ID_TEXT_SIZE])
{
	FILE *in = fopen(path, "re");
	char body[1024];
	Elf64_Nhdr note;

	text[0] = '\0';
	while (in && fread(&note, sizeof(note), 1, in) == 1) {
		size_t name = (note.n_namesz + 3ULL) & ~3ULL, desc = (note.n_descsz + 3ULL) & ~3ULL;

		if (name + desc > sizeof(body) || fread(body, 1, name + desc, in) != name + desc)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && name == 4 && !memcmp(body, "GNU", 4))
			build_id__format(body + name, note.n_descsz, text);
	}
	if (in)
		fclose(in);
}

struct binary *binary__open_fd(int fd, const char *path)
{
	struct binary *binary = xzalloc(1, sizeof(*binary));
	const unsigned char *id;
	GElf_Addr unused;
	struct stat st;
	int size;

	binary->dwfl = dwfl_begin(&callbacks);
	if (binary->dwfl && !fstat(fd, &st) && S_ISREG(st.st_mode))
		binary->module = dwfl_report_elf(binary->dwfl, path, path, fd, 0, true);
	if (!binary->module) {
		close(fd);
		binary__close(binary);
		return NULL;
	}
	dwfl_report_end(binary->dwfl, NULL, NULL);
	size = dwfl_module_build_id(binary->module, &id, &unused);
	if (size > 0)
		build_id__format(id, size, binary->build_id);
	return binary;
}

struct binary *binary__open(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? NULL : binary__open_fd(fd, path);
}

void binary__close(struct binary *binary)
{
	if (!binary)
		return;
	dwfl_end(binary->dwfl);
	vec__for_each(symbol, &binary->symbols)
		free((void *)symbol->name);
	vec__free(&binary->symbols);
	vec__free(&binary->links.needed);
	map__clear(&binary->jumps);
	free(binary);
}

const char *demangle(const char *name)
{
	char *readable = cplus_demangle(name, DMGL_AUTO);
	const char *lasting = intern(readable ?: name);

	free(readable);
	return lasting;
}

const char *binary__build_id(const struct binary *binary)
{
	return binary->build_id;
}

/* Of aliases, the best name comes last: sized, global, with few underscores in front. */
static int compare_symbols(const void *left, const void *right)
{
	const struct binary_symbol *a = left, *b = right;
	int order = CMP(a->start, b->start);

	order = order ?: CMP(!!a->size, !!b->size);
	order = order ?: CMP(a->is_global, b->is_global);
	order = order ?: CMP(strspn(b->name, "_"), strspn(a->name, "_"));
	return order ?: strcmp(b->name, a->name);
}

static void read_symbols(struct binary *binary)
{
	int nr = dwfl_module_getsymtab(binary->module);

	for (int i = 1; i < nr; i++) {
		GElf_Word section;
		GElf_Addr addr;
		GElf_Sym sym;
		const char *name = dwfl_module_getsym_info(binary->module, i, &sym, &addr, &section,
							   NULL, NULL);
		int type = name ? GELF_ST_TYPE(sym.st_info) : STT_FILE;

		if ((type != STT_FUNC && type != STT_OBJECT && type != STT_NOTYPE) || !*name ||
		    section == SHN_UNDEF || section == SHN_ABS || section == (GElf_Word)-1)
			continue;
		/* A copy, since the file may be overwritten. A version follows an "@". */
		name = xformat("%.*s", (int)strcspn(name, "@"), name);
		vec__push(&binary->symbols,
			  (struct binary_symbol){ name, addr, sym.st_size, type == STT_FUNC,
						  GELF_ST_BIND(sym.st_info) != STB_LOCAL });
	}
	vec__sort(&binary->symbols, compare_symbols);
	binary->symbols_read = true;
}

const struct binary_symbol *binary__symbols(struct binary *binary, size_t *nr)
{
	if (!binary->symbols_read)
		read_symbols(binary);
	*nr = binary->symbols.nr;
	return binary->symbols.at;
}

const struct binary_symbol *binary__symbol_at(struct binary *binary, u64 addr)
{
	size_t low = 0, high;
	const struct binary_symbol *at = binary__symbols(binary, &high);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (at[middle].start <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i && low - i < ENCLOSING_SYMBOLS; i--) {
		if (addr - at[i - 1].start < at[i - 1].size)
			return &at[i - 1];
	}
	return NULL;
}

const struct binary_symbol *binary__symbol_named(struct binary *binary, const char *name)
{
	size_t nr;
	const struct binary_symbol *at = binary__symbols(binary, &nr), *found = NULL;

	for (size_t i = 0; i < nr; i++) {
		if (strcmp(at[i].name, name))
			continue;
		if (found && found->start != at[i].start)
			return NULL;
		found = &at[i];
	}
	return found;
}

const struct binary_symbol *binary__next_function(struct binary *binary, const char *name,
						  const struct binary_symbol *last)
{
	size_t nr;
	const struct binary_symbol *at = binary__symbols(binary, &nr);

	for (size_t i = last ? last - at + 1 : 0; i < nr; i++) {
		if (at[i].is_function && !strcmp(at[i].name + strspn(at[i].name, "_"), name))
			return &at[i];
	}
	return NULL;
}

bool binary__has_lines(struct binary *binary)
{
	Dwarf_Addr bias;

	return dwfl_module_getdwarf(binary->module, &bias) != NULL;
}

/* clang writes no .debug_aranges by default, and libdw looks nowhere else. */
static Dwarf_Die *unit_at(struct binary *binary, u64 addr, Dwarf_Addr *bias)
{
	Dwarf_Die *unit = dwfl_module_addrdie(binary->module, addr, bias);

	if (unit && dwarf_haspc(unit, addr - *bias) > 0)
		return unit;
	for (unit = NULL; (unit = dwfl_module_nextcu(binary->module, unit, bias));) {
		if (dwarf_haspc(unit, addr - *bias) > 0)
			break;
	}
	return unit;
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
	Dwarf_Addr bias;
	Dwarf_Die *unit = unit_at(binary, addr, &bias), *innermost = NULL, *scopes = NULL;
	Dwarf_Line *place = unit ? dwarf_getsrc_die(unit, addr - bias) : NULL;
	struct text_buffer buffer;
	const char *file, *lines;
	Dwarf_Files *files;
	int line, nr = 0;
	FILE *out;

	if (!place || dwarf_lineno(place, &line) || dwarf_getsrcfiles(unit, &files, NULL))
		return NULL;
	file = dwarf_linesrc(place, NULL, NULL);
	/* Past an inlined call, dwarf_getscopes() lists the scopes of its definition instead. */
	if (dwarf_getscopes(unit, addr - bias, &innermost) > 0)
		nr = dwarf_getscopes_die(innermost, &scopes);
	out = text__open(&buffer);
	for (int i = 0; i < nr && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		write_place(out, dwarf_diename(&scopes[i]) ?: "?", relative_to_unit(unit, file),
			    line);
		file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
		line = number_of(&scopes[i], DW_AT_call_line);
	}
	write_place(out, NULL, relative_to_unit(unit, file), line);
	lines = intern(text__close(&buffer));
	free(buffer.data);
	free(innermost);
	free(scopes);
	return lines;
}
