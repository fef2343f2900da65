/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps a mapped file that is cut short or overwritten from killing or misleading us. */
#ifndef PERF_LOCKS_SYMBOL_FILE_GUARD_H
#define PERF_LOCKS_SYMBOL_FILE_GUARD_H

#include "base/types.h"

#include <libelf.h>
#include <time.h>

#define GUARDED_ID_BYTES 32

/* All zeros guards nothing. */
struct file_guard {
	Elf *elf; /* our own view of the file */
	int fd;
	struct timespec time;
	off_t size;
	const void *mapped_id;
	u8 id[GUARDED_ID_BYTES];
	size_t id_size;
};

/* Call it before anything reads the file. It takes a descriptor of its own. */
void file_guard__init(struct file_guard *guard, int fd);
/* Whether the file has other contents now. */
bool file_guard__has_changed(const struct file_guard *guard);
void file_guard__release(struct file_guard *guard);

#endif
