/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's symbols. They have no sizes, so each reaches to the next one, within reason. */
#ifndef PERF_LOCKS_SYMBOL_KALLSYMS_H
#define PERF_LOCKS_SYMBOL_KALLSYMS_H

#include "base/types.h"

#include <stdio.h>

struct kallsyms;

struct ksym {
	const char *name;
	const char *module; /* NULL in the kernel proper */
	u64 start, end;
	bool is_text;
};

struct kallsyms *kallsyms__new(void);
void kallsyms__free(struct kallsyms *syms);

/* @type is nm's letter; @size is 0 if unknown. */
void kallsyms__add(struct kallsyms *syms, u64 addr, u64 size, char type, const char *name,
		   const char *module);
/* Adds the lines of a file like /proc/kallsyms. Errors name it by @label. */
int kallsyms__read(struct kallsyms *syms, FILE *in, const char *label);
/* Drops the modules for which @keep is false, given the lowest address of their code. */
void kallsyms__keep_modules(struct kallsyms *syms,
			    bool (*keep)(const char *name, u64 lowest, void *context),
			    void *context);
/*
 * For a file from another boot: moves the kernel proper, and drops the modules, which move apart.
 */
void kallsyms__relocate(struct kallsyms *syms, u64 delta);
/* Call it after the last change and before any lookup. */
void kallsyms__sort(struct kallsyms *syms);

/* True too if every address was hidden as zero. */
bool kallsyms__is_empty(const struct kallsyms *syms);
/* False without CONFIG_KALLSYMS_ALL. */
bool kallsyms__has_data(const struct kallsyms *syms);
bool kallsyms__find(const struct kallsyms *syms, u64 addr, struct ksym *sym);
/* The next symbol of that name, from *@cursor on, which starts at 0. */
bool kallsyms__next_named(const struct kallsyms *syms, const char *name, size_t *cursor,
			  struct ksym *sym);
/* 0 if there is none. */
u64 kallsyms__address(const struct kallsyms *syms, const char *name);

#endif
