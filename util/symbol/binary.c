// SPDX-License-Identifier: GPL-2.0
#include "symbol/binary_internal.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/vec.h"
#include "symbol/debuginfod.h"

#include <fcntl.h>
#include <libiberty/demangle.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* How far back a symbol that encloses smaller ones is looked for. */
#define ENCLOSING_SYMBOLS 16

/* libdw's own list: beside the file, in .debug beside it, and under this directory. */
#define DEBUG_PATH ":.debug:" DEBUG_DIRECTORY

const char *binary_symfs;

static char *default_debug_path(void)
{
	if (!binary_symfs)
		return xstrcopy(DEBUG_PATH);
	return xformat(DEBUG_PATH ":%s:%s" DEBUG_DIRECTORY, binary_symfs, binary_symfs);
}

static int find_debug_file(Dwfl_Module *module, void **user_data, const char *name, Dwarf_Addr base,
			   const char *path, const char *link, GElf_Word checksum, char **found)
{
	struct binary *binary = *user_data;
	int fd;

	debuginfod__begin_search(binary->dwfl, binary->name);
	fd = dwfl_standard_find_debuginfo(module, user_data, name, base, path, link, checksum,
					  found);
	debuginfod__end_search(fd >= 0);
	/* A second call is for the part that dwz has moved to a common file. */
	if (fd >= 0 && !binary->debug_guard.elf)
		file_guard__init(&binary->debug_guard, fd);
	return fd;
}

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

/* libdw finds the files beside it by way of @way_to_it. */
static struct binary *open_binary(int fd, const char *path, const char *way_to_it)
{
	struct binary *binary = xzalloc(1, sizeof(*binary));
	const unsigned char *id;
	GElf_Addr unused;
	void **user_data;
	struct stat st;
	int size;

	binary->name = intern(basename(path));
	binary->path = intern(path);
	binary->debug_path = default_debug_path();
	binary->callbacks = (Dwfl_Callbacks){ .find_elf = dwfl_build_id_find_elf,
					      .find_debuginfo = find_debug_file,
					      .section_address = dwfl_offline_section_address,
					      .debuginfo_path = &binary->debug_path };
	binary->dwfl = dwfl_begin(&binary->callbacks);
	if (binary->dwfl && !fstat(fd, &st) && S_ISREG(st.st_mode)) {
		file_guard__init(&binary->guard, fd);
		binary->module = dwfl_report_elf(binary->dwfl, way_to_it, way_to_it, fd, 0, true);
	}
	if (!binary->module) {
		close(fd);
		binary__close(binary);
		return NULL;
	}
	dwfl_report_end(binary->dwfl, NULL, NULL);
	dwfl_module_info(binary->module, &user_data, NULL, NULL, NULL, NULL, NULL, NULL);
	*user_data = binary;
	size = dwfl_module_build_id(binary->module, &id, &unused);
	if (size > 0)
		build_id__format(id, size, binary->build_id);
	return binary;
}

struct binary *binary__open_fd(int fd, const char *path)
{
	return open_binary(fd, path, path);
}

struct binary *binary__open_in(const char *root, int fd, const char *path)
{
	char *inside = xformat("%s%s", root, path), *directories;
	struct binary *binary = open_binary(fd, path, inside);

	free(inside);
	if (!binary)
		return NULL;
	directories = xformat("%s:%s" DEBUG_DIRECTORY, binary->debug_path, root);
	free(binary->debug_path);
	binary->debug_path = directories;
	return binary;
}

struct binary *binary__open(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? NULL : binary__open_fd(fd, path);
}

struct binary *binary__open_debug_file(const char *name, const char *build_id)
{
	char *path = default_debug_path(), *found = NULL;
	const Dwfl_Callbacks callbacks = { .debuginfo_path = &path };
	Dwfl *dwfl = dwfl_begin(&callbacks);
	Dwfl_Module *module = dwfl ? dwfl_report_module(dwfl, name, 0, 1) : NULL;
	u8 bytes[BUILD_ID_TEXT_SIZE / 2];
	struct binary *binary = NULL;
	size_t size = 0;
	int fd = -1;

	for (; size < MIN(strlen(build_id) / 2, sizeof(bytes)); size++)
		bytes[size] = strtoul((char[]){ build_id[2 * size], build_id[2 * size + 1], 0 },
				      NULL, 16);
	if (module && size && !dwfl_module_report_build_id(module, bytes, size, 0)) {
		debuginfod__begin_search(dwfl, name);
		fd = dwfl_standard_find_debuginfo(module, NULL, name, 0, NULL, NULL, 0, &found);
		debuginfod__end_search(fd >= 0);
	}
	dwfl_end(dwfl);
	if (fd >= 0)
		binary = binary__open_fd(fd, found ?: name);
	free(found);
	free(path);
	return binary;
}

const char *binary__path(const struct binary *binary)
{
	return binary->path;
}

bool binary__has_changed(const struct binary *binary)
{
	return file_guard__has_changed(&binary->guard) ||
	       file_guard__has_changed(&binary->debug_guard);
}

void binary__close(struct binary *binary)
{
	if (!binary)
		return;
	dwfl_end(binary->dwfl);
	file_guard__release(&binary->guard);
	file_guard__release(&binary->debug_guard);
	binary_lines__release(&binary->lines);
	free(binary->debug_path);
	vec__for_each(symbol, &binary->symbols)
		free((void *)symbol->name);
	vec__free(&binary->symbols);
	vec__free(&binary->links.needed);
	map__clear(&binary->jumps);
	map__clear(&binary->arguments);
	map__clear(&binary->counters);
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

/* On arm64, "$x" and "$d" mark where code and data begin. */
static bool is_mapping_symbol(const char *name)
{
	return name[0] == '$' && name[1] && (!name[2] || name[2] == '.');
}

static void read_symbols(struct binary *binary)
{
	int nr = binary__has_changed(binary) ? 0 : dwfl_module_getsymtab(binary->module);

	for (int i = 1; i < nr; i++) {
		GElf_Word section;
		GElf_Addr addr;
		GElf_Sym sym;
		const char *name = dwfl_module_getsym_info(binary->module, i, &sym, &addr, &section,
							   NULL, NULL);
		int type = name ? GELF_ST_TYPE(sym.st_info) : STT_FILE;

		if ((type != STT_FUNC && type != STT_OBJECT && type != STT_NOTYPE) || !*name ||
		    is_mapping_symbol(name) || section == SHN_UNDEF || section == SHN_ABS ||
		    section == (GElf_Word)-1)
			continue;
		/* A copy, since the file may be overwritten. A version follows an "@". */
		name = xformat("%.*s", (int)strcspn(name, "@"), name);
		vec__push(&binary->symbols,
			  (struct binary_symbol){ name, addr, sym.st_size, type == STT_FUNC,
						  GELF_ST_BIND(sym.st_info) != STB_LOCAL });
	}
	binary_go__add_symbols(binary);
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
