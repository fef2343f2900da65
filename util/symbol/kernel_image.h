/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's ELF files: vmlinux, and the debug files of modules. */
#ifndef PERF_LOCKS_SYMBOL_KERNEL_IMAGE_H
#define PERF_LOCKS_SYMBOL_KERNEL_IMAGE_H

#include "symbol/binary.h"
#include "symbol/kallsyms.h"

struct kernel_image;

/*
 * Opens @path, or looks in the usual places if that is NULL. Either way the file must have
 * @build_id, unless that is empty. @text is where _text lies at run time; 0 if that is unknown.
 */
int kernel_image__open(const char *path, const char *release, const char *build_id, u64 text,
		       struct kernel_image **out);
void kernel_image__close(struct kernel_image *image);

void kernel_image__add_symbols(struct kernel_image *image, struct kallsyms *syms);
bool kernel_image__has_lines(struct kernel_image *image);
/* The source lines of @addr, which lies in @sym; or NULL. */
const char *kernel_image__lines(struct kernel_image *image, const struct ksym *sym, u64 addr);

#endif
