/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the records that a BPF iterator writes. */
#ifndef PERF_LOCKS_CAPTURE_BPF_ITERATOR_H
#define PERF_LOCKS_CAPTURE_BPF_ITERATOR_H

#include <stdbool.h>
#include <stdio.h>

struct bpf_link;

/* NULL if it cannot be run, which iterator__next() takes for an empty list. */
FILE *iterator__open(const struct bpf_link *link);
/* False at the end, where it closes @list. */
bool iterator__next(FILE *list, void *record, size_t size);

#endif
