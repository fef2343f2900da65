// SPDX-License-Identifier: GPL-2.0
#include "symbol/kallsyms.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"
#include "base/vec.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define MAX_SYMBOLS (4 * 1024 * 1024)
#define MAX_NAME_BYTES (256 * 1024 * 1024)
/* No function is this long, so a larger gap means that symbols are missing. */
#define LONGEST_FUNCTION (256 * 1024)
#define LONGEST_OBJECT (16 * 1024 * 1024)

struct entry {
	u64 addr;
	u32 name;   /* offset in names */
	u16 module; /* index in modules, from 1 */
	char type;
};

struct kallsyms {
	VEC(struct entry) entries;
	VEC(char) names;
	str_vec modules;
	bool has_data;
};

struct kallsyms *kallsyms__new(void)
{
	return xzalloc(1, sizeof(struct kallsyms));
}

void kallsyms__free(struct kallsyms *syms)
{
	if (!syms)
		return;
	vec__free(&syms->entries);
	vec__free(&syms->names);
	vec__free(&syms->modules);
	free(syms);
}

static u16 module_index(struct kallsyms *syms, const char *module)
{
	if (!module)
		return 0;
	/* A module's symbols come together, so the search mostly ends at once. */
	for (size_t i = syms->modules.nr; i; i--) {
		if (!strcmp(syms->modules.at[i - 1], module))
			return i;
	}
	if (syms->modules.nr < 0xffff)
		vec__push(&syms->modules, intern(module));
	return syms->modules.nr;
}

void kallsyms__add(struct kallsyms *syms, u64 addr, u64 size, char type, const char *name,
		   const char *module)
{
	size_t len = strlen(name) + 1;

	/*
	 * Small addresses are hidden ones, or offsets in the per-CPU area. The padding before a
	 * function holds no return address, and is half of all symbols.
	 */
	if (addr < LONGEST_OBJECT || tolower(type) == 'a' ||
	    (name[0] == '_' && (starts_with(name, "__pfx_") || starts_with(name, "__cfi_"))))
		return;
	while (syms->names.nr + len > syms->names.cap)
		syms->names.at = vec__grow(syms->names.at, syms->names.cap, &syms->names.cap, 1);
	memcpy(syms->names.at + syms->names.nr, name, len);
	vec__push(&syms->entries,
		  (struct entry){ addr, syms->names.nr, module_index(syms, module), type });
	syms->names.nr += len;
	syms->has_data |= !module && tolower(type) == 'b' && !starts_with(name, "_");
	if (size)
		kallsyms__add(syms, addr + size, 0, type, "", module);
}

static char *next_word(char **line)
{
	char *word = *line + strspn(*line, " \t"), *at = word + strcspn(word, " \t");

	if (*at)
		*at++ = '\0';
	*line = at;
	return word;
}

static bool add_line(struct kallsyms *syms, char *line)
{
	char *hex = next_word(&line), *type = next_word(&line), *name = next_word(&line);
	char *module = next_word(&line), *end;
	u64 addr = strtoull(hex, &end, 16);

	if (*end || !isxdigit((u8)*hex) || end - hex > 18 || strlen(type) != 1 || !*name)
		return false;
	if (*module && (*module != '[' || !ends_with(module, "]")))
		return false;
	if (*module)
		module[strlen(module) - 1] = '\0';
	kallsyms__add(syms, addr, 0, *type, name, *module ? module + 1 : NULL);
	return true;
}

int kallsyms__read(struct kallsyms *syms, FILE *in, const char *label)
{
	char line[LINE_MAX_BYTES];
	size_t nr = 0;
	int len;

	while ((len = text__read_line(in, line))) {
		if (++nr > MAX_SYMBOLS || syms->names.nr > MAX_NAME_BYTES)
			return fail(E2BIG, "%s: more than %d symbols, or %d MiB of names", label,
				    MAX_SYMBOLS, MAX_NAME_BYTES >> 20);
		if (len == -EILSEQ)
			return fail(EINVAL, "%s: not a kallsyms file: it is binary, or UTF-16",
				    label);
		if (len < 0 || !add_line(syms, line))
			return fail(
				EINVAL,
				"%s: not a kallsyms file: entry %zu is not \"ADDRESS TYPE NAME\"",
				label, nr);
	}
	if (ferror(in))
		return fail_errno("%s: cannot read", label);
	return nr ? 0 : fail(EINVAL, "%s: the file is empty", label);
}

void kallsyms__keep_modules(struct kallsyms *syms,
			    bool (*keep)(const char *name, u64 lowest, void *context),
			    void *context)
{
	u64 *lowest = xzalloc(syms->modules.nr + 1, sizeof(*lowest));
	size_t kept = 0;

	vec__for_each(entry, &syms->entries) {
		if (tolower(entry->type) == 't' &&
		    (!lowest[entry->module] || entry->addr < lowest[entry->module]))
			lowest[entry->module] = entry->addr;
	}
	for (size_t i = 1; i <= syms->modules.nr; i++)
		lowest[i] = keep && keep(syms->modules.at[i - 1], lowest[i], context);
	vec__for_each(entry, &syms->entries) {
		if (!entry->module || lowest[entry->module])
			syms->entries.at[kept++] = *entry;
	}
	syms->entries.nr = kept;
	free(lowest);
}

void kallsyms__relocate(struct kallsyms *syms, u64 delta)
{
	if (!delta)
		return;
	kallsyms__keep_modules(syms, NULL, NULL);
	vec__for_each(entry, &syms->entries)
		entry->addr += delta;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return CMP(a->addr, b->addr) ?: CMP(a->name, b->name);
}

/* The kernel's own come first, in order. Only those that a later one must pass need to move. */
void kallsyms__sort(struct kallsyms *syms)
{
	struct entry *at = syms->entries.at;
	size_t nr = syms->entries.nr, settled = MIN(nr, 1);
	u64 lowest = ~0ULL;

	while (settled < nr && at[settled - 1].addr <= at[settled].addr)
		settled++;
	for (size_t i = settled; i < nr; i++)
		lowest = MIN(lowest, at[i].addr);
	while (settled && at[settled - 1].addr > lowest)
		settled--;
	if (settled < nr)
		qsort(at + settled, nr - settled, sizeof(*at), compare_entries);
}

bool kallsyms__is_empty(const struct kallsyms *syms)
{
	return !syms->entries.nr;
}

bool kallsyms__has_data(const struct kallsyms *syms)
{
	return syms->has_data;
}

/* The linker's labels for the edges of sections own none of what follows them. */
static bool is_marker(const char *name)
{
	static const char *const edges[] = { "_text",	   "_stext",	 "_etext",
					     "_sinittext", "_einittext", "_sdata",
					     "_edata",	   "_end",	 "" };

	for (size_t i = 0; i < ARRAY_SIZE(edges); i++) {
		if (!strcmp(name, edges[i]))
			return true;
	}
	return starts_with(name, "__") &&
	       (ends_with(name, "_text_start") || ends_with(name, "_text_end"));
}

/* Among data these are labels too, but code has functions such as __start_tty and __init_rwsem. */
static bool looks_like_marker(const char *name)
{
	return starts_with(name, "__start_") || starts_with(name, "__stop_") ||
	       starts_with(name, "__end_") || starts_with(name, "__bss_") ||
	       starts_with(name, "__init_");
}

/* Of aliases, the name that a programmer would know: global, and with few underscores in front. */
static int rank(const struct kallsyms *syms, const struct entry *entry)
{
	const char *name = syms->names.at + entry->name;

	if (is_marker(name))
		return 0;
	if (looks_like_marker(name))
		return tolower(entry->type) == 't';
	return 1000 + (isupper(entry->type) && entry->type != 'W' ? 100 : 0) -
	       (int)MIN(strspn(name, "_"), 99);
}

static void describe(const struct kallsyms *syms, const struct entry *entry, struct ksym *sym)
{
	const struct entry *next = entry, *last = syms->entries.at + syms->entries.nr;

	while (next < last && next->addr == entry->addr)
		next++;
	*sym = (struct ksym){
		.name = syms->names.at + entry->name,
		.module = entry->module ? syms->modules.at[entry->module - 1] : NULL,
		.start = entry->addr,
		.is_text = strchr("tTwW", entry->type) != NULL,
	};
	if (next < last && next->module == entry->module &&
	    next->addr - entry->addr <= (sym->is_text ? LONGEST_FUNCTION : LONGEST_OBJECT))
		sym->end = next->addr;
	else if (entry->module)
		/* Its module owns at least the rest of the page. */
		sym->end = MIN((entry->addr | (SMALLEST_PAGE - 1)) + 1,
			       next < last ? next->addr : ~0ULL);
	else
		sym->end = entry->addr + 1;
}

bool kallsyms__find(const struct kallsyms *syms, u64 addr, struct ksym *sym)
{
	const struct entry *at = syms->entries.at, *best;
	size_t low = 0, high = syms->entries.nr;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (at[middle].addr <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	for (best = &at[--low]; low && at[low - 1].addr == best->addr; low--) {
		if (rank(syms, &at[low - 1]) >= rank(syms, best))
			best = &at[low - 1];
	}
	describe(syms, best, sym);
	return rank(syms, best) && addr < sym->end;
}

bool kallsyms__next_named(const struct kallsyms *syms, const char *name, size_t *cursor,
			  struct ksym *sym)
{
	while (*cursor < syms->entries.nr) {
		const struct entry *entry = &syms->entries.at[(*cursor)++];

		if (!strcmp(syms->names.at + entry->name, name)) {
			describe(syms, entry, sym);
			return true;
		}
	}
	return false;
}

u64 kallsyms__address(const struct kallsyms *syms, const char *name)
{
	struct ksym sym;
	size_t cursor = 0;

	return kallsyms__next_named(syms, name, &cursor, &sym) ? sym.start : 0;
}
