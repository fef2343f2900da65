// SPDX-License-Identifier: GPL-2.0
/*
 * The table of functions in a Go program, .gopclntab.
 *
 * The runtime needs it to walk its own stacks, so it survives stripping. It has each function's
 * name, and the size of its frame at each instruction. This is the format of Go 1.18 and later.
 * The file may be damaged, so all is read through cursors.
 */
#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"
#include "symbol/binary_internal.h"

#include <ctype.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* In the runtime's description of the module, which begins with the table's address. */
#define MODULE_NAMES_OFFSET 8
#define MODULE_TEXT_OFFSET 176

#define MAX_GO_NAME 1024

#define FUNCTION_IS_OUTERMOST 1
#define FUNCTION_SWITCHES_STACKS 2

struct header {
	u32 magic;
	u8 zeros[2], instruction_size, pointer_size;
	u64 nr_functions, nr_files, text;
	u64 names, units, files, values, functions; /* offsets from the header */
};

struct function {
	u64 start, end;
	const char *name;
	u32 frame_sizes, files; /* among the table's values */
	u32 unit;		/* where the list of its package's files begins */
	u32 line;		/* at which it is declared; 0 before Go 1.20 */
	u8 role, flags;
};

static struct cursor cursor_at(struct cursor whole, u64 offset)
{
	cursor__take(&whole, offset, 1);
	return whole;
}

static struct cursor section_bytes(struct binary *binary, const GElf_Shdr *section)
{
	const u8 *bytes = binary__bytes(binary, section->sh_addr, section->sh_size);

	if (!bytes || section->sh_type != SHT_PROGBITS)
		return cursor__over("", 0);
	return cursor__over(bytes, section->sh_size);
}

static bool read_header(struct cursor bytes, struct header *header)
{
	if (cursor__left(&bytes) < sizeof(*header))
		return false;
	memcpy(header, bytes.at, sizeof(*header));
	return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) && !header->zeros[0] &&
	       !header->zeros[1] && header->instruction_size &&
	       header->pointer_size == sizeof(u64) && header->names < header->functions &&
	       header->functions < cursor__left(&bytes) &&
	       header->nr_functions < (cursor__left(&bytes) - header->functions) / sizeof(u64);
}

/* *@at starts as NULL, and @rest as empty. */
static bool next_relocation(struct binary *binary, Elf_Scn **at, struct cursor *rest,
			    Elf64_Rela *relocation)
{
	GElf_Shdr section;

	while (cursor__left(rest) < sizeof(*relocation)) {
		const u8 *bytes;

		if (!binary__next_section(binary, at, &section))
			return false;
		bytes = binary__bytes(binary, section.sh_addr, section.sh_size);
		if (bytes && section.sh_type == SHT_RELA)
			*rest = cursor__over(bytes, section.sh_size);
	}
	memcpy(relocation, cursor__take(rest, 1, sizeof(*relocation)), sizeof(*relocation));
	return true;
}

u64 binary__pointer_at(struct binary *binary, u64 addr)
{
	const u8 *bytes = binary__bytes(binary, addr, sizeof(u64));
	struct cursor rest = cursor__over("", 0);
	Elf64_Rela relocation;
	Elf_Scn *at = NULL;
	u64 value = 0;

	if (bytes)
		memcpy(&value, bytes, sizeof(value));
	/* Some linkers leave it to the relocation alone. */
	while (bytes && !value && next_relocation(binary, &at, &rest, &relocation)) {
		if (relocation.r_offset == addr && !ELF64_R_SYM(relocation.r_info))
			return relocation.r_addend;
	}
	return value;
}

/* From Go 1.26 on, only the module's description has it. */
static u64 find_text(struct binary *binary, u64 table, const struct header *header)
{
	u64 text = binary__pointer_at(binary, table + offsetof(struct header, text));
	Elf_Scn *at = NULL;
	GElf_Shdr section;

	for (const char *name; !text && (name = binary__next_section(binary, &at, &section));) {
		if (!strcmp(name, ".go.module") &&
		    binary__pointer_at(binary, section.sh_addr + MODULE_NAMES_OFFSET) ==
			    table + header->names)
			text = binary__pointer_at(binary, section.sh_addr + MODULE_TEXT_OFFSET);
	}
	return text;
}

static bool read_function(const struct go_table *table, u64 index, struct function *function)
{
	struct cursor entry = cursor_at(table->functions, index * sizeof(u64)), body, name;
	u32 start = cursor__u32(&entry);

	body = cursor_at(table->functions, cursor__u32(&entry));
	function->start = table->text + start;
	function->end = table->text + cursor__u32(&entry);
	if (cursor__u32(&body) != start)
		return false;
	name = cursor_at(table->names, cursor__u32(&body));
	function->name = cursor__string(&name);
	cursor__take(&body, 2, sizeof(u32));
	function->frame_sizes = cursor__u32(&body);
	function->files = cursor__u32(&body);
	cursor__take(&body, 2, sizeof(u32));
	function->unit = cursor__u32(&body);
	function->line = table->is_before_1_20 ? 0 : cursor__u32(&body);
	function->role = cursor__u8(&body);
	function->flags = cursor__u8(&body);
	return !entry.overrun && !body.overrun && !name.overrun && function->start < function->end;
}

static bool adopt(struct binary *binary, struct cursor bytes, u64 addr)
{
	struct go_table *table = &binary->go;
	struct header header;

	if (!read_header(bytes, &header))
		return false;
	table->text = find_text(binary, addr, &header);
	table->names = cursor_at(bytes, header.names);
	table->units = cursor_at(bytes, header.units);
	table->files = cursor_at(bytes, header.files);
	table->values = cursor_at(bytes, header.values);
	table->functions = cursor_at(bytes, header.functions);
	table->nr_functions = table->text ? header.nr_functions : 0;
	table->instruction_size = header.instruction_size;
	table->is_before_1_20 = header.magic == MAGIC_1_18;
	return table->nr_functions;
}

static const struct go_table *table_of(struct binary *binary)
{
	bool is_done = binary->go.is_read || binary__has_changed(binary) || !binary__is_go(binary);
	Elf_Scn *at = NULL;
	GElf_Shdr section;

	binary->go.is_read = true;
	for (const char *name; !is_done && (name = binary__next_section(binary, &at, &section));) {
		struct cursor bytes = section_bytes(binary, &section);

		if (ends_with(name, ".gopclntab"))
			is_done = adopt(binary, bytes, section.sh_addr);
		/* The system's linker puts that of a PIE among other data. */
		for (u64 i = 0;
		     !is_done && i < cursor__left(&bytes) && !strcmp(name, ".data.rel.ro");
		     i += sizeof(u64))
			is_done = adopt(binary, cursor_at(bytes, i), section.sh_addr + i);
	}
	return &binary->go;
}

static bool function_at(struct binary *binary, u64 addr, struct function *function)
{
	const struct go_table *table = table_of(binary);
	u64 low = 0, high = table->nr_functions;

	if (!high || binary__has_changed(binary))
		return false;
	while (low < high) {
		u64 middle = low + (high - low) / 2;
		struct cursor entry = cursor_at(table->functions, middle * sizeof(u64));

		if (table->text + cursor__u32(&entry) <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low && read_function(table, low - 1, function) && addr < function->end;
}

bool binary__is_go(struct binary *binary)
{
	return binary__section_has(binary, ".go.buildinfo", "Go buildinf");
}

bool binary__has_go_table(struct binary *binary)
{
	return table_of(binary)->nr_functions;
}

bool binary__is_go_before_1_20(struct binary *binary)
{
	return table_of(binary)->is_before_1_20;
}

bool binary__is_go_wrapper(struct binary *binary, u64 addr)
{
	struct function function;
	size_t nr;

	binary__symbols(binary, &nr);
	return function_at(binary, addr, &function) && function.role == binary->go.wrapper_role;
}

/*
 * Where a function is inlined twice, its closure is compiled twice, as "f.g.func1" and "f.g.func2".
 * They are one function to the reader, and to a pool that is taken there, so both get the first
 * name.
 */
static const char *name_of_first_copy(struct map *closures, const struct function *function)
{
	const char *last = strrchr(function->name, '.'), **first;
	char key[MAX_GO_NAME];

	if (!function->line || !last || !starts_with(last, ".func") || !isdigit((u8)last[5]) ||
	    snprintf(key, sizeof(key), "%.*s:%u", (int)(last - function->name), function->name,
		     function->line) >= (int)sizeof(key))
		return function->name;
	first = map__get(closures, key, strlen(key), sizeof(*first));
	*first = *first ?: function->name;
	return *first;
}

void binary_go__add_symbols(struct binary *binary)
{
	const struct go_table *table = table_of(binary);
	struct function function, last;
	struct map closures = {};
	size_t kept = 0;

	if (!table->nr_functions || !read_function(table, table->nr_functions - 1, &last))
		return;
	/* The ELF symbols spell some names otherwise, and stripping must change no frame. */
	vec__for_each(symbol, &binary->symbols) {
		if (symbol->start >= table->text && symbol->start < last.end &&
		    function_at(binary, symbol->start, &function) && function.frame_sizes)
			free((void *)symbol->name);
		else
			binary->symbols.at[kept++] = *symbol;
	}
	binary->symbols.nr = kept;
	for (u64 i = 0; i < table->nr_functions; i++) {
		if (!read_function(table, i, &function) || !function.frame_sizes)
			continue;
		if (!strcmp(function.name, "runtime.main"))
			binary->go.runtime_main = function.start;
		if (!strcmp(function.name, "main.main"))
			binary->go.own_main = function.start;
		/* The roles' numbers differ by version, but that of wrappers is the last. */
		binary->go.wrapper_role = MAX(table->wrapper_role, function.role);
		function.name = name_of_first_copy(&closures, &function);
		vec__push(&binary->symbols,
			  (struct binary_symbol){ xformat("%.*s", MAX_GO_NAME, function.name),
						  function.start, function.end - function.start,
						  true, true });
	}
	map__clear(&closures);
}

static u32 read_varint(struct cursor *c)
{
	u32 value = 0;

	for (int shift = 0; shift < 32; shift += 7) {
		u8 byte = cursor__u8(c);

		value |= (u32)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

/* The table is pairs of a change of the value, in zigzag form, and how far it then holds. */
static s64 value_at(const struct go_table *table, const struct function *function, u32 values,
		    u64 addr)
{
	struct cursor c = cursor_at(table->values, values);
	u64 end = function->start;
	s64 value = -1;

	for (u32 change; (change = read_varint(&c));) {
		value += change & 1 ? -(s64)(change >> 1) - 1 : change >> 1;
		end += (u64)read_varint(&c) * table->instruction_size;
		if (addr < end)
			return value;
	}
	return -1;
}

const char *binary__go_source(struct binary *binary, u64 addr)
{
	struct function function;
	struct cursor entry, name;
	const char *path;
	s64 number;

	if (!function_at(binary, addr, &function) || !function.files)
		return NULL;
	number = value_at(&binary->go, &function, function.files, function.start);
	entry = cursor_at(binary->go.units, (function.unit + number) * sizeof(u32));
	name = cursor_at(binary->go.files, cursor__u32(&entry));
	path = cursor__string(&name);
	return number < 0 || entry.overrun || name.overrun ? NULL : path;
}

/* A program that was built with -trimpath has only the packages' own paths, as "net/http". */
bool binary__is_go_standard(struct binary *binary, const char *path)
{
	const char *of_runtime = binary__go_source(binary, binary->go.runtime_main) ?: "";
	const char *of_main = binary__go_source(binary, binary->go.own_main) ?: "";
	size_t root = strlen(of_runtime) - MIN(strlen(of_runtime), strlen("runtime/proc.go"));
	size_t first = strcspn(path, "/");

	if (root)
		return !strncmp(path, of_runtime, root);
	return !memchr(path, '.', first) && strncmp(path, of_main, first + 1) != 0;
}

bool binary_go__unwind_rule(struct binary *binary, u64 addr, struct unwind_rule *rule)
{
	struct function function;
	s64 size;

	if (!function_at(binary, addr, &function) || !function.frame_sizes)
		return false;
	size = value_at(&binary->go, &function, function.frame_sizes, addr);
	if (function.flags & FUNCTION_IS_OUTERMOST)
		*rule = (struct unwind_rule){ .flags = RULE_LAST };
	else if ((function.flags & FUNCTION_SWITCHES_STACKS) || size < 0 || size > INT32_MAX / 2)
		*rule = NO_UNWIND_RULE;
	else
		*rule = arch__go_rule(size);
	return true;
}
