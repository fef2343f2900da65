/* SPDX-License-Identifier: GPL-2.0 */
/* What the fuzz targets share. */
#ifndef PERF_LOCKS_TESTS_FUZZ_TARGET_H
#define PERF_LOCKS_TESTS_FUZZ_TARGET_H

#include "base/types.h"
#include "input/input.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static inline int file_of(const u8 *data, size_t size)
{
	int fd = memfd_create("input", 0);

	if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return fd;
}

#endif
