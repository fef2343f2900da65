/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_CAPTURE_BPF_OPTS_H
#define PERF_LOCKS_CAPTURE_BPF_OPTS_H

#include <string.h>

/*
 * Declares empty options for a call of libbpf's, which refuses them unless their padding is zero.
 * Its own macro assigns a compound literal, and that may bring any padding with it.
 */
#define EMPTY_OPTS(type, name)            \
	struct type name;                 \
	memset(&(name), 0, sizeof(name)); \
	(name).sz = sizeof(name)

#endif
