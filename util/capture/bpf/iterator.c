// SPDX-License-Identifier: GPL-2.0
#include "capture/bpf/iterator.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

FILE *iterator__open(const struct bpf_link *link)
{
	int fd = bpf_iter_create(bpf_link__fd(link));

	return fd < 0 ? NULL : fdopen(fd, "r");
}

bool iterator__next(FILE *list, void *record, size_t size)
{
	if (!list)
		return false;
	while (fread(record, size, 1, list) != 1) {
		/* The kernel takes a break after a million objects that gave no record. */
		if (!ferror(list) || errno != EAGAIN) {
			fclose(list);
			return false;
		}
		clearerr(list);
	}
	return true;
}
