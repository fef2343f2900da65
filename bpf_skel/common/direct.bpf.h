/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads the kernel's memory with a plain load, which saves the call of a helper.
 *
 * The verifier allows that through a pointer of a known type, and makes a fault give zero. Newer
 * kernels let any address be cast to one. Any type that begins with a word will do.
 */
#ifndef PERF_LOCKS_BPF_SKEL_DIRECT_BPF_H
#define PERF_LOCKS_BPF_SKEL_DIRECT_BPF_H

#include "bpf_skel/common/target.bpf.h"

static __always_inline bool has_direct_reads(void)
{
	return cfg.word_type;
}

/* Only if it has those. */
static __always_inline __u64 read_directly(__u64 address)
{
	return *(const __u64 *)bpf_rdonly_cast((void *)address, cfg.word_type);
}

#endif
